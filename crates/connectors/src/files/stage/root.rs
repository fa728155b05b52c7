//! Lays out a staged run's `$INFILL_ROOT`: the project's folder as it will be after publishing.
//!
//! What the run writes, and the staged partitions that it is declared to read, are always copied. The rest of the
//! project is copied too while it is small, since a write to a copy does no harm. Beyond that it is linked, so that the
//! cost of a run does not follow the size of the project.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::{Path, PathBuf};

use super::contents::{copy, walk};
use super::exists;

const MOST_BYTES_COPIED_UNASKED: u64 = 32_000_000;
const MOST_FILES_COPIED_UNASKED: u64 = 1_000;

/// Where a path of the root gets its contents.
pub struct Source {
    /// Nothing need be there, and the root then has nothing either.
    pub path: PathBuf,
    pub must_be_copied: bool,
}

struct Allowance {
    bytes: u64,
    files: u64,
}

/// Makes `root`. `sources` has the paths, relative to both folders, that are not just what the project has there.
pub fn lay_out(
    project_dir: &Path,
    root: &Path,
    run_dir: &Path,
    mut sources: BTreeMap<PathBuf, Source>,
) -> io::Result<()> {
    let mut folders: BTreeSet<PathBuf> = run_dir.ancestors().map(Path::to_owned).collect();
    for (relative, source) in &sources {
        let is_there = exists(&source.path);
        folders.extend(
            relative
                .ancestors()
                .skip(1)
                .filter(|folder| is_there || project_dir.join(folder).is_dir())
                .map(Path::to_owned),
        );
    }
    for folder in &folders {
        std::fs::create_dir_all(root.join(folder))?;
        for entry in std::fs::read_dir(project_dir.join(folder)).into_iter().flatten() {
            let relative = folder.join(entry?.file_name());
            if !folders.contains(&relative) && relative != Path::new(infill_config::STATE_DIR) {
                let path = project_dir.join(&relative);
                sources.entry(relative).or_insert(Source { path, must_be_copied: false });
            }
        }
    }
    // The deepest paths are the neighbours of the run's own, which it is the most likely to touch.
    let mut sources: Vec<(PathBuf, Source)> =
        sources.into_iter().filter(|(_, source)| exists(&source.path)).collect();
    sources.sort_by_key(|(relative, _)| Reverse(relative.components().count()));
    let mut allowance =
        Allowance { bytes: MOST_BYTES_COPIED_UNASKED, files: MOST_FILES_COPIED_UNASKED };
    for (relative, Source { path, must_be_copied }) in sources {
        let target = root.join(&relative);
        if must_be_copied {
            copy(&path, &target)?;
        } else if is_hidden(&relative)
            || path.is_symlink()
            || !allowance.take(&path)
            || copy(&path, &target).is_err()
        {
            // A file that cannot be copied, as when it is unreadable or has just gone, is as well served by a link.
            super::remove(&target)?;
            std::os::unix::fs::symlink(&path, &target)?;
        }
    }
    Ok(())
}

/// Such as `.git` and `.venv`, which hold no data and would use up the allowance.
fn is_hidden(relative: &Path) -> bool {
    relative.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
}

impl Allowance {
    /// Whether all of `path` fits in what is left, which is then that much less.
    fn take(&mut self, path: &Path) -> bool {
        let (mut bytes, mut files) = (0, 0);
        for entry in walk(path) {
            bytes += entry
                .ok()
                .and_then(|entry| entry.metadata().ok())
                .map_or(0, |metadata| metadata.len());
            files += 1;
            if bytes > self.bytes || files > self.files {
                return false;
            }
        }
        (self.bytes, self.files) = (self.bytes - bytes, self.files - files);
        true
    }
}
