//! Says what queued work is waiting for.

use infill_wire::{BackfillState, Waiting};

use super::limits::Occupancy;
use super::{Backfill, Board, Part, Stage};
use crate::catalog::AssetId;
use crate::partition::PartitionSet;

impl Board {
    pub fn waiting(&self, backfill: &Backfill) -> Vec<Waiting> {
        let occupancy = Occupancy::of(self);
        let mut all = Vec::new();
        for part in &backfill.parts {
            let mut rest = part.queued();
            // Each partition is counted under the first reason that applies to it.
            let mut waits = |set: &PartitionSet, reason: String| {
                let partitions = rest.count_shared(set);
                rest.remove(set);
                if partitions > 0 {
                    all.push(Waiting { asset: part.name.clone(), partitions, reason });
                }
            };
            let Some(asset) = part.asset.filter(|_| backfill.state == BackfillState::Running)
            else {
                let is_paused = backfill.state == BackfillState::Paused;
                let reason = if is_paused {
                    "the backfill to be resumed"
                } else {
                    "a worker whose configuration has these partitions"
                };
                waits(&part.planned, reason.to_owned());
                continue;
            };
            let delayed = part.tries.within(part.at(Stage::Backoff));
            let requeued = delayed.filter(|(_, tries)| tries.requeues > 0).map(|(span, _)| span);
            waits(
                &requeued.collect(),
                "the next attempt, after runs that gave no result".to_owned(),
            );
            waits(part.at(Stage::Backoff), "the next attempt, after a failure".to_owned());
            if backfill.standing.in_trial {
                waits(&part.planned.difference(&part.trial), "the end of the trial".to_owned());
            }
            let (graph, pending) = (self.graph(), part.at(Stage::Pending));
            for edge in graph.catalog.inputs(asset) {
                let readers = graph.reading(edge, pending, backfill.unfinished.get(edge.upstream));
                waits(&readers, format!("inputs from {}", graph.asset(edge.upstream).spec.name));
            }
            waits(
                occupancy.busy.get(asset),
                "a run of another backfill that uses the same data".to_owned(),
            );
            waits(pending, self.holding_back(backfill, part, asset, &occupancy));
        }
        all
    }

    /// What keeps partitions with all their inputs from starting.
    fn holding_back(
        &self,
        backfill: &Backfill,
        part: &Part,
        asset: AssetId,
        occupancy: &Occupancy,
    ) -> String {
        let mut takers = self
            .workers
            .iter()
            .filter(|it| it.can_start(backfill.id) && it.has_code_for(part))
            .peekable();
        if takers.peek().is_none() {
            return match self.workers.is_empty() {
                true => "a worker; start `infill serve` or `infill worker`".to_owned(),
                false => format!(
                    "a worker that takes {} at version {}; none of those running does",
                    part.name, part.code.version
                ),
            };
        }
        if backfill.is_early(self.graph()) {
            return "the clock, which is behind the windows that were planned".to_owned();
        }
        let limit = occupancy.asset_limit(&self.statuses, backfill, asset);
        match limit.or_else(|| occupancy.backfill_limit(backfill, self.clock)) {
            Some(limit) => limit.to_string(),
            None if takers.all(|it| occupancy.runs_of_worker(it.id) >= it.slots) => {
                "a free worker slot".to_owned()
            }
            None if part.batching.size > 1 => "the inputs of the rest of their batch".to_owned(),
            None => "a worker to pick them up".to_owned(),
        }
    }
}
