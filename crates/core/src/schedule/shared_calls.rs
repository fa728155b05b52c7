//! Lets several dbt models be built by one call of dbt, which takes seconds to start.
//!
//! When a model's run is claimed, the runs that could go in the same call are claimed with it: those
//! that are ready too, and those that wait only for others in the call. Each stays a run of its own,
//! with its own result. dbt builds them in the order of its graph.
//!
//! A run that follows another is claimed before its input is built, and would be stale as soon as it
//! ended. So when the call ends, its runs are recorded in order, and each counts as having begun
//! after those before it. That is done only if nothing else has touched its inputs meanwhile.

use infill_wire::{RunId, WorkerId};

use super::limits::Occupancy;
use super::search::NextRun;
use super::{AssetWork, Backfill, Phase, RunReport, SchedulerState, Worker};
use crate::catalog::dbt::DbtModel;
use crate::catalog::{AssetId, AssetSets, AssetSpec};
use crate::partition::{PartitionSet, Span, Window};
use crate::plan;
use crate::status::{PartitionOutcome, Revision, Statuses};

/// A failure of dbt itself, or a lost worker, costs the work of no more models than this.
const MAX_RUNS_IN_A_CALL: usize = 50;

/// Runs that one call of dbt builds.
#[derive(Debug)]
pub struct SharedCall {
    /// In an order in which each comes after those that it reads.
    pub runs: Vec<RunId>,
    /// How many of them dbt may build at once, within the backfill's concurrency and their pool.
    pub threads: u32,
}

/// The search for the runs that can join one that is about to be claimed.
pub(super) struct Gathering<'a> {
    pub statuses: &'a Statuses,
    /// It does not count that first run yet.
    pub occupancy: &'a Occupancy,
    pub backfill: &'a Backfill,
    pub worker: &'a Worker,
}

/// The runs that are in the call so far.
#[derive(Default)]
struct Members {
    partitions: AssetSets,
    /// A call has one window, which the first run with time decides.
    window: Option<Window>,
}

impl Gathering<'_> {
    /// The runs that can share the call of `first`, in dependency order.
    pub fn runs_to_share(&self, first: &NextRun) -> Vec<NextRun> {
        let (progress, mut found) = (&self.backfill.progress, Vec::new());
        let first_work = &self.backfill.asset_work[first.work_index];
        // Each of these is kept by starting runs one at a time.
        let is_guarded = progress.in_trial
            || progress.settings.budget.is_some()
            || progress.settings.rate.is_some()
            || self.backfill.launch_record.options.ignore_upstream;
        let Some(first_asset) = self.sharing_asset(first_work, &first.span).filter(|_| !is_guarded)
        else {
            return found;
        };
        let mut members = Members::default();
        members.add(first_asset, first_work, &first.span);
        for (work_index, work) in self.backfill.asset_work.iter().enumerate() {
            if let Some(span) = self.next_run_of(work, members.window)
                && let Some(asset) = self.sharing_asset(work, &span)
                && asset != first_asset
                && found.len() + 1 < MAX_RUNS_IN_A_CALL
                && self.are_called_alike(first_work, work)
                && self.may_start_with(&members, asset, work, &span)
            {
                members.add(asset, work, &span);
                found.push(NextRun { work_index, span });
            }
        }
        found
    }

    /// How many models the call of `first` may build at once.
    pub fn threads(&self, first: &NextRun) -> u32 {
        let concurrency = self.backfill.progress.settings.concurrency;
        let room = concurrency.saturating_sub(self.occupancy.runs_of_backfill(self.backfill.id));
        let graph = &self.statuses.graph;
        let asset = self.backfill.asset_work[first.work_index].asset;
        let pool = asset.and_then(|asset| graph.asset(asset).spec.pool.as_ref());
        let room_in_pool = pool.map(|pool| {
            graph.catalog.project.pools[pool]
                .saturating_sub(self.occupancy.runs_in_pool(self.backfill.id, pool))
        });
        room.min(room_in_pool.unwrap_or(room)).max(1)
    }

    fn spec(&self, asset: AssetId) -> &AssetSpec {
        &self.statuses.graph.asset(asset).spec
    }

    /// The asset of a run that may be in a shared call. A run that has had trouble goes alone, so
    /// that its next result is its own.
    fn sharing_asset(&self, work: &AssetWork, span: &Span) -> Option<AssetId> {
        let model = self.spec(work.asset?).dbt_model()?;
        let has_had_trouble = work
            .histories_of(&span.clone().into())
            .any(|history| history.failures + history.requeues + history.losses > 0);
        work.asset
            .filter(|_| model.shares_calls && !has_had_trouble && self.worker.has_code_for(work))
    }

    /// The asset's run that covers exactly `window`, or its next one if there is no window yet.
    fn next_run_of(&self, work: &AssetWork, window: Option<Window>) -> Option<Span> {
        let pending = work.at(Phase::Pending);
        let run_at = |partition| work.batching.run_at(pending, partition);
        match (&work.space.time, window) {
            (Some(time), Some(window)) => {
                let step = u32::try_from(time.step_at(window.start)).ok()?;
                run_at(Span::new(0, step..step + 1).first())
                    .filter(|run| work.space.span_window(run) == window)
            }
            _ if self.backfill.progress.settings.newest_first => run_at(pending.newest()?),
            _ => run_at(pending.oldest()?),
        }
    }

    /// Whether one command line and environment suit both.
    fn are_called_alike(&self, first: &AssetWork, other: &AssetWork) -> bool {
        let settings = |work: &AssetWork| {
            let spec = self.spec(work.asset?);
            let DbtModel { vars, .. } = spec.dbt_model()?;
            // A variable's value follows from the run's window, time zone and parameters.
            let values = (!vars.is_empty()).then(|| {
                (work.space.time.as_ref().map(|time| time.calendar.stored()), work.params_hash)
            });
            Some((vars, values, &spec.env, &spec.pool, spec.grace, spec.timeout.is_some()))
        };
        settings(first) == settings(other)
    }

    /// Whether the run would certainly start once `members` had succeeded, and dbt would wait for them.
    fn may_start_with(
        &self,
        members: &Members,
        asset: AssetId,
        work: &AssetWork,
        span: &Span,
    ) -> bool {
        let Self { statuses, occupancy, backfill, .. } = self;
        let (graph, options) = (&statuses.graph, &backfill.launch_record.options);
        let run = PartitionSet::from(span.clone());
        if occupancy.asset_limit(statuses, backfill, asset).is_some()
            || occupancy.busy(backfill.id, asset).intersects(&run)
            || graph.existing(asset, &run) != run
            || !(options.reopen || graph.final_among(asset, &run).is_empty())
            || !plan::reading_holes(statuses, asset, &run, &backfill.unfinished).is_empty()
        {
            return false;
        }
        let mut may_be_skipped =
            statuses.fresh(asset, &run.difference(&work.forced), work.params_hash);
        for edge in graph.catalog.inputs(asset) {
            let awaited =
                graph.upstream_of(edge, &run).intersection(backfill.unfinished.get(edge.upstream));
            let is_in_call = awaited.difference(members.partitions.get(edge.upstream)).is_empty();
            let comes_first = is_in_call && self.dbt_orders(edge.upstream, asset);
            if !awaited.is_empty() && !comes_first {
                return false;
            }
            // dbt reports no version of its data, so each of its builds is a change.
            if edge.stales && !options.keep_downstream {
                may_be_skipped.remove(&graph.downstream_of(edge, &awaited));
            }
        }
        may_be_skipped.is_empty()
    }

    /// Whether dbt knows that `reader` reads `input`. It does not if only `depends_on` says so.
    fn dbt_orders(&self, input: AssetId, reader: AssetId) -> bool {
        let models = self.spec(input).dbt_model().zip(self.spec(reader).dbt_model());
        models.is_some_and(|(input, reader)| reader.input_ids.contains(&input.unique_id))
    }
}

impl Members {
    fn add(&mut self, asset: AssetId, work: &AssetWork, span: &Span) {
        self.partitions.add(asset, &span.clone().into());
        if work.space.time.is_some() {
            self.window = Some(work.space.span_window(span));
        }
    }
}

impl SchedulerState {
    /// Records the results of runs that were executed as one, in the order of [`SharedCall::runs`].
    pub fn finish_together(&mut self, worker: WorkerId, reports: Vec<(RunId, RunReport)>) {
        if reports.len() == 1 {
            return reports
                .into_iter()
                .for_each(|(run, report)| _ = self.finish(worker, run, report));
        }
        // This has to be known before the first result is recorded, which is itself a disturbance.
        let undisturbed: Vec<bool> =
            reports.iter().map(|(run, _)| self.is_undisturbed(*run)).collect();
        let (mut in_call, mut unbuilt) = (AssetSets::default(), AssetSets::default());
        for ((run, mut report), is_undisturbed) in reports.into_iter().zip(undisturbed) {
            if let Some((asset, span)) = self.partitions_of_run(run) {
                let set = PartitionSet::from(span.clone());
                unbuilt.add(asset, &self.statuses.wiped_since(asset, &span, self.runs[&run].began));
                let built_on_nothing = self.readers_within(asset, &set, &unbuilt);
                report.partitions.resize(span.len() as usize, PartitionOutcome::Interrupted.into());
                for (partition, result) in span.partitions().zip(&mut report.partitions) {
                    let is_built = result.outcome.is_materialized();
                    if is_built && built_on_nothing.contains(partition) {
                        result.outcome = PartitionOutcome::Interrupted;
                        report.error =
                            Some("an input in the same call of dbt was not built".to_owned());
                    }
                    if !is_built || built_on_nothing.contains(partition) {
                        unbuilt.add(asset, &partition.into());
                    }
                }
                if is_undisturbed && !self.readers_within(asset, &set, &in_call).is_empty() {
                    self.begin_again(worker, run, AssetSets::one(asset, set.clone()));
                }
                in_call.add(asset, &set);
            }
            self.finish(worker, run, report);
        }
    }

    fn partitions_of_run(&self, run: RunId) -> Option<(AssetId, Span)> {
        let claim = self.runs.get(&run)?;
        let (work_index, span) = self.locate_run(claim)?;
        Some((self.backfills[&claim.backfill].asset_work[work_index].asset?, span))
    }

    /// The partitions of `set` that read any of `inputs`.
    fn readers_within(
        &self,
        asset: AssetId,
        set: &PartitionSet,
        inputs: &AssetSets,
    ) -> PartitionSet {
        let (graph, mut readers) = (self.graph(), PartitionSet::default());
        for edge in graph.catalog.inputs(asset) {
            readers.add(&graph.readers_among(edge, set, inputs.get(edge.upstream)));
        }
        readers
    }

    /// Whether nothing has been recorded of the run's partitions, or of their inputs, since its claim.
    fn is_undisturbed(&self, run: RunId) -> bool {
        let Some((asset, span)) = self.partitions_of_run(run) else { return false };
        let (graph, set) = (self.graph(), PartitionSet::from(span));
        let is_quiet = |asset: AssetId, set: &PartitionSet, began: Revision| {
            self.statuses.is_loaded(asset)
                && self
                    .statuses
                    .facts(asset, set)
                    .iter()
                    .all(|(_, fact)| fact.is_quiet_since(began))
        };
        let began = self.runs[&run].began;
        is_quiet(asset, &set, began)
            && (graph.catalog.staling_inputs(asset))
                .all(|edge| is_quiet(edge.upstream, &graph.upstream_of(edge, &set), began))
    }

    /// Makes a run count as having begun now, and so as having seen its inputs as they are now.
    fn begin_again(&mut self, worker: WorkerId, run: RunId, partitions: AssetSets) {
        if self.runs[&run].worker == Some(worker) {
            let began = self.next_revision();
            self.runs.entry(run).and_modify(|claim| claim.began = began);
            self.changes.facts.extend(self.statuses.record_start(&partitions, began));
        }
    }
}
