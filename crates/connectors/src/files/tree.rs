//! Matches wildcards against folders, whether those are on a disk or are the keys of an object store.
//!
//! The `glob` crate lists a folder again for each pattern, and a scan has a pattern for each partition. So
//! only its matching of one name is used. The order of the results is that crate's, because stored
//! fingerprints depend on it.

use std::io;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use glob::Pattern;

/// One name in a folder.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Entry {
    pub name: String,
    pub is_folder: bool,
}

/// Folders and the files in them.
pub trait Tree {
    /// What is in a folder, in order of name.
    fn list(&self, folder: &Path) -> io::Result<Rc<[Entry]>>;

    /// Whether `path` is a folder, or `None` if nothing is there.
    fn is_folder(&self, path: &Path) -> io::Result<Option<bool>>;
}

/// The files that `pattern` matches from the folder `start`. A folder stands for all the files under it. A
/// wildcard does not match hidden files, which are usually still being written.
pub fn matching_files(tree: &dyn Tree, start: &Path, pattern: &str) -> io::Result<Vec<PathBuf>> {
    let mut parts: Vec<&str> = pattern.split('/').filter(|part| !part.is_empty()).collect();
    parts.dedup_by(|next, earlier| *next == "**" && *earlier == "**");
    let mut walk = Walk { tree, wants_only_folders: pattern.ends_with('/'), files: Vec::new() };
    let start = if pattern.starts_with('/') { Path::new("/") } else { start };
    walk.descend(start.to_owned(), true, &parts)?;
    Ok(walk.files)
}

struct Walk<'a> {
    tree: &'a dyn Tree,
    wants_only_folders: bool,
    files: Vec<PathBuf>,
}

impl Walk<'_> {
    /// Adds what lies at `parts` below `path`.
    fn descend(&mut self, path: PathBuf, is_folder: bool, parts: &[&str]) -> io::Result<()> {
        match parts {
            [] if is_folder || !self.wants_only_folders => self.add_whole(path, is_folder),
            _ if !is_folder => Ok(()),
            ["**", rest @ ..] => self.descend_at_any_depth(&path, rest),
            [name, rest @ ..] if !name.contains(['*', '?', '[']) => {
                let path = path.join(name);
                let found = self.tree.is_folder(&path)?;
                found.map_or(Ok(()), |is_folder| self.descend(path, is_folder, rest))
            }
            [wildcard, rest @ ..] => {
                let entries = self.tree.list(&path)?;
                for entry in matching_entries(&entries, wildcard)? {
                    self.descend(path.join(&entry.name), entry.is_folder, rest)?;
                }
                Ok(())
            }
            [] => Ok(()),
        }
    }

    fn descend_at_any_depth(&mut self, folder: &Path, parts: &[&str]) -> io::Result<()> {
        let entries = self.tree.list(folder)?;
        let matching = match parts.first() {
            Some(first) => matching_entries(&entries, first)?,
            None => entries.iter().filter(|entry| entry.is_folder && is_visible(entry)).collect(),
        };
        for entry in entries.iter().filter(|entry| is_visible(entry)) {
            let is_match = matching.binary_search(&entry).is_ok();
            if is_match {
                let rest = parts.get(1..).unwrap_or_default();
                self.descend(folder.join(&entry.name), entry.is_folder, rest)?;
            }
            if entry.is_folder {
                self.descend_at_any_depth(&folder.join(&entry.name), parts)?;
            }
        }
        Ok(())
    }

    fn add_whole(&mut self, path: PathBuf, is_folder: bool) -> io::Result<()> {
        if !is_folder {
            self.files.push(path);
            return Ok(());
        }
        for entry in self.tree.list(&path)?.iter().filter(|entry| is_visible(entry)) {
            self.add_whole(path.join(&entry.name), entry.is_folder)?;
        }
        Ok(())
    }
}

fn is_visible(entry: &Entry) -> bool {
    !entry.name.starts_with('.')
}

/// The plain text in a wildcard narrows the search first, since one folder may hold the files of every partition.
fn matching_entries<'a>(entries: &'a [Entry], wildcard: &str) -> io::Result<Vec<&'a Entry>> {
    let pattern = Pattern::new(wildcard).map_err(io::Error::other)?;
    let pieces = wildcard.split('[').next().unwrap_or_default().split(['*', '?']);
    let start = pieces.clone().next().unwrap_or_default();
    let longest = pieces.max_by_key(|piece| piece.len()).unwrap_or_default();
    let first = entries.partition_point(|entry| entry.name.as_str() < start);
    let candidates = entries[first..].iter().take_while(|entry| entry.name.starts_with(start));
    Ok(candidates
        .filter(|entry| {
            is_visible(entry) && entry.name.contains(longest) && pattern.matches(&entry.name)
        })
        .collect())
}
