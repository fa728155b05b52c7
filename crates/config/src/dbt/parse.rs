//! Gets a project's manifest. `dbt parse` takes seconds, so its result is cached in `.infill/dbt`
//! under the project's stamp.

use std::fs::File;
use std::path::Path;
use std::process::Stdio;
use std::time::{Duration, Instant};

use infill_core::catalog::dbt::DbtProject;
use infill_wire::words;
use serde_json::Map;

use super::Manifest;
use super::command_line::{PARTIAL_PARSE_FILE, prepare_command_line};
use super::environment::env_vars_to_remove;
use crate::Secrets;

const PARSE_TIMEOUT: Duration = Duration::from_secs(600);

/// Returns the cached manifest for the project's stamp, or runs `dbt parse` and caches its result.
pub(crate) fn load_manifest(project: &DbtProject, secrets: &Secrets) -> Result<Manifest, String> {
    let cached_path = project.cache.join(format!("{}.json", project.manifest_stamp));
    if let Some(manifest) =
        std::fs::read(&cached_path).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok())
    {
        return Ok(manifest);
    }
    let scratch =
        tempfile::tempdir().map_err(|error| format!("cannot make a temporary folder: {error}"))?;
    run_dbt_parse(project, scratch.path(), secrets)?;
    let bytes = std::fs::read(scratch.path().join("manifest.json"))
        .map_err(|error| format!("`dbt parse` wrote no manifest ({error})"))?;
    let manifest: Manifest = serde_json::from_slice(&bytes).map_err(|error| {
        format!(
            "its manifest is in a shape that infill does not know ({error}); use dbt 1.9 or later"
        )
    })?;
    let manifest = manifest.trimmed();
    // In a folder that cannot be written, each command just has to wait for dbt.
    save_to_cache(project, &cached_path, &manifest, scratch.path()).ok();
    Ok(manifest)
}

/// Leaves `manifest.json` in `scratch`. On failure, the error quotes dbt's output with secrets
/// masked.
pub(super) fn run_dbt_parse(
    project: &DbtProject,
    scratch: &Path,
    secrets: &Secrets,
) -> Result<(), String> {
    let (words, printed) =
        (prepare_command_line(project, "parse", Map::new(), scratch), scratch.join("printed"));
    let start = || {
        let output = File::create(&printed)?;
        let mut process = std::process::Command::new(&words[0]);
        process.args(&words[1..]).arg("--quiet").current_dir(&project.dir);
        for name in env_vars_to_remove() {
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
        secrets.mask(&printed).trim().lines().map(infill_core::text::plain).collect();
    let took = words::duration(started.elapsed().as_secs_f64());
    Err(format!("`dbt parse` failed after {took}:\n{}", words::shorten(&lines.join("\n"), 2000)))
}

/// Replaces the cache. Each file appears whole, since other processes may be reading it.
fn save_to_cache(
    project: &DbtProject,
    cached_path: &Path,
    manifest: &Manifest,
    scratch: &Path,
) -> std::io::Result<()> {
    crate::make_state_dir(&project.base);
    std::fs::remove_dir_all(&project.cache).ok();
    std::fs::create_dir_all(&project.cache)?;
    let write_atomically = |target: &Path, bytes: Vec<u8>| {
        let draft = tempfile::NamedTempFile::new_in(&project.cache)?;
        std::fs::write(&draft, bytes)?;
        draft.persist(target).map(drop).map_err(std::io::Error::from)
    };
    write_atomically(cached_path, serde_json::to_vec(manifest)?)?;
    write_atomically(
        &project.cache.join(PARTIAL_PARSE_FILE),
        std::fs::read(scratch.join(PARTIAL_PARSE_FILE))?,
    )
}
