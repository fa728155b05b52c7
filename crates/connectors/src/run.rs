//! One run from start to end: its build, then the asset's `check` of each partition that was built,
//! and last a look at the files that it left.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use infill_config::Secrets;
use infill_core::catalog::Command;
use infill_core::partition::Partition;
use infill_core::schedule::{PartitionReport, RunEnding, RunReport};
use infill_core::status::PartitionOutcome;
use infill_process::Lease;
use tokio::sync::watch;
use tokio::time::Instant;

use crate::command::run_command;
use crate::connector::{self, BuildResult};
use crate::context::RunContext;
use crate::files::note_files_left;
use crate::output::add_costs;
use crate::stop::StopSignal;
use crate::supervisor::Supervisor;
use crate::{Job, LogBuffer, StopReason};

/// A sample shows what kind of value a column has, and is not a copy of the data.
const MAX_SAMPLE_CHARS: usize = 200;

/// Carries out `job`, and reports what came of it with every secret masked. The worker stops it early
/// by sending a reason through `stop_request`.
pub async fn execute_run(
    job: &Job,
    lease: &Lease,
    log: &LogBuffer,
    stop_request: watch::Receiver<Option<StopReason>>,
    secrets: &Secrets,
) -> RunReport {
    let started = Instant::now();
    let deadline = job.spec.timeout.map(|timeout| started + timeout.saturating_sub(job.age));
    let context =
        RunContext::new(job, log, StopSignal::new(stop_request, deadline, lease), lease, secrets);
    let report = carry_out(&context).await.map_or_else(|error| not_started(&error), report_of);
    context.complete(report, job.age + started.elapsed())
}

impl<'a> RunContext<'a> {
    pub(crate) fn new(
        job: &'a Job,
        log: &'a LogBuffer,
        stop: StopSignal<'a>,
        lease: &'a Lease,
        secrets: &'a Secrets,
    ) -> Self {
        Self {
            job,
            log,
            stop,
            secrets,
            supervisor: Supervisor::new(lease),
            has_unanswered_start: AtomicBool::new(false),
            may_still_be_running: AtomicBool::new(false),
            has_restored_views: AtomicBool::new(false),
        }
    }

    /// Makes `report` ready for the store, with every secret masked.
    pub(crate) fn complete(&self, mut report: RunReport, duration: Duration) -> RunReport {
        // The reaper kills the processes of a lease that is ending, so their exits say nothing of the work.
        if self.stop.is_lease_lost() || self.stop.is_released() {
            report = RunReport::without_results(RunEnding::Lost, "its worker lost its lease");
        }
        self.log.flush();
        mask_secrets(&mut report, self.secrets);
        RunReport {
            millis: duration.as_millis() as u64,
            may_still_be_running: self.may_still_be_running.load(Ordering::Relaxed),
            has_restored_views: self.has_restored_views.load(Ordering::Relaxed),
            ..report
        }
    }
}

pub(crate) fn not_started(error: &io::Error) -> RunReport {
    RunReport::without_results(
        RunEnding::NotStarted,
        format!("the machine could not start it: {error}"),
    )
}

/// An error means that nothing ran.
async fn carry_out(context: &RunContext<'_>) -> io::Result<BuildResult> {
    let job = context.job;
    if let Some(error) = job.param_error() {
        return Ok(context.fail_all(error));
    }
    let Some(stage) = &job.stage else {
        let mut result = build_then_check(context).await?;
        note_files_left(context, &mut result.partitions).await;
        return Ok(result);
    };
    let prepared = match Box::pin(context.prepare_stage(stage)).await {
        Ok(prepared) => prepared,
        Err(outcome) => return Ok(context.result_for_all(&outcome)),
    };
    let mut result = Box::pin(build_then_check(context)).await;
    let mut nothing_built = Vec::new();
    let reports = result.as_mut().map_or(&mut nothing_built, |result| &mut result.partitions);
    Box::pin(context.compare_with_live(stage, prepared, reports)).await;
    result
}

async fn build_then_check(context: &RunContext<'_>) -> io::Result<BuildResult> {
    let job = context.job;
    let mut result = connector::build(context).await?;
    if let Some(check) = &job.spec.check {
        for (partition, report) in job.span.partitions().zip(&mut result.partitions) {
            if report.outcome.is_materialized() {
                let check_cost = check_partition(context, check, partition, report).await;
                result.cost = add_costs(result.cost, check_cost);
            }
        }
    }
    Ok(result)
}

/// Runs `check` on a partition that was built, and amends its `report`. Returns the check's cost.
async fn check_partition(
    context: &RunContext<'_>,
    check: &Command,
    partition: Partition,
    report: &mut PartitionReport,
) -> Option<f64> {
    let checked = match run_command(context, check, &partition.into()).await {
        Ok(checked) => checked,
        Err(error) => {
            if !context.stop.is_requested() {
                context.log.note(&format!("the machine could not start the check: {error}"));
            }
            report.outcome = PartitionOutcome::Interrupted;
            return None;
        }
    };
    for verdict in checked.partitions {
        report.metadata.extend(verdict.metadata);
        report.may_retry = verdict.may_retry;
        match verdict.outcome {
            PartitionOutcome::Materialized { .. } => {}
            PartitionOutcome::Failed { error } => {
                report.outcome =
                    PartitionOutcome::Failed { error: format!("check failed: {error}") }
            }
            PartitionOutcome::Interrupted => report.outcome = PartitionOutcome::Interrupted,
        }
    }
    checked.cost
}

/// The report of a run that started. Its duration is left for the caller to fill in.
pub(crate) fn report_of(BuildResult { partitions, cost }: BuildResult) -> RunReport {
    let was_stopped =
        partitions.iter().any(|report| report.outcome == PartitionOutcome::Interrupted);
    let error = was_stopped.then(|| "it was stopped".to_owned());
    RunReport {
        ending: RunEnding::Exited,
        millis: 0,
        cost,
        error,
        may_still_be_running: false,
        has_restored_views: false,
        partitions,
    }
}

fn mask_secrets(report: &mut RunReport, secrets: &Secrets) {
    if let Some(error) = &mut report.error {
        secrets.mask_in_place(error);
    }
    for partition in &mut report.partitions {
        secrets.mask_json_object(&mut partition.metadata);
        for sample in partition.comparison.iter_mut().flat_map(|comparison| &mut comparison.samples)
        {
            secrets.mask_json_object(&mut sample.values);
            for value in sample.values.values_mut() {
                *value = value
                    .as_str()
                    .map(|text| infill_wire::words::shorten(text, MAX_SAMPLE_CHARS))
                    .into();
            }
        }
        match &mut partition.outcome {
            PartitionOutcome::Failed { error: text }
            | PartitionOutcome::Materialized { data_version: Some(text), .. } => {
                secrets.mask_in_place(text)
            }
            _ => {}
        }
    }
}
