//! A dbt project's stamp: a hash of everything that its manifest depends on.
//!
//! It covers infill's version, the command line, the project's files, and the values of the
//! environment variables that those files read or that choose the warehouse. While the stamp is the
//! same, the cached manifest is still good.

use std::collections::BTreeSet;
use std::path::PathBuf;

use infill_core::catalog::dbt::DbtProject;
use infill_core::text::StableHasher;
use regex::bytes::Regex;
use serde_json::Value;

use super::environment::{CONNECTION_VARIABLES, spellings};
use super::project::{MAX_FILE_BYTES, packages_folder};
use crate::FileWatch;

/// Rises whenever infill starts to read another field of the manifest, which a cached copy lacks.
const CACHE_FORMAT: u32 = 3;

/// Each setting of `dbt_project.yml` that names folders of code, with its default.
const CODE_FOLDERS: [(&str, &str); 6] = [
    ("test-paths", "tests"),
    ("function-paths", "functions"),
    ("model-paths", "models"),
    ("macro-paths", "macros"),
    ("seed-paths", "seeds"),
    ("snapshot-paths", "snapshots"),
];

/// Whether the manifest that was read for `project` may be out of date.
pub(crate) fn has_project_changed(project: &DbtProject, watch: &mut FileWatch) -> bool {
    compute_stamp(project, watch) != project.manifest_stamp
}

pub(super) fn compute_stamp(project: &DbtProject, watch: &mut FileWatch) -> String {
    let mut stamp = StableHasher::default();
    stamp.add(format!(
        "{CACHE_FORMAT} {} {:?} {:?} {:?}",
        env!("CARGO_PKG_VERSION"),
        project.command.words,
        project.options,
        project.vars
    ));
    let env_var_call =
        Regex::new(r#"(?-u)env_var\(\s*['"](\w+)"#).expect("the pattern is a constant");
    let mut variables = BTreeSet::from(CONNECTION_VARIABLES.map(str::to_owned));
    let mut paths: Vec<PathBuf> =
        file_patterns(project).flat_map(|pattern| watch.expand(&project.dir, &pattern)).collect();
    paths.push(project.profiles_file.clone());
    for path in paths {
        let bytes = watch.read(&path, MAX_FILE_BYTES).unwrap_or_default();
        for captures in env_var_call.captures_iter(&bytes) {
            variables.insert(String::from_utf8_lossy(&captures[1]).into_owned());
        }
        stamp.add(path.as_os_str().as_encoded_bytes()).add(bytes);
    }
    for name in variables.iter().flat_map(|variable| spellings(variable)) {
        stamp.add(std::env::var(name).unwrap_or_default());
    }
    stamp.finish_hex(16)
}

/// Globs of the files that dbt parses, relative to the project's folder.
fn file_patterns(project: &DbtProject) -> impl Iterator<Item = String> {
    let folders =
        CODE_FOLDERS.iter().flat_map(|(key, default)| match project.settings[key].as_array() {
            Some(given) => given.iter().filter_map(Value::as_str).collect(),
            None => vec![*default],
        });
    let packages = packages_folder(&project.settings);
    folders.map(|folder| format!("{folder}/**/*")).chain([
        "*.yml".to_owned(),
        format!("{packages}/*/dbt_project.yml"),
        format!("{packages}/*/seeds/**/*"),
        format!("{packages}/*/macros/**/*"),
        format!("{packages}/*/models/**/*"),
    ])
}
