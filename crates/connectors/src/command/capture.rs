//! Runs a command that belongs to no run, such as a scan or `keys_from`, to get what it prints.

use std::collections::BTreeMap;
use std::process::Stdio;
use std::time::Duration;

use infill_config::Secrets;
use infill_core::catalog::{AssetSpec, Command, render};
use infill_process::{Program, group};
use infill_wire::{Error, Result, words};
use rustix::process::Pid;
use tokio::io::{AsyncRead, AsyncReadExt};

use crate::LogBuffer;

const MAX_SCAN_BYTES: u64 = 200_000_000;

/// A command whose standard output is wanted, with limits on its time and on how much it prints.
pub struct Capture<'a> {
    /// The asset whose folder and `env` the command gets.
    pub spec: &'a AssetSpec,
    pub command: &'a Command,
    /// The names of environment variables that the command must not see.
    pub withheld_variables: &'a [String],
    pub timeout: Duration,
    /// If it times out, it gets SIGINT and this long before it is killed.
    pub grace: Duration,
    pub max_bytes: u64,
    /// Follows "the limit is" in the error for output of over `max_bytes`.
    pub limit_in_words: &'a str,
}

impl<'a> Capture<'a> {
    pub fn for_scan(spec: &'a AssetSpec, command: &'a Command, timeout: Duration) -> Self {
        Self {
            spec,
            command,
            withheld_variables: &[],
            timeout,
            grace: Duration::ZERO,
            max_bytes: MAX_SCAN_BYTES,
            limit_in_words: "that much for a scan",
        }
    }

    /// Returns the standard output of a command that succeeded within the limits.
    pub async fn run(&self, secrets: &Secrets) -> Result<Vec<u8>> {
        let cannot_start =
            |error| Error::invalid(format!("cannot start `{}`: {error}", self.command.words[0]));
        let mut child = self.process().spawn().map_err(cannot_start)?;
        let process_group = child.id().and_then(|id| Pid::from_raw(id as i32));
        let (stdout, stderr) = (child.stdout.take(), child.stderr.take());
        let exit = async {
            let status = child.wait().await;
            // A process that the command left behind would hold the pipes open.
            end_group(process_group, Duration::ZERO).await;
            status
        };
        let finish = async { tokio::join!(exit, self.read(stdout), self.read(stderr)) };
        let Ok((status, stdout, stderr)) = tokio::time::timeout(self.timeout, finish).await else {
            end_group(process_group, self.grace).await;
            let timeout = words::duration(self.timeout.as_secs_f64());
            return Err(Error::invalid(format!("it took over {timeout}")));
        };
        let status = status.map_err(cannot_start)?;
        if stdout.len() as u64 > self.max_bytes {
            return Err(Error::invalid(format!(
                "it printed over {} MB; the limit is {}",
                self.max_bytes / 1_000_000,
                self.limit_in_words
            )));
        }
        if !status.success() {
            // Going through a log masks the secrets, and quotes the same line as a run's failure would.
            let log = LogBuffer::new(secrets);
            log.push(&stderr);
            return Err(Error::invalid(
                log.with_last_line(&group::describe_exit_status(status), 0),
            ));
        }
        Ok(stdout)
    }

    fn process(&self) -> tokio::process::Command {
        let spec = self.spec;
        let mut program = Program::new(&self.command.words, &spec.dir);
        // There is no run, so a variable whose template needs one is left out.
        let environment = spec
            .env
            .iter()
            .filter_map(|(name, template)| Some((name, render(template, &BTreeMap::new()).ok()?)));
        program.set_variables(environment);
        program.set_variables([("INFILL_ASSET", &spec.name)]);
        program.remove_variables(self.withheld_variables);
        let mut process = tokio::process::Command::from(std::process::Command::from(program));
        process.process_group(0).kill_on_drop(true).stdout(Stdio::piped()).stderr(Stdio::piped());
        process
    }

    /// Reads up to one byte past the limit, which is enough to tell that it was exceeded.
    async fn read(&self, pipe: Option<impl AsyncRead + Unpin>) -> Vec<u8> {
        let mut bytes = Vec::new();
        if let Some(pipe) = pipe {
            pipe.take(self.max_bytes + 1).read_to_end(&mut bytes).await.ok();
        }
        bytes
    }
}

async fn end_group(process_group: Option<Pid>, grace: Duration) {
    if let Some(process_group) = process_group {
        group::end_group(process_group, group::StopRequest::Interrupt, grace).await;
    }
}
