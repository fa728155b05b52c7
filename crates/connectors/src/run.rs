//! One run from start to end: its build, then the asset's `check` of each partition that was built,
//! and last a look at the files that it left.

use std::io;
use std::sync::atomic::AtomicBool;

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
    let stop = StopSignal::new(stop_request, deadline, lease);
    let context = RunContext {
        job,
        log,
        stop,
        secrets,
        supervisor: Supervisor::new(lease),
        has_unanswered_start: AtomicBool::new(false),
        may_still_be_running: AtomicBool::new(false),
    };
    let mut report = match build_and_check(&context).await {
        Ok(result) => report_of(result),
        Err(error) => RunReport::without_results(
            RunEnding::NotStarted,
            format!("the machine could not start it: {error}"),
        ),
    };
    // The reaper kills the processes of a lease that is ending, so their exits say nothing of the work.
    if context.stop.is_lease_lost() || context.stop.is_released() {
        report = RunReport::without_results(RunEnding::Lost, "its worker lost its lease");
    }
    log.flush();
    mask_secrets(&mut report, secrets);
    RunReport {
        millis: (job.age + started.elapsed()).as_millis() as u64,
        may_still_be_running: context.may_still_be_running.into_inner(),
        ..report
    }
}

/// An error means that nothing ran.
async fn build_and_check(context: &RunContext<'_>) -> io::Result<BuildResult> {
    let job = context.job;
    if let Some(error) = job.param_error() {
        return Ok(context.fail_all(error));
    }
    let mut result = connector::build(context).await?;
    if let Some(check) = &job.spec.check {
        for (partition, report) in job.span.partitions().zip(&mut result.partitions) {
            if matches!(report.outcome, PartitionOutcome::Materialized { .. }) {
                let check_cost = check_partition(context, check, partition, report).await;
                result.cost = add_costs(result.cost, check_cost);
            }
        }
    }
    note_files_left(context, &mut result.partitions).await;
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
fn report_of(BuildResult { partitions, cost }: BuildResult) -> RunReport {
    let was_stopped =
        partitions.iter().any(|report| report.outcome == PartitionOutcome::Interrupted);
    let error = was_stopped.then(|| "it was stopped".to_owned());
    RunReport {
        ending: RunEnding::Exited,
        millis: 0,
        cost,
        error,
        may_still_be_running: false,
        partitions,
    }
}

fn mask_secrets(report: &mut RunReport, secrets: &Secrets) {
    if let Some(error) = &mut report.error {
        secrets.mask_in_place(error);
    }
    for partition in &mut report.partitions {
        secrets.mask_json_object(&mut partition.metadata);
        match &mut partition.outcome {
            PartitionOutcome::Failed { error: text }
            | PartitionOutcome::Materialized { data_version: Some(text), .. } => {
                secrets.mask_in_place(text)
            }
            _ => {}
        }
    }
}
