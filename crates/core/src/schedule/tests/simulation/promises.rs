//! What must hold at each step, worked out one partition at a time.

use super::*;
use crate::catalog::testing::cells_of;
use crate::schedule::finish::LOSSES_BEFORE_ISOLATION;

impl Simulation<'_> {
    fn running(&self, test: impl Fn(&Claim) -> bool) -> u32 {
        self.board.runs.values().filter(|run| test(run)).count() as u32
    }

    /// The asset's limits, each with how many runs count against it.
    fn limits(&self, asset: usize) -> Vec<(u32, u32)> {
        let (graph, statuses) = (self.board.graph(), &self.board.statuses);
        let spec = graph.asset(asset);
        let own = self.running(|run| run.asset == spec.name);
        let pooled =
            self.running(|run| graph.asset(graph.catalog.find(&run.asset).unwrap()).pool.is_some());
        let is_first = spec.first_run_alone && statuses.of(asset).built.is_empty();
        [
            spec.concurrency.map(|it| (it, own)),
            spec.pool.as_ref().map(|_| (2, pooled)),
            is_first.then_some((1, own)),
        ]
        .into_iter()
        .flatten()
        .collect()
    }

    fn outside_inputs(&self, run: &[Cell]) -> Vec<Cell> {
        let inputs = run.iter().flat_map(|cell| &self.inputs[cell]).filter(|input| input.exists);
        inputs.map(|input| input.cell).filter(|cell| !run.contains(cell)).collect()
    }

    fn clashes(&self, run: &[Cell], other: &Claim) -> bool {
        let theirs = cells_of_run(&self.board, other);
        run.iter().chain(&self.outside_inputs(run)).any(|cell| theirs.contains(cell))
            || self.outside_inputs(&theirs).iter().any(|cell| run.contains(cell))
    }

    pub(super) fn check_start(&mut self, claim: &Claim) {
        let (board, toml) = (&self.board, &self.toml);
        let (backfill, run) = (&board.backfills[&claim.backfill], cells_of_run(board, claim));
        let settings = &backfill.standing.settings;
        assert_eq!(backfill.state, BackfillState::Running);
        assert!(self.running(|run| run.backfill == claim.backfill) <= settings.concurrency);
        assert!(
            self.running(|run| run.worker == claim.worker)
                <= board.worker(claim.worker).unwrap().slots
        );
        assert!(self.limits(run[0].0).iter().all(|(limit, used)| used <= limit), "{toml}");
        assert!(settings.budget.is_none_or(|budget| backfill.standing.spend < budget));
        assert!(run.len() as u32 <= backfill.part_of(run[0].0).unwrap().batching.size);
        assert!(
            run.iter().all(|cell| !self.succeeded.contains(&(claim.backfill, *cell))),
            "a success ran again"
        );
        assert!(
            board.runs.values().all(|other| other.id == claim.id || !self.clashes(&run, other)),
            "{toml}"
        );
        for (asset, partition) in self.outside_inputs(&run) {
            assert!(
                !backfill.unfinished().get(asset).contains(partition),
                "it started before an input: {toml}"
            );
            assert!(
                backfill.origin.ignore_upstream
                    || board.statuses.status(asset, partition) == Status::Materialized
            );
        }
        let last = self.last_start.insert(claim.backfill, board.clock);
        assert!(
            settings.rate.is_none()
                || last.is_none_or(|last| !(0..1000).contains(&(board.clock - last)))
        );
    }

    pub(super) fn check_no_idle_slot(&self) {
        let board = &self.board;
        let is_suspect = |part: &Part| {
            part.tries.entries().any(|(_, tries)| tries.losses >= LOSSES_BEFORE_ISOLATION)
        };
        // A suspect run has a worker drained for it, which idles slots on purpose.
        if !board.runs.is_empty()
            && board.backfills.values().any(|it| it.parts.iter().any(is_suspect))
        {
            return;
        }
        for backfill in board.backfills.values().filter(|it| it.state == BackfillState::Running) {
            let (settings, own) =
                (&backfill.standing.settings, self.running(|run| run.backfill == backfill.id));
            let has_slot = |it: &Worker| {
                it.takes(backfill.id) && self.running(|run| run.worker == it.id) < it.slots
            };
            let is_paced = settings.rate.is_some()
                && self
                    .last_start
                    .get(&backfill.id)
                    .is_some_and(|last| (0..1000).contains(&(board.clock - last)));
            if !board.workers.iter().any(has_slot)
                || own >= settings.concurrency
                || is_paced
                || (settings.budget.is_some() && own > 0)
            {
                continue;
            }
            for (asset, partition) in cells_of(&backfill.at(Stage::Pending)) {
                let part = backfill.part_of(asset).unwrap();
                let span = part.batching.run_at(part.at(Stage::Pending), partition).unwrap();
                let run: Vec<Cell> = span.partitions().map(|it| (asset, it)).collect();
                let waits = self
                    .outside_inputs(&run)
                    .iter()
                    .any(|(asset, it)| backfill.unfinished().get(*asset).contains(*it))
                    || board.runs.values().any(|other| self.clashes(&run, other))
                    || self.limits(asset).iter().any(|(limit, used)| used >= limit)
                    || (backfill.standing.in_trial && !part.trial.contains(partition));
                assert!(waits, "{run:?} of backfill {} could start in\n{}", backfill.id, self.toml);
            }
        }
    }

    pub(super) fn check_state(&self) {
        let mut in_runs = BTreeSet::new();
        for claim in self.board.runs.values() {
            assert!(
                cells_of_run(&self.board, claim).into_iter().all(|cell| in_runs.insert(cell)),
                "a partition is in two runs"
            );
        }
        for backfill in self.board.backfills.values() {
            let counts = backfill.counts();
            let mut staged: Vec<Cell> =
                Stage::ALL.iter().flat_map(|stage| cells_of(&backfill.at(*stage))).collect();
            staged.sort();
            assert_eq!(
                staged,
                cells_of(
                    &backfill
                        .parts
                        .iter()
                        .map(|it| (it.asset.unwrap(), it.planned.clone()))
                        .collect()
                )
            );
            let ended = counts.succeeded
                + counts.skipped
                + counts.failed
                + counts.blocked
                + counts.cancelled;
            assert_eq!(
                [ended + counts.running + counts.pending, counts.total],
                [staged.len() as u64; 2]
            );
            assert_eq!(
                counts.running,
                self.board
                    .runs
                    .values()
                    .filter(|run| run.backfill == backfill.id)
                    .map(|run| run.partitions)
                    .sum::<u64>()
            );
            assert_eq!(
                counts.succeeded as usize,
                self.succeeded.iter().filter(|(id, _)| *id == backfill.id).count()
            );
            assert_eq!(backfill.state.has_ended(), ended == counts.total);
            assert_eq!(backfill.state == BackfillState::Paused, backfill.standing.pause.is_some());
        }
    }
}
