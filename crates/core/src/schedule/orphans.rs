//! Runs that execute on another system, and so outlive the worker that started them.

use infill_wire::{RunId, WorkerId};

use super::{Board, Claim, Worker};

impl Board {
    /// The run waits for a new worker. Meanwhile it keeps its partitions and its share of each limit.
    pub(super) fn orphan(&mut self, run: RunId) {
        self.hand_over(run, None);
    }

    /// Takes over as many as there is room for, whatever their backfill's state: a cancel needs a holder too.
    pub(super) fn adopt_orphans(&mut self, me: &Worker) -> Vec<Claim> {
        let held = self.runs.values().filter(|run| run.worker == Some(me.id)).count();
        let is_mine = |run: &&Claim| {
            let has_asset = |worker: &Worker| {
                worker.takes(run.backfill) && worker.versions.contains_key(&run.asset)
            };
            let is_removed = self
                .graph()
                .catalog
                .id_of(&run.asset)
                .is_none_or(|id| self.graph().asset(id).spec.is_source());
            let is_wanted_by_none = is_removed && !self.workers.iter().any(has_asset);
            run.worker.is_none() && (has_asset(me) || (me.takes(run.backfill) && is_wanted_by_none))
        };
        let room = (me.slots as usize).saturating_sub(held);
        let orphans: Vec<RunId> =
            self.runs.values().filter(is_mine).take(room).map(|run| run.id).collect();
        orphans.into_iter().filter_map(|run| self.hand_over(run, Some(me.id))).collect()
    }

    fn hand_over(&mut self, run: RunId, worker: Option<WorkerId>) -> Option<Claim> {
        self.next_revision();
        let claim = self.runs.get_mut(&run)?;
        claim.worker = worker;
        self.changes.started.push(claim.clone());
        Some(claim.clone())
    }
}
