//! Passes remote runs from one worker to another.
//!
//! A run that executes on another system outlives the worker that started it. When that worker is
//! lost the run becomes an orphan, until another worker adopts it and attaches to it.

use infill_wire::{RunId, WorkerId};

use super::{Claim, SchedulerState, Worker};

impl SchedulerState {
    /// Leaves a run without a worker. It keeps its partitions and its share of each limit, since it
    /// is still executing.
    pub(super) fn orphan(&mut self, run: RunId) {
        self.hand_over(run, None);
    }

    /// Gives a worker as many orphans as it has free slots for. The state of their backfill does
    /// not matter, because even cancelling a run takes a worker that holds it.
    pub(super) fn adopt_orphans(&mut self, adopter: &Worker) -> Vec<Claim> {
        let held = self.runs.values().filter(|run| run.worker == Some(adopter.id)).count();
        let can_adopt = |run: &&Claim| {
            let has_asset = |worker: &Worker| {
                worker.takes(run.backfill) && worker.lineage_versions.contains_key(&run.asset)
            };
            let is_removed = self
                .graph()
                .catalog
                .id_of(&run.asset)
                .is_none_or(|id| self.graph().asset(id).spec.is_source());
            // If no worker has the asset any more, any of them may take the run, or else it would
            // never end.
            let is_wanted_by_none = is_removed && !self.workers.iter().any(has_asset);
            run.worker.is_none()
                && (has_asset(adopter) || (adopter.takes(run.backfill) && is_wanted_by_none))
        };
        let room = (adopter.slots as usize).saturating_sub(held);
        let orphans: Vec<RunId> =
            self.runs.values().filter(can_adopt).take(room).map(|run| run.id).collect();
        orphans.into_iter().filter_map(|run| self.hand_over(run, Some(adopter.id))).collect()
    }

    /// Changes a run's worker, and returns the claim as it is then.
    fn hand_over(&mut self, run: RunId, worker: Option<WorkerId>) -> Option<Claim> {
        self.next_revision();
        let claim = self.runs.get_mut(&run)?;
        claim.worker = worker;
        self.changes.started.push(claim.clone());
        Some(claim.clone())
    }
}
