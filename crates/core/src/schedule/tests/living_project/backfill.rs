//! Acts as the worker and the commands of a living project's backfills.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::rc::Rc;

use infill_wire::{BackfillId, BackfillState, Request, RunId, Status, WorkerId};

use super::LivingProject;
use super::layout::Layout;
use super::steps::Fate;
use super::warehouse::{Origin, Rows};
use crate::catalog::testing::{Cell, cells_of};
use crate::schedule::tests::{cells_of_run, launch, put_worker, try_plan};
use crate::schedule::{Comparison, PartitionReport, Phase, RunEnding, RunReport};
use crate::status::{Content, PartitionOutcome, ScanFingerprint, ScanRecord};

const WORKER: WorkerId = WorkerId(1);
const WORKER_SLOTS: u32 = 3;
const SLOW_RUN_HOURS: i64 = 13;
/// Each slow run brings more partitions, and so makes the rest of the test slower.
const MAX_SLOW_RUNS: usize = 2;

/// A run that has started and not yet ended.
struct RunInFlight {
    id: RunId,
    /// In order of time, each with what there was to build it from when the run began.
    cells: Vec<(Cell, Origin)>,
    /// The project when it began. Its partitions may expire before it ends.
    layout: Rc<Layout>,
}

impl LivingProject {
    pub(super) fn catch_up(&mut self) {
        let all = self.layout.locations.keys().copied();
        self.deliver(all.filter(|cell| self.status(*cell) == Status::Missing).collect());
        let everything = Request { assets: vec!["*".to_owned()], ..Request::default() };
        // A rebuild that changes nothing can unblock other work, so it may take several rounds.
        let mut planned = BTreeSet::new();
        while let Some(plan) =
            try_plan(&self.scheduler, &everything).filter(|plan| !plan.work.is_empty())
        {
            for cell in cells_of(&plan.work) {
                assert!(
                    planned.insert(cell),
                    "`run '*'` plans {} again",
                    cell.describe(self.graph())
                );
            }
            self.backfill(everything.clone(), &[]);
        }
    }

    pub(super) fn backfill(&mut self, mut request: Request, fates: &[Fate]) {
        // Nobody would resume a backfill that paused itself after too many failures.
        request.tuning.max_failures = Some(0);
        let plan = try_plan(&self.scheduler, &request);
        if let Some(plan) = plan.filter(|plan| !plan.is_empty()) {
            let id = launch(&mut self.scheduler, &plan);
            self.run_to_the_end(id, fates, request.reopen);
            if !request.stage {
                self.scheduler.backfills.remove(&id);
            }
        }
    }

    pub(super) fn run_to_the_end(
        &mut self,
        backfill: BackfillId,
        fates: &[Fate],
        may_reopen: bool,
    ) {
        put_worker(&mut self.scheduler, WORKER, WORKER_SLOTS, None);
        let (mut fates, mut slow_runs) = (fates.iter().copied().cycle(), 0);
        let mut in_flight = VecDeque::new();
        loop {
            let started = self.scheduler.start_runs(WORKER);
            for claim in started.claims {
                let (cells, saw) =
                    (cells_of_run(&self.scheduler, &claim), self.warehouse.snapshot_for(backfill));
                let overwrites_final = cells.iter().any(|cell| self.is_final(*cell));
                assert!(may_reopen || !overwrites_final, "a final partition was rebuilt");
                let cells = cells.into_iter().map(|cell| (cell, self.origin(cell, saw.clone())));
                in_flight.push_back(RunInFlight {
                    id: claim.id,
                    cells: cells.collect(),
                    layout: self.layout.clone(),
                });
            }
            let Some(run) = in_flight.pop_front() else {
                let backfill = &self.scheduler.backfills[&backfill];
                if backfill.at(Phase::Backoff).is_empty() {
                    let is_staged = backfill.state == BackfillState::Staged;
                    assert!(backfill.state.has_ended() || is_staged, "the backfill is stuck");
                    return;
                }
                let wake_at = started.wake_at.filter(|at| *at > self.scheduler.clock);
                self.scheduler.clock = wake_at.expect("nothing ends the wait for an attempt");
                continue;
            };
            let fate = fates.next().unwrap_or(Fate::Built);
            if fate == Fate::BuiltSlowly && slow_runs < MAX_SLOW_RUNS {
                slow_runs += 1;
                self.pass_time(SLOW_RUN_HOURS);
            }
            self.end_run(backfill, run, fate);
        }
    }

    fn end_run(&mut self, backfill: BackfillId, run: RunInFlight, fate: Fate) {
        let is_staged = self.scheduler.backfills[&backfill].is_staged();
        let cells: Vec<Cell> = run.cells.iter().map(|(cell, _)| *cell).collect();
        let mut written = Vec::new();
        for cell in run.layout.in_order_of_reading(&cells) {
            let mut origin = run.cells.iter().find(|(other, _)| *other == cell).unwrap().1.clone();
            // A command also sees what it has itself written so far.
            if !written.is_empty() {
                Rc::make_mut(&mut origin.saw).extend(written.iter().copied());
            }
            let location = run.layout.locations[&cell];
            let rows = match fate {
                Fate::Built | Fate::BuiltSlowly => origin.derive_rows(location, &run.layout),
                Fate::Failed | Fate::Interrupted => Rows::HalfWritten,
            };
            written.push((location, rows));
            if is_staged {
                self.warehouse.write_aside(backfill, location, rows, origin);
            } else {
                self.warehouse.write(location, rows, Some(origin));
            }
        }

        let written = BTreeMap::from_iter(written);
        let outcome = |rows: Rows| match rows {
            Rows::Whole(rows) => PartitionOutcome::with_data(Some(rows.to_string())),
            Rows::Nothing => {
                PartitionOutcome::Materialized { data_version: None, content: Content::Empty }
            }
            Rows::HalfWritten if fate == Fate::Failed => {
                PartitionOutcome::Failed { error: "no".to_owned() }
            }
            Rows::HalfWritten => PartitionOutcome::Interrupted,
        };
        let result = |cell: &Cell| {
            let location = run.layout.locations[cell];
            let differs = written[&location] != self.warehouse.rows(location);
            let comparison = is_staged.then(|| Comparison { differs, ..Default::default() }.into());
            PartitionReport { comparison, ..outcome(written[&location]).into() }
        };
        let partitions = cells.iter().map(result).collect();
        let report = RunReport { partitions, ..RunReport::without_results(RunEnding::Exited, "") };
        assert!(self.scheduler.finish(WORKER, run.id, report));

        let recorded_at = self.scheduler.revision;
        let has_built_live = !is_staged && matches!(fate, Fate::Built | Fate::BuiltSlowly);
        for cell in cells.into_iter().filter(|_| has_built_live) {
            let seen = self
                .file_time(cell)
                .map(|time| ScanRecord { fingerprint: ScanFingerprint(time), recorded_at });
            self.store.set_sighting(self.scheduler.graph().asset(cell.asset), cell.partition, seen);
        }
    }
}
