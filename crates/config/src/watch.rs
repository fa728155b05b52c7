//! Reads the files that a configuration is made of, and later tells whether any has changed.
//!
//! Every read records the file's metadata, and every glob records its matches. Looking for a change
//! compares those with the disk, and reads no file's content.

use std::collections::HashMap;
use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

/// File times move in steps, so a second edit this soon after the first may leave them the same.
pub const FILE_TIME_RESOLUTION: Duration = Duration::from_millis(20);

/// The files and globs that one load of the configuration looked at.
#[derive(Clone, Debug, Default)]
pub struct FileWatch {
    /// Each file as it was when first read. `None` means that it was missing.
    files: HashMap<PathBuf, Option<FileStamp>>,
    /// What each glob matched.
    globs: HashMap<String, Vec<PathBuf>>,
    /// Some file was read so soon after an edit that a second edit could leave the same stamp. The
    /// watch then always reports a change.
    has_racy_read: bool,
}

/// The metadata that changes when a file is edited or replaced.
#[derive(Clone, Debug, PartialEq)]
struct FileStamp {
    inode: u64,
    size: u64,
    modified: FileTime,
    /// The inode's change time, which moves even when a tool restores the modification time.
    changed: FileTime,
}

#[derive(Clone, Debug, PartialEq)]
struct FileTime {
    seconds: i64,
    nanos: i64,
}

impl FileTime {
    fn as_millis(&self) -> i64 {
        self.seconds * 1000 + self.nanos / 1_000_000
    }
}

impl FileWatch {
    /// Reads a file and starts to watch it. It returns at most `limit` bytes plus one, so that the
    /// caller can tell when the file is too large.
    pub(crate) fn read(&mut self, path: &Path, limit: u64) -> io::Result<Vec<u8>> {
        let stamp = stamp(path);
        if let Some(FileStamp { changed, .. }) = &stamp {
            let age = jiff::Timestamp::now().as_millisecond() - changed.as_millis();
            self.has_racy_read |= (0..FILE_TIME_RESOLUTION.as_millis() as i64).contains(&age);
        }
        self.files.entry(path.to_owned()).or_insert(stamp);
        let mut bytes = Vec::new();
        std::fs::File::open(path)?.take(limit + 1).read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    /// The files that a path, a folder or a glob names, sorted. A plain path is returned even if
    /// nothing is there, so that reading it reports the error.
    pub(crate) fn expand(&mut self, dir: &Path, pattern: &str) -> Vec<PathBuf> {
        let path = dir.join(pattern);
        let glob_under = |dir: &Path, rest: &str| {
            Path::new(&glob::Pattern::escape(&dir.to_string_lossy())).join(rest)
        };
        let glob = if path.is_dir() {
            glob_under(&path, "**/*")
        } else if pattern.contains(['*', '?', '[']) && !path.exists() {
            glob_under(dir, pattern)
        } else {
            return vec![path];
        };
        let glob = glob.to_string_lossy().into_owned();
        self.globs.entry(glob).or_insert_with_key(|glob| matching_files(glob)).clone()
    }

    /// Whether there are so many files that [`Self::has_changed`] should be called sparingly.
    pub fn has_many_files(&self) -> bool {
        self.files.len() > 500
    }

    /// How long ago the most recently edited of the files was edited, as it is on disk now. It is
    /// `None` if the clock says that none has been yet.
    pub fn time_since_last_edit(&self) -> Option<Duration> {
        let now = jiff::Timestamp::now().as_millisecond();
        let ages =
            self.files.keys().filter_map(|path| Some(now - stamp(path)?.changed.as_millis()));
        ages.filter_map(|age| age.try_into().ok()).min().map(Duration::from_millis)
    }

    /// Whether loading the configuration again might give a different result.
    pub fn has_changed(&self) -> bool {
        self.has_racy_read || self.shows_an_edit()
    }

    /// Whether any file is known to differ from when it was read.
    pub fn shows_an_edit(&self) -> bool {
        self.files.iter().any(|(path, seen)| stamp(path) != *seen)
            || self.globs.iter().any(|(glob, seen)| matching_files(glob) != *seen)
    }
}

fn stamp(path: &Path) -> Option<FileStamp> {
    let file = std::fs::metadata(path).ok()?;
    let modified = FileTime { seconds: file.mtime(), nanos: file.mtime_nsec() };
    let changed = FileTime { seconds: file.ctime(), nanos: file.ctime_nsec() };
    Some(FileStamp { inode: file.ino(), size: file.size(), modified, changed })
}

/// The files that a glob matches, without those that editors and Python leave beside code. Opening
/// or running the code must not change its version.
fn matching_files(glob: &str) -> Vec<PathBuf> {
    let options =
        glob::MatchOptions { require_literal_leading_dot: true, ..glob::MatchOptions::new() };
    let is_generated = |path: &Path| {
        path.components().any(|part| part.as_os_str() == "__pycache__")
            || path.to_string_lossy().ends_with('~')
    };
    let found = glob::glob_with(glob, options).into_iter().flatten().flatten();
    found.filter(|path| path.is_file() && !is_generated(path)).collect()
}
