//! Records the end of a run.
//!
//! A result counts only from the worker that still holds the run, so one that was taken for dead
//! cannot overwrite the work of its replacement. The end then gets one revision, and is recorded in
//! this order:
//!
//! 1. The report is completed, so that each partition has the outcome that it deserves.
//! 2. The facts change, and with them the statuses.
//! 3. Each partition moves to its next phase, which may be another attempt (`retries`).
//! 4. The backfill is charged for the run (`spend`), and its failures in a row are counted.
//! 5. The backfill ends or pauses, if it should.
//!
//! The store saves all of it in one transaction.

mod dropped_views;
mod no_files;
mod retries;
mod spend;

use infill_wire::{BackfillState, Pause, PauseKind, RunId, RunState, WorkerId, words};
pub(super) use retries::LOSSES_BEFORE_ISOLATION;

use super::{
    Claim, EndedRun, PartitionReport, RunEnding, RunReport, SchedulerState, UnloadedResult,
};
use crate::catalog::{AssetId, AssetSets, Direction, Graph};
use crate::partition::{PartitionSet, Span};
use crate::status::{Build, PartitionOutcome, Revision};

impl SchedulerState {
    /// Records a run's result. Refuses, and returns false for, one from a worker that no longer
    /// holds the run. A remote run that is lost does not end, but waits for another worker.
    pub fn finish(&mut self, worker: WorkerId, run: RunId, mut report: RunReport) -> bool {
        let Some(claim) = self.runs.get(&run).filter(|claim| claim.worker == Some(worker)).cloned()
        else {
            return false;
        };
        if claim.placement.outlives_its_worker() && report.ending == RunEnding::Lost {
            self.orphan(run);
            return true;
        }
        self.runs.remove(&run);
        let revision = self.next_revision();
        let Some((work_index, span)) = self.locate_run(&claim) else { return false };

        self.complete_report(&claim, work_index, &span, &mut report);
        let (mut windows, is_staged) = (Vec::new(), self.backfills[&claim.backfill].is_staged());
        // A run that never started touched no data, and so changes no fact.
        if report.ending.may_have_touched_data() {
            let space = &self.backfills[&claim.backfill].asset_work[work_index].space;
            windows = span.partitions().map(|partition| space.window(partition)).collect();
            if is_staged {
                self.record_staged_run(&claim, work_index, &span, &mut report);
            } else {
                self.record_facts(&claim, work_index, &span, &report, revision);
            }
        }
        if report.ending != RunEnding::NotStarted && !report.has_restored_views && !is_staged {
            self.doubt_dropped_views(&claim, revision);
        }
        self.record_progress(&claim, work_index, &span, &report);
        self.confirm_empty_partitions(&claim, &report);
        self.record_spend(&claim, work_index, &mut report);
        self.count_failures_in_a_row(&claim, &report);
        self.end_or_pause_if_due(claim.backfill);
        let state = report.state();
        self.changes.ended.push(EndedRun { claim, revision, state, is_staged, report, windows });
        true
    }

    /// Gives every partition of the run an outcome, overrules those that cannot stand, and makes
    /// the first failure the error of the whole run.
    fn complete_report(
        &self,
        claim: &Claim,
        work_index: usize,
        span: &Span,
        report: &mut RunReport,
    ) {
        let backfill = &self.backfills[&claim.backfill];
        let work = &backfill.asset_work[work_index];
        report.partitions.resize(span.len() as usize, PartitionOutcome::Interrupted.into());
        if let Some(outside) =
            self.preempted_by(claim.id).filter(|_| report.state() == RunState::Cancelled)
        {
            report.error = Some(format!("it made way for the outside run {outside}"));
        }
        for result in report.partitions.iter_mut().filter(|_| backfill.is_staged()) {
            if result.outcome.is_materialized() && result.comparison.is_none() {
                result.outcome = PartitionOutcome::Failed {
                    error: "it was not compared with the live data".to_owned(),
                };
            }
        }
        retries::fail_endless_losses(work, span, report);
        if backfill.state != BackfillState::Cancelling {
            retries::fail_endless_requeues(work, span, report);
            retries::fail_work_that_may_go_on(report);
        }
        if let Some(asset) = work.asset {
            self.judge_missing_files(asset, span, report);
            let wiped = self.statuses.wiped_since(asset, span, claim.began);
            spread_failure_within_run(self.graph(), asset, span, &wiped, &mut report.partitions);
        }
        let first_failure = report.partitions.iter().find_map(|result| match &result.outcome {
            PartitionOutcome::Failed { error } => Some(error.clone()),
            _ => None,
        });
        report.error = first_failure.or(report.error.take());
    }

    /// Applies the outcomes to the facts in memory. If the asset's facts are not there, it leaves
    /// the outcomes for the store to apply to its own rows.
    fn record_facts(
        &mut self,
        claim: &Claim,
        work_index: usize,
        span: &Span,
        report: &RunReport,
        ended: Revision,
    ) {
        let backfill = &self.backfills[&claim.backfill];
        let work = &backfill.asset_work[work_index];
        let build = Build {
            began: claim.began,
            ended,
            began_at: claim.began_at,
            definition: claim.definition,
            params: Some(work.params_hash),
            keep_downstream: backfill.launch_record.options.keep_downstream,
        };
        let outcomes = report.partitions.iter().map(|result| result.outcome.clone());
        match work.asset.filter(|asset| self.statuses.is_loaded(*asset)) {
            Some(asset) => {
                let outcomes: Vec<PartitionOutcome> = outcomes.collect();
                self.changes.facts.extend(self.statuses.record_end(asset, span, &outcomes, &build));
            }
            None => {
                let stored =
                    span.partitions().map(|partition| work.space.to_stored(&partition.into()));
                let results = stored.zip(outcomes).map(|(partition, outcome)| UnloadedResult {
                    asset: claim.asset.clone(),
                    partition,
                    outcome,
                    build,
                });
                self.changes.unloaded_results.extend(results);
            }
        }
    }

    /// Pauses the backfill at its `--max-failures`. A run that was lost or cancelled neither adds
    /// to the count nor resets it.
    fn count_failures_in_a_row(&mut self, claim: &Claim, report: &RunReport) {
        let Some(progress) =
            self.backfills.get_mut(&claim.backfill).map(|backfill| &mut backfill.progress)
        else {
            return;
        };
        match report.state() {
            RunState::Succeeded => progress.failures_in_a_row = 0,
            RunState::Failed => progress.failures_in_a_row += 1,
            _ => return,
        }
        // A `max_failures` of 0 turns the guard off.
        if (1..=progress.failures_in_a_row).contains(&progress.settings.max_failures) {
            let message = format!(
                "{} failed in a row, the last with: {}; fix the cause and retry",
                words::count(progress.failures_in_a_row.into(), "run"),
                words::shorten(report.error.as_deref().unwrap_or_default(), 200)
            );
            self.pause_automatically(claim.backfill, Pause { kind: PauseKind::Failures, message });
        }
    }
}

/// Where an asset reads its own partitions, one run can hold both an input and its readers. If that
/// input was not built, its readers share its outcome, whatever the command reported for them. If it
/// was `wiped` by a mark meanwhile, they count as interrupted.
fn spread_failure_within_run(
    graph: &Graph,
    asset: AssetId,
    span: &Span,
    wiped: &PartitionSet,
    results: &mut [PartitionReport],
) {
    if !graph.catalog.inputs(asset).any(|edge| edge.upstream == asset) {
        return;
    }
    let offset = |step: u32| (step - span.steps.start) as usize;
    let is_built = |result: &PartitionReport| result.outcome.is_materialized();
    for input in span.partitions() {
        if is_built(&results[offset(input.step)]) && !wiped.contains(input) {
            continue;
        }
        let readers = graph.spread(AssetSets::one(asset, input), Direction::Down, |edge, set| {
            let in_run = set
                .within(span)
                .filter(|_| edge.downstream == asset)
                .flat_map(|readers| readers.partitions());
            in_run
                .filter(|reader| is_built(&results[offset(reader.step)]))
                .map(Span::from)
                .collect()
        });
        let outcome = match &results[offset(input.step)].outcome {
            PartitionOutcome::Failed { .. } => {
                let key = graph.asset(asset).space.key(input);
                PartitionOutcome::Failed {
                    error: format!("its input {key} failed in the same run"),
                }
            }
            _ => PartitionOutcome::Interrupted,
        };
        for reader in readers.get(asset).partitions().filter(|reader| *reader != input) {
            results[offset(reader.step)].outcome = outcome.clone();
        }
    }
}
