//! Several runs that one call of dbt builds, from their start to their reports.

use std::sync::Arc;
use std::time::Duration;

use infill_config::Secrets;
use infill_core::schedule::{RunEnding, RunReport};
use infill_process::Lease;
use tokio::sync::watch;
use tokio::time::Instant;

use crate::context::RunContext;
use crate::dbt::{ModelResult, ModelRun, build_together};
use crate::files::note_files_left;
use crate::run::{not_started, report_of};
use crate::stop::StopSignal;
use crate::{Job, LogBuffer, StopReason};

/// Carries out `jobs`, each of which builds a dbt model and has its log beside it, and returns a
/// report for each. dbt builds up to `threads` of them at once, and has the sum of their timeouts.
pub async fn execute_shared_call(
    jobs: &[(Job, Arc<LogBuffer>)],
    threads: u32,
    lease: &Lease,
    stop_request: watch::Receiver<Option<StopReason>>,
    secrets: &Secrets,
) -> Vec<RunReport> {
    let started = Instant::now();
    let timeout: Option<Duration> = jobs.iter().map(|(job, _)| job.spec.timeout).sum();
    let stop = StopSignal::new(stop_request, timeout.map(|timeout| started + timeout), lease);
    let contexts: Vec<RunContext> = jobs
        .iter()
        .map(|(job, log)| RunContext::new(job, log, stop.clone(), lease, secrets))
        .collect();
    let runs: Vec<ModelRun> = contexts.iter().filter_map(callable_run).collect();
    let for_each = |report: RunReport| {
        contexts.iter().map(|context| context.complete(report.clone(), Duration::ZERO)).collect()
    };
    if runs.len() < jobs.len() {
        // Each will run alone, and the one that cannot be built will then say why.
        contexts.iter().for_each(RunContext::note_views_are_restored);
        return for_each(RunReport::without_results(RunEnding::HeldBack, "it has to run alone"));
    }
    introduce_in_logs(&contexts);
    let results = match build_together(&runs, Some(threads)).await {
        Ok(results) => results,
        Err(error) => return for_each(not_started(&error)),
    };
    let durations = share_out(started.elapsed(), &results);
    let mut reports = Vec::new();
    for ((context, mut result), duration) in contexts.iter().zip(results).zip(durations) {
        let report = if result.is_held_back {
            RunReport::without_results(RunEnding::HeldBack, "dbt passed it over, after a failure")
        } else {
            note_files_left(context, &mut result.build.partitions).await;
            report_of(result.build)
        };
        reports.push(context.complete(report, duration));
    }
    reports
}

fn callable_run<'a>(context: &'a RunContext<'a>) -> Option<ModelRun<'a>> {
    let run = ModelRun { context, model: context.job.spec.dbt_model()? };
    (run.refusal().is_none() && context.job.param_error().is_none()).then_some(run)
}

fn introduce_in_logs(contexts: &[RunContext]) {
    let [first, others @ ..] = contexts else { return };
    let names: Vec<&str> = others.iter().map(|context| &*context.job.claim.asset).collect();
    first.log.note(&format!("this call of dbt also builds {}", names.join(", ")));
    for context in others {
        let run = first.job.claim.id;
        context
            .log
            .note(&format!("one call of dbt builds this with run {run}, whose log has its output"));
    }
}

/// Splits the call's time among its models, so that their sum is right for estimates and costs. Each
/// gets a share by what dbt spent on it, and a little for dbt's start.
fn share_out(total: Duration, results: &[ModelResult]) -> Vec<Duration> {
    let weight = |result: &ModelResult| result.seconds.max(0.0) + 0.1;
    let sum: f64 = results.iter().map(weight).sum();
    results.iter().map(|result| total.mul_f64(weight(result) / sum)).collect()
}
