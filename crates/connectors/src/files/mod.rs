//! Scans an asset by looking for each partition's files, with a template of their path. The files are on
//! this machine (`disk`) or in an object store (`bucket`).

mod after_run;
mod bucket;
mod diagnose;
mod disk;
pub mod stage;
mod tree;

use std::io;
use std::path::{Path, PathBuf};
use std::time::Instant;

use infill_core::catalog::template::partition_variables;
use infill_core::catalog::{Asset, Bucket, Escape, Scan, Template};
use infill_core::partition::{Partition, PartitionSpace};
use infill_core::status::ScanFingerprint;
use infill_core::text::StableHasher;
use infill_core::time::UnixSeconds;

pub use self::after_run::{fingerprints_after_switch, note_files_left};
use self::bucket::{Listing, list_objects};
pub use self::diagnose::{diagnose_bucket, diagnose_folder};
use self::disk::Disk;
use self::tree::{Tree, matching_files};
use crate::FoundPartitions;
use crate::scan::timeout_error;

/// A place that holds files.
trait Files: Tree {
    /// The folder that a relative path starts from.
    fn start(&self) -> &Path;

    /// Adds what changes when the file does. Returns when it was written, in nanoseconds since 1970.
    fn add_to_fingerprint(&self, file: &Path, hasher: &mut StableHasher) -> io::Result<i64>;
}

/// Finds the files of the partitions of one asset.
struct PathFinder<'a> {
    files: &'a dyn Files,
    /// Gives a glob once a partition's variables are filled in.
    template: Template<'a>,
    asset: &'a str,
    space: &'a PartitionSpace,
}

/// What is known of a partition's files.
struct Sighting {
    fingerprint: ScanFingerprint,
    /// When the newest of them was written, in nanoseconds since 1970.
    written_at: i64,
}

/// Scans the files at `template`, which is relative to `dir`.
pub async fn scan_files(
    asset: &Asset,
    (dir, template): (&Path, &str),
    reads_content: bool,
    scan: &Scan,
    now: UnixSeconds,
) -> Result<FoundPartitions, String> {
    let root = root_folder(template);
    let missing_root_folder = (!dir.join(root).exists()).then(|| root.to_owned());
    let dir = dir.to_owned();
    let found = find_partitions(move || Disk::new(dir, reads_content), template, asset, scan, now);
    Ok(FoundPartitions { missing_root_folder, ..found.await? })
}

/// Scans the objects whose keys match `template`.
pub async fn scan_objects(
    asset: &Asset,
    (bucket, template): (&Bucket, &str),
    scan: &Scan,
    now: UnixSeconds,
) -> Result<FoundPartitions, String> {
    let prefix = fixed_start(template);
    let objects = tokio::time::timeout(scan.timeout, list_objects(bucket, prefix)).await;
    let objects = objects.map_err(|_| timeout_error(scan))??;
    // A wrong endpoint or account can give an empty listing, and that must not read as the loss of everything.
    let missing_root_folder = objects.is_empty().then(|| format!("{bucket}/{prefix}"));
    let found = find_partitions(move || Listing::new(objects), template, asset, scan, now);
    Ok(FoundPartitions { missing_root_folder, ..found.await? })
}

/// The deepest folder that holds every partition's files.
pub fn root_folder(template: &str) -> &str {
    fixed_start(template).rsplit_once('/').map_or("", |(root, _)| root)
}

/// What comes before the first variable or wildcard.
pub fn fixed_start(template: &str) -> &str {
    template.split(['{', '*', '?', '[']).next().unwrap_or_default()
}

/// Works on a thread of its own, since calls to the file system block.
async fn find_partitions<F: Files>(
    open_files: impl FnOnce() -> F + Send + 'static,
    template: &str,
    asset: &Asset,
    scan: &Scan,
    now: UnixSeconds,
) -> Result<FoundPartitions, String> {
    let (template, asset, scan) = (template.to_owned(), asset.clone(), scan.clone());
    let search = tokio::task::spawn_blocking(move || {
        let (files, started) = (open_files(), Instant::now());
        let finder = PathFinder::new(&files, &template, &asset.spec.name, &asset.space)?;
        let mut found = FoundPartitions::default();
        for partition in asset.space.across_lanes(asset.space.existing_steps(now)).partitions() {
            if let Some(Sighting { fingerprint, written_at }) = finder.look_at(partition)? {
                found.data.fingerprints.insert(partition, fingerprint);
                found.data.written_at.insert(partition, written_at);
            }
            if started.elapsed() > scan.timeout {
                return Err(timeout_error(&scan));
            }
        }
        Ok(found)
    });
    search.await.unwrap_or_else(|error| Err(error.to_string()))
}

impl<'a> PathFinder<'a> {
    fn new(
        files: &'a dyn Files,
        template: &'a str,
        asset: &'a str,
        space: &'a PartitionSpace,
    ) -> Result<Self, String> {
        let template = Template::new(template, Escape::Glob).map_err(|error| error.message)?;
        Ok(Self { files, template, asset, space })
    }

    fn pattern_of(&self, partition: Partition) -> Result<String, String> {
        let variables = partition_variables(self.asset, self.space, &partition.into());
        self.template.render(&variables).map_err(|error| error.message)
    }

    fn files_of(&self, partition: Partition) -> Result<Vec<PathBuf>, String> {
        let pattern = self.pattern_of(partition)?;
        matching_files(self.files, self.files.start(), &pattern)
            .map_err(|error| format!("{pattern}: {error}"))
    }

    /// Returns `None` if the partition has no files.
    fn look_at(&self, partition: Partition) -> Result<Option<Sighting>, String> {
        let (mut hasher, mut newest) = (StableHasher::default(), None);
        for file in self.files_of(partition)? {
            let written_at = self.files.add_to_fingerprint(&file, &mut hasher);
            let written_at = written_at
                .or_else(|error| Err(format!("{}: {error}", self.pattern_of(partition)?)))?;
            newest = newest.max(Some(written_at));
        }
        Ok(newest.map(|written_at| Sighting {
            fingerprint: ScanFingerprint(hasher.finish_number().get()),
            written_at,
        }))
    }
}
