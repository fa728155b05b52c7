//! Finds the `profiles.yml` and the target that dbt will use, by dbt's own order.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use infill_core::catalog::dbt::DbtProject;
use regex::Regex;
use serde_json::Value;

use super::environment::value_of;
use super::project::read_yaml;

/// Captures the name and the default in `env_var('NAME', 'default')`.
static ENV_VAR_CALL: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"env_var\(\s*['"]([^'"]+)['"](?:\s*,\s*['"]([^'"]*)['"])?"#)
        .expect("the pattern is a constant")
});

/// `options` are those of every call, which is made in `project_dir`.
pub(super) fn find_profiles_file(project_dir: &Path, options: &[String]) -> PathBuf {
    let chosen = option(options, "--profiles-dir").or_else(|| value_of("DBT_PROFILES_DIR"));
    let folder = match chosen {
        Some(folder) => project_dir.join(folder),
        None if project_dir.join("profiles.yml").exists() => project_dir.to_owned(),
        None => std::env::home_dir().unwrap_or_default().join(".dbt"),
    };
    folder.join("profiles.yml")
}

/// `settings` and `profiles` are the contents of `dbt_project.yml` and of `profiles.yml`.
pub(super) fn find_target_name(
    options: &[String],
    settings: &Value,
    profiles: &Value,
) -> Option<String> {
    option(options, "--target")
        .or_else(|| value_of("DBT_TARGET"))
        .or_else(|| expand(&profiles[find_profile_name(settings)?]["target"]))
}

pub(super) fn find_profile_name(settings: &Value) -> Option<String> {
    value_of("DBT_PROFILE").or_else(|| expand(&settings["profile"]))
}

/// The file of the live target's DuckDB database, if it does not exist.
pub fn missing_database_file(project: &DbtProject) -> Option<PathBuf> {
    let profiles = read_yaml(&std::fs::read(&project.profiles_file).ok()?).ok()?;
    let outputs = &profiles[find_profile_name(&project.settings)?]["outputs"];
    let target = Some(&outputs[project.target_name.as_ref()?])
        .filter(|target| target["type"] == "duckdb")?;
    // A path with a colon is in memory, or on another machine.
    let path = expand(&target["path"]).filter(|path| !path.contains(':'))?;
    Some(project.dir.join(path)).filter(|file| !file.exists())
}

fn option(options: &[String], flag: &str) -> Option<String> {
    options.iter().skip_while(|word| *word != flag).nth(1).cloned()
}

/// A name as it is written, or the value of the environment variable that stands for it.
fn expand(name: &Value) -> Option<String> {
    let name = name.as_str()?;
    let Some(call) = ENV_VAR_CALL.captures(name) else { return Some(name.to_owned()) };
    value_of(&call[1]).or(call.get(2).map(|default| default.as_str().to_owned()))
}
