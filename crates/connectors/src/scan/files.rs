//! Finds each partition's files by a template of their path.

use std::io::{
    ErrorKind, {self},
};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Instant;

use infill_core::catalog::{Asset, Escape, Scan, ScanMethod, Template};
use infill_core::status::ScanFingerprint;
use infill_core::text::Fingerprint;
use infill_core::time::UnixSeconds;
use sha2::{Digest, Sha256};

use super::{Found, too_slow};
use crate::job::partition_variables;

pub fn walk(asset: &Asset, scan: &Scan, now: UnixSeconds) -> Result<Found, String> {
    let mut found = Found::default();
    let ScanMethod::Path { dir, template, reads_content } = &scan.method else { return Ok(found) };
    let (compiled, started) =
        (Template::new(template, Escape::Glob).map_err(|error| error.message)?, Instant::now());
    let fixed = template.split(['{', '*', '?', '[']).next().unwrap_or_default();
    let root = fixed.rsplit_once('/').map_or("", |(root, _)| root);
    found.absent_root = (!dir.join(root).exists()).then(|| root.to_owned());
    let base = PathBuf::from(glob::Pattern::escape(&dir.to_string_lossy()));
    for partition in asset.space.across(0..asset.space.len(now)).partitions() {
        let pattern = compiled
            .render(&partition_variables(&asset.spec.name, &asset.space, &partition.into()))
            .map_err(|error| error.message)?;
        let files = matches(&base.join(&pattern)).map_err(|error| format!("{pattern}: {error}"))?;
        if !files.is_empty() {
            let fingerprint = fingerprint(dir, &files, *reads_content)
                .map_err(|error| format!("{pattern}: {error}"))?;
            found.fingerprints.insert(partition, fingerprint);
        }
        if started.elapsed() > scan.timeout {
            return Err(too_slow(scan));
        }
    }
    Ok(found)
}

/// A folder stands for the files under it. Hidden ones are usually still being written.
fn matches(pattern: &Path) -> io::Result<Vec<PathBuf>> {
    // A glob passes over a folder that it may not enter as if it were not there.
    let fixed: PathBuf = pattern
        .iter()
        .take_while(|part| !part.to_string_lossy().contains(['*', '?', '[']))
        .collect();
    match fixed.metadata() {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            return Ok(Vec::new());
        }
        other => other?,
    };
    let options =
        glob::MatchOptions { require_literal_leading_dot: true, ..glob::MatchOptions::new() };
    let mut files = Vec::new();
    for path in glob::glob_with(&pattern.to_string_lossy(), options).map_err(io::Error::other)? {
        let path = path.map_err(io::Error::from)?;
        if path.is_dir() {
            files.extend(matches(
                &Path::new(&glob::Pattern::escape(&path.to_string_lossy())).join("*"),
            )?);
        } else {
            files.push(path);
        }
    }
    Ok(files)
}

fn fingerprint(dir: &Path, files: &[PathBuf], reads_content: bool) -> io::Result<ScanFingerprint> {
    let mut fingerprint = Fingerprint::default();
    for path in files {
        let file = path.metadata()?;
        if reads_content && file.is_file() {
            fingerprint.add(hash_content(path)?);
        } else {
            fingerprint.add(path.strip_prefix(dir).unwrap_or(path).as_os_str().as_encoded_bytes());
            fingerprint.add(format!("{} {} {}", file.size(), file.mtime(), file.mtime_nsec()));
        }
    }
    Ok(ScanFingerprint(fingerprint.number().get()))
}

fn hash_content(path: &Path) -> io::Result<Vec<u8>> {
    let (mut file, mut hash, mut buffer) =
        (std::fs::File::open(path)?, Sha256::new(), vec![0; 64 * 1024]);
    while let count @ 1.. = io::Read::read(&mut file, &mut buffer)? {
        hash.update(&buffer[..count]);
    }
    Ok(hash.finalize().to_vec())
}
