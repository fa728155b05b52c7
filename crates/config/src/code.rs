//! Code versions: a hash of an asset's command and code files.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use infill_core::catalog::{AssetSpec, Builder, CodeFile, ProjectSpec};
use infill_core::text::Fingerprint;
use infill_wire::{Error, Result};

use super::{Config, Watch};

const MAX_CODE_FILE_BYTES: u64 = 1 << 30;

/// Reads each file once, however many assets list it.
pub struct Versions<'a> {
    watch: &'a mut Watch,
    hashes: HashMap<PathBuf, String>,
}

impl<'a> Versions<'a> {
    pub fn new(watch: &'a mut Watch) -> Self {
        Self { watch, hashes: HashMap::new() }
    }

    pub fn of(&mut self, spec: &AssetSpec) -> Result<String> {
        let Some(code_files) = &spec.code_files else { return Ok(spec.version.clone()) };
        let mut files = std::collections::BTreeMap::new();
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
                let hash =
                    self.hash(path).map_err(|error| problem(format!("cannot be read: {error}")))?;
                files.insert(name, hash);
            }
        }
        let mut version = Fingerprint::default();
        for part in spec.builder.iter().flat_map(Builder::code) {
            version.add(part);
        }
        for (name, hash) in files {
            version.add(name).add(hash);
        }
        Ok(version.hex(6))
    }

    fn hash(&mut self, path: PathBuf) -> std::io::Result<String> {
        if let Some(hash) = self.hashes.get(&path) {
            return Ok(hash.clone());
        }
        let bytes = self.watch.read(&path, MAX_CODE_FILE_BYTES)?;
        if bytes.len() as u64 > MAX_CODE_FILE_BYTES {
            return Err(std::io::Error::other("it is over 1 GiB, so state a `version` instead"));
        }
        let hash = Fingerprint::default().add(bytes).hex(32);
        self.hashes.insert(path, hash.clone());
        Ok(hash)
    }
}

impl Config {
    /// This configuration with the versions of the code as it is on disk now. While `infill.toml`
    /// is broken the last good one stays in force, and must not run new code under an old version.
    pub fn with_current_code(&self, watch: &mut Watch) -> Self {
        let is_dbt_outdated = self.project.specs.iter().find_map(|spec| match &spec.builder {
            Some(Builder::Dbt(model)) => Some(crate::dbt::has_changed(&model.project, watch)),
            _ => None,
        });
        let mut versions = Versions::new(watch);
        let current = |spec: &Arc<AssetSpec>| {
            let version = versions.of(spec).unwrap_or_else(|_| "unreadable".to_owned());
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
