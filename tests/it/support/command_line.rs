//! Runs infill's commands in a project.
//!
//! Every `args` here is a command line without the word `infill`. It is split at spaces, with no
//! shell and no quoting, and a `~` stands for a space inside one argument.

use std::process::{Command, Stdio};

use serde_json::Value;

use super::{Finished, Process, Project, column, tally, until};

/// The path of the infill under test.
pub const BINARY: &str = env!("CARGO_BIN_EXE_infill");

/// The arguments that start a server on a port that the system picks.
pub const SERVE: &str = "serve --listen 127.0.0.1:0";

impl Project {
    /// Prepares any program to run in the project's folder, with none of the developer's own
    /// `INFILL_*` variables.
    pub fn program(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        for (name, _) in std::env::vars().filter(|(name, _)| name.starts_with("INFILL_")) {
            command.env_remove(name);
        }
        command
            .current_dir(&self.folder)
            .env("INFILL_NOW", &self.now)
            .env("INFILL_USER", "tester")
            .envs(self.env.clone())
            .stdin(Stdio::null());
        command
    }

    /// Prepares an infill command, for a test that has more to add before it starts.
    pub fn command(&self, args: &str) -> Command {
        let mut command = self.program(BINARY);
        command.args(args.split(' ').map(|arg| arg.replace('~', " ")));
        command
    }

    /// Runs a command to its end, whatever its exit code.
    pub fn run(&self, args: &str) -> Finished {
        Finished::of(&mut self.command(args))
    }

    /// Runs a command with `--json`, checks that it succeeded, and returns what it printed.
    #[track_caller]
    pub fn json(&self, args: &str) -> Value {
        self.exits(0, args)
    }

    /// Like [`Self::json`], for another exit code: 1 for a backfill that failed or was cancelled,
    /// 2 for a refusal, 3 for a pause, and 4 for a fault of the store or the machine.
    #[track_caller]
    pub fn exits(&self, code: i32, args: &str) -> Value {
        self.run(&format!("{args} --json")).json(code)
    }

    /// Checks that a command is refused with nothing on standard output, and returns the message.
    #[track_caller]
    pub fn refuses(&self, args: &str) -> String {
        let finished = self.run(args);
        assert_eq!((finished.code, &*finished.stdout), (2, ""), "{args}: {}", finished.stderr);
        finished.stderr
    }

    /// Starts a command with `--json` in the background.
    pub fn spawn(&self, args: &str) -> Process {
        Process::of(&mut self.command(&format!("{args} --json")))
    }

    /// Runs all that has been launched, and then returns the [`tally`] of one backfill.
    #[track_caller]
    pub fn work(&self, backfill: u32) -> String {
        self.json("worker --until-idle");
        self.tally(backfill)
    }

    /// Checks that a `run` command fails with exactly one distinct error, and returns that error.
    #[track_caller]
    pub fn failure_of(&self, args: &str) -> String {
        let errors = column(&self.exits(1, args)["failures"], "error");
        assert_eq!(errors.len(), 1, "{errors:?}");
        errors.concat()
    }

    /// The [`tally`] of a backfill at this moment.
    pub fn tally(&self, backfill: u32) -> String {
        tally(&self.json(&format!("backfills {backfill}")))
    }

    /// `expected` must be a state in which the backfill stays, or the wait could miss it.
    #[track_caller]
    pub fn until_tally(&self, backfill: u32, expected: &str) {
        until(&format!("backfill {backfill} is {expected}"), || self.tally(backfill) == expected);
    }

    /// The statuses of an asset's partitions, oldest first and one character each: `#` for
    /// materialized, `.` for missing and `F` for failed. A stale partition has the first letter of
    /// its cause: `c` for code, `u` for upstream, `m` for marked, `p` for partial and `i` for
    /// interrupted. That leaves `n` for inputs.
    pub fn grid(&self, asset: &str) -> String {
        let letter = |row: &Value| match row["status"].as_str().unwrap() {
            "materialized" => '#',
            "missing" => '.',
            "failed" => 'F',
            _ if row["cause"] == "inputs" => 'n',
            _ => row["cause"].as_str().unwrap().chars().next().unwrap(),
        };
        self.json(&format!("partitions {asset}")).as_array().unwrap().iter().map(letter).collect()
    }

    /// The [`Self::grid`] of each of `assets`, with spaces between them.
    pub fn grids(&self, assets: &str) -> String {
        assets.split(' ').map(|asset| self.grid(asset)).collect::<Vec<_>>().join(" ")
    }

    /// Makes an access token, and returns its secret.
    #[cfg(feature = "ssr")]
    pub fn token(&self, name: &str, role: &str) -> String {
        let created = self.json(&format!("token create {name} --role {role}"));
        created["token"].as_str().unwrap().to_owned()
    }
}
