//! Many backfills and workers under random limits, failures, controls and crashes.

mod promises;

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use infill_wire::{BackfillState, Mark, Pause, PauseKind, RetryRequest, Tuning};

use super::*;
use crate::catalog::testing::{Input, for_each_seed, naive_inputs, random_graph};
use crate::schedule::{Backfill, ENGINE, Ending, Entry, Part, Planned, Report, Stage};
use crate::status::{Marking, Outcome};

/// What a store would hold of a backfill: its plan, and each entry's asset and JSON.
type Stored = (Vec<Planned>, Vec<(String, String)>);

struct Simulation<'a> {
    rng: &'a mut Rng,
    toml: String,
    board: Board,
    inputs: BTreeMap<Cell, Vec<Input>>,
    stored: BTreeMap<i64, Stored>,
    succeeded: BTreeSet<(i64, Cell)>,
    last_start: BTreeMap<i64, i64>,
}

#[test]
fn the_scheduler_keeps_every_promise_after_every_step() {
    for_each_seed(150, |rng| {
        let limits = [
            "",
            "",
            "pool = 'shared', ",
            "concurrency = 1, ",
            "first_run_alone = true, ",
            "retries = 2, ",
        ];
        let (toml, graph) = random_graph(rng, false, |rng| pick(rng, &limits).to_owned());
        let inputs =
            cells(&graph).into_iter().map(|cell| (cell, naive_inputs(&graph, cell))).collect();
        let (stored, succeeded, last_start) = Default::default();
        let mut simulation = Simulation {
            rng,
            toml,
            board: empty_board(graph),
            inputs,
            stored,
            succeeded,
            last_start,
        };
        simulation.add_worker(None);
        for _ in 0..80 {
            simulation.step();
            simulation.save();
            simulation.check_state();
        }
        simulation.run_to_the_end();
    });
}

impl Simulation<'_> {
    fn step(&mut self) {
        let backfill = self.rng.i64(1..=self.board.last_backfill.max(1));
        let is_there = self.board.backfills.contains_key(&backfill);
        let board = &mut self.board;
        match self.rng.u32(..100) {
            0..8 => self.launch(),
            8..40 => self.fill_slots(),
            40..75 => self.finish_one(25),
            75..77 if is_there => board.cancel(backfill, ENGINE).unwrap(),
            77..79 if is_there => board
                .pause(backfill, Pause { kind: PauseKind::Person, message: String::new() }, ENGINE)
                .unwrap(),
            79..83 if is_there => _ = board.resume(backfill, ENGINE),
            83..87 if is_there => {
                let partitions = pick(self.rng, &["", "", "2024-03-09"]).to_owned();
                _ = board.retry(backfill, &RetryRequest { assets: Vec::new(), partitions }, ENGINE);
            }
            87..89 if is_there => {
                let tuning = self.random_tuning();
                _ = self.board.tune(backfill, &tuning, ENGINE);
            }
            89..91 => self.add_worker(Some(backfill).filter(|_| is_there)),
            91..94 => self.crash(),
            94..96 => {
                let (marked, mark) =
                    (sets_of(random_cells(self.rng, board)), pick(self.rng, Mark::ALL));
                board.mark(marked, Marking::plain(mark, false), ENGINE, "mark", String::new());
            }
            _ => board.clock += pick(self.rng, &[400, 3_000, 3_000, -3_600_000]),
        }
    }

    fn random_tuning(&mut self) -> Tuning {
        let rng = &mut *self.rng;
        Tuning {
            concurrency: Some(rng.u32(1..5)),
            newest_first: Some(chance(rng, 20)),
            priority: Some(pick(rng, &[0, 0, 1])),
            rate: chance(rng, 15).then(|| "60/min".to_owned()),
            max_failures: Some(pick(rng, &[0, 2, 25])),
            budget: chance(rng, 15).then(|| rng.u32(1..8).to_string()),
            name: None,
        }
    }

    fn launch(&mut self) {
        let mut request = random_request(self.rng, &self.board);
        request.tuning = self.random_tuning();
        request.ignore_upstream = chance(self.rng, 15);
        request.trial = chance(self.rng, 15).then_some(1);
        if let Some(plan) = plan(&self.board, &request).filter(|plan| !plan.is_empty()) {
            launch(&mut self.board, &plan);
        }
    }

    fn add_worker(&mut self, only_backfill: Option<i64>) {
        let id = self.board.revision + 1;
        put_worker(&mut self.board, id, self.rng.u32(1..5), only_backfill);
    }

    /// Loses a worker, and rebuilds every backfill from what was stored, as a restart would.
    fn crash(&mut self) {
        let worker = pick(self.rng, &self.board.workers).id;
        let its_run = self.board.runs.values().find(|run| run.worker == worker).map(|run| run.id);
        self.board.end_lease(worker);
        if let Some(run) = its_run {
            assert!(
                !self.board.finish(worker, run, Report::without_results(Ending::Exited, "")),
                "a late result counted"
            );
        }
        self.add_worker(None);
        self.save();
        let graph = self.board.graph().clone();
        for (id, (planned, entries)) in &self.stored {
            let old = &self.board.backfills[id];
            let part = |(old, planned): (&Part, _)| {
                Part::new(&graph.catalog, &old.name, planned, old.code.clone(), old.usage).unwrap()
            };
            let parts = old.parts.iter().zip(planned).map(part).collect();
            let mut new = Backfill::new(
                &graph,
                *id,
                old.state,
                old.origin.clone(),
                old.standing.clone(),
                parts,
            );
            for (asset, json) in entries {
                new.replay(asset, &serde_json::from_str::<Entry>(json).unwrap()).unwrap();
            }
            Stage::ALL.iter().for_each(|stage| assert_eq!(new.at(*stage), old.at(*stage)));
            self.board.backfills.insert(*id, new);
        }
    }

    fn save(&mut self) {
        for backfill in self.board.backfills.values_mut().filter(|it| it.is_unsaved) {
            let (planned, stored) = self.stored.entry(backfill.id).or_default();
            planned.extend(backfill.launch.take().into_iter().flat_map(|launch| launch.planned));
            let (entries, is_summary) = backfill.take_entries();
            stored.retain(|_| !is_summary);
            stored.extend(
                entries
                    .iter()
                    .map(|(asset, entry)| (asset.clone(), serde_json::to_string(entry).unwrap())),
            );
            backfill.is_unsaved = false;
        }
        self.board.changes = Default::default();
    }

    fn finish_one(&mut self, trouble: u32) {
        let runs: Vec<Claim> = self.board.runs.values().cloned().collect();
        let Some(claim) = self.rng.choice(runs) else { return };
        let is_cancelled = self.board.backfills[&claim.backfill].state == BackfillState::Cancelling;
        let outcome = |_| match self.rng.u32(..100) {
            roll if roll < trouble => Outcome::Failed { error: "no".to_owned() }.into(),
            45..50 => Outcome::Interrupted.into(),
            50.. if is_cancelled => Outcome::Interrupted.into(),
            roll => Outcome::Materialized { data_version: Some((roll % 2).to_string()) }.into(),
        };
        let partitions = (0..claim.partitions).map(outcome).collect();
        let cost = (!chance(self.rng, trouble / 5)).then_some(1.0);
        let cells = cells_of_run(&self.board, &claim);
        assert!(self.board.finish(
            claim.worker,
            claim.id,
            Report { ending: Ending::Exited, millis: 5, cost, error: None, partitions }
        ));
        let built = self.board.backfills[&claim.backfill].at(Stage::Succeeded);
        let built =
            cells.into_iter().filter(|(asset, partition)| built.get(*asset).contains(*partition));
        self.succeeded.extend(built.map(|cell| (claim.backfill, cell)));
    }

    /// Every worker looks until none has anything to start.
    fn fill_slots(&mut self) {
        let mut workers: Vec<i64> = self.board.workers.iter().map(|worker| worker.id).collect();
        self.rng.shuffle(&mut workers);
        let state = |board: &Board| {
            (board.revision, board.backfills.values().map(Backfill::counts).collect::<Vec<_>>())
        };
        loop {
            let before = state(&self.board);
            for worker in &workers {
                for claim in self.board.start_runs(*worker).claims {
                    self.check_start(&claim);
                }
            }
            if state(&self.board) == before {
                return self.check_no_idle_slot();
            }
        }
    }

    fn run_to_the_end(&mut self) {
        let unlimited = Tuning { budget: Some("none".to_owned()), ..Tuning::default() };
        for _ in 0..5_000 {
            let open: Vec<&Backfill> =
                self.board.backfills.values().filter(|it| !it.state.has_ended()).collect();
            if open.is_empty() {
                return self.check_state();
            }
            for backfill in &open {
                let explained: u64 =
                    self.board.waiting(backfill).iter().map(|it| it.partitions).sum();
                assert_eq!(
                    explained,
                    backfill.counts().pending,
                    "some work does not say what it waits for"
                );
            }
            for id in open
                .iter()
                .filter(|it| it.state == BackfillState::Paused)
                .map(|it| it.id)
                .collect::<Vec<_>>()
            {
                self.board.tune(id, &unlimited, ENGINE).unwrap();
                self.board.resume(id, ENGINE).unwrap();
            }
            self.board.clock += 2_000;
            self.fill_slots();
            (0..3).for_each(|_| self.finish_one(5));
            self.save();
        }
        panic!("it never ends:\n{}", self.toml);
    }
}
