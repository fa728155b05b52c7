//! Finds a program as a shell would.

use std::ffi::OsStr;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

/// The first executable called `program` in the folders of `path`, which is a value of `PATH`. A
/// relative folder is taken to start from `dir`.
pub fn find_on_path(path: &OsStr, dir: &Path, program: &OsStr) -> Option<PathBuf> {
    std::env::split_paths(path)
        .map(|folder| dir.join(folder).join(program))
        .find(|candidate| is_executable(candidate))
}

/// Whether `path` is a file with any of its execute bits set.
pub fn is_executable(path: &Path) -> bool {
    path.metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
}
