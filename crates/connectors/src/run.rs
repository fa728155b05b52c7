//! One run from start to end: its build, then a `check` of each partition that was built.

use std::io;
use std::time::Duration;

use infill_config::Secrets;
use infill_core::catalog::{Builder, Placement};
use infill_core::schedule::{Ending, PartitionReport, Report};
use infill_core::status::Outcome;
use infill_process::Lease;
use infill_process::group::until;
use infill_wire::words;
use serde_json::Value;
use tokio::time::Instant;

use super::output::Output;
use super::{Job, LogBuffer, Stop};

/// A result for each partition, and the cost. An error means that nothing ran.
pub(super) type Built = io::Result<(Vec<PartitionReport>, Option<f64>)>;

pub async fn run(
    job: &Job,
    lease: &Lease,
    log: &LogBuffer,
    stop: Stop,
    secrets: &Secrets,
) -> Report {
    let started = Instant::now();
    let deadline = job.spec.timeout.map(|timeout| started + timeout.saturating_sub(job.age));
    let mut run = Run { job, lease, log, stop, deadline, secrets };
    let mut report = run.build_and_check().await.unwrap_or_else(|error| {
        Report::without_results(
            Ending::NotStarted,
            format!("the machine could not start it: {error}"),
        )
    });
    // Once the lease is ending, an exit says what the reaper did, not what the command did.
    if lease.is_lost() || *run.stop.borrow() == Some(super::Halt::Release) {
        report = Report::without_results(Ending::Lost, "its worker lost its lease");
    }
    log.flush();
    hide_secrets(&mut report, secrets);
    Report { millis: (job.age + started.elapsed()).as_millis() as u64, ..report }
}

fn hide_secrets(report: &mut Report, secrets: &Secrets) {
    report.error.iter_mut().for_each(|error| secrets.hide_in(error));
    for result in &mut report.partitions {
        secrets.hide_in_fields(&mut result.metadata);
        match &mut result.outcome {
            Outcome::Failed { error: text }
            | Outcome::Materialized { data_version: Some(text) } => secrets.hide_in(text),
            _ => {}
        }
    }
}

/// Each way to build is a method of this, in a file of its own.
pub(super) struct Run<'a> {
    pub job: &'a Job,
    pub lease: &'a Lease,
    pub log: &'a LogBuffer,
    pub stop: Stop,
    pub secrets: &'a Secrets,
    pub deadline: Option<Instant>,
}

impl Run<'_> {
    async fn build(&mut self) -> Built {
        let job = self.job;
        if let Some(error) = job.refused_param() {
            return self.all_end(&self.fail(error));
        }
        if let Placement::Kubernetes { namespace } = &job.claim.placement {
            return self.kubernetes_job(namespace.as_deref()).await;
        }
        // Most runs are commands, whose futures should not be the size of all the others.
        match (&job.spec.builder, job.claim.placement.outlives_its_worker()) {
            (Some(Builder::Command(command)), false) => self.command(command, &job.span).await,
            (Some(Builder::Pipes(pipes)), false) => Box::pin(self.pipes(pipes)).await,
            (Some(Builder::Sql(sql)), false) => Box::pin(self.sql(sql)).await,
            (Some(Builder::Dbt(model)), false) => Box::pin(self.dbt(model)).await,
            (Some(Builder::Airflow(airflow)), true) => Box::pin(self.airflow(airflow)).await,
            (Some(Builder::Http(http)), true) => Box::pin(self.http(http)).await,
            (_, false) => Err(io::Error::other("it has no way to be built")),
            (_, true) => self.all_end(&self.fail(format!(
                "the asset is no longer built as this run was, so its work, {}, cannot be followed and may go on",
                job.claim.remote_name()
            ))),
        }
    }

    async fn build_and_check(&mut self) -> io::Result<Report> {
        let job = self.job;
        let (mut partitions, mut cost) = self.build().await?;
        let results = job.span.partitions().zip(&mut partitions);
        for (partition, result) in
            results.filter(|(_, it)| matches!(it.outcome, Outcome::Materialized { .. }))
        {
            let Some(check) = &job.spec.check else { break };
            let checked = self.command(check, &partition.into()).await;
            let (verdicts, check_cost) = checked.unwrap_or_else(|error| {
                if self.stop.borrow().is_none() {
                    self.log.note(&format!("the machine could not start the check: {error}"));
                }
                (vec![Outcome::Interrupted.into()], None)
            });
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

    /// A failure that the command's own output would not explain, so it goes in the log too.
    pub fn fail(&self, error: String) -> Outcome {
        self.log.note(&error);
        Outcome::Failed { error }
    }

    pub fn time_out(&self) -> Outcome {
        let timeout = self.job.spec.timeout.as_ref().map_or(0.0, Duration::as_secs_f64);
        self.fail(format!("timed out after {}", words::duration(timeout)))
    }

    /// `how` it ended, with the last line that it printed after `position`.
    pub fn exit_failure(&self, how: &str, position: u64) -> Outcome {
        let last_words = self.log.last_line(position).map(|line| format!(": {line}"));
        Outcome::Failed { error: format!("{how}{}", last_words.unwrap_or_default()) }
    }

    /// Waits for a cancel or the timeout.
    pub async fn until_halted(&self) {
        let mut stop = self.stop.clone();
        tokio::select! {
            _ = stop.wait_for(Option::is_some) => {}
            () = until(self.deadline) => {}
        }
    }

    pub fn is_halted(&self) -> bool {
        self.stop.borrow().is_some()
            || self.deadline.is_some_and(|deadline| deadline <= Instant::now())
    }

    /// The same, with its outcome.
    pub async fn halted(&self) -> Outcome {
        self.until_halted().await;
        if self.stop.borrow().is_some() { Outcome::Interrupted } else { self.time_out() }
    }

    pub fn all_end(&self, outcome: &Outcome) -> Built {
        self.results_of(&[], outcome)
    }

    /// Each of `lines` is like one of `$INFILL_OUTPUT`.
    pub fn results_of(&self, lines: &[Value], exit: &Outcome) -> Built {
        let text: String = lines.iter().map(|line| format!("{line}\n")).collect();
        self.results(
            Output::bounded(text.as_bytes(), &self.job.space, &self.job.span, false, self.secrets),
            exit,
        )
    }

    pub fn results(&self, output: Output, exit: &Outcome) -> Built {
        if let Some(problem) = output.problem() {
            self.log.note(problem);
        }
        Ok(output.results(exit))
    }
}
