//! What the scheduler promises, worked out one run and one partition at a time.

use std::collections::BTreeSet;

use infill_wire::{BackfillState, Status};

use super::Simulation;
use super::steps::MILLIS_BETWEEN_RATED_STARTS;
use crate::catalog::AssetId;
use crate::catalog::testing::shapes::POOL_SIZE;
use crate::catalog::testing::{Cell, cells_of};
use crate::schedule::finish::LOSSES_BEFORE_ISOLATION;
use crate::schedule::tests::cells_of_run;
use crate::schedule::{AssetWork, Backfill, Claim, Phase, Verdict, Worker};

/// A limit on how many runs go on at once, and how many count against it.
#[derive(Debug)]
struct LimitInUse {
    allowed: u32,
    running: u32,
}

impl Simulation {
    /// A run that has just started breaks no limit, repeats no success and has its inputs.
    pub(super) fn check_start(&self, claim: &Claim) {
        let backfill = &self.scheduler.backfills[&claim.backfill];
        let cells = cells_of_run(&self.scheduler, claim);
        assert_eq!(backfill.state, BackfillState::Running);
        self.check_limits(claim, backfill, &cells);

        if let Some(succeeded) = self.succeeded.get(&backfill.id) {
            assert!(!cells.iter().any(|cell| succeeded.contains(cell)), "a success ran again");
        }
        for other in self.scheduler.runs.values().filter(|other| other.id != claim.id) {
            assert!(!self.clashes(&cells, other), "{claim:?} clashes with {other:?}");
        }
        assert!(!self.touches_a_switch(&cells), "{claim:?} started during a switch of its data");
        let staged = [Phase::Succeeded, Phase::Skipped].map(|phase| backfill.at(phase));
        for input in self.outside_inputs(&cells) {
            assert!(!input.is_in(backfill.unfinished()), "{claim:?} started before {input:?}");
            let status = self.scheduler.statuses.status(input.asset, input.partition);
            assert!(
                backfill.launch_record.options.ignore_upstream
                    || status == Status::Materialized
                    || (backfill.is_staged() && staged.iter().any(|set| input.is_in(set))),
                "{claim:?} started while {input:?} was {status}"
            );
        }
    }

    fn check_limits(&self, claim: &Claim, backfill: &Backfill, cells: &[Cell]) {
        let (settings, asset) = (&backfill.progress.settings, cells[0].asset);
        let worker = self.scheduler.worker(claim.worker.unwrap()).unwrap();
        assert!(self.count_runs(|run| run.backfill == backfill.id) <= settings.concurrency);
        assert!(self.count_runs(|run| run.worker == claim.worker) <= worker.slots);
        // Each stage has a table of its own for a first run to make.
        let place = |backfill: &Backfill| backfill.is_staged().then_some(backfill.id);
        let is_beside = |run: &Claim| {
            run.asset == claim.asset
                && place(&self.scheduler.backfills[&run.backfill]) == place(backfill)
        };
        assert!(
            !self.must_run_alone(backfill, asset) || self.count_runs(is_beside) == 1,
            "a first run is not alone"
        );
        for limit in self.limits_of_asset(asset) {
            assert!(limit.running <= limit.allowed, "{} is over {limit:?}", claim.asset);
        }
        assert!(settings.budget.is_none_or(|budget| backfill.progress.spend < budget));
        assert!(cells.len() as u32 <= backfill.work_on(asset).unwrap().batching.size);
        assert!(!self.is_held_by_rate(backfill), "a run started sooner than the rate allows");
    }

    /// Once the workers have started all that they will, every run that is still pending has a reason
    /// to wait.
    pub(super) fn check_no_slot_is_idle(&self) {
        // A switch also holds up the runs that would write its inputs.
        if self.may_be_draining_a_worker() || !self.being_switched().is_empty() {
            return;
        }
        for backfill in self.scheduler.backfills.values() {
            if backfill.state != BackfillState::Running || !self.has_room_for_a_run(backfill) {
                continue;
            }
            for cell in cells_of(&backfill.at(Phase::Pending)) {
                assert!(
                    self.has_reason_to_wait(backfill, cell),
                    "backfill {} could start {}",
                    backfill.id,
                    cell.describe(self.scheduler.graph())
                );
            }
        }
    }

    /// A partition whose workers keep dying gets a worker to itself. That worker's slots are left
    /// idle on purpose until its other runs have ended.
    fn may_be_draining_a_worker(&self) -> bool {
        let needs_isolation = |work: &AssetWork| {
            work.attempt_history
                .entries()
                .any(|(_, attempts)| attempts.losses >= LOSSES_BEFORE_ISOLATION)
        };
        let mut backfills = self.scheduler.backfills.values();
        !self.scheduler.runs.is_empty()
            && backfills.any(|backfill| backfill.asset_work.iter().any(needs_isolation))
    }

    /// Whether a worker has a free slot for the backfill, and none of its own settings may hold it back.
    fn has_room_for_a_run(&self, backfill: &Backfill) -> bool {
        let settings = &backfill.progress.settings;
        let running = self.count_runs(|run| run.backfill == backfill.id);
        let has_free_slot = |worker: &Worker| {
            worker.takes(backfill.id)
                && self.count_runs(|run| run.worker == Some(worker.id)) < worker.slots
        };
        // The runs in flight may be expected to use up the budget.
        let may_wait_for_costs = settings.budget.is_some() && running > 0;
        self.scheduler.workers.iter().any(has_free_slot)
            && running < settings.concurrency
            && !self.is_held_by_rate(backfill)
            && !may_wait_for_costs
    }

    /// Whether something keeps the run that would build the pending `cell` from starting.
    fn has_reason_to_wait(&self, backfill: &Backfill, cell: Cell) -> bool {
        let work = backfill.work_on(cell.asset).unwrap();
        let span = work.batching.run_at(work.at(Phase::Pending), cell.partition).unwrap();
        let run: Vec<Cell> =
            span.partitions().map(|partition| Cell { partition, ..cell }).collect();
        self.outside_inputs(&run).iter().any(|input| input.is_in(backfill.unfinished()))
            || self.scheduler.runs.values().any(|other| self.clashes(&run, other))
            || self.limits_of_asset(cell.asset).iter().any(|limit| limit.running >= limit.allowed)
            || (self.must_run_alone(backfill, cell.asset)
                && self.count_runs(|run| run.asset == work.name) > 0)
            || (backfill.progress.in_trial && !work.trial.contains(cell.partition))
    }

    /// No partition is in two runs, and each backfill's phases, counts and state agree.
    pub(super) fn check_progress(&self) {
        let mut in_a_run = BTreeSet::new();
        for claim in self.scheduler.runs.values() {
            for cell in cells_of_run(&self.scheduler, claim) {
                assert!(in_a_run.insert(cell), "{cell:?} is in two runs");
            }
        }
        for backfill in self.scheduler.backfills.values() {
            self.check_progress_of(backfill);
        }
    }

    fn check_progress_of(&self, backfill: &Backfill) {
        let mut in_a_phase: Vec<Cell> =
            Phase::ALL.iter().flat_map(|phase| cells_of(&backfill.at(*phase))).collect();
        in_a_phase.sort();
        let planned =
            backfill.asset_work.iter().map(|work| (work.asset.unwrap(), work.planned.clone()));
        assert_eq!(
            in_a_phase,
            cells_of(&planned.collect()),
            "each planned partition has one phase"
        );

        let counts = backfill.counts();
        let ended =
            counts.succeeded + counts.skipped + counts.failed + counts.blocked + counts.cancelled;
        assert_eq!(ended + counts.running + counts.pending, in_a_phase.len() as u64);
        assert_eq!(counts.total, in_a_phase.len() as u64);
        let own_runs = self.scheduler.runs.values().filter(|run| run.backfill == backfill.id);
        assert_eq!(counts.running, own_runs.map(|run| run.partitions).sum::<u64>());
        let seen_to_succeed = self.succeeded.get(&backfill.id).map_or(0, BTreeSet::len);
        assert_eq!(counts.succeeded, seen_to_succeed as u64);

        let is_staged = backfill.state == BackfillState::Staged;
        assert_eq!(backfill.state.has_ended() || is_staged, ended == counts.total);
        assert!(!is_staged || counts.succeeded + counts.skipped == counts.total);
        assert_eq!(backfill.state == BackfillState::Paused, backfill.progress.pause.is_some());
    }

    /// Each pending partition of an open backfill is counted under exactly one reason for waiting.
    pub(super) fn check_all_waiting_is_explained(&self) {
        let backfills = self.scheduler.backfills.values();
        for backfill in backfills.filter(|backfill| !backfill.state.has_ended()) {
            let reasons = self.scheduler.waiting(backfill);
            let explained: u64 = reasons.iter().map(|reason| reason.partitions).sum();
            assert_eq!(
                explained,
                backfill.counts().pending,
                "some work does not say what it waits for"
            );
        }
    }

    fn count_runs(&self, counts: impl Fn(&Claim) -> bool) -> u32 {
        self.scheduler.runs.values().filter(|run| counts(run)).count() as u32
    }

    /// Whether the backfill has a rate limit and started a run too recently to start another. A last
    /// start in the future means that the clock was set back, and holds nothing up.
    fn is_held_by_rate(&self, backfill: &Backfill) -> bool {
        let since_last_start =
            self.last_start.get(&backfill.id).map(|last| self.scheduler.clock - *last);
        backfill.progress.settings.rate.is_some()
            && since_last_start
                .is_some_and(|millis| (0..MILLIS_BETWEEN_RATED_STARTS).contains(&millis))
    }

    fn must_run_alone(&self, backfill: &Backfill, asset: AssetId) -> bool {
        let has_built = match backfill.is_staged() {
            true => !backfill.judged(Verdict::Compared).get(asset).is_empty(),
            false => !self.scheduler.statuses.of(asset).built.is_empty(),
        };
        self.scheduler.graph().asset(asset).spec.first_run_alone && !has_built
    }

    /// The limits that the asset's concurrency and its pool set.
    fn limits_of_asset(&self, asset: AssetId) -> Vec<LimitInUse> {
        let graph = self.scheduler.graph();
        let spec = &graph.asset(asset).spec;
        let own_runs = self.count_runs(|run| run.asset == spec.name);
        let pooled_runs = self.count_runs(|run| {
            graph.asset(graph.catalog.find(&run.asset).unwrap()).spec.pool.is_some()
        });
        let limits = [
            spec.concurrency.map(|allowed| LimitInUse { allowed, running: own_runs }),
            spec.pool.is_some().then_some(LimitInUse { allowed: POOL_SIZE, running: pooled_runs }),
        ];
        limits.into_iter().flatten().collect()
    }

    /// The existing partitions that a run reads and does not build itself.
    fn outside_inputs(&self, run: &[Cell]) -> Vec<Cell> {
        let inputs = run.iter().flat_map(|cell| &self.inputs[cell]).filter(|input| input.exists);
        inputs.map(|input| input.cell).filter(|cell| !run.contains(cell)).collect()
    }

    fn touches_a_switch(&self, run: &[Cell]) -> bool {
        let held = self.being_switched();
        run.iter().chain(&self.outside_inputs(run)).any(|cell| cell.is_in(&held))
    }

    /// Whether either of two runs writes a partition that the other reads or writes.
    fn clashes(&self, run: &[Cell], other: &Claim) -> bool {
        let other_run = cells_of_run(&self.scheduler, other);
        run.iter().chain(&self.outside_inputs(run)).any(|cell| other_run.contains(cell))
            || self.outside_inputs(&other_run).iter().any(|cell| run.contains(cell))
    }
}
