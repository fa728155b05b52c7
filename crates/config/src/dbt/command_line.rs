//! The command line of a call of dbt.

use std::path::Path;

use infill_core::catalog::dbt::DbtProject;
use serde_json::{Map, Value};

/// The file in which dbt saves a parse, so that the next one reads only the files that changed.
pub(super) const PARTIAL_PARSE_FILE: &str = "partial_parse.msgpack";

/// The dbt of the Python environment that infill itself is installed in, if there is one. It is the dbt
/// that activating the environment would give, and cron never activates one.
pub fn dbt_beside_infill() -> Option<String> {
    let infill = std::env::current_exe().ok()?.canonicalize().ok()?;
    let environment = infill.parent()?.parent()?;
    let is_python = ["pyvenv.cfg", "conda-meta"].iter().any(|name| environment.join(name).exists());
    let dbt = infill.with_file_name("dbt");
    dbt.to_str().filter(|_| is_python && dbt.is_file()).map(str::to_owned)
}

/// The program and arguments for `dbt VERB`, with `vars` laid over the project's own.
///
/// The call keeps all its files in `scratch`, so that calls cannot disturb each other or the user's
/// own `target/`. This also copies the last parse there, which makes dbt start sooner.
pub fn prepare_command_line(
    project: &DbtProject,
    verb: &str,
    vars: Map<String, Value>,
    scratch: &Path,
) -> Vec<String> {
    std::fs::copy(project.cache.join(PARTIAL_PARSE_FILE), scratch.join(PARTIAL_PARSE_FILE)).ok();
    let mut words = project.command.words.clone();
    // A relative path to dbt starts from `infill.toml`, wherever the call is made.
    if words[0].contains('/') {
        words[0] = project.base.join(&words[0]).display().to_string();
    }
    let (dir, scratch) = (project.dir.display().to_string(), scratch.display().to_string());
    words.extend(
        [verb, "--project-dir", &dir, "--target-path", &scratch, "--log-path", &scratch]
            .map(str::to_owned),
    );
    words.extend(project.options.iter().cloned());
    let vars: Map<String, Value> = project.vars.clone().into_iter().chain(vars).collect();
    if !vars.is_empty() {
        words.extend(["--vars".to_owned(), Value::from(vars).to_string()]);
    }
    words
}
