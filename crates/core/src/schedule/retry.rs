//! A retry by hand, which takes up the failed, blocked and cancelled partitions of a backfill.
//!
//! The automatic retries after a run has ended are in `finish/retries.rs`.

use infill_wire::{
    BackfillId, BackfillState, Error, Result, RetryRequest, Status, split_patterns, words,
};

use super::asset_work::AttemptHistory;
use super::{Actor, AssetWork, Backfill, Phase, SchedulerState, unknown_backfill};
use crate::catalog::{AssetId, AssetSets, Direction, Graph, match_names};
use crate::partition::PartitionSet;
use crate::partition::selection::{self, SelectionTarget};
use crate::plan;
use crate::status::Statuses;
use crate::time::UnixSeconds;

/// The partitions of one asset that a retry takes up.
struct Retried {
    work_index: usize,
    partitions: PartitionSet,
}

impl SchedulerState {
    /// Requeues what `request` picks and what that was blocking, and sets the backfill running with
    /// the current code. The facts of the backfill's assets must be loaded.
    pub fn retry(&mut self, id: BackfillId, request: &RetryRequest, by: &Actor) -> Result<()> {
        self.retry_with_outdated(id, request, &AssetSets::default(), by)
    }

    /// Like [`Self::retry`], and also stages `outdated` again.
    pub fn retry_with_outdated(
        &mut self,
        id: BackfillId,
        request: &RetryRequest,
        outdated: &AssetSets,
        by: &Actor,
    ) -> Result<()> {
        let backfill = self.backfills.get_mut(&id).ok_or_else(|| unknown_backfill(id))?;
        match &backfill.progress.stage {
            Some(stage) if stage.discarded_at.is_some() => {
                return Err(Error::invalid(format!(
                    "backfill {id} has been discarded; launch it again to stage it afresh"
                )));
            }
            Some(stage) if stage.publication.is_some() || stage.switch.is_some() => return Ok(()),
            _ => {}
        }
        let chosen = backfill.choose_for_retry(request, outdated, self.statuses.graph.now)?;
        if backfill.is_staged()
            && backfill.counts().running > 0
            && chosen.iter().any(|retried| !retried.partitions.is_empty())
        {
            // A run in flight may be reading what would be staged again, and nothing would then repeat that run.
            let readers =
                backfill.staged_dependants(&self.statuses.graph, &chosen, &[Phase::Running]);
            if !readers.intersection(&backfill.at(Phase::Running)).is_empty() {
                return Err(Error::invalid(format!(
                    "runs of backfill {id} are reading what would be staged again; retry once they have ended"
                )));
            }
        }
        let requeued = backfill.requeue(&self.statuses.graph, &chosen);
        // A retry also lifts a pause or a cancel, so then it has an effect even with nothing to
        // requeue.
        let is_held = matches!(backfill.state, BackfillState::Paused | BackfillState::Cancelling)
            || (backfill.is_staged()
                && backfill.state == BackfillState::Cancelled
                && backfill.counts().cancelled == 0);
        if requeued == 0 && !is_held {
            return Ok(());
        }
        backfill.block_what_cannot_be_restated(&self.statuses);
        // The live statuses do not show what is staged, so there the last look before each run has to do.
        if !backfill.launch_record.options.ignore_upstream && !backfill.is_staged() {
            backfill.block_what_still_lacks_inputs(&self.statuses);
        }
        let detail = format!("retried {}", words::count(requeued, "partition"));
        self.log_event(by, "retry", Some(id), detail);
        self.reopen(id)
    }
}

impl Backfill {
    /// The failed, blocked and cancelled partitions that `request` picks. If it names no assets or
    /// no partitions, it picks all of them.
    fn choose_for_retry(
        &self,
        request: &RetryRequest,
        outdated: &AssetSets,
        now: UnixSeconds,
    ) -> Result<Vec<Retried>> {
        let names: Vec<&str> = self.asset_work.iter().map(|work| &*work.name).collect();
        let mut indices: Vec<usize> =
            if request.assets.is_empty() { (0..names.len()).collect() } else { Vec::new() };
        let matching = |pattern: &str| {
            match_names(pattern, &names)
                .map_err(|error| error.at(format!("in backfill {}", self.id)))
        };
        for pattern in &request.assets {
            indices.extend(matching(pattern)?);
        }
        for pattern in split_patterns(&request.exclude) {
            let excluded = matching(pattern)?;
            indices.retain(|index| !excluded.contains(index));
        }
        let targets: Vec<SelectionTarget> = indices
            .iter()
            .map(|index| SelectionTarget {
                name: names[*index],
                space: &self.asset_work[*index].space,
            })
            .collect();
        let is_narrowed = !request.partitions.trim().is_empty();
        let selected = selection::select(&request.partitions, &targets, now)?.0;
        let retried = |(work_index, selected): (usize, PartitionSet)| {
            let work = &self.asset_work[work_index];
            let mut undone = work
                .at(Phase::Failed)
                .union(work.at(Phase::Blocked))
                .union(work.at(Phase::Cancelled));
            work.asset.into_iter().for_each(|asset| {
                undone.add(&outdated.get(asset).intersection(work.at(Phase::Succeeded)))
            });
            let partitions = if is_narrowed { undone.intersection(&selected) } else { undone };
            Retried { work_index, partitions }
        };
        Ok(indices.into_iter().zip(selected).map(retried).collect())
    }

    /// Returns `chosen` with what lies downstream of it, passing only through the partitions in one of `phases`.
    fn dependants_at(&self, graph: &Graph, chosen: &[Retried], phases: &[Phase]) -> AssetSets {
        let seeds = chosen.iter().filter_map(|Retried { work_index, partitions }| {
            Some((self.asset_work[*work_index].asset?, partitions.clone()))
        });
        let mut passable = AssetSets::default();
        phases.iter().for_each(|phase| passable.add_all(&self.at(*phase)));
        graph.spread(seeds.collect(), Direction::Down, |edge, set| {
            set.intersection(passable.get(edge.downstream))
        })
    }

    /// All that is published together counts as built together, so in a stage a partition must never be older than one
    /// of its inputs. Its finished dependants are therefore taken up again with it, as are those at `further` phases.
    fn staged_dependants(&self, graph: &Graph, chosen: &[Retried], further: &[Phase]) -> AssetSets {
        self.dependants_at(
            graph,
            chosen,
            &[&[Phase::Blocked, Phase::Succeeded, Phase::Skipped], further].concat(),
        )
    }

    /// Makes `chosen` pending, and the blocked partitions downstream of it. Returns how many that is.
    fn requeue(&mut self, graph: &Graph, chosen: &[Retried]) -> u64 {
        let unblocked = match self.is_staged() {
            true => self.staged_dependants(graph, chosen, &[]),
            false => self.dependants_at(graph, chosen, &[Phase::Blocked]),
        };
        let pending_before = self.counts().pending;
        for Retried { work_index, partitions } in chosen {
            self.asset_work[*work_index].reset_retries(partitions);
            self.assign(*work_index, partitions, Phase::Pending);
        }
        self.assign_all(&unblocked, Phase::Pending);
        self.counts().pending - pending_before
    }

    /// Blocks the queued dbt models that a run would not restate, by the same rule as a plan. One
    /// that has been rebuilt by other means is left to be skipped.
    fn block_what_cannot_be_restated(&mut self, statuses: &Statuses) {
        let pending = self.at(Phase::Pending);
        let full_refresh = self.launch_record.options.full_refresh;
        let changing = statuses.spread_staleness(
            pending.map(|asset, set| statuses.not_materialized(asset, set)),
            |asset, set| set.intersection(pending.get(asset)),
        );
        let blocked = pending.map(|asset, set| {
            let is_forced = self.work_on(asset).is_some_and(|work| work.forced.intersects(set));
            let will_run = is_forced || !changing.get(asset).is_empty();
            let is_refused = plan::RestatementRefusal::of(statuses, asset, full_refresh).is_some();
            if will_run && is_refused { set.clone() } else { PartitionSet::default() }
        });
        self.assign_all(&blocked, Phase::Blocked);
    }

    /// Blocks the queued partitions whose inputs are still not there, by the same rule as a plan.
    fn block_what_still_lacks_inputs(&mut self, statuses: &Statuses) {
        let unfinished = self.unfinished();
        // What is materialized by now will be skipped, so its inputs do not matter. The exceptions
        // are what is forced, and what the other runs will make stale.
        let needs_run = |asset: AssetId, set: &PartitionSet| {
            let forced = self.work_on(asset).map(|work| set.intersection(&work.forced));
            set.difference(&statuses.with_status(asset, Status::Materialized, set))
                .union(&forced.unwrap_or_default())
        };
        let will_run = statuses.spread_staleness(unfinished.map(needs_run), |asset, set| {
            set.intersection(unfinished.get(asset))
        });
        let blocked =
            plan::blocked_in(statuses, &will_run, self.launch_record.options.keep_downstream);
        self.block_with_dependants(&statuses.graph, blocked);
    }
}

impl AssetWork {
    /// Gives partitions their automatic retries back. Only the numbering of attempts goes on.
    fn reset_retries(&mut self, set: &PartitionSet) {
        let tried: Vec<_> = self
            .attempt_history
            .within(set)
            .map(|(span, history)| (span, history.attempts))
            .collect();
        for (span, attempts) in tried {
            self.attempt_history
                .insert(&span, AttemptHistory { attempts, ..AttemptHistory::default() });
        }
    }
}
