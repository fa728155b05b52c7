//! Runs many backfills on many workers, under generated limits, failures, controls and crashes. What
//! must hold throughout is in `promises`.

mod promises;
mod steps;
mod store;
mod switches;

use std::collections::{BTreeMap, BTreeSet};

use infill_wire::{
    BackfillId, BackfillState, Pause, PauseKind, RetryRequest, Switch, Tuning, WorkerId,
};
use proptest::collection::vec;

use self::steps::{ClosingRound, Control, Fate, RunEnd, Step, setups, steps};
use self::store::Store;
use super::scenario::{RequestChoice, check_scenarios, chosen_cells};
use super::{cells_of_run, empty_scheduler, launch, mark_cells, put_worker, try_plan};
use crate::catalog::testing::random_projects::{Project, ProjectOptions, projects};
use crate::catalog::testing::shapes::AssetShape;
use crate::catalog::testing::{Cell, Input, all_cells, naive_inputs};
use crate::schedule::{
    Backfill, Comparison, ENGINE, PartitionReport, Phase, RunEnding, RunReport, SchedulerState,
};
use crate::status::{PartitionOutcome, ReplacedFact};
use crate::time::UnixMillis;

/// A backfill that is still open after this many closing rounds is taken to be stuck.
const MAX_CLOSING_ROUNDS: usize = 5_000;

#[test]
fn the_scheduler_keeps_every_promise_after_every_step() {
    let projects = projects(ProjectOptions { run_settings: true, ..ProjectOptions::default() });
    check_scenarios(150, projects, setups(), vec(steps(), 1..160), |scenario| {
        let mut simulation = Simulation::new(&scenario.project);
        simulation.add_worker(scenario.setup.first_worker_slots, None);
        for step in &scenario.steps {
            simulation.play(step);
            simulation.store.save(&mut simulation.scheduler);
            simulation.check_progress();
        }
        simulation.run_to_the_end(&scenario.setup.closing_rounds);
    });
}

/// The scheduler, and what the test has seen it do.
struct Simulation {
    assets: Vec<AssetShape>,
    scheduler: SchedulerState,
    store: Store,
    /// What each partition reads, worked out naively.
    inputs: BTreeMap<Cell, Vec<Input>>,
    /// The partitions that each backfill has built.
    succeeded: BTreeMap<BackfillId, BTreeSet<Cell>>,
    /// When each backfill last started a run.
    last_start: BTreeMap<BackfillId, UnixMillis>,
    /// The facts that each published backfill has replaced.
    replaced: BTreeMap<BackfillId, Vec<ReplacedFact>>,
}

/// The item at `position`, wrapping round, or `None` if there are no items.
fn choose<T>(mut items: impl ExactSizeIterator<Item = T>, position: usize) -> Option<T> {
    items.nth(position.checked_rem(items.len())?)
}

impl Simulation {
    fn new(Project { assets, graph }: &Project) -> Self {
        let cells = all_cells(graph).into_iter();
        Self {
            assets: assets.clone(),
            scheduler: empty_scheduler(graph.clone()),
            store: Store::default(),
            inputs: cells.map(|cell| (cell, naive_inputs(graph, cell))).collect(),
            succeeded: BTreeMap::new(),
            last_start: BTreeMap::new(),
            replaced: BTreeMap::new(),
        }
    }

    fn play(&mut self, step: &Step) {
        match step {
            Step::Launch(request) => self.launch(request),
            Step::FillSlots { first_workers } => self.fill_slots(first_workers),
            Step::EndRun(run_end) => self.end_run(run_end),
            Step::Control { backfill, control } => self.control(*backfill, control),
            Step::AddWorker { slots, only_backfill } => {
                self.add_worker(*slots, self.choose_backfill(*only_backfill));
            }
            Step::Crash { worker, new_worker_slots } => self.crash(*worker, *new_worker_slots),
            Step::Mark { mark, partitions } => {
                let cells = chosen_cells(partitions, &self.assets, self.scheduler.graph());
                mark_cells(&mut self.scheduler, cells, *mark, false);
            }
            Step::MoveClock { millis } => self.move_clock(*millis),
        }
    }

    fn choose_backfill(&self, position: usize) -> Option<BackfillId> {
        choose(self.scheduler.backfills.keys().copied(), position)
    }

    fn move_clock(&mut self, millis: i64) {
        self.scheduler.clock = self.scheduler.clock + millis;
    }

    fn launch(&mut self, choice: &RequestChoice) {
        let plan = try_plan(&self.scheduler, &choice.request(&self.assets));
        if let Some(plan) = plan.filter(|plan| !plan.is_empty()) {
            launch(&mut self.scheduler, &plan);
        }
    }

    /// A cancel or a pause of a backfill that builds live data is always accepted. The rest may be refused.
    fn control(&mut self, backfill: usize, control: &Control) {
        let Some(id) = self.choose_backfill(backfill) else { return };
        let scheduler = &mut self.scheduler;
        let is_staged = scheduler.backfills[&id].is_staged();
        match control {
            Control::Cancel => assert!(scheduler.cancel(id, ENGINE).is_ok() || is_staged),
            Control::Pause => {
                let pause = Pause { kind: PauseKind::Person, message: String::new() };
                assert!(scheduler.pause(id, pause, ENGINE).is_ok() || is_staged);
            }
            Control::Resume => _ = scheduler.resume(id, ENGINE),
            Control::Retry { partitions } => {
                let request =
                    RetryRequest { partitions: partitions.to_string(), ..RetryRequest::default() };
                let backfill = &scheduler.backfills[&id];
                let outdated =
                    scheduler.outdated_in_stage(backfill, &self.store.staged_builds.of(backfill));
                _ = scheduler.retry_with_outdated(id, &request, &outdated.all(), ENGINE);
                // Only in a stage may a success be built again.
                let succeeded = scheduler.backfills[&id].at(Phase::Succeeded);
                self.succeeded
                    .entry(id)
                    .or_default()
                    .retain(|cell| !is_staged || cell.is_in(&succeeded));
            }
            Control::BeginSwitch(direction) => self.begin_switch(id, *direction),
            Control::EndSwitch { succeeds } => self.end_switches(*succeeds),
            Control::Discard => _ = scheduler.discard(id, ENGINE),
            Control::Tune(tuning) => _ = scheduler.tune(id, tuning, ENGINE),
        }
    }

    fn add_worker(&mut self, slots: u32, only_backfill: Option<BackfillId>) {
        // Adding a worker takes a revision, so no two workers get the same id.
        let id = WorkerId(self.scheduler.revision.next().number());
        put_worker(&mut self.scheduler, id, slots, only_backfill);
    }

    /// Loses a worker, and rebuilds every backfill from what was stored, as a restart would.
    fn crash(&mut self, worker: usize, new_worker_slots: u32) {
        let worker = choose(self.scheduler.workers.iter(), worker).unwrap().id;
        let lost_run = self.scheduler.runs.values().find(|run| run.worker == Some(worker));
        let lost_run = lost_run.map(|run| run.id);
        self.scheduler.end_lease(worker);
        if let Some(run) = lost_run {
            let late_report = RunReport::without_results(RunEnding::Exited, "");
            assert!(!self.scheduler.finish(worker, run, late_report), "a late result counted");
        }
        self.add_worker(new_worker_slots, None);
        self.store.save(&mut self.scheduler);
        self.store.reload(&mut self.scheduler);
    }

    fn end_run(&mut self, run_end: &RunEnd) {
        let Some(claim) = choose(self.scheduler.runs.values(), run_end.run).cloned() else {
            return;
        };
        let cells = cells_of_run(&self.scheduler, &claim);
        let is_cancelled =
            self.scheduler.backfills[&claim.backfill].state == BackfillState::Cancelling;
        let outcome = |index: usize| match run_end.fates.get(index).copied().unwrap_or_default() {
            Fate::Failed => PartitionOutcome::Failed { error: "no".to_owned() },
            Fate::Interrupted => PartitionOutcome::Interrupted,
            Fate::BuiltUnlessCancelled { .. } if is_cancelled => PartitionOutcome::Interrupted,
            Fate::Built { data_version } | Fate::BuiltUnlessCancelled { data_version } => {
                PartitionOutcome::with_data(Some(data_version.to_string()))
            }
        };
        let is_staged = self.scheduler.backfills[&claim.backfill].is_staged();
        let result = |index: usize| {
            let differs = run_end.fates.get(index) != Some(&Fate::default());
            let comparison = is_staged.then(|| Comparison { differs, ..Default::default() }.into());
            PartitionReport { comparison, ..outcome(index).into() }
        };
        let report = RunReport {
            ending: RunEnding::Exited,
            millis: 5,
            cost: (!run_end.omits_cost).then_some(1.0),
            error: None,
            may_still_be_running: false,
            has_restored_views: false,
            partitions: (0..claim.partitions as usize).map(result).collect(),
        };
        assert!(self.scheduler.finish(claim.worker.unwrap(), claim.id, report));

        let succeeded = self.scheduler.backfills[&claim.backfill].at(Phase::Succeeded);
        let built = cells.into_iter().filter(|cell| cell.is_in(&succeeded));
        self.succeeded.entry(claim.backfill).or_default().extend(built);
    }

    /// The workers take turns to look for runs, until a whole round of looks changes nothing.
    fn fill_slots(&mut self, first_workers: &[usize]) {
        let mut workers: Vec<WorkerId> =
            self.scheduler.workers.iter().map(|worker| worker.id).collect();
        for (turn, position) in first_workers.iter().enumerate().take(workers.len()) {
            let chosen = turn + position % (workers.len() - turn);
            workers.swap(turn, chosen);
        }
        let progress = |scheduler: &SchedulerState| {
            let counts: Vec<_> = scheduler.backfills.values().map(Backfill::counts).collect();
            (scheduler.revision, counts)
        };
        loop {
            let before = progress(&self.scheduler);
            for worker in &workers {
                for claim in self.scheduler.start_runs(*worker).claims {
                    self.check_start(&claim);
                    self.last_start.insert(claim.backfill, self.scheduler.clock);
                }
            }
            if progress(&self.scheduler) == before {
                break;
            }
        }
        self.check_no_slot_is_idle();
    }

    /// Shows that every backfill ends, given time and somebody who resumes it whenever it pauses.
    fn run_to_the_end(&mut self, rounds: &[ClosingRound]) {
        let calm_round = ClosingRound::default();
        for round in rounds.iter().chain(std::iter::repeat(&calm_round)).take(MAX_CLOSING_ROUNDS) {
            if self.scheduler.backfills.values().all(|backfill| backfill.state.has_ended()) {
                self.check_progress();
                return;
            }
            self.check_all_waiting_is_explained();
            self.resume_without_budgets();
            self.publish_or_discard();
            self.move_clock(2_000);
            self.fill_slots(&round.first_workers);
            for run_end in &round.run_ends {
                self.end_run(run_end);
            }
            self.store.save(&mut self.scheduler);
        }
        panic!("a backfill never ends");
    }

    fn publish_or_discard(&mut self) {
        self.end_switches(true);
        for id in self.scheduler.backfills.keys().copied().collect::<Vec<_>>() {
            self.begin_switch(id, Switch::Publishing);
            self.end_switches(true);
            self.store.save(&mut self.scheduler);
            if self.scheduler.backfills[&id].state == BackfillState::Staged {
                self.scheduler.discard(id, ENGINE).unwrap();
            }
        }
    }

    fn resume_without_budgets(&mut self) {
        let no_budget = Tuning { budget: Some("none".to_owned()), ..Tuning::default() };
        let backfills = self.scheduler.backfills.values();
        let paused: Vec<BackfillId> = backfills
            .filter(|backfill| backfill.state == BackfillState::Paused)
            .map(|backfill| backfill.id)
            .collect();
        for id in paused {
            self.scheduler.tune(id, &no_budget, ENGINE).unwrap();
            self.scheduler.resume(id, ENGINE).unwrap();
        }
    }
}
