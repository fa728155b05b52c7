//! What a release stored must still open, and what it offered to scripts must still be there.

mod interface;
mod promises;
mod stores;
mod upgrade;

use std::path::PathBuf;

use crate::support::in_repository;

/// The folders inside `folder`, each of which holds what was kept of one release.
fn releases_in(folder: &str) -> Vec<PathBuf> {
    let releases: Vec<PathBuf> = std::fs::read_dir(in_repository(folder))
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.is_dir())
        .collect();
    assert!(!releases.is_empty(), "{folder} holds no release");
    releases
}
