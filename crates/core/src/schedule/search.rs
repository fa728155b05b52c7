//! Looks for one backfill's next run.
//!
//! Each asset has a [`Frontier`] over its ready partitions. The search takes the one that comes
//! first, widens it to its run, and passes over that run if a limit, another run or an unfinished
//! input holds it back. Partitions that have turned out fresh are skipped on the way, and those
//! that have lost an input are blocked. One that has become final while it waited is not run either:
//! it is skipped if it is whole, and otherwise blocked. One that has ceased to exist is skipped.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::HashMap;

use infill_wire::BackfillId;

use super::frontier::{Frontier, ReadySet};
use super::limits::{Limit, Occupancy};
use super::{AssetWork, Backfill, Phase, Verdict, Worker};
use crate::catalog::{AssetId, AssetSets};
use crate::partition::{Partition, PartitionSet, Span};
use crate::plan;
use crate::status::Statuses;
use crate::time::UnixMillis;

/// Where the search stands in each asset of one backfill. An asset is dropped from the list once it
/// can start nothing more.
pub type Frontiers = Vec<AssetFrontier>;

/// Where the search stands in the work on one asset.
pub struct AssetFrontier {
    work_index: usize,
    frontier: Frontier,
}

/// A run that can start now.
pub struct NextRun {
    pub work_index: usize,
    pub span: Span,
}

/// A search on behalf of one worker.
pub struct Search<'a> {
    pub statuses: &'a Statuses,
    pub occupancy: &'a Occupancy,
    /// The worker that would execute the run.
    pub worker: &'a Worker,
    /// Whether that is the worker which is asking. If not, the search changes no phase, because
    /// only a process that would run a partition is sure to have its facts and its code.
    pub is_for_this_worker: bool,
}

impl Search<'_> {
    /// Finds a run that can start, going on from where the last call left `all_frontiers`. If time
    /// alone will make more work startable, it brings `wake_at` forward to then.
    pub fn next_run(
        &self,
        backfill: &mut Backfill,
        clock: UnixMillis,
        all_frontiers: &mut HashMap<BackfillId, Frontiers>,
        wake_at: &mut Option<UnixMillis>,
    ) -> Option<NextRun> {
        let mut wake =
            |at: UnixMillis| *wake_at = Some(wake_at.map_or(at, |earlier| earlier.min(at)));
        let frontiers = all_frontiers.entry(backfill.id).or_insert_with(|| {
            if self.is_for_this_worker
                && let Some(next_end) = backfill.end_backoffs(clock)
            {
                wake(next_end);
            }
            self.line_up(backfill)
        });
        let graph = &self.statuses.graph;
        if let Some(limit) = self.occupancy.backfill_limit(graph, backfill, clock) {
            match limit {
                Limit::Rate(next_start) => wake(next_start),
                Limit::Hours(opening, _) => wake(clock + (opening - graph.now) * 1000),
                _ => {}
            }
            return None;
        }
        self.advance(backfill, frontiers)
    }

    /// Moves the frontiers on until one comes to a run that nothing holds back.
    fn advance(&self, backfill: &mut Backfill, frontiers: &mut Frontiers) -> Option<NextRun> {
        loop {
            frontiers.retain(|asset| asset.frontier.head().is_some());
            let first =
                (0..frontiers.len()).min_by_key(|i| backfill.start_order(&frontiers[*i]))?;
            let AssetFrontier { work_index, frontier } = &mut frontiers[first];
            let (work_index, head) = (*work_index, frontier.head()?);
            let work = &backfill.asset_work[work_index];
            let asset = work.asset?;
            if self.occupancy.asset_limit(self.statuses, backfill, asset).is_some() {
                frontiers.swap_remove(first);
                continue;
            }
            let run = backfill.run_at(work, head)?;
            let busy = self.occupancy.busy(backfill.id, asset);
            let is_busy = busy.within(&run).next().is_some();
            // If the head is busy, the frontier passes the whole busy span in one move.
            let held_up = busy.span_at(head).unwrap_or_else(|| run.clone());
            let passed =
                run.steps.start.min(held_up.steps.start)..run.steps.end.max(held_up.steps.end);
            frontier.pass(&backfill.startable(work), &Span::new(run.lane, passed));
            if is_busy
                || plan::waits_for_inputs(&self.statuses.graph, asset, &run, &backfill.unfinished)
            {
                continue;
            }
            if self.is_for_this_worker && self.skip_or_block(backfill, asset, &run) {
                // That may have made other partitions ready, which the frontiers would miss.
                *frontiers = self.line_up(backfill);
                continue;
            }
            return Some(NextRun { work_index, span: run });
        }
    }

    /// Skips what is fresh, and makes a frontier over the ready partitions of each asset that the
    /// worker has the code for.
    fn line_up(&self, backfill: &mut Backfill) -> Frontiers {
        backfill.update_readiness(&self.statuses.graph);
        if backfill.readiness.is_early {
            return Vec::new();
        }
        if self.is_for_this_worker {
            self.skip_fresh(backfill);
        }
        let with_ready =
            backfill.readiness.ready.keys().map(|asset| backfill.work_index_by_asset[asset]);
        let runnable =
            with_ready.filter(|index| self.worker.has_code_for(&backfill.asset_work[*index]));
        runnable
            .map(|work_index| {
                let frontier = Frontier::new(&backfill.startable(&backfill.asset_work[work_index]));
                AssetFrontier { work_index, frontier }
            })
            .collect()
    }

    /// Skips the newly ready partitions that are fresh. That makes their dependants ready, which
    /// may be fresh too, so it repeats.
    fn skip_fresh(&self, backfill: &mut Backfill) {
        while !backfill.readiness.newly_ready.is_empty() {
            let newly_ready = std::mem::take(&mut backfill.readiness.newly_ready)
                .map(|asset, set| set.intersection(backfill.readiness.ready_of(asset)));
            let fresh = newly_ready.map(|asset, set| self.skippable(backfill, asset, set));
            backfill.assign_all(&fresh, Phase::Skipped);
            backfill.update_readiness(&self.statuses.graph);
        }
    }

    /// The partitions of `ready` that need no run: they are fresh and not forced, have become final,
    /// or no longer exist. A busy one is never skipped, since a run in flight may be about to change its status.
    fn skippable(&self, backfill: &Backfill, asset: AssetId, ready: &PartitionSet) -> PartitionSet {
        let Some(work) = backfill.work_on(asset).filter(|work| self.worker.has_code_for(work))
        else {
            return PartitionSet::default();
        };
        let idle_and_built = ready
            .intersection(&self.statuses.of(asset).built)
            .difference(&self.occupancy.busy(backfill.id, asset));
        let unforced = idle_and_built.difference(&work.forced);
        let mut skippable = match backfill.is_staged() {
            true => backfill.fresh_in_stage(self.statuses, asset, &unforced),
            false => self.statuses.fresh(asset, &unforced, work.params_hash),
        };
        skippable.add(&ready.difference(&self.statuses.graph.existing(asset, ready)));
        if !backfill.launch_record.options.reopen {
            skippable.add(
                &idle_and_built
                    .intersection(self.statuses.sealed(asset))
                    .difference(work.judged(Verdict::Tried)),
            );
        }
        skippable
    }

    /// Takes a last look before a run starts, since other backfills and marks may have changed
    /// statuses after it became ready. If some of it is fresh it skips that, or else if some of it
    /// reads a hole it blocks that. It does the same for the asset's other ready partitions, to
    /// save finding them one run at a time. Returns whether it did either.
    fn skip_or_block(&self, backfill: &mut Backfill, asset: AssetId, run: &Span) -> bool {
        let run = PartitionSet::from(run.clone());
        let ready = backfill.readiness.ready_of(asset);
        let has_fresh = !self.skippable(backfill, asset, &ready.intersection(&run)).is_empty();
        let holes = |set: &PartitionSet| {
            plan::reading_holes(self.statuses, asset, set, &backfill.provided())
        };
        let graph = &self.statuses.graph;
        let has_final =
            !backfill.launch_record.options.reopen && !graph.final_among(asset, &run).is_empty();
        if has_fresh {
            backfill.assign_all(
                &AssetSets::one(asset, self.skippable(backfill, asset, ready)),
                Phase::Skipped,
            );
        } else if has_final {
            let idle = ready.difference(&self.occupancy.busy(backfill.id, asset)).union(&run);
            let too_late = graph.final_among(asset, &idle);
            // What has been tried in a stage cannot be skipped, since its readers would see what the run left there.
            let tried = backfill
                .work_on(asset)
                .map(|work| work.judged(Verdict::Tried).clone())
                .unwrap_or_default();
            let whole = too_late.intersection(self.statuses.sealed(asset)).difference(&tried);
            let holes = AssetSets::one(asset, too_late.difference(&whole));
            backfill.assign_all(&AssetSets::one(asset, whole), Phase::Skipped);
            if backfill.launch_record.options.ignore_upstream {
                backfill.assign_all(&holes, Phase::Blocked);
            } else {
                backfill.block_with_dependants(graph, holes);
            }
        } else if !backfill.launch_record.options.ignore_upstream && !holes(&run).is_empty() {
            let idle = ready.difference(&self.occupancy.busy(backfill.id, asset));
            let needing_a_run =
                idle.difference(&self.skippable(backfill, asset, &idle)).union(&run);
            backfill.block_with_dependants(
                &self.statuses.graph,
                AssetSets::one(asset, holes(&needing_a_run)),
            );
        } else {
            return false;
        }
        true
    }
}

impl Backfill {
    /// The asset's ready partitions. During a trial, it is only those that belong to the trial.
    fn startable(&self, work: &AssetWork) -> Cow<'_, ReadySet> {
        let Some(ready) = work.asset.and_then(|asset| self.readiness.ready.get(&asset)) else {
            return Default::default();
        };
        if self.progress.in_trial {
            Cow::Owned(ReadySet::new(
                &ready.partitions().intersection(&work.trial),
                self.progress.settings.newest_first,
            ))
        } else {
            Cow::Borrowed(ready)
        }
    }

    /// The run that a pending partition belongs to. During a trial, it is cut down to the trial.
    fn run_at(&self, work: &AssetWork, partition: Partition) -> Option<Span> {
        let run = work.batching.run_at(work.at(Phase::Pending), partition)?;
        if !self.progress.in_trial {
            return Some(run);
        }
        work.trial.within(&run).find(|span| span.steps.contains(&partition.step))
    }

    /// Orders the assets' frontiers, lowest first. The window that ends first goes first, or with
    /// `--newest-first` the one that starts last, and the asset further downstream wins a tie. So
    /// March's report comes before April's hours. An asset without a time axis goes before all.
    fn start_order(
        &self,
        AssetFrontier { work_index, frontier }: &AssetFrontier,
    ) -> (i64, Reverse<usize>) {
        let space = &self.asset_work[*work_index].space;
        let instant =
            match frontier.head().filter(|_| space.time.is_some()).map(|head| space.window(head)) {
                Some(window) if self.progress.settings.newest_first => -window.start.0,
                Some(window) => window.end.0,
                None => i64::MIN,
            };
        (instant, Reverse(*work_index))
    }

    /// Requeues the partitions whose wait is over, and returns when the next wait ends.
    fn end_backoffs(&mut self, clock: UnixMillis) -> Option<UnixMillis> {
        if self.totals.of(Phase::Backoff) == 0 {
            return None;
        }
        let mut next: Option<UnixMillis> = None;
        for work_index in 0..self.asset_work.len() {
            let work = &self.asset_work[work_index];
            let mut due = PartitionSet::default();
            for (span, history) in work.attempt_history.within(work.at(Phase::Backoff)) {
                let until = history.failed_at + history.delay_millis;
                // If the failure seems to lie in the future, the clock was set back. The wait then ends at once,
                // rather than lasting as long as the clock jumped.
                if (history.failed_at..until).contains(&clock) {
                    next = Some(next.map_or(until, |next| next.min(until)));
                } else {
                    due.insert(span);
                }
            }
            self.assign(work_index, &due, Phase::Pending);
        }
        next
    }
}
