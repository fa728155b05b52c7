//! Runs an asset's `command`, then its `check` for each partition that the command built.

use std::io;
use std::path::PathBuf;
use std::time::Duration;

use tokio::time::Instant;

use super::output::Output;
use super::process::{self, Exit};
use super::{Job, Lease, LogBuffer, Stop};
use crate::catalog::{Command, render};
use crate::partition::Span;
use crate::schedule::{Ending, PartitionReport, Report};
use crate::status::Outcome;
use crate::wire::words;

pub async fn run(job: &Job, lease: &Lease, log: &LogBuffer, stop: Stop) -> Report {
    let started = Instant::now();
    let deadline = job.spec.timeout.map(|timeout| started + timeout);
    let mut run = Run { job, lease, log, stop, deadline };
    let mut report = match run.build_and_check().await {
        Ok(report) => report,
        Err(error) => Report::without_results(
            Ending::NotStarted,
            format!("the machine could not start it: {error}"),
        ),
    };
    // Once the lease is ending, an exit says what the reaper did, not what the command did.
    if lease.is_lost() {
        report = Report::without_results(Ending::Lost, "its worker lost its lease");
    }
    Report { millis: started.elapsed().as_millis() as u64, ..report }
}

struct Run<'a> {
    job: &'a Job,
    lease: &'a Lease,
    log: &'a LogBuffer,
    stop: Stop,
    deadline: Option<Instant>,
}

impl Run<'_> {
    /// An error means that nothing ran.
    async fn build_and_check(&mut self) -> io::Result<Report> {
        let job = self.job;
        let command =
            job.spec.command.as_ref().ok_or_else(|| io::Error::other("it has no command"))?;
        let (mut partitions, mut cost) = self.invoke(command, &job.span).await?;
        let built = job.span.partitions().zip(&mut partitions);
        for (partition, result) in
            built.filter(|(_, it)| matches!(it.outcome, Outcome::Materialized { .. }))
        {
            let Some(check) = &job.spec.check else { break };
            let not_run = |_| (vec![Outcome::Interrupted.into()], None);
            let (verdicts, check_cost) =
                self.invoke(check, &partition.into()).await.unwrap_or_else(not_run);
            cost = check_cost.map(|extra| extra + cost.unwrap_or(0.0)).or(cost);
            for verdict in verdicts {
                result.metadata.extend(verdict.metadata);
                match verdict.outcome {
                    Outcome::Materialized { .. } => {}
                    Outcome::Failed { error } => {
                        result.outcome = Outcome::Failed { error: format!("check failed: {error}") }
                    }
                    Outcome::Interrupted => result.outcome = Outcome::Interrupted,
                }
            }
        }
        let was_stopped = partitions.iter().any(|it| it.outcome == Outcome::Interrupted);
        let error = was_stopped.then(|| "it was stopped".to_owned());
        Ok(Report { ending: Ending::Exited, millis: 0, cost, error, partitions })
    }

    async fn invoke(
        &mut self,
        command: &Command,
        span: &Span,
    ) -> io::Result<(Vec<PartitionReport>, Option<f64>)> {
        if *self.stop.borrow() {
            return Err(io::Error::other("it was stopped before it started"));
        }
        let job = self.job;
        let files = Files::create(self.lease, job, span)?;
        let printed_before = self.log.len();
        let exit = match self.prepare(command, span, &files) {
            Ok(_) if self.deadline.is_some_and(|deadline| deadline <= Instant::now()) => {
                Exit::TimedOut
            }
            Ok(process) => {
                process::run(
                    process,
                    job.spec.grace,
                    self.deadline,
                    self.lease,
                    self.log,
                    &mut self.stop,
                )
                .await?
            }
            Err(error) => Exit::Unstartable(io::Error::other(error.message)),
        };
        let was_cut_short = !matches!(exit, Exit::Ended(status) if status.code().is_some());
        let outcome = match exit {
            Exit::Ended(status) if status.success() => Outcome::Materialized { data_version: None },
            Exit::Ended(status) => {
                let last_words = self.log.last_line(printed_before).map(|line| format!(": {line}"));
                Outcome::Failed {
                    error: format!(
                        "{}{}",
                        process::describe(status),
                        last_words.unwrap_or_default()
                    ),
                }
            }
            Exit::TimedOut => {
                let timeout = job.spec.timeout.as_ref().map_or(0.0, Duration::as_secs_f64);
                self.fail(format!("timed out after {}", words::duration(timeout)))
            }
            Exit::Unstartable(error) => self
                .fail(format!("{}: cannot start `{}`: {error}", command.place, command.words[0])),
            Exit::Stopped => Outcome::Interrupted,
        };
        let output = Output::read(&files.output, &job.space, span, was_cut_short);
        if let Some(problem) = output.problem() {
            self.log.note(problem);
        }
        Ok(output.results(&outcome))
    }

    fn fail(&self, error: String) -> Outcome {
        self.log.note(&error);
        Outcome::Failed { error }
    }

    fn prepare(
        &self,
        command: &Command,
        span: &Span,
        files: &Files,
    ) -> crate::wire::Result<tokio::process::Command> {
        let mut variables = self.job.variables(span);
        variables
            .insert("partitions_file".to_owned(), files.partitions.to_string_lossy().into_owned());
        variables.insert("output".to_owned(), files.output.to_string_lossy().into_owned());
        let mut process = process::command(&command.render(&variables)?, &self.job.spec.dir);
        for (name, value) in &self.job.spec.env {
            process.env(name, render(value, &variables)?);
        }
        process.envs(
            variables
                .iter()
                .map(|(name, value)| (format!("INFILL_{}", name.to_uppercase()), value)),
        );
        Ok(process)
    }
}

/// The two files that a command is given. They are removed when this is dropped.
struct Files {
    partitions: PathBuf,
    output: PathBuf,
}

impl Files {
    fn create(lease: &Lease, job: &Job, span: &Span) -> io::Result<Self> {
        let path = |suffix: &str| lease.scratch_dir().join(format!("{}.{suffix}", job.claim.id));
        let files = Self { partitions: path("partitions"), output: path("output") };
        let keys: String =
            span.partitions().map(|partition| job.space.key(partition) + "\n").collect();
        std::fs::write(&files.partitions, keys)?;
        std::fs::write(&files.output, "")?;
        Ok(files)
    }
}

impl Drop for Files {
    fn drop(&mut self) {
        // Whatever is left goes with the lease's folder.
        std::fs::remove_file(&self.partitions).ok();
        std::fs::remove_file(&self.output).ok();
    }
}
