//! Scans an asset by looking for each partition's files, with a template of their path.

use std::io::{self, ErrorKind, Read};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Instant;

use infill_core::catalog::{Asset, Escape, Scan, Template};
use infill_core::status::ScanFingerprint;
use infill_core::text::StableHasher;
use infill_core::time::UnixSeconds;
use sha2::{Digest, Sha256};

use crate::FoundPartitions;
use crate::job::partition_variables;
use crate::scan::timeout_error;

/// Where an asset's files are, and how to tell that they have changed.
pub struct PathTemplate {
    /// The folder that a relative `template` starts from.
    pub dir: PathBuf,
    /// Gives a glob once a partition's variables are filled in.
    pub template: String,
    /// Fingerprint a file by its content, rather than by its name, size and time of change.
    pub reads_content: bool,
}

/// Looks at the file system on a thread of its own, since those calls block.
pub async fn scan_files(
    asset: &Asset,
    path: PathTemplate,
    scan: &Scan,
    now: UnixSeconds,
) -> Result<FoundPartitions, String> {
    let (asset, scan) = (asset.clone(), scan.clone());
    let search = tokio::task::spawn_blocking(move || path.find_partitions(&asset, &scan, now));
    search.await.unwrap_or_else(|error| Err(error.to_string()))
}

impl PathTemplate {
    fn find_partitions(
        &self,
        asset: &Asset,
        scan: &Scan,
        now: UnixSeconds,
    ) -> Result<FoundPartitions, String> {
        let template =
            Template::new(&self.template, Escape::Glob).map_err(|error| error.message)?;
        let started = Instant::now();
        let mut found = FoundPartitions {
            missing_root_folder: self.missing_root_folder(),
            ..FoundPartitions::default()
        };
        let escaped_dir = escape_for_glob(&self.dir);
        for partition in asset.space.across_lanes(0..asset.space.step_count(now)).partitions() {
            let variables = partition_variables(&asset.spec.name, &asset.space, &partition.into());
            let pattern = template.render(&variables).map_err(|error| error.message)?;
            let describe = |error: io::Error| format!("{pattern}: {error}");
            let files = matching_files(&escaped_dir.join(&pattern)).map_err(describe)?;
            if !files.is_empty() {
                found.fingerprints.insert(partition, self.fingerprint(&files).map_err(describe)?);
            }
            if started.elapsed() > scan.timeout {
                return Err(timeout_error(scan));
            }
        }
        Ok(found)
    }

    /// The folder that the template names before its first variable or wildcard, if that is missing.
    fn missing_root_folder(&self) -> Option<String> {
        let fixed_start = self.template.split(['{', '*', '?', '[']).next().unwrap_or_default();
        let root = fixed_start.rsplit_once('/').map_or("", |(root, _)| root);
        (!self.dir.join(root).exists()).then(|| root.to_owned())
    }

    fn fingerprint(&self, files: &[PathBuf]) -> io::Result<ScanFingerprint> {
        let mut hasher = StableHasher::default();
        for path in files {
            let file = path.metadata()?;
            if self.reads_content && file.is_file() {
                hasher.add(hash_content(path)?);
            } else {
                let relative_path = path.strip_prefix(&self.dir).unwrap_or(path);
                hasher.add(relative_path.as_os_str().as_encoded_bytes());
                hasher.add(format!("{} {} {}", file.size(), file.mtime(), file.mtime_nsec()));
            }
        }
        Ok(ScanFingerprint(hasher.finish_number().get()))
    }
}

/// The files that match a glob, where a folder stands for all the files under it. A wildcard does not
/// match hidden files, which are usually still being written.
fn matching_files(pattern: &Path) -> io::Result<Vec<PathBuf>> {
    // A glob passes over a folder that it may not enter as if it were not there. Looking at the part
    // before the first wildcard turns that into an error, rather than into partitions that vanish.
    let fixed_start: PathBuf = pattern
        .iter()
        .take_while(|part| !part.to_string_lossy().contains(['*', '?', '[']))
        .collect();
    if let Err(error) = fixed_start.metadata() {
        let is_missing = matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory);
        return if is_missing { Ok(Vec::new()) } else { Err(error) };
    }
    let options =
        glob::MatchOptions { require_literal_leading_dot: true, ..glob::MatchOptions::new() };
    let mut files = Vec::new();
    for path in glob::glob_with(&pattern.to_string_lossy(), options).map_err(io::Error::other)? {
        let path = path.map_err(io::Error::from)?;
        if path.is_dir() {
            files.extend(matching_files(&escape_for_glob(&path).join("*"))?);
        } else {
            files.push(path);
        }
    }
    Ok(files)
}

fn escape_for_glob(path: &Path) -> PathBuf {
    glob::Pattern::escape(&path.to_string_lossy()).into()
}

fn hash_content(path: &Path) -> io::Result<Vec<u8>> {
    let mut file = std::fs::File::open(path)?;
    let (mut hash, mut buffer) = (Sha256::new(), vec![0; 64 * 1024]);
    while let count @ 1.. = file.read(&mut buffer)? {
        hash.update(&buffer[..count]);
    }
    Ok(hash.finalize().to_vec())
}
