//! Says what queued work is waiting for.

use infill_wire::{BackfillState, Waiting};

use super::limits::Occupancy;
use super::{AssetWork, Backfill, Phase, SchedulerState};
use crate::catalog::AssetId;
use crate::partition::PartitionSet;

impl SchedulerState {
    /// Counts a backfill's queued partitions by asset and by reason. Each reason is worded to
    /// follow "waits for".
    pub fn waiting(&self, backfill: &Backfill) -> Vec<Waiting> {
        let occupancy = Occupancy::of(self);
        let mut waiting = Vec::new();
        for work in &backfill.asset_work {
            let mut uncounted = work.queued();
            // Each partition is counted under the first reason that applies to it.
            let mut count_as_waiting = |set: &PartitionSet, reason: String| {
                let partitions = uncounted.count_shared(set);
                uncounted.remove(set);
                if partitions > 0 {
                    waiting.push(Waiting { asset: work.name.clone(), partitions, reason });
                }
            };
            let Some(asset) = work.asset.filter(|_| backfill.state == BackfillState::Running)
            else {
                let is_paused = backfill.state == BackfillState::Paused;
                let reason = if is_paused {
                    "the backfill to be resumed"
                } else {
                    "a worker whose configuration has these partitions"
                };
                count_as_waiting(&work.planned, reason.to_owned());
                continue;
            };
            let delayed = work.attempt_history.within(work.at(Phase::Backoff));
            let requeued =
                delayed.filter(|(_, history)| history.requeues > 0).map(|(span, _)| span);
            count_as_waiting(
                &requeued.collect(),
                "the next attempt, after runs that gave no result".to_owned(),
            );
            count_as_waiting(
                work.at(Phase::Backoff),
                "the next attempt, after a failure".to_owned(),
            );
            if backfill.progress.in_trial {
                count_as_waiting(
                    &work.planned.difference(&work.trial),
                    "the end of the trial".to_owned(),
                );
            }
            let (graph, pending) = (self.graph(), work.at(Phase::Pending));
            for edge in graph.catalog.inputs(asset) {
                let readers =
                    graph.readers_among(edge, pending, backfill.unfinished.get(edge.upstream));
                count_as_waiting(
                    &readers,
                    format!("inputs from {}", graph.asset(edge.upstream).spec.name),
                );
            }
            for (run, outside) in occupancy.outside_runs(backfill.id) {
                count_as_waiting(
                    outside.busy.get(asset),
                    format!("the outside run {run}, which uses the same data"),
                );
            }
            count_as_waiting(
                &occupancy.busy(backfill.id, asset),
                "a run of another backfill that uses the same data".to_owned(),
            );
            count_as_waiting(pending, self.reason_not_started(backfill, work, asset, &occupancy));
        }
        waiting
    }

    /// What keeps partitions with all their inputs from starting.
    fn reason_not_started(
        &self,
        backfill: &Backfill,
        work: &AssetWork,
        asset: AssetId,
        occupancy: &Occupancy,
    ) -> String {
        let mut workers = self
            .workers
            .iter()
            .filter(|worker| worker.can_start(backfill.id) && worker.has_code_for(work))
            .peekable();
        if workers.peek().is_none() {
            if self.workers.is_empty() {
                return "a worker; start `infill serve` or `infill worker`".to_owned();
            }
            return format!(
                "a worker that takes {} at version {}; none of those running does",
                work.name, work.code.version
            );
        }
        if backfill.is_early(self.graph()) {
            return "the clock, which is behind the windows that were planned".to_owned();
        }
        let limit = occupancy.asset_limit(&self.statuses, backfill, asset);
        match limit.or_else(|| occupancy.backfill_limit(self.graph(), backfill, self.clock)) {
            Some(limit) => limit.to_string(),
            None if workers.all(|worker| occupancy.runs_of_worker(worker.id) >= worker.slots) => {
                "a free worker slot".to_owned()
            }
            None if work.batching.size > 1 => "the inputs of the rest of their batch".to_owned(),
            None => "a worker to pick them up".to_owned(),
        }
    }
}
