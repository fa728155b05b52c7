//! Finds a missing program before a backfill is stored, rather than in each of its runs.

use std::path::Path;
use std::process::Stdio;

use infill_core::catalog::{AssetSpec, Builder, Command};
use infill_process::{find_on_path, is_executable};
use infill_wire::{Error, Result};

/// Fails if this machine lacks a program that the asset's build or `check` would start. The program of
/// a Kubernetes Job is not looked for, since it is in the image.
pub fn check_programs(spec: &AssetSpec) -> Result<()> {
    let build_command = spec.builder.as_ref().and_then(Builder::local_command);
    build_command
        .into_iter()
        .chain(&spec.check)
        .try_for_each(|command| check_program(spec, command))
}

fn check_program(spec: &AssetSpec, command: &Command) -> Result<()> {
    let Some(program) = command.program() else { return Ok(()) };
    let checked = if program.contains('/') {
        check_file(&spec.dir.join(program))
    } else {
        check_on_search_path(spec, command, program)
    };
    checked.map_err(|problem| {
        let (place, asset) = (&command.place, &spec.name);
        Error::invalid(format!("{place}: the program `{program}` of {asset} {problem}"))
    })
}

fn check_file(path: &Path) -> Result<(), &'static str> {
    if is_executable(path) {
        Ok(())
    } else if path.exists() {
        Err("is not executable; run chmod +x on it")
    } else {
        Err("does not exist; paths are relative to this file")
    }
}

/// Looks on the `PATH` that the command would get, which the asset's `env` may set.
fn check_on_search_path(
    spec: &AssetSpec,
    command: &Command,
    program: &str,
) -> Result<(), &'static str> {
    let search_path = spec.env.get("PATH").map(Into::into).or(std::env::var_os("PATH"));
    let search_path = search_path.unwrap_or_else(|| "/usr/bin:/bin".into());
    let is_on_path = find_on_path(&search_path, &spec.dir, program.as_ref()).is_some();
    if is_on_path || (command.is_shell && is_known_to_shell(program)) {
        Ok(())
    } else if spec.dir.join(program).is_file() {
        Err("is not on the PATH; put ./ before it to run the file of that name here")
    } else {
        Err("is not on the PATH; install it, or give its path")
    }
}

/// Whether the shell can run `word` although it is no file, as with the keyword `if` or the built-in `cd`.
fn is_known_to_shell(word: &str) -> bool {
    let mut shell = std::process::Command::new("sh");
    shell
        .args(["-c", "command -v \"$1\"", "sh", word])
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    shell.status().is_ok_and(|status| status.success())
}
