//! Finds a program as a shell would.

use std::ffi::OsStr;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

/// A relative folder on `path` starts from `dir`.
pub fn find_on(path: &OsStr, dir: &Path, program: &OsStr) -> Option<PathBuf> {
    std::env::split_paths(path)
        .map(|folder| dir.join(folder).join(program))
        .find(|it| is_executable(it))
}

pub fn is_executable(path: &Path) -> bool {
    path.metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
}
