//! Scans an asset by looking for each partition's files, with a template of their path.

mod after_run;

use std::io::{self, ErrorKind, Read};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Instant;

use infill_core::catalog::template::partition_variables;
use infill_core::catalog::{Asset, Escape, Scan, Template};
use infill_core::partition::{Partition, PartitionSpace};
use infill_core::status::ScanFingerprint;
use infill_core::text::StableHasher;
use infill_core::time::UnixSeconds;
use sha2::{Digest, Sha256};

pub use self::after_run::note_files_left;
use crate::FoundPartitions;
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

/// A compiled [`PathTemplate`], for the partitions of one asset.
struct PathFinder<'a> {
    path: &'a PathTemplate,
    template: Template<'a>,
    escaped_dir: PathBuf,
    asset: &'a str,
    space: &'a PartitionSpace,
}

/// What is known of a partition's files.
struct Sighting {
    fingerprint: ScanFingerprint,
    /// When the newest of them was written, in nanoseconds since 1970.
    written_at: i64,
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
        let finder = self.finder(&asset.spec.name, &asset.space)?;
        let started = Instant::now();
        let mut found = FoundPartitions {
            missing_root_folder: self.missing_root_folder(),
            ..FoundPartitions::default()
        };
        for partition in asset.space.across_lanes(asset.space.existing_steps(now)).partitions() {
            if let Some(Sighting { fingerprint, written_at }) = finder.look_at(partition)? {
                found.data.fingerprints.insert(partition, fingerprint);
                found.data.written_at.insert(partition, written_at);
            }
            if started.elapsed() > scan.timeout {
                return Err(timeout_error(scan));
            }
        }
        Ok(found)
    }

    fn finder<'a>(
        &'a self,
        asset: &'a str,
        space: &'a PartitionSpace,
    ) -> Result<PathFinder<'a>, String> {
        let template =
            Template::new(&self.template, Escape::Glob).map_err(|error| error.message)?;
        Ok(PathFinder {
            path: self,
            template,
            escaped_dir: escape_for_glob(&self.dir),
            asset,
            space,
        })
    }

    /// The folder that the template names before its first variable or wildcard, if that is missing.
    fn missing_root_folder(&self) -> Option<String> {
        let fixed_start = self.template.split(['{', '*', '?', '[']).next().unwrap_or_default();
        let root = fixed_start.rsplit_once('/').map_or("", |(root, _)| root);
        (!self.dir.join(root).exists()).then(|| root.to_owned())
    }

    fn sighting_of(&self, files: &[PathBuf]) -> io::Result<Sighting> {
        let (mut hasher, mut written_at) = (StableHasher::default(), i64::MIN);
        for path in files {
            let file = path.metadata()?;
            let nanos =
                file.mtime().saturating_mul(1_000_000_000).saturating_add(file.mtime_nsec());
            written_at = written_at.max(nanos);
            if self.reads_content && file.is_file() {
                hasher.add(hash_content(path)?);
            } else {
                let relative_path = path.strip_prefix(&self.dir).unwrap_or(path);
                hasher.add(relative_path.as_os_str().as_encoded_bytes());
                hasher.add(format!("{} {} {}", file.size(), file.mtime(), file.mtime_nsec()));
            }
        }
        Ok(Sighting { fingerprint: ScanFingerprint(hasher.finish_number().get()), written_at })
    }
}

impl PathFinder<'_> {
    fn pattern_of(&self, partition: Partition) -> Result<String, String> {
        let variables = partition_variables(self.asset, self.space, &partition.into());
        self.template.render(&variables).map_err(|error| error.message)
    }

    fn files_of(&self, partition: Partition) -> Result<Vec<PathBuf>, String> {
        let pattern = self.pattern_of(partition)?;
        matching_files(&self.escaped_dir.join(&pattern))
            .map_err(|error| format!("{pattern}: {error}"))
    }

    /// Returns `None` if the partition has no files.
    fn look_at(&self, partition: Partition) -> Result<Option<Sighting>, String> {
        let files = self.files_of(partition)?;
        let sighting = (!files.is_empty()).then(|| self.path.sighting_of(&files)).transpose();
        sighting.or_else(|error| Err(format!("{}: {error}", self.pattern_of(partition)?)))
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
