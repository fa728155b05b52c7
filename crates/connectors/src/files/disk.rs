//! The files on this machine, with each folder listed once.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::io::{self, ErrorKind, Read};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use infill_core::text::StableHasher;
use sha2::{Digest, Sha256};

use super::Files;
use super::tree::{Entry, Tree};

/// Listings are forgotten beyond this many names, which only a folder for each partition reaches.
const MOST_NAMES_KEPT: usize = 1_000_000;

pub struct Disk {
    /// The folder that a relative path starts from.
    dir: PathBuf,
    /// Fingerprints a file by its content, rather than by its name, size and time of change.
    reads_content: bool,
    listings: RefCell<HashMap<PathBuf, Rc<[Entry]>>>,
    names_kept: Cell<usize>,
}

impl Disk {
    pub fn new(dir: PathBuf, reads_content: bool) -> Self {
        Self { dir, reads_content, listings: RefCell::default(), names_kept: Cell::new(0) }
    }
}

impl Tree for Disk {
    fn list(&self, folder: &Path) -> io::Result<Rc<[Entry]>> {
        if let Some(entries) = self.listings.borrow().get(folder) {
            return Ok(entries.clone());
        }
        let mut entries = Vec::new();
        for entry in std::fs::read_dir(Path::new(".").join(folder))? {
            let entry = entry?;
            let kind = entry.file_type()?;
            let is_folder = kind.is_dir() || (kind.is_symlink() && entry.path().is_dir());
            // A name that is not UTF-8 then fails the scan if it matches, and is passed over otherwise.
            entries
                .push(Entry { name: entry.file_name().to_string_lossy().into_owned(), is_folder });
        }
        entries.sort_unstable();
        let mut listings = self.listings.borrow_mut();
        if self.names_kept.get() > MOST_NAMES_KEPT {
            listings.clear();
            self.names_kept.set(0);
        }
        self.names_kept.set(self.names_kept.get() + entries.len() + 1);
        Ok(listings.entry(folder.to_owned()).or_insert(entries.into()).clone())
    }

    /// A folder that may not be entered is an error, and not partitions that have vanished.
    fn is_folder(&self, path: &Path) -> io::Result<Option<bool>> {
        match path.metadata() {
            Ok(found) => Ok(Some(found.is_dir())),
            Err(error)
                if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) =>
            {
                Ok(None)
            }
            Err(error) => Err(error),
        }
    }
}

impl Files for Disk {
    fn start(&self) -> &Path {
        &self.dir
    }

    fn add_to_fingerprint(&self, path: &Path, hasher: &mut StableHasher) -> io::Result<i64> {
        let file = path.metadata()?;
        if self.reads_content && file.is_file() {
            hasher.add(hash_content(path)?);
        } else {
            let relative_path = path.strip_prefix(&self.dir).unwrap_or(path);
            hasher.add(relative_path.as_os_str().as_encoded_bytes());
            hasher.add(format!("{} {} {}", file.size(), file.mtime(), file.mtime_nsec()));
        }
        Ok(file.mtime().saturating_mul(1_000_000_000).saturating_add(file.mtime_nsec()))
    }
}

fn hash_content(path: &Path) -> io::Result<Vec<u8>> {
    let mut file = std::fs::File::open(path)?;
    let (mut hash, mut buffer) = (Sha256::new(), vec![0; 64 * 1024]);
    while let count @ 1.. = file.read(&mut buffer)? {
        hash.update(&buffer[..count]);
    }
    Ok(hash.finalize().to_vec())
}

#[cfg(test)]
mod tests {
    use super::super::tree::matching_files;
    use super::*;

    fn found_by_the_glob_crate(pattern: &Path) -> Vec<PathBuf> {
        let options =
            glob::MatchOptions { require_literal_leading_dot: true, ..glob::MatchOptions::new() };
        let paths =
            glob::glob_with(pattern.to_str().unwrap(), options).unwrap().map(Result::unwrap);
        paths
            .flat_map(|path| {
                if path.is_dir() { found_by_the_glob_crate(&path.join("*")) } else { vec![path] }
            })
            .collect()
    }

    #[test]
    fn every_short_pattern_finds_what_the_glob_crate_does_and_in_its_order() {
        let folder = tempfile::Builder::new().prefix("files").tempdir().unwrap();
        for file in [
            "ab",
            "a.csv",
            ".a",
            "a/b.csv",
            "a/a/ab",
            "a/a/b/a",
            "a/.b/a",
            "b/a",
            "b/ba/a.csv",
            "B/b",
        ] {
            let path = folder.path().join(file);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, "").unwrap();
        }
        let parts = ["a", "b", ".b", ".", "*", "**", "a*", "*.csv", "?a", "[ab]"];
        let pairs = parts.iter().flat_map(|one| parts.map(|two| format!("{one}/{two}")));
        let triples = pairs.clone().flat_map(|pair| parts.map(|three| format!("{pair}/{three}")));
        let patterns = parts.map(str::to_owned).into_iter().chain(pairs).chain(triples);
        let (disk, mut files) = (Disk::new(folder.path().to_owned(), false), 0);
        for pattern in patterns.flat_map(|pattern| [format!("{pattern}/"), pattern]) {
            let spelled = |paths: Vec<PathBuf>| {
                Vec::from_iter(paths.into_iter().map(PathBuf::into_os_string))
            };
            let found = spelled(matching_files(&disk, folder.path(), &pattern).unwrap());
            assert_eq!(
                found,
                spelled(found_by_the_glob_crate(&folder.path().join(&pattern))),
                "{pattern}"
            );
            files += found.len();
        }
        assert!(files > 1000, "{files}");
    }
}
