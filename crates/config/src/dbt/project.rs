//! Gets a project's manifest from `dbt parse`, which takes seconds, or from the last time it ran.

use std::collections::BTreeSet;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::{Duration, Instant};

use infill_core::catalog::Command;
use infill_core::catalog::dbt::DbtProject;
use infill_core::decode::decode;
use infill_core::text::Fingerprint;
use infill_wire::words;
use regex::bytes::Regex;
use serde_json::{Map, Value};

use super::Manifest;
use super::environment::{CONNECTION_VARIABLES, spellings, withheld_variables};
use crate::{Secrets, Watch};

const PARSE_TIMEOUT: Duration = Duration::from_secs(600);
const MAX_FILE_BYTES: u64 = 100_000_000;
const PARTIAL_PARSE: &str = "partial_parse.msgpack";

/// Each setting of `dbt_project.yml` that names folders of code, with its default.
const FOLDERS: [(&str, &str); 4] = [
    ("model-paths", "models"),
    ("macro-paths", "macros"),
    ("seed-paths", "seeds"),
    ("snapshot-paths", "snapshots"),
];

pub(crate) fn open(
    base: &Path,
    dir: PathBuf,
    command: Command,
    options: Vec<String>,
    vars: Map<String, Value>,
    watch: &mut Watch,
) -> Result<DbtProject, String> {
    let bytes = watch.read(&dir.join("dbt_project.yml"), MAX_FILE_BYTES);
    let bytes = bytes.map_err(|error| {
        format!("its dbt_project.yml cannot be read ({error}); name the folder that holds it")
    })?;
    // If this is not YAML, dbt says so better.
    let settings = decode(&bytes)
        .checked()
        .ok()
        .and_then(|decoded| serde_saphyr::from_str(&decoded.text).ok())
        .unwrap_or_default();
    let (base, cache) = (base.to_owned(), base.join(".infill/dbt"));
    let project =
        DbtProject { dir, command, base, options, vars, cache, settings, stamp: String::new() };
    Ok(DbtProject { stamp: take_stamp(&project, watch), ..project })
}

pub(crate) fn has_changed(project: &DbtProject, watch: &mut Watch) -> bool {
    take_stamp(project, watch) != project.stamp
}

/// What `var(name)` gives in a package, when no run says otherwise.
pub(crate) fn var(project: &DbtProject, package: &str, name: &str) -> Value {
    let declared = &project.settings["vars"];
    project
        .vars
        .get(name)
        .or(declared[package].get(name))
        .or(declared.get(name))
        .cloned()
        .unwrap_or_default()
}

/// The program and arguments of a call that keeps all its files in `scratch`, so that calls cannot
/// disturb each other or the user's own `target/`.
pub fn call(
    project: &DbtProject,
    verb: &str,
    vars: Map<String, Value>,
    scratch: &Path,
) -> Vec<String> {
    std::fs::copy(project.cache.join(PARTIAL_PARSE), scratch.join(PARTIAL_PARSE)).ok();
    let mut words = project.command.words.clone();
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

pub(crate) fn manifest(project: &DbtProject, secrets: &Secrets) -> Result<Manifest, String> {
    let kept = project.cache.join(format!("{}.json", project.stamp));
    if let Some(manifest) =
        std::fs::read(&kept).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok())
    {
        return Ok(manifest);
    }
    let scratch =
        tempfile::tempdir().map_err(|error| format!("cannot make a temporary folder: {error}"))?;
    parse(project, scratch.path(), secrets)?;
    let bytes = std::fs::read(scratch.path().join("manifest.json"))
        .map_err(|error| format!("`dbt parse` wrote no manifest ({error})"))?;
    let manifest: Manifest = serde_json::from_slice(&bytes).map_err(|error| {
        format!(
            "its manifest is in a shape that infill does not know ({error}); use dbt 1.9 or later"
        )
    })?;
    let manifest = manifest.trimmed();
    // In a folder that cannot be written, each command just has to wait for dbt.
    keep(project, &kept, &manifest, scratch.path()).ok();
    Ok(manifest)
}

fn parse(project: &DbtProject, scratch: &Path, secrets: &Secrets) -> Result<(), String> {
    let (words, printed) = (call(project, "parse", Map::new(), scratch), scratch.join("printed"));
    let start = || {
        let output = File::create(&printed)?;
        let mut process = std::process::Command::new(&words[0]);
        process.args(&words[1..]).arg("--quiet").current_dir(&project.dir);
        for name in withheld_variables() {
            process.env_remove(name);
        }
        process.stdin(Stdio::null()).stdout(output.try_clone()?).stderr(output).spawn()
    };
    let mut child = start().map_err(|error| {
        format!("cannot start `{}` ({error}); install dbt, or give its path as `command`", words[0])
    })?;
    let started = Instant::now();
    while matches!(child.try_wait(), Ok(None)) && started.elapsed() < PARSE_TIMEOUT {
        std::thread::sleep(Duration::from_millis(20));
    }
    child.kill().ok();
    if child.wait().is_ok_and(|status| status.success()) {
        return Ok(());
    }
    let printed = String::from_utf8_lossy(&std::fs::read(printed).unwrap_or_default()).into_owned();
    let lines: Vec<String> =
        secrets.hide(&printed).trim().lines().map(infill_core::text::plain).collect();
    let took = words::duration(started.elapsed().as_secs_f64());
    Err(format!("`dbt parse` failed after {took}:\n{}", words::shorten(&lines.join("\n"), 2000)))
}

fn keep(
    project: &DbtProject,
    kept: &Path,
    manifest: &Manifest,
    scratch: &Path,
) -> std::io::Result<()> {
    crate::make_state_dir(&project.base);
    std::fs::remove_dir_all(&project.cache).ok();
    std::fs::create_dir_all(&project.cache)?;
    let put = |target: &Path, bytes: Vec<u8>| {
        let draft = tempfile::NamedTempFile::new_in(&project.cache)?;
        std::fs::write(&draft, bytes)?;
        draft.persist(target).map(drop).map_err(std::io::Error::from)
    };
    put(kept, serde_json::to_vec(manifest)?)?;
    put(&project.cache.join(PARTIAL_PARSE), std::fs::read(scratch.join(PARTIAL_PARSE))?)
}

fn take_stamp(project: &DbtProject, watch: &mut Watch) -> String {
    let folders = FOLDERS.iter().flat_map(|(key, usual)| match project.settings[key].as_array() {
        Some(given) => given.iter().filter_map(Value::as_str).collect(),
        None => vec![*usual],
    });
    let packages = project.settings["packages-install-path"].as_str().unwrap_or("dbt_packages");
    let patterns = folders.map(|folder| format!("{folder}/**/*")).chain([
        "*.yml".to_owned(),
        format!("{packages}/*/macros/**/*"),
        format!("{packages}/*/models/**/*"),
    ]);
    let mut stamp = Fingerprint::default();
    stamp.add(format!(
        "{} {:?} {:?} {:?}",
        env!("CARGO_PKG_VERSION"),
        project.command.words,
        project.options,
        project.vars
    ));
    let reads_variable =
        Regex::new(r#"(?-u)env_var\(\s*['"](\w+)"#).expect("the pattern is a constant");
    let mut variables = BTreeSet::from(CONNECTION_VARIABLES.map(str::to_owned));
    for pattern in patterns {
        for path in watch.expand(&project.dir, &pattern) {
            let bytes = watch.read(&path, MAX_FILE_BYTES).unwrap_or_default();
            variables.extend(
                reads_variable
                    .captures_iter(&bytes)
                    .map(|it| String::from_utf8_lossy(&it[1]).into_owned()),
            );
            stamp.add(path.as_os_str().as_encoded_bytes()).add(bytes);
        }
    }
    for name in variables.iter().flat_map(|variable| spellings(variable)) {
        stamp.add(std::env::var(name).unwrap_or_default());
    }
    stamp.hex(16)
}
