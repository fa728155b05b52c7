//! Walks, hashes and copies a file or a whole folder.

use std::collections::BTreeMap;
use std::fs::{File, Metadata};
use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use infill_core::text::StableHasher;
use walkdir::WalkDir;

use super::exists;

/// Enough of a file's metadata to tell that it has been written or replaced.
#[derive(Clone, Copy, PartialEq)]
pub struct Stamp {
    inode: u64,
    bytes: u64,
    modified: (i64, i64),
}

impl Stamp {
    pub fn of(metadata: &Metadata) -> Self {
        Self {
            inode: metadata.ino(),
            bytes: metadata.len(),
            modified: (metadata.mtime(), metadata.mtime_nsec()),
        }
    }
}

/// `path` and all that is inside it, in order of name, without following any link. It is empty if nothing is there.
pub fn walk(path: &Path) -> impl Iterator<Item = io::Result<walkdir::DirEntry>> + use<> {
    let entries =
        exists(path).then(|| WalkDir::new(path).follow_root_links(false).sort_by_file_name());
    entries.into_iter().flatten().map(|entry| entry.map_err(io::Error::from))
}

/// The stamp of each file and link at or inside `path`. That of a link to a file is the file's.
pub fn stamps(path: &Path) -> io::Result<BTreeMap<PathBuf, Stamp>> {
    let mut stamps = BTreeMap::new();
    for entry in walk(path) {
        let entry = entry?;
        if !entry.file_type().is_dir() {
            let target = entry.path().metadata().ok().filter(Metadata::is_file);
            stamps.insert(
                entry.path().to_owned(),
                Stamp::of(&target.map_or_else(|| entry.metadata(), Ok)?),
            );
        }
    }
    Ok(stamps)
}

/// A hash of the names and the bytes of all that is at `path`. It is empty if nothing is there.
pub fn digest(path: &Path) -> io::Result<String> {
    let (mut digest, mut buffer) = (StableHasher::default(), Vec::new());
    for entry in walk(path) {
        let entry = entry?;
        let (name, kind) = (entry.path().strip_prefix(path).unwrap_or(path), entry.file_type());
        digest
            .add(name.as_os_str().as_encoded_bytes())
            .add([u8::from(kind.is_dir()), u8::from(kind.is_symlink())]);
        if kind.is_symlink() {
            digest.add(entry.path().read_link()?.as_os_str().as_encoded_bytes());
        } else if kind.is_file() {
            let file = File::open(entry.path())?;
            while (&file).take(1 << 20).read_to_end(&mut buffer)? > 0 {
                digest.add(&buffer);
                buffer.clear();
            }
            digest.add([]);
        }
    }
    Ok(if exists(path) { digest.finish_hex(16) } else { String::new() })
}

/// Copies all that is at `from`, with its times. Where the disk can, the copy shares its blocks until either is written.
pub fn copy(from: &Path, to: &Path) -> io::Result<()> {
    std::fs::create_dir_all(to.parent().unwrap_or(to))?;
    for entry in walk(from) {
        let entry = entry?;
        let inner = entry.path().strip_prefix(from).unwrap_or(from);
        let (target, kind) =
            (if entry.depth() == 0 { to.to_owned() } else { to.join(inner) }, entry.file_type());
        if kind.is_dir() {
            std::fs::create_dir(&target)?;
        } else if kind.is_symlink() {
            std::os::unix::fs::symlink(entry.path().read_link()?, &target)?;
        } else if kind.is_file() {
            std::fs::copy(entry.path(), &target)?;
            File::open(&target)?.set_modified(entry.metadata()?.modified()?)?;
        }
    }
    Ok(())
}

/// Returns once all that is at `path`, and its name in its folder, would survive a loss of power.
pub fn flush(path: &Path) -> io::Result<()> {
    for entry in walk(path) {
        let entry = entry?;
        if entry.file_type().is_dir() || entry.file_type().is_file() {
            File::open(entry.path())?.sync_all()?;
        }
    }
    path.parent()
        .filter(|parent| exists(parent))
        .map_or(Ok(()), |parent| File::open(parent)?.sync_all())
}
