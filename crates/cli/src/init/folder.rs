//! Lists what is in the project's folder, within limits that keep `init` quick in a home folder.

use std::path::Path;

use walkdir::{DirEntry, WalkDir};

const MAX_DEPTH: usize = 10;
const MAX_ENTRIES: usize = 200_000;
/// A dbt project that lies deeper than this is more likely an example or a test than the user's own.
const MAX_DBT_DEPTH: usize = 2;
/// Folders that tools fill. Those of dbt hold other people's dbt projects.
const SKIPPED_FOLDERS: [&str; 7] = [
    "dbt_packages",
    "dbt_modules",
    "node_modules",
    "target",
    "logs",
    "site-packages",
    "__pycache__",
];

/// Every path here is relative to the folder.
pub struct FolderContents {
    /// The folders that hold a `dbt_project.yml`, the nearest first.
    pub dbt_projects: Vec<String>,
    pub files: Vec<String>,
    /// The folder has more files than were listed.
    pub is_partial: bool,
}

pub fn look_through(folder: &Path) -> FolderContents {
    // This has its own walk, so that a large folder of data cannot hide the project.
    let is_project_file = |entry: &DirEntry| entry.file_name() == "dbt_project.yml";
    let mut dbt_projects: Vec<String> = (walk(folder, MAX_DBT_DEPTH + 1).filter(is_project_file))
        .filter_map(|entry| relative_path(folder, entry.path().parent()?))
        .map(|dir| if dir.is_empty() { ".".to_owned() } else { dir })
        .collect();
    dbt_projects.sort_by_key(|dir| (dir != ".", dir.matches('/').count()));

    let entries: Vec<DirEntry> = walk(folder, MAX_DEPTH).collect();
    let files = entries.iter().filter(|entry| entry.file_type().is_file());
    FolderContents {
        dbt_projects,
        files: files.filter_map(|entry| relative_path(folder, entry.path())).collect(),
        is_partial: entries.len() == MAX_ENTRIES,
    }
}

/// It goes in order of name, so the oldest dates are seen even in a folder that is too large to finish.
fn walk(folder: &Path, depth: usize) -> impl Iterator<Item = DirEntry> {
    let is_wanted = |entry: &DirEntry| {
        let name = entry.file_name().to_string_lossy();
        !name.starts_with('.') && !SKIPPED_FOLDERS.contains(&&*name)
    };
    let walker = WalkDir::new(folder).min_depth(1).max_depth(depth).follow_links(true);
    walker.sort_by_file_name().into_iter().filter_entry(is_wanted).flatten().take(MAX_ENTRIES)
}

fn relative_path(folder: &Path, path: &Path) -> Option<String> {
    Some(path.strip_prefix(folder).ok()?.to_str()?.to_owned())
}
