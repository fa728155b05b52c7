//! Moves each partition of a run that has ended to its next phase, which may be another attempt.
//!
//! There are two ways to get another attempt, and they are counted apart. A partition that *failed*
//! is retried as often as its asset's `retries` allow. One whose run gave *no result*, because it
//! was lost, stopped or never started, is requeued without using up a retry. That is seldom its own
//! fault, but it has limits too, so that nothing goes round for ever.

use infill_wire::{BackfillState, RunId};

use crate::catalog::AssetSets;
use crate::partition::{PartitionSet, Span};
use crate::schedule::asset_work::AttemptHistory;
use crate::schedule::{
    AssetWork, Claim, PartitionReport, Phase, RunEnding, RunReport, SchedulerState,
};
use crate::status::PartitionOutcome;
use crate::time::UnixMillis;

/// A partition whose worker was lost this often in a row runs with a worker to itself, so that if
/// it is the cause, it takes no other run down with it.
pub const LOSSES_BEFORE_ISOLATION: u32 = 2;
/// A partition fails once its worker has been lost this often in a row.
const MAX_LOSSES: u32 = 5;
/// A partition fails once this many runs in a row have given it no result, whatever the cause.
const MAX_RUNS_WITHOUT_RESULT: u32 = 10;

/// Delays stop doubling here. An asset's `retry_delay` that is longer still is kept as it is.
const MAX_BACKOFF_MILLIS: f64 = 300_000.0;
/// Requeues back off from the asset's `retry_delay`, kept within these bounds so that they can
/// neither spin nor hold up the recovery from a lost worker.
const MIN_FIRST_REQUEUE_MILLIS: f64 = 10.0;
const MAX_FIRST_REQUEUE_MILLIS: f64 = 1_000.0;

impl SchedulerState {
    /// Gives each partition of the run its next phase, and blocks the queued work that depends on
    /// those that have failed for good.
    pub(super) fn record_progress(
        &mut self,
        claim: &Claim,
        work_index: usize,
        span: &Span,
        report: &RunReport,
    ) {
        let graph = &self.statuses.graph;
        let Some(backfill) = self.backfills.get_mut(&claim.backfill) else { return };
        let work = &mut backfill.asset_work[work_index];
        let spec = work.asset.map(|asset| &graph.asset(asset).spec);
        let attempt = EndedAttempt {
            claim,
            ending: report.ending,
            ended_at: self.clock,
            is_cancelling: backfill.state == BackfillState::Cancelling,
            allowed_retries: spec
                .filter(|_| !report.may_still_be_running)
                .map_or(0, |spec| spec.retries),
            retry_delay_millis: spec.map_or(0.0, |spec| spec.retry_delay.as_secs_f64() * 1000.0),
            requeues: requeues_of(work, span) + 1,
        };

        let mut by_phase: [PartitionSet; Phase::ALL.len()] = Default::default();
        for (partition, result) in span.partitions().zip(&report.partitions) {
            let mut history = work.attempt_history.get(partition).copied().unwrap_or_default();
            let phase = attempt.next_phase(result, &mut history);
            if phase != Phase::Succeeded {
                work.attempt_history.insert(&partition.into(), history);
            }
            by_phase[phase as usize].insert(partition.into());
        }
        let asset = work.asset;
        for (phase, set) in Phase::ALL.iter().zip(&by_phase) {
            backfill.assign(work_index, set, *phase);
        }
        if let Some(asset) = asset.filter(|_| !backfill.launch_record.options.ignore_upstream) {
            let failed = by_phase[Phase::Failed as usize].clone();
            backfill.block_with_dependants(graph, AssetSets::one(asset, failed));
        }
    }
}

/// What decides the next phase of a run's partitions, apart from each one's outcome and history.
struct EndedAttempt<'a> {
    claim: &'a Claim,
    ending: RunEnding,
    ended_at: UnixMillis,
    is_cancelling: bool,
    allowed_retries: u32,
    retry_delay_millis: f64,
    /// The runs in a row without a result, if this is another. One count for the whole run gives
    /// its partitions one delay, which keeps them in one batch.
    requeues: u32,
}

impl EndedAttempt<'_> {
    /// Adds this attempt to a partition's `history`, and returns the phase that it goes to.
    fn next_phase(&self, result: &PartitionReport, history: &mut AttemptHistory) -> Phase {
        if self.ending.may_have_touched_data() {
            history.attempts = self.claim.attempt;
        }
        match result.outcome {
            PartitionOutcome::Materialized { .. } => Phase::Succeeded,
            PartitionOutcome::Failed { .. } => self.after_failure(result.may_retry, history),
            PartitionOutcome::Interrupted => self.after_no_result(history),
        }
    }

    fn after_failure(&self, may_heal: bool, history: &mut AttemptHistory) -> Phase {
        // A failure is a result, and so ends a series of runs without one.
        history.losses = 0;
        history.requeues = 0;
        let may_retry = may_heal
            && self.ending == RunEnding::Exited
            && history.failures < self.allowed_retries
            && !self.is_cancelling;
        if !may_retry {
            return Phase::Failed;
        }
        history.failures += 1;
        history.failed_at = self.ended_at;
        history.delay_millis = backoff(self.retry_delay_millis, history.failures, self.claim.id);
        Phase::Backoff
    }

    fn after_no_result(&self, history: &mut AttemptHistory) -> Phase {
        history.losses += u32::from(self.ending == RunEnding::Lost);
        history.requeues = self.requeues;
        if self.is_cancelling {
            return Phase::Cancelled;
        }
        if self.requeues == 1 {
            // One restart of a worker is routine, and its runs should go on at once.
            return Phase::Pending;
        }
        let first_millis =
            self.retry_delay_millis.clamp(MIN_FIRST_REQUEUE_MILLIS, MAX_FIRST_REQUEUE_MILLIS);
        history.failed_at = self.ended_at;
        history.delay_millis = backoff(first_millis, self.requeues - 1, self.claim.id);
        Phase::Backoff
    }
}

/// Fails the whole run if its worker has been lost once too often.
pub(super) fn fail_endless_losses(work: &AssetWork, span: &Span, report: &mut RunReport) {
    let losses =
        work.histories_of(&span.clone().into()).map(|history| history.losses).max().unwrap_or(0);
    if report.ending == RunEnding::Lost && losses + 1 >= MAX_LOSSES {
        let error = format!(
            "its worker died {MAX_LOSSES} times in a row; see whether it runs out of memory"
        );
        report.partitions.fill(PartitionOutcome::Failed { error }.into());
    }
}

/// The most runs in a row that have given no result for any partition of `span`.
fn requeues_of(work: &AssetWork, span: &Span) -> u32 {
    work.histories_of(&span.clone().into()).map(|history| history.requeues).max().unwrap_or(0)
}

/// Fails the partitions that would go back in the queue once too often.
pub(super) fn fail_endless_requeues(work: &AssetWork, span: &Span, report: &mut RunReport) {
    if requeues_of(work, span) + 1 < MAX_RUNS_WITHOUT_RESULT {
        return;
    }
    let error = format!(
        "{MAX_RUNS_WITHOUT_RESULT} runs in a row ended without a result, the last because {}; \
         see its log, fix the cause and retry",
        report.error.as_deref().unwrap_or("it was stopped")
    );
    for result in &mut report.partitions {
        if result.outcome == PartitionOutcome::Interrupted {
            result.outcome = PartitionOutcome::Failed { error: error.clone() };
        }
    }
    // Nothing is recorded of a run that never started, and this failure has to be.
    if !report.ending.may_have_touched_data() {
        report.ending = RunEnding::Exited;
    }
}

/// Says in each failure why it is not retried, if the run's work may still be going on. A partition
/// that would go back in the queue fails too, since its next run could start beside that work.
pub(super) fn fail_work_that_may_go_on(report: &mut RunReport) {
    if !report.may_still_be_running {
        return;
    }
    for result in &mut report.partitions {
        let cause = match &result.outcome {
            PartitionOutcome::Materialized { .. } => continue,
            PartitionOutcome::Failed { error } => error,
            PartitionOutcome::Interrupted => "it was stopped",
        };
        let error = format!(
            "{cause}; the work may still be running, so it is not retried automatically; retry once \
             it has ended"
        );
        result.outcome = PartitionOutcome::Failed { error };
    }
}

/// The wait before the next attempt, in milliseconds. It doubles with each failure, give or take a
/// quarter so that runs which failed together do not all come back together. The run's id seeds
/// that jitter, which keeps the scheduler deterministic.
fn backoff(first_millis: f64, failures: u32, run: RunId) -> i64 {
    let doubled = first_millis * 2_f64.powi(failures.min(30) as i32 - 1);
    let jitter = 0.75 + fastrand::Rng::with_seed(run.0 as u64).f64() / 2.0;
    (doubled.min(MAX_BACKOFF_MILLIS.max(first_millis)) * jitter) as i64
}
