//! Computes each asset's code version, whose change makes the asset's built partitions stale.
//!
//! An asset that states a `version` has exactly that one. Otherwise the version is a hash of the
//! text that defines its builder, followed by the name and content hash of each code file, in order
//! of name. Names are relative to the file that lists them, so moving the project changes nothing.
//!
//! Versions are stored with each build. Any change to what is hashed, or to its order, would make
//! every partition of every user stale.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;
use std::sync::Arc;

use infill_core::catalog::{AssetSpec, Builder, CodeFile, ProjectSpec};
use infill_core::text::StableHasher;
use infill_wire::{Error, Result};

use super::{Config, FileWatch};

const MAX_CODE_FILE_BYTES: u64 = 1 << 30;

/// Computes code versions, and reads each file only once however many assets list it.
pub struct VersionHasher<'a> {
    watch: &'a mut FileWatch,
    file_hashes: HashMap<PathBuf, String>,
}

impl<'a> VersionHasher<'a> {
    pub fn new(watch: &'a mut FileWatch) -> Self {
        Self { watch, file_hashes: HashMap::new() }
    }

    /// Fails if one of the asset's code files is missing or unreadable.
    pub fn version_of(&mut self, spec: &AssetSpec) -> Result<String> {
        let Some(code_files) = &spec.code_files else { return Ok(spec.version.clone()) };
        let files = self.hash_code_files(code_files)?;
        let mut version = StableHasher::default();
        for part in spec.builder.iter().flat_map(Builder::code_parts) {
            version.add(part);
        }
        for (name, hash) in files {
            version.add(name).add(hash);
        }
        Ok(version.finish_hex(6))
    }

    /// The hash of each file that the patterns match, by its relative name.
    fn hash_code_files(&mut self, code_files: &[CodeFile]) -> Result<BTreeMap<String, String>> {
        let mut files = BTreeMap::new();
        for CodeFile { dir, pattern, place } in code_files {
            let problem = |cause: String| {
                Error::invalid(format!(
                    "{place}: the code file `{pattern}` {cause}; paths are relative to this file"
                ))
            };
            let paths = self.watch.expand(dir, pattern);
            if paths.is_empty() {
                return Err(problem("matches no file".to_owned()));
            }
            for path in paths {
                let name = path.strip_prefix(dir).unwrap_or(&path).to_string_lossy().into_owned();
                let hash = self
                    .hash_file(path)
                    .map_err(|error| problem(format!("cannot be read: {error}")))?;
                files.insert(name, hash);
            }
        }
        Ok(files)
    }

    fn hash_file(&mut self, path: PathBuf) -> std::io::Result<String> {
        if let Some(hash) = self.file_hashes.get(&path) {
            return Ok(hash.clone());
        }
        let bytes = self.watch.read(&path, MAX_CODE_FILE_BYTES)?;
        if bytes.len() as u64 > MAX_CODE_FILE_BYTES {
            return Err(std::io::Error::other("it is over 1 GiB, so state a `version` instead"));
        }
        let hash = StableHasher::default().add(bytes).finish_hex(32);
        self.file_hashes.insert(path, hash.clone());
        Ok(hash)
    }
}

impl Config {
    /// Returns this configuration with the versions of the code as it is on disk now.
    ///
    /// While `infill.toml` is broken, the last good configuration stays in force. Without this, it
    /// would run edited code and record it under the old version.
    pub fn with_current_code(&self, watch: &mut FileWatch) -> Self {
        let is_dbt_outdated = self.project.specs.iter().find_map(|spec| match &spec.builder {
            Some(Builder::Dbt(model)) => {
                Some(crate::dbt::has_project_changed(&model.project, watch))
            }
            _ => None,
        });
        let mut versions = VersionHasher::new(watch);
        let current = |spec: &Arc<AssetSpec>| {
            let version = versions.version_of(spec).unwrap_or_else(|_| "unreadable".to_owned());
            let mut spec = AssetSpec { version, ..AssetSpec::clone(spec) };
            // Only dbt could say which models an edit touches, so none runs until it has.
            if let Some(Builder::Dbt(model)) = &mut spec.builder {
                model.is_outdated = is_dbt_outdated == Some(true);
            }
            Arc::new(spec)
        };
        let specs = self.project.specs.iter().map(current).collect();
        let project = Arc::new(ProjectSpec { specs, ..ProjectSpec::clone(&self.project) });
        Self { project, ..self.clone() }
    }
}
