//! Runs a command on this machine.

use std::io;
use std::path::PathBuf;

use infill_core::catalog::Command;
use infill_core::partition::Span;
use infill_core::status::Outcome;
use infill_process::group::Exit;
use infill_process::{Lease, group};
use infill_wire::Result;
use tokio::time::Instant;

use super::Job;
use super::output::Output;
use super::run::{Built, Run};

pub(super) struct Ended {
    /// What the exit alone would mean.
    pub outcome: Outcome,
    pub was_cut_short: bool,
}

impl Run<'_> {
    pub async fn command(&mut self, command: &Command, span: &Span) -> Built {
        let files = Files::create(self.lease, self.job, span)?;
        let ended = self.execute(command, files.prepare(self.job, command, span)).await?;
        self.results(
            Output::read(&files.output, &self.job.space, span, ended.was_cut_short, self.secrets),
            &ended.outcome,
        )
    }

    /// Runs a process that was made from `command`. An error means that nothing ran.
    pub async fn execute(
        &mut self,
        command: &Command,
        process: Result<std::process::Command>,
    ) -> io::Result<Ended> {
        if self.stop.borrow().is_some() {
            return Err(io::Error::other("it was stopped before it started"));
        }
        let printed_before = self.log.len();
        let exit = match process {
            Ok(_) if self.deadline.is_some_and(|deadline| deadline <= Instant::now()) => {
                Exit::TimedOut
            }
            Ok(process) => {
                let (grace, log) = (self.job.spec.grace, self.log);
                let stopped = async { drop(self.stop.wait_for(Option::is_some).await) };
                let exit =
                    group::run(process, self.lease, grace, self.deadline, stopped, |bytes| {
                        log.push(bytes)
                    })
                    .await?;
                log.flush();
                exit
            }
            Err(error) => Exit::Unstartable(io::Error::other(error.message)),
        };
        let was_cut_short = !matches!(exit, Exit::Ended(status) if status.code().is_some());
        let outcome = match exit {
            Exit::Ended(status) if status.success() => Outcome::Materialized { data_version: None },
            Exit::Ended(status) => self.exit_failure(&group::describe(status), printed_before),
            Exit::TimedOut => self.time_out(),
            Exit::Unstartable(error) => self
                .fail(format!("{}: cannot start `{}`: {error}", command.place, command.words[0])),
            Exit::Unknown(error) => self.fail(format!("its exit status cannot be read: {error}")),
            Exit::Stopped => Outcome::Interrupted,
        };
        Ok(Ended { outcome, was_cut_short })
    }
}

/// The two files that a command is given. They are removed when this is dropped.
pub(super) struct Files {
    partitions: PathBuf,
    pub output: PathBuf,
}

impl Files {
    pub fn create(lease: &Lease, job: &Job, span: &Span) -> io::Result<Self> {
        let path = |suffix: &str| lease.scratch_dir().join(format!("{}.{suffix}", job.claim.id));
        let files = Self { partitions: path("partitions"), output: path("output") };
        std::fs::write(&files.partitions, job.keys(span))?;
        std::fs::write(&files.output, "")?;
        Ok(files)
    }

    pub fn prepare(
        &self,
        job: &Job,
        command: &Command,
        span: &Span,
    ) -> Result<std::process::Command> {
        let variables =
            job.variables(span, &self.partitions.to_string_lossy(), &self.output.to_string_lossy());
        let mut process = group::command(&command.render(&variables)?, &job.spec.dir);
        process.envs(job.environment(&variables)?);
        Ok(process)
    }
}

impl Drop for Files {
    fn drop(&mut self) {
        // Whatever is left goes with the lease's folder.
        std::fs::remove_file(&self.partitions).ok();
        std::fs::remove_file(&self.output).ok();
    }
}
