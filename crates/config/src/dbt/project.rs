//! Opens a dbt project, and looks up its variables.

use std::path::{Path, PathBuf};

use infill_core::catalog::Command;
use infill_core::catalog::dbt::DbtProject;
use infill_core::decode::decode;
use serde_json::{Map, Value};
use serde_saphyr::DuplicateKeyPolicy;

use super::profile::{find_profiles_file, find_target_name};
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
    let settings = read_yaml(&bytes).map_err(|cause| {
        format!("its dbt_project.yml cannot be read ({cause}); see what `dbt parse` says of it")
    })?;
    // dbt reports the faults of these other files itself, and better.
    let read_other = |watch: &mut FileWatch, path: &Path| {
        read_yaml(&watch.read(path, MAX_FILE_BYTES).unwrap_or_default()).unwrap_or_default()
    };
    let mut package_vars = Map::new();
    for path in watch.expand(&dir, &format!("{}/*/dbt_project.yml", packages_folder(&settings))) {
        let package = read_other(watch, &path);
        let name = package["name"].as_str().unwrap_or_default();
        package_vars.insert(name.to_owned(), package["vars"].clone());
    }
    let profiles_file = find_profiles_file(&dir, &options);
    let target_name = find_target_name(&options, &settings, &read_other(watch, &profiles_file));
    let (base, cache) = (base.to_owned(), base.join(".infill/dbt"));
    let project = DbtProject {
        dir,
        command,
        base,
        options,
        vars,
        cache,
        settings,
        package_vars,
        profiles_file,
        target_name,
        manifest_stamp: String::new(),
        stage_target: None,
        stages_hooks: false,
    };
    Ok(DbtProject { manifest_stamp: compute_stamp(&project, watch), ..project })
}

/// Reads YAML as dbt does, which lets the last of two equal keys win.
pub(super) fn read_yaml(bytes: &[u8]) -> Result<Value, String> {
    let options = serde_saphyr::options! { duplicate_keys: DuplicateKeyPolicy::LastWins };
    serde_saphyr::from_str_with_options(&decode(bytes).text, options)
        .map_err(|error| error.to_string().lines().next().unwrap_or_default().to_owned())
}

/// Where the project's packages are installed, given the contents of its `dbt_project.yml`.
pub(super) fn packages_folder(settings: &Value) -> &str {
    settings["packages-install-path"].as_str().unwrap_or("dbt_packages")
}

/// The value of `var(name)` in a package when a run passes none. As in dbt, the project's value
/// wins over the one that the package declares for itself.
pub(super) fn resolved_var(project: &DbtProject, package: &str, name: &str) -> Value {
    match (project_var(project, package, name), project.package_vars.get(package)) {
        (Value::Null, Some(own)) => own[package].get(name).unwrap_or(&own[name]).clone(),
        (value, _) => value,
    }
}

/// The value that the project gives to `var(name)` in a package. The command line wins over what
/// `dbt_project.yml` says for that package, which wins over what it says for all.
pub(super) fn project_var(project: &DbtProject, package: &str, name: &str) -> Value {
    let declared = &project.settings["vars"];
    project
        .vars
        .get(name)
        .or(declared[package].get(name))
        .or(declared.get(name))
        .cloned()
        .unwrap_or_default()
}
