//! Reads the files that a configuration is made of, and later tells whether any has changed.

use std::collections::HashMap;
use std::io::{
    Read, {self},
};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

/// File times move in steps, so a second edit this soon after the first may leave them the same.
const SETTLE_MILLIS: i64 = 20;

#[derive(Debug, Default)]
pub struct Watch {
    files: HashMap<PathBuf, Option<Stamp>>,
    globs: HashMap<String, Vec<PathBuf>>,
    /// Some file was read so soon after an edit that its stamp proves nothing.
    unsettled: bool,
}

#[derive(Debug, PartialEq)]
struct Stamp {
    inode: u64,
    size: u64,
    modified: (i64, i64),
    changed: (i64, i64),
}

impl Watch {
    /// At most `limit` bytes and one more, so that the caller can tell that there were too many.
    pub(crate) fn read(&mut self, path: &Path, limit: u64) -> io::Result<Vec<u8>> {
        let stamp = stamp(path);
        if let Some(Stamp { changed: (seconds, nanos), .. }) = stamp {
            let age =
                jiff::Timestamp::now().as_millisecond() - (seconds * 1000 + nanos / 1_000_000);
            self.unsettled |= (0..SETTLE_MILLIS).contains(&age);
        }
        self.files.entry(path.to_owned()).or_insert(stamp);
        let mut bytes = Vec::new();
        std::fs::File::open(path)?.take(limit + 1).read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    /// The files that a path, a folder or a glob names, sorted.
    pub(crate) fn expand(&mut self, dir: &Path, pattern: &str) -> Vec<PathBuf> {
        let path = dir.join(pattern);
        let under = |dir: &Path, rest: &str| {
            Path::new(&glob::Pattern::escape(&dir.to_string_lossy())).join(rest)
        };
        let glob = if path.is_dir() {
            under(&path, "**/*")
        } else if pattern.contains(['*', '?', '[']) && !path.exists() {
            under(dir, pattern)
        } else {
            return vec![path];
        };
        let glob = glob.to_string_lossy().into_owned();
        self.globs.entry(glob).or_insert_with_key(|glob| matches(glob)).clone()
    }

    pub fn is_large(&self) -> bool {
        self.files.len() > 500
    }

    pub fn has_changed(&self) -> bool {
        self.unsettled
            || self.files.iter().any(|(path, seen)| stamp(path) != *seen)
            || self.globs.iter().any(|(glob, seen)| matches(glob) != *seen)
    }
}

fn stamp(path: &Path) -> Option<Stamp> {
    let file = std::fs::metadata(path).ok()?;
    let (modified, changed) =
        ((file.mtime(), file.mtime_nsec()), (file.ctime(), file.ctime_nsec()));
    Some(Stamp { inode: file.ino(), size: file.size(), modified, changed })
}

/// Leaves out what editors and Python drop beside code, since running it must not change its version.
fn matches(glob: &str) -> Vec<PathBuf> {
    let options =
        glob::MatchOptions { require_literal_leading_dot: true, ..glob::MatchOptions::new() };
    let is_debris = |path: &Path| {
        path.components().any(|part| part.as_os_str() == "__pycache__")
            || path.to_string_lossy().ends_with('~')
    };
    let found = glob::glob_with(glob, options).into_iter().flatten().flatten();
    found.filter(|path| path.is_file() && !is_debris(path)).collect()
}
