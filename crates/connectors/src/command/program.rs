//! Finds a missing program before a backfill is stored, rather than in each of its runs.

use std::path::Path;
use std::process::Stdio;

use infill_core::catalog::{AssetSpec, Builder, Command, ScanMethod, StageCommands, Target};
use infill_process::{find_on_path, is_executable};
use infill_wire::{Error, Result};

use crate::diagnosis::Finding;

/// Fails if this machine lacks a program that the asset's build or `check` would start. The program of
/// a Kubernetes Job is not looked for, since it is in the image.
pub fn check_programs(spec: &AssetSpec) -> Result<()> {
    let build_command = spec.builder.as_ref().and_then(Builder::local_command);
    build_command
        .into_iter()
        .chain(&spec.check)
        .try_for_each(|command| check_program(spec, command))
}

/// Every command that infill may start on this machine for the asset. dbt is left out, since it is
/// tried by running it.
pub fn local_commands(spec: &AssetSpec) -> Vec<&Command> {
    let builder = spec.builder.as_ref().filter(|_| spec.dbt_model().is_none());
    let mut commands = Vec::from_iter(builder.and_then(Builder::local_command));
    commands.extend(&spec.check);
    commands.extend(spec.keys_from.as_ref().map(|keys_from| &keys_from.command));
    if let Some(ScanMethod::Command(command)) = spec.scan.as_ref().map(|scan| &scan.method) {
        commands.push(command);
    }
    if let Some(Target::Commands(stage)) = spec.target() {
        let StageCommands { prepare, compare, publish, undo, discard } = &**stage;
        commands.extend([prepare, compare, publish, undo, discard]);
    }
    commands
}

/// Looks for the command's program, and does not run it.
pub fn diagnose_program(spec: &AssetSpec, command: &Command) -> Finding {
    match check_program(spec, command) {
        Ok(()) => Finding::ok("it is installed"),
        Err(error) => Finding::of_error(&error.message, "install it, or give its path"),
    }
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
        Err("does not exist; correct its path, which starts from this file's folder")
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
