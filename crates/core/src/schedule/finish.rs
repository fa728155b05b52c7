//! Records the end of a run.

use infill_wire::{BackfillState, Metadata, PauseKind, RunId, RunState, WorkerId, words};

use super::part::{Part, Tries};
use super::{Board, Claim, EndedRun, Stage, StrayResult};
use crate::catalog::{AssetId, AssetSets, Direction, Graph};
use crate::partition::{PartitionSet, Span};
use crate::plan::Usage;
use crate::status::{Build, CodeHash, Outcome, Revision};

/// A partition whose worker was lost this often in a row runs with a worker to itself, so that if
/// it is the cause, it takes no other run down with it.
pub const LOSSES_BEFORE_ISOLATION: u32 = 2;
pub const MAX_LOSSES: u32 = 5;
const MAX_BACKOFF_MILLIS: f64 = 300_000.0;

/// A partition fails once this many runs in a row have given it no result, whatever the cause.
const MAX_RUNS_WITHOUT_RESULT: u32 = 10;
/// Requeues back off from the asset's `retry_delay`, kept within these bounds so that they can
/// neither spin nor hold up the recovery from a lost worker.
const MIN_FIRST_REQUEUE_MILLIS: f64 = 10.0;
const MAX_FIRST_REQUEUE_MILLIS: f64 = 1_000.0;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Ending {
    /// The command ran and ended, by itself or because it was stopped.
    Exited,
    Lost,
    /// The machine could not start it, so no data was touched.
    NotStarted,
}

#[derive(Clone, Debug)]
pub struct Report {
    pub ending: Ending,
    pub millis: u64,
    pub cost: Option<f64>,
    pub error: Option<String>,
    /// In order of time. Those left out were interrupted.
    pub partitions: Vec<PartitionReport>,
}

#[derive(Clone, Debug)]
pub struct PartitionReport {
    pub outcome: Outcome,
    pub cost: Option<f64>,
    pub metadata: Metadata,
}

impl Report {
    pub fn without_results(ending: Ending, error: impl Into<String>) -> Self {
        Self { ending, millis: 0, cost: None, error: Some(error.into()), partitions: Vec::new() }
    }

    pub fn state(&self) -> RunState {
        let any = |test: fn(&Outcome) -> bool| self.partitions.iter().any(|it| test(&it.outcome));
        match self.ending {
            Ending::Lost => RunState::Lost,
            Ending::NotStarted => RunState::Cancelled,
            _ if any(|it| *it == Outcome::Interrupted) => RunState::Cancelled,
            _ if any(|it| matches!(it, Outcome::Failed { .. })) => RunState::Failed,
            _ => RunState::Succeeded,
        }
    }
}

impl From<Outcome> for PartitionReport {
    fn from(outcome: Outcome) -> Self {
        Self { outcome, cost: None, metadata: Metadata::new() }
    }
}

impl Board {
    /// Refuses, and returns false for, a result from a worker that no longer holds the run.
    pub fn finish(&mut self, worker: WorkerId, run: RunId, mut report: Report) -> bool {
        let Some(claim) = self.runs.get(&run).filter(|claim| claim.worker == Some(worker)).cloned()
        else {
            return false;
        };
        if claim.placement.outlives_its_worker() && report.ending == Ending::Lost {
            self.orphan(run);
            return true;
        }
        self.runs.remove(&run);
        let revision = self.next_revision();
        let Some((index, span)) = self.place_of(&claim) else { return false };
        let part = &self.backfills[&claim.backfill].parts[index];

        report.partitions.resize(span.len() as usize, Outcome::Interrupted.into());
        let losses =
            part.tries_of(&span.clone().into()).map(|tries| tries.losses).max().unwrap_or(0);
        if report.ending == Ending::Lost && losses + 1 >= MAX_LOSSES {
            let error = format!(
                "its worker died {MAX_LOSSES} times in a row; see whether it runs out of memory"
            );
            report.partitions.fill(Outcome::Failed { error }.into());
        }
        if self.backfills[&claim.backfill].state != BackfillState::Cancelling {
            fail_endless_requeues(part, &span, &mut report);
        }
        if let Some(asset) = part.asset {
            spread_failure_within_run(&self.statuses.graph, asset, &span, &mut report.partitions);
        }
        let failure = report.partitions.iter().find_map(|it| match &it.outcome {
            Outcome::Failed { error } => Some(error.clone()),
            _ => None,
        });
        report.error = failure.or(report.error);

        let mut windows = Vec::new();
        if report.ending != Ending::NotStarted {
            windows = span.partitions().map(|partition| part.space.window(partition)).collect();
            self.record_facts(&claim, index, &span, &report, revision);
        }
        self.record_progress(&claim, index, &span, &report);
        self.record_spend(&claim, index, &mut report);
        self.trip_breaker(&claim, &report);
        self.review(claim.backfill);
        self.changes.ended.push(EndedRun {
            claim,
            revision,
            state: report.state(),
            report,
            windows,
        });
        true
    }

    /// The part and the partitions that a run is for.
    pub fn place_of(&self, claim: &Claim) -> Option<(usize, Span)> {
        let backfill = self.backfills.get(&claim.backfill)?;
        let index = backfill.part_named(&claim.asset)?;
        Some((index, backfill.parts[index].space.restore_nearest(&claim.window)?))
    }

    fn record_facts(
        &mut self,
        claim: &Claim,
        index: usize,
        span: &Span,
        report: &Report,
        ended: Revision,
    ) {
        let backfill = &self.backfills[&claim.backfill];
        let part = &backfill.parts[index];
        let build = Build {
            began: claim.began,
            ended,
            code_version: CodeHash::of(&claim.version),
            params: Some(part.params_hash),
            keep_downstream: backfill.origin.keep_downstream,
        };
        let outcomes = report.partitions.iter().map(|it| it.outcome.clone());
        match part.asset.filter(|asset| self.statuses.is_loaded(*asset)) {
            Some(asset) => {
                let outcomes: Vec<Outcome> = outcomes.collect();
                self.changes.facts.extend(self.statuses.record_end(asset, span, &outcomes, &build));
            }
            None => {
                let stored = span.partitions().map(|partition| part.space.store(&partition.into()));
                let strays = stored.zip(outcomes).map(|(partition, outcome)| StrayResult {
                    asset: claim.asset.clone(),
                    partition,
                    outcome,
                    build,
                });
                self.changes.stray_results.extend(strays);
            }
        }
    }

    fn record_progress(&mut self, claim: &Claim, index: usize, span: &Span, report: &Report) {
        let graph = &self.statuses.graph;
        let Some(backfill) = self.backfills.get_mut(&claim.backfill) else { return };
        let is_cancelling = backfill.state == BackfillState::Cancelling;
        let part = &mut backfill.parts[index];
        let spec = part.asset.map(|asset| graph.asset(asset));
        let (retries, delay) = spec
            .map_or((0, 0.0), |it| (it.spec.retries, it.spec.retry_delay.as_secs_f64() * 1000.0));

        // One count for the whole run gives its partitions one delay, which keeps them in one batch.
        let requeues = requeues_of(part, span) + 1;

        let mut stages: [PartitionSet; Stage::ALL.len()] = Default::default();
        for (partition, result) in span.partitions().zip(&report.partitions) {
            let before = part.tries.get(partition).copied().unwrap_or_default();
            let mut tries = Tries { attempts: claim.attempt, losses: 0, requeues: 0, ..before };
            if report.ending == Ending::NotStarted {
                tries.attempts = before.attempts;
            }
            let stage = match (&result.outcome, report.ending) {
                (Outcome::Materialized { .. }, _) => Stage::Succeeded,
                (Outcome::Failed { .. }, Ending::Exited)
                    if before.failures < retries && !is_cancelling =>
                {
                    tries.failures += 1;
                    tries.failed_at = self.clock;
                    tries.delay_millis = backoff(delay, tries.failures, claim.id);
                    Stage::Backoff
                }
                (Outcome::Failed { .. }, _) => Stage::Failed,
                (Outcome::Interrupted, ending) => {
                    tries.losses = before.losses + u32::from(ending == Ending::Lost);
                    tries.requeues = requeues;
                    if is_cancelling {
                        Stage::Cancelled
                    } else if requeues == 1 {
                        // One restart of a worker is routine, and its runs should go on at once.
                        Stage::Pending
                    } else {
                        let first = delay.clamp(MIN_FIRST_REQUEUE_MILLIS, MAX_FIRST_REQUEUE_MILLIS);
                        tries.failed_at = self.clock;
                        tries.delay_millis = backoff(first, requeues - 1, claim.id);
                        Stage::Backoff
                    }
                }
            };
            if stage != Stage::Succeeded {
                part.tries.insert(&partition.into(), tries);
            }
            stages[stage as usize].insert(partition.into());
        }
        for (stage, set) in Stage::ALL.iter().zip(&stages) {
            backfill.assign(index, set, *stage);
        }
        if let Some(asset) =
            backfill.parts[index].asset.filter(|_| !backfill.origin.ignore_upstream)
        {
            backfill
                .block_from(graph, AssetSets::one(asset, stages[Stage::Failed as usize].clone()));
        }
    }

    fn record_spend(&mut self, claim: &Claim, index: usize, report: &mut Report) {
        let Some(backfill) = self.backfills.get_mut(&claim.backfill) else { return };
        let part = &mut backfill.parts[index];
        let cost_per_hour =
            part.asset.and_then(|asset| self.statuses.graph.asset(asset).spec.cost_per_hour);
        if report.ending == Ending::Exited {
            report.cost =
                report.cost.or(cost_per_hour.map(|rate| rate * report.millis as f64 / 3_600_000.0));
        }
        let state = report.state();
        let has_budget = backfill.standing.settings.budget.is_some();
        // A run that dies has no chance to report, yet it may have cost as much as any other.
        let assumed =
            (has_budget && state != RunState::Succeeded && report.ending != Ending::NotStarted)
                .then(|| part.best_usage().cost_for(claim.partitions, cost_per_hour));
        let charge = report.cost.or(assumed.flatten());
        backfill.standing.spend += charge.unwrap_or(0.0);
        if state == RunState::Succeeded {
            part.usage.add(&Usage::of_run(claim.partitions, report.millis, report.cost));
            part.is_unsaved = true;
        }
        if has_budget && charge.is_none() && matches!(state, RunState::Succeeded | RunState::Failed)
        {
            let message = format!(
                "run {} of {} ended with no cost known, so the budget cannot be kept; report a `cost`, \
                 set `cost_per_hour` or remove the budget, and resume",
                claim.id, claim.asset
            );
            self.pause_itself(claim.backfill, Some((PauseKind::UnknownCost, message)));
        }
    }

    fn trip_breaker(&mut self, claim: &Claim, report: &Report) {
        let Some(standing) = self.backfills.get_mut(&claim.backfill).map(|it| &mut it.standing)
        else {
            return;
        };
        match report.state() {
            RunState::Succeeded => standing.failures_in_a_row = 0,
            RunState::Failed => standing.failures_in_a_row += 1,
            _ => return,
        }
        if (1..=standing.failures_in_a_row).contains(&standing.settings.max_failures) {
            let message = format!(
                "{} failed in a row, the last with: {}; fix the cause and resume",
                words::count(standing.failures_in_a_row.into(), "run"),
                words::shorten(report.error.as_deref().unwrap_or_default(), 200)
            );
            self.pause_itself(claim.backfill, Some((PauseKind::Failures, message)));
        }
    }
}

/// The most runs in a row that have given no result for any partition of `span`.
fn requeues_of(part: &Part, span: &Span) -> u32 {
    part.tries_of(&span.clone().into()).map(|tries| tries.requeues).max().unwrap_or(0)
}

/// Fails the partitions that would go back in the queue once too often.
fn fail_endless_requeues(part: &Part, span: &Span, report: &mut Report) {
    if requeues_of(part, span) + 1 < MAX_RUNS_WITHOUT_RESULT {
        return;
    }
    let error = format!(
        "{MAX_RUNS_WITHOUT_RESULT} runs in a row ended without a result, the last because {}; \
         see its log, fix the cause and retry",
        report.error.as_deref().unwrap_or("it was stopped")
    );
    for result in &mut report.partitions {
        if result.outcome == Outcome::Interrupted {
            result.outcome = Outcome::Failed { error: error.clone() };
        }
    }
    // Nothing is recorded of a run that never started, and this failure has to be.
    if report.ending == Ending::NotStarted {
        report.ending = Ending::Exited;
    }
}

/// Doubles with each failure, give or take a quarter so that runs which failed together part ways.
fn backoff(first_millis: f64, failures: u32, run: RunId) -> i64 {
    let doubled = first_millis * 2_f64.powi(failures.min(30) as i32 - 1);
    let jitter = 0.75 + fastrand::Rng::with_seed(run.0 as u64).f64() / 2.0;
    (doubled.min(MAX_BACKOFF_MILLIS.max(first_millis)) * jitter) as i64
}

/// A partition is no better off than its inputs in the same run.
fn spread_failure_within_run(
    graph: &Graph,
    asset: AssetId,
    span: &Span,
    results: &mut [PartitionReport],
) {
    if !graph.catalog.inputs(asset).any(|edge| edge.upstream == asset) {
        return;
    }
    let offset = |step: u32| (step - span.steps.start) as usize;
    let is_built =
        |result: &PartitionReport| matches!(result.outcome, Outcome::Materialized { .. });
    for input in span.partitions() {
        if is_built(&results[offset(input.step)]) {
            continue;
        }
        let readers = graph.spread(AssetSets::one(asset, input), Direction::Down, |edge, set| {
            let in_run = set
                .within(span)
                .filter(|_| edge.downstream == asset)
                .flat_map(|it| it.partitions());
            in_run.filter(|it| is_built(&results[offset(it.step)])).map(Span::from).collect()
        });
        let outcome = match &results[offset(input.step)].outcome {
            Outcome::Failed { .. } => {
                let key = graph.asset(asset).space.key(input);
                Outcome::Failed { error: format!("its input {key} failed in the same run") }
            }
            other => other.clone(),
        };
        for reader in readers.get(asset).partitions().filter(|reader| *reader != input) {
            results[offset(reader.step)].outcome = outcome.clone();
        }
    }
}
