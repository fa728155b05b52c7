//! Finds a missing program before a backfill is stored, rather than in each of its runs.

use std::process::Stdio;

use infill_core::catalog::{AssetSpec, Builder, Command};
use infill_process::{find_on, is_executable};
use infill_wire::{Error, Result};

/// A command in a Pod is not looked for, since it is in the image.
pub fn check_programs(spec: &AssetSpec) -> Result<()> {
    let builds = spec.builder.as_ref().and_then(Builder::local_command);
    builds.into_iter().chain(&spec.check).try_for_each(|command| check(spec, command))
}

fn check(spec: &AssetSpec, command: &Command) -> Result<()> {
    let Some(program) = command.program() else { return Ok(()) };
    let problem = if program.contains('/') {
        let path = spec.dir.join(program);
        match (path.exists(), is_executable(&path)) {
            (_, true) => return Ok(()),
            (true, _) => "is not executable; run chmod +x on it",
            (false, _) => "does not exist; paths are relative to this file",
        }
    } else {
        let path = spec.env.get("PATH").map(Into::into).or(std::env::var_os("PATH"));
        let path = path.unwrap_or_else(|| "/usr/bin:/bin".into());
        let is_on_path = find_on(&path, &spec.dir, program.as_ref()).is_some();
        if is_on_path || (command.is_shell && is_shell_word(program)) {
            return Ok(());
        }
        match spec.dir.join(program).is_file() {
            true => "is not on the PATH; put ./ before it to run the file of that name here",
            false => "is not on the PATH; install it, or give its path",
        }
    };
    Err(Error::invalid(format!(
        "{}: the program `{program}` of {} {problem}",
        command.place, spec.name
    )))
}

/// A keyword or a built-in, such as `if` or `cd`.
fn is_shell_word(word: &str) -> bool {
    let mut ask = std::process::Command::new("sh");
    ask.args(["-c", "command -v \"$1\"", "sh", word])
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    ask.status().is_ok_and(|status| status.success())
}
