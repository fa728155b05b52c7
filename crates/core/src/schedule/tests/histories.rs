//! Plays random histories on random graphs, against the naive model and against the data itself.

use std::collections::{BTreeMap, HashMap};
use std::hash::{DefaultHasher, Hash, Hasher};

use fastrand::Rng;
use infill_wire::{BackfillState, Mark};

use super::model::{Cells, Model};
use super::*;
use crate::catalog::testing::{cells_of, for_each_seed, random_graph, try_graph};
use crate::schedule::{ENGINE, Ending, Report, Stage};
use crate::status::{Marking, Outcome, Statuses};

const WORKER: i64 = 1;

struct History<'a> {
    rng: &'a mut Rng,
    toml: String,
    board: Board,
    model: Model,
    /// What each partition really holds.
    data: BTreeMap<Cell, u64>,
    /// Whether people may vouch for data, or spare dependants, without reason.
    overrides: bool,
    ignores_upstream: bool,
}

#[test]
fn statuses_and_plans_agree_with_a_naive_model_and_with_the_data() {
    for_each_seed(120, |rng| {
        let (toml, graph) = random_graph(rng, false, |_| String::new());
        let mut model = Model::default();
        model.follow(&graph);
        let (overrides, ignores_upstream) = (chance(rng, 35), chance(rng, 50));
        let board = empty_board(graph);
        let mut history =
            History { rng, toml, board, model, data: BTreeMap::new(), overrides, ignores_upstream };
        for _ in 0..14 {
            match history.rng.u32(..10) {
                0..=5 => history.backfill(),
                6..=7 => history.mark(),
                8 => history.change_version(),
                _ => history.let_time_pass(),
            }
            history.check();
        }
    });
}

impl History<'_> {
    fn check(&self) {
        let statuses = &self.board.statuses;
        let expected = self.model.statuses();
        for (&(asset, partition), expected) in &expected {
            let found = (statuses.status(asset, partition), statuses.cause(asset, partition));
            assert_eq!(
                found,
                *expected,
                "{} {partition:?} in\n{}",
                statuses.graph.asset(asset).name,
                self.toml
            );
            assert_eq!(statuses.trace(asset, partition).is_some(), found.0 == Status::Stale);
        }
        if self.overrides {
            return;
        }
        let mut rebuilt = BTreeMap::new();
        for (cell, _) in expected.iter().filter(|(_, (status, _))| *status == Status::Materialized)
        {
            // What was knowingly built on a hole is only promised to be right once the hole is filled.
            match self.rebuild(
                *cell,
                &|cell| expected[&cell].0 == Status::Materialized,
                &mut rebuilt,
            ) {
                Some(content) => {
                    assert_eq!(self.data.get(cell), Some(&content), "{cell:?} in\n{}", self.toml)
                }
                None => assert!(
                    self.ignores_upstream || self.has_new_input(*cell),
                    "{cell:?} in\n{}",
                    self.toml
                ),
            }
        }
    }

    /// An asset without time also reads the windows that closed after it was built.
    fn has_new_input(&self, cell: Cell) -> bool {
        let is_untimed = self.board.graph().asset(cell.0).time.is_none();
        self.model.read_by(cell).any(|input| {
            (is_untimed && !self.data.contains_key(&input)) || self.has_new_input(input)
        })
    }

    /// What a full rebuild would put in `cell`, or `None` if something upstream is not sound.
    fn rebuild(
        &self,
        cell: Cell,
        is_sound: &dyn Fn(Cell) -> bool,
        known: &mut BTreeMap<Cell, Option<u64>>,
    ) -> Option<u64> {
        if !is_sound(cell) || self.board.graph().asset(cell.0).is_source() {
            return self.data.get(&cell).copied().filter(|_| is_sound(cell));
        }
        if !known.contains_key(&cell) {
            let inputs: Option<Vec<_>> = self
                .model
                .read_by(cell)
                .map(|it| self.rebuild(it, is_sound, known).map(Some))
                .collect();
            known.insert(cell, inputs.map(|inputs| self.compute(cell, &inputs)));
        }
        known[&cell]
    }

    /// Has few possible results, so that different inputs or code often give the same one.
    fn compute(&self, cell: Cell, inputs: &[Option<u64>]) -> u64 {
        let mut hasher = DefaultHasher::new();
        (cell, &self.model.versions[cell.0], inputs).hash(&mut hasher);
        hasher.finish() % 3
    }

    fn mark(&mut self) {
        let mark = pick(self.rng, Mark::ALL);
        let mut marked = random_cells(self.rng, &self.board);
        if mark == Mark::Materialized && !self.overrides {
            marked.retain(|(asset, _)| self.board.graph().asset(*asset).is_source());
        }
        for cell in &marked {
            match mark {
                Mark::Materialized => _ = self.data.insert(*cell, self.rng.u64(..3)),
                Mark::Missing => _ = self.data.remove(cell),
                Mark::Stale => {}
            }
        }
        let keep_downstream = self.overrides && chance(self.rng, 30);
        self.model.mark(&marked, mark, keep_downstream);
        self.board.mark(
            sets_of(marked),
            Marking::plain(mark, keep_downstream),
            ENGINE,
            "mark",
            String::new(),
        );
    }

    /// Also shows that statuses derived afresh match those that were kept up step by step.
    fn change_version(&mut self) {
        let places: Vec<usize> =
            self.toml.match_indices("version = 'v").map(|(at, text)| at + text.len()).collect();
        let place = pick(self.rng, &places);
        self.toml.replace_range(place..place + 1, &self.rng.u32(..3).to_string());
        let graph = try_graph(&self.toml, self.board.graph().now).unwrap();
        let old = std::mem::replace(&mut self.board.statuses, Statuses::new(graph));
        self.board.statuses.load(old.into_facts().collect());
        self.model.follow(self.board.graph());
    }

    fn let_time_pass(&mut self) {
        self.board.set_now(self.board.graph().now + 15 * 3600);
        self.model.follow(self.board.graph());
    }

    fn backfill(&mut self) {
        let mut request = random_request(self.rng, &self.board);
        request.ignore_upstream = self.ignores_upstream && chance(self.rng, 40);
        request.keep_downstream = self.overrides && chance(self.rng, 30);
        request.tuning.max_failures = Some(0);
        let Some(plan) = plan(&self.board, &request) else { return };
        let preview = plan.preview(&self.board.statuses, &HashMap::new(), &[]);
        let as_cells = |sets: &AssetSets| cells_of(sets).into_iter().collect::<Cells>();
        let expected = self.model.plan(&as_cells(&plan.scope.selected), &request);
        let context = format!("{request:?} in\n{}", self.toml);
        assert_eq!(as_cells(&plan.work), expected.work, "{context}");
        assert_eq!(as_cells(&plan.blocked), expected.blocked, "{context}");
        assert_eq!(preview.leaves_stale, expected.leaves_stale as u64, "{context}");
        assert_eq!(preview.blockers.is_empty(), expected.blocked.is_empty(), "{context}");
        if plan.is_empty() {
            return;
        }

        let is_calm = chance(self.rng, 55);
        let id = launch(&mut self.board, &plan);
        let runs = self.execute(id, is_calm, request.keep_downstream);
        let backfill = self.board.backfills.remove(&id).unwrap();
        let ran: Cells = runs.iter().flatten().copied().collect();
        assert!(ran.is_subset(&expected.work), "{context}");
        if !is_calm {
            return;
        }
        // With no failure, the launch does exactly what the preview said.
        let skipped = as_cells(&backfill.at(Stage::Skipped));
        assert_eq!(&ran | &skipped, expected.work, "{context}");
        assert_eq!(runs.iter().map(Vec::len).sum::<usize>(), ran.len(), "{context}");
        assert!(
            !skipped.is_empty() || runs.len() as u64 == preview.runs,
            "{} runs for {context}",
            runs.len()
        );
        assert_eq!(
            backfill.state == BackfillState::Succeeded,
            expected.blocked.is_empty(),
            "{context}"
        );
        if backfill.state == BackfillState::Succeeded && !request.all && !request.ignore_upstream {
            assert!(
                super::plan(&self.board, &request).unwrap().is_empty(),
                "it does not settle: {context}"
            );
        }
    }

    /// Runs the backfill to its end, and returns the partitions of each run.
    fn execute(&mut self, id: i64, is_calm: bool, keep_downstream: bool) -> Vec<Vec<Cell>> {
        put_worker(&mut self.board, WORKER, 3, None);
        let mut runs = Vec::new();
        let mut running = Vec::new();
        loop {
            for claim in self.board.start_runs(WORKER).claims {
                let cells = cells_of_run(&self.board, &claim);
                running.push((
                    claim.id,
                    cells.clone(),
                    self.model.start(&cells),
                    self.data.clone(),
                ));
                runs.push(cells);
            }
            if running.is_empty() {
                assert!(
                    self.board.backfills[&id].state.has_ended(),
                    "it is stuck in\n{}",
                    self.toml
                );
                return runs;
            }
            match self.rng.u32(..100) {
                0..8 if !is_calm => self.mark(),
                8..11 if !is_calm => self.board.cancel(id, ENGINE).unwrap(),
                _ => {}
            }
            let (run, cells, starts, seen) = running.swap_remove(self.rng.usize(..running.len()));
            let reported = self.run(&cells, seen, is_calm);
            let partitions = reported.into_iter().map(Into::into).collect();
            self.board.finish(
                WORKER,
                run,
                Report { partitions, ..Report::without_results(Ending::Exited, "") },
            );
            let ended = self.board.changes.ended.pop().unwrap();
            let outcomes: Vec<Outcome> =
                ended.report.partitions.into_iter().map(|it| it.outcome).collect();
            self.model.end(&cells, &starts, &outcomes, keep_downstream);
            if chance(self.rng, 20) && running.is_empty() {
                self.check();
            }
        }
    }

    /// Plays the command: it derives each partition from the inputs as it `seen` them at its start.
    fn run(
        &mut self,
        cells: &[Cell],
        mut seen: BTreeMap<Cell, u64>,
        is_calm: bool,
    ) -> Vec<Outcome> {
        let mut outcomes = BTreeMap::new();
        while outcomes.len() < cells.len() {
            let is_next = |cell: &&Cell| {
                !outcomes.contains_key(*cell)
                    && self
                        .model
                        .read_by(**cell)
                        .all(|it| !cells.contains(&it) || outcomes.contains_key(&it))
            };
            let cell = *cells.iter().find(is_next).unwrap();
            let inputs: Vec<Option<u64>> =
                self.model.read_by(cell).map(|input| seen.get(&input).copied()).collect();
            let content = self.compute(cell, &inputs);
            let (outcome, content) = match self.rng.u32(..100) {
                0..12 if !is_calm => (Outcome::Failed { error: "no".to_owned() }, 99),
                12..20 if !is_calm => (Outcome::Interrupted, 99),
                _ => (
                    Outcome::Materialized {
                        data_version: (cell.0 != 1).then(|| content.to_string()),
                    },
                    content,
                ),
            };
            seen.insert(cell, content);
            self.data.insert(cell, content);
            outcomes.insert(cell, outcome);
        }
        outcomes.into_values().collect()
    }
}
