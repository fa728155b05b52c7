//! Opens a dbt project, and looks up its variables.

use std::path::{Path, PathBuf};

use infill_core::catalog::Command;
use infill_core::catalog::dbt::DbtProject;
use infill_core::decode::decode;
use serde_json::{Map, Value};

use super::stamp::compute_stamp;
use crate::FileWatch;

pub(super) const MAX_FILE_BYTES: u64 = 100_000_000;

/// Reads `dbt_project.yml` in `dir` and stamps the project's files, without running dbt. `base` is
/// the folder of `infill.toml`. An error is the end of a message about the `[dbt]` table.
pub(crate) fn open_project(
    base: &Path,
    dir: PathBuf,
    command: Command,
    options: Vec<String>,
    vars: Map<String, Value>,
    watch: &mut FileWatch,
) -> Result<DbtProject, String> {
    let bytes = watch.read(&dir.join("dbt_project.yml"), MAX_FILE_BYTES);
    let bytes = bytes.map_err(|error| {
        format!("its dbt_project.yml cannot be read ({error}); name the folder that holds it")
    })?;
    // A file that is not YAML reads as empty here, because `dbt parse` reports it better.
    let settings = decode(&bytes)
        .checked()
        .ok()
        .and_then(|decoded| serde_saphyr::from_str(&decoded.text).ok())
        .unwrap_or_default();
    let (base, cache) = (base.to_owned(), base.join(".infill/dbt"));
    let project = DbtProject {
        dir,
        command,
        base,
        options,
        vars,
        cache,
        settings,
        manifest_stamp: String::new(),
    };
    Ok(DbtProject { manifest_stamp: compute_stamp(&project, watch), ..project })
}

/// The value of `var(name)` in a package when a run passes none. As in dbt, the command line wins
/// over the package's own variables, which win over the project's.
pub(crate) fn project_var(project: &DbtProject, package: &str, name: &str) -> Value {
    let declared = &project.settings["vars"];
    project
        .vars
        .get(name)
        .or(declared[package].get(name))
        .or(declared.get(name))
        .cloned()
        .unwrap_or_default()
}
