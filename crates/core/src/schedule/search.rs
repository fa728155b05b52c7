//! Looks for one backfill's next run, skipping and blocking what it meets on the way.

use std::cmp::Reverse;
use std::collections::HashMap;

use infill_wire::BackfillId;

use super::frontier::Frontier;
use super::limits::{Limit, Occupancy};
use super::{Backfill, Part, Stage, Worker};
use crate::catalog::{AssetId, AssetSets};
use crate::partition::{Partition, PartitionSet, Span};
use crate::plan;
use crate::status::Statuses;
use crate::time::UnixMillis;

/// Where the search stands in each asset of one backfill. Assets that are used up are dropped.
pub type Frontiers = Vec<(usize, Frontier)>;

pub struct Search<'a> {
    pub statuses: &'a Statuses,
    pub occupancy: &'a Occupancy,
    pub taker: &'a Worker,
    /// Only the worker that would run a partition skips or blocks it.
    pub is_mine: bool,
}

impl Search<'_> {
    pub fn next_run(
        &self,
        backfill: &mut Backfill,
        clock: UnixMillis,
        all_frontiers: &mut HashMap<BackfillId, Frontiers>,
        wake_at: &mut Option<UnixMillis>,
    ) -> Option<(usize, Span)> {
        let mut wake =
            |at: UnixMillis| *wake_at = Some(wake_at.map_or(at, |earlier| earlier.min(at)));
        let frontiers = all_frontiers.entry(backfill.id).or_insert_with(|| {
            if self.is_mine {
                backfill.end_backoffs(clock).map(&mut wake);
            }
            self.survey(backfill)
        });
        if let Some(limit) = self.occupancy.backfill_limit(backfill, clock) {
            if let Limit::Rate(next) = limit {
                wake(next);
            }
            return None;
        }
        loop {
            frontiers.retain(|(_, frontier)| frontier.head().is_some());
            let next =
                (0..frontiers.len()).min_by_key(|it| backfill.start_order(&frontiers[*it]))?;
            let (index, frontier) = &mut frontiers[next];
            let (index, head) = (*index, frontier.head()?);
            let part = &backfill.parts[index];
            let asset = part.asset?;
            if self.occupancy.asset_limit(self.statuses, backfill, asset).is_some() {
                frontiers.swap_remove(next);
                continue;
            }
            let run = backfill.run_at(part, head)?;
            let busy = self.occupancy.busy.get(asset);
            let is_busy = busy.within(&run).next().is_some();
            let held_up = busy.span_at(head).unwrap_or_else(|| run.clone());
            let passed =
                run.steps.start.min(held_up.steps.start)..run.steps.end.max(held_up.steps.end);
            frontier.pass(&backfill.startable(part), &Span::new(run.lane, passed));
            if is_busy || plan::waits(&self.statuses.graph, asset, &run, &backfill.unfinished) {
                continue;
            }
            if self.is_mine && self.settle(backfill, asset, &run) {
                *frontiers = self.survey(backfill);
                continue;
            }
            return Some((index, run));
        }
    }

    /// Skips what has turned out fresh, then lines up what is ready.
    fn survey(&self, backfill: &mut Backfill) -> Frontiers {
        backfill.update_readiness(&self.statuses.graph);
        if backfill.readiness.is_early {
            return Vec::new();
        }
        while self.is_mine && !backfill.readiness.unjudged.is_empty() {
            let unjudged = std::mem::take(&mut backfill.readiness.unjudged)
                .intersection(&backfill.readiness.ready);
            backfill.assign_all(
                &unjudged.map(|asset, set| self.skippable(backfill, asset, set)),
                Stage::Skipped,
            );
            backfill.update_readiness(&self.statuses.graph);
        }
        let newest_first = backfill.standing.settings.newest_first;
        let parts =
            backfill.parts.iter().enumerate().filter(|(_, part)| self.taker.has_code_for(part));
        parts
            .map(|(index, part)| {
                (
                    index,
                    Frontier::new(
                        &backfill.startable(part),
                        part.space.time.is_some(),
                        newest_first,
                    ),
                )
            })
            .collect()
    }

    fn skippable(&self, backfill: &Backfill, asset: AssetId, ready: &PartitionSet) -> PartitionSet {
        let Some(part) = backfill.part_of(asset).filter(|part| self.taker.has_code_for(part))
        else {
            return PartitionSet::default();
        };
        let unforced = ready.intersection(&self.statuses.of(asset).built).difference(&part.forced);
        self.statuses.fresh(
            asset,
            &unforced.difference(self.occupancy.busy.get(asset)),
            part.params_hash,
        )
    }

    /// The last look before a run starts, since other backfills and marks may have come between.
    /// Returns whether it skipped or blocked some of it, and then does the same for all like it.
    fn settle(&self, backfill: &mut Backfill, asset: AssetId, run: &Span) -> bool {
        let run = PartitionSet::from(run.clone());
        let ready = backfill.readiness.ready.get(asset);
        let has_fresh = !self.skippable(backfill, asset, &ready.intersection(&run)).is_empty();
        let holes = |set: &PartitionSet| {
            plan::reading_holes(self.statuses, asset, set, &backfill.unfinished)
        };
        if has_fresh {
            backfill.assign_all(
                &AssetSets::one(asset, self.skippable(backfill, asset, ready)),
                Stage::Skipped,
            );
        } else if !backfill.origin.ignore_upstream && !holes(&run).is_empty() {
            let idle = ready.difference(self.occupancy.busy.get(asset));
            let needing_a_run =
                idle.difference(&self.skippable(backfill, asset, &idle)).union(&run);
            backfill.block_from(&self.statuses.graph, AssetSets::one(asset, holes(&needing_a_run)));
        } else {
            return false;
        }
        true
    }
}

impl Backfill {
    /// What is ready, and in a trial also part of it.
    fn startable(&self, part: &Part) -> std::borrow::Cow<'_, PartitionSet> {
        let Some(asset) = part.asset else { return Default::default() };
        let ready = self.readiness.ready.get(asset);
        match self.standing.in_trial {
            true => std::borrow::Cow::Owned(ready.intersection(&part.trial)),
            false => std::borrow::Cow::Borrowed(ready),
        }
    }

    fn run_at(&self, part: &Part, partition: Partition) -> Option<Span> {
        let run = part.batching.run_at(part.at(Stage::Pending), partition)?;
        if !self.standing.in_trial {
            return Some(run);
        }
        part.trial.within(&run).find(|span| span.steps.contains(&partition.step))
    }

    /// Across assets, the window that is complete first goes first, and downstream wins a tie: so
    /// March's report comes before April's hours.
    fn start_order(&self, (index, frontier): &(usize, Frontier)) -> (i64, Reverse<usize>) {
        let space = &self.parts[*index].space;
        let instant =
            match frontier.head().filter(|_| space.time.is_some()).map(|head| space.window(head)) {
                Some(window) if self.standing.settings.newest_first => -window.start.0,
                Some(window) => window.end.0,
                None => i64::MIN,
            };
        (instant, Reverse(*index))
    }

    /// Requeues the partitions whose wait is over, and returns when the next wait ends.
    fn end_backoffs(&mut self, clock: UnixMillis) -> Option<UnixMillis> {
        let mut next: Option<UnixMillis> = None;
        for index in 0..self.parts.len() {
            let part = &self.parts[index];
            let mut due = PartitionSet::default();
            for (span, tries) in part.tries.within(part.at(Stage::Backoff)) {
                let until = tries.failed_at + tries.delay_millis;
                // A failure in the future means that the clock was set back.
                if (tries.failed_at..until).contains(&clock) {
                    next = Some(next.map_or(until, |next| next.min(until)));
                } else {
                    due.insert(span);
                }
            }
            self.assign(index, &due, Stage::Pending);
        }
        next
    }
}
