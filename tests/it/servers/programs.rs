//! Runs a short program other than infill. The benchmarks use this file too.

use std::process::Command;

/// Runs a program to its end, checks that it succeeded, and returns its trimmed standard output.
#[track_caller]
pub fn output_of(command: &mut Command) -> String {
    let output = command
        .output()
        .unwrap_or_else(|error| panic!("{command:?}: {error}; `make test` installs it"));
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).trim().to_owned()
}
