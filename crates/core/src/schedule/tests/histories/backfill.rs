//! Plays one backfill of a history: compares its plan with the model's, acts as its worker and its
//! commands, and compares what ran with what was previewed.

use std::collections::{BTreeMap, HashMap};

use infill_wire::{BackfillId, BackfillState, Preview, Request, RunId, WorkerId};

use super::steps::{Fate, Interference, RunEnd, WORKER_SLOTS};
use super::{Data, History};
use crate::catalog::AssetSets;
use crate::catalog::testing::{Cell, cells_of};
use crate::plan::Plan;
use crate::schedule::tests::model::{AskedFor, Cells, ModelPlan, Start};
use crate::schedule::tests::scenario::RequestChoice;
use crate::schedule::tests::{cells_of_run, launch, put_worker, try_plan};
use crate::schedule::{ENGINE, Phase, RunEnding, RunReport};
use crate::status::PartitionOutcome;

const WORKER: WorkerId = WorkerId(1);

/// This asset's command reports no data version, so each of its builds counts as a change.
const ASSET_WITHOUT_DATA_VERSIONS: &str = "a1";

/// What a command leaves behind when it does not finish. No complete build gives this content.
const HALF_WRITTEN: u64 = 99;

/// A run that has started and not yet ended.
struct RunInFlight {
    id: RunId,
    cells: Vec<Cell>,
    /// What the model noted for each of the cells.
    starts: Vec<Start>,
    /// A command reads its inputs as they were when it started.
    data_at_start: Data,
}

fn cell_set(sets: &AssetSets) -> Cells {
    cells_of(sets).into_iter().collect()
}

fn check_plan(plan: &Plan, preview: &Preview, expected: &ModelPlan) {
    assert_eq!(cell_set(&plan.work), expected.work, "the planned work");
    assert_eq!(cell_set(&plan.blocked), expected.blocked, "the blocked partitions");
    assert_eq!(preview.leaves_stale, expected.leaves_stale as u64, "how many are left stale");
    assert_eq!(preview.blockers.is_empty(), expected.blocked.is_empty());
}

impl History {
    pub(super) fn backfill(&mut self, choice: &RequestChoice, run_ends: &[RunEnd]) {
        let request = self.allowed_request(choice);
        let Some(plan) = try_plan(&self.scheduler, &request) else { return };
        let preview = plan.preview(&self.scheduler.statuses, &HashMap::new(), &[]);
        let expected = self.model.plan(&self.asked_for(&plan), &request);
        check_plan(&plan, &preview, &expected);
        if plan.is_empty() {
            return;
        }

        let id = launch(&mut self.scheduler, &plan);
        let runs = self.run_to_the_end(id, run_ends, request.keep_downstream);
        let backfill = self.scheduler.backfills.remove(&id).unwrap();
        let ran: Cells = runs.iter().flatten().copied().collect();
        assert!(ran.is_subset(&expected.work), "something ran that was not planned");
        if !run_ends.iter().all(RunEnd::is_calm) {
            return;
        }

        // With no failure and no interference, a backfill does exactly what its preview said.
        let skipped = cell_set(&backfill.at(Phase::Skipped));
        assert_eq!(&ran | &skipped, expected.work, "what ran or was skipped");
        assert_eq!(runs.iter().map(Vec::len).sum::<usize>(), ran.len(), "a partition ran twice");
        if skipped.is_empty() {
            assert_eq!(runs.len() as u64, preview.runs, "the number of runs");
        }
        let has_succeeded = backfill.state == BackfillState::Succeeded;
        assert_eq!(has_succeeded, expected.blocked.is_empty());
        if has_succeeded && !request.all && !request.ignore_upstream {
            let again = try_plan(&self.scheduler, &request).unwrap();
            assert!(again.is_empty(), "the same request finds more work after it has succeeded");
        }
    }

    /// What the request's assets and selection say, before any rule of planning is applied.
    fn asked_for(&self, plan: &Plan) -> AskedFor {
        let graph = self.scheduler.graph();
        let every_asset: Vec<usize> = (0..graph.catalog.assets.len()).collect();
        let selected = graph.select(&every_asset, &plan.request.partitions).unwrap().sets;
        AskedFor {
            assets: plan.chosen.assets.clone(),
            in_selection: cell_set(&selected.into_iter().collect()),
            has_time: graph.catalog.assets.iter().map(|asset| asset.spec.time.is_some()).collect(),
            reads: (every_asset.iter().flat_map(|asset| graph.catalog.inputs(*asset)))
                .map(|edge| (edge.upstream, edge.downstream))
                .collect(),
        }
    }

    fn allowed_request(&self, choice: &RequestChoice) -> Request {
        let mut request = choice.request(&self.assets);
        request.ignore_upstream &= self.allowed.ignore_upstream;
        request.keep_downstream &= self.allowed.overrides;
        // Nobody would resume a backfill that paused itself after too many failures.
        request.tuning.max_failures = Some(0);
        request
    }

    /// Returns the partitions of each run that the backfill started.
    fn run_to_the_end(
        &mut self,
        backfill: BackfillId,
        run_ends: &[RunEnd],
        keep_downstream: bool,
    ) -> Vec<Vec<Cell>> {
        put_worker(&mut self.scheduler, WORKER, WORKER_SLOTS, None);
        let mut run_ends = run_ends.iter().cycle();
        let mut all_runs = Vec::new();
        let mut in_flight = Vec::new();
        loop {
            let started = self.scheduler.start_runs(WORKER);
            for claim in started.claims {
                let cells = cells_of_run(&self.scheduler, &claim);
                all_runs.push(cells.clone());
                let starts = self.model.start(&cells);
                let data_at_start = self.data.clone();
                in_flight.push(RunInFlight { id: claim.id, cells, starts, data_at_start });
            }
            if in_flight.is_empty() {
                // A partition that is interrupted twice in a row waits before its next attempt.
                if !self.scheduler.backfills[&backfill].at(Phase::Backoff).is_empty() {
                    let wake_at = started.wake_at.filter(|at| *at > self.scheduler.clock);
                    self.scheduler.clock = wake_at.expect("nothing ends the wait for an attempt");
                    continue;
                }
                let state = self.scheduler.backfills[&backfill].state;
                assert!(state.has_ended(), "the backfill is {state}, but starts nothing");
                return all_runs;
            }
            let run_end = run_ends.next().cloned().unwrap_or_default();
            match &run_end.interference {
                Some(Interference::Mark(mark)) => self.mark(mark),
                Some(Interference::Cancel) => self.scheduler.cancel(backfill, ENGINE).unwrap(),
                None => {}
            }
            let run = in_flight.remove(run_end.run % in_flight.len());
            self.end_run(run, &run_end.fates, keep_downstream);
            if run_end.check && in_flight.is_empty() {
                self.check();
            }
        }
    }

    fn end_run(&mut self, run: RunInFlight, fates: &[Fate], keep_downstream: bool) {
        let reported = self.run_command(&run.cells, run.data_at_start, fates);
        let report = RunReport {
            partitions: reported.into_iter().map(Into::into).collect(),
            ..RunReport::without_results(RunEnding::Exited, "")
        };
        self.scheduler.finish(WORKER, run.id, report);
        // The scheduler may overrule what the command reported, so the model gets what was recorded.
        let recorded = self.scheduler.changes.ended.pop().unwrap().report.partitions;
        let outcomes: Vec<PartitionOutcome> =
            recorded.into_iter().map(|report| report.outcome).collect();
        self.model.end(&run.cells, &run.starts, &outcomes, keep_downstream);
    }

    /// Acts as an asset's command: writes each of `cells` from the `visible` data and from the cells
    /// that it has already written. Returns an outcome for each cell, in order of time.
    fn run_command(
        &mut self,
        cells: &[Cell],
        mut visible: Data,
        fates: &[Fate],
    ) -> Vec<PartitionOutcome> {
        let mut outcomes = BTreeMap::new();
        while outcomes.len() < cells.len() {
            let is_unwritten = |cell: Cell| cells.contains(&cell) && !outcomes.contains_key(&cell);
            let is_ready = |cell: &Cell| {
                is_unwritten(*cell) && !self.model.staling_inputs(*cell).any(is_unwritten)
            };
            let index = cells.iter().position(is_ready).unwrap();
            let cell = cells[index];
            let (outcome, content) = match fates.get(index).copied().unwrap_or_default() {
                Fate::Built => self.build(cell, &visible),
                Fate::Failed => (PartitionOutcome::Failed { error: "no".to_owned() }, HALF_WRITTEN),
                Fate::Interrupted => (PartitionOutcome::Interrupted, HALF_WRITTEN),
            };
            visible.insert(cell, content);
            self.data.insert(cell, content);
            outcomes.insert(cell, outcome);
        }
        outcomes.into_values().collect()
    }

    /// What a successful build of `cell` reports, and the content that it writes.
    fn build(&self, cell: Cell, visible: &Data) -> (PartitionOutcome, u64) {
        let inputs: Vec<Option<u64>> =
            self.model.staling_inputs(cell).map(|input| visible.get(&input).copied()).collect();
        let content = self.compute(cell, &inputs);
        let name = &self.scheduler.graph().asset(cell.asset).spec.name;
        let data_version = (name != ASSET_WITHOUT_DATA_VERSIONS).then(|| content.to_string());
        (PartitionOutcome::with_data(data_version), content)
    }
}
