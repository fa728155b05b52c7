//! The rules of docs/statuses.md and docs/plans.md, one partition at a time, with no ranges and
//! nothing cached.

use std::collections::{BTreeMap, BTreeSet};

use infill_wire::{Cause, Mark, Request, Status};

use crate::catalog::Graph;
use crate::catalog::testing::{Cell, Input, cells, naive_inputs};
use crate::status::Outcome;

pub type Cells = BTreeSet<Cell>;

#[derive(Default)]
pub struct Model {
    pub inputs: BTreeMap<Cell, Vec<Input>>,
    pub versions: Vec<String>,
    sources: Vec<bool>,
    records: BTreeMap<Cell, Record>,
    time: u32,
}

#[derive(Clone, Default)]
struct Record {
    build: Option<Start>,
    built_at: u32,
    /// Every build so far, and whether it came with keep-downstream.
    builds: Vec<(u32, bool)>,
    changed_at: u32,
    failed_at: Option<u32>,
    wiped: bool,
    interrupted: bool,
    marked_stale: bool,
    marks: Vec<(u32, Mark)>,
    data_version: Option<String>,
}

/// What a run, or a mark, saw when it began.
#[derive(Clone)]
pub struct Start {
    at: u32,
    version: String,
    unsound_inputs: Cells,
}

pub struct ModelPlan {
    pub work: Cells,
    pub blocked: Cells,
    pub leaves_stale: usize,
}

impl Model {
    /// Takes in new versions and new partitions.
    pub fn follow(&mut self, graph: &Graph) {
        self.inputs =
            cells(graph).into_iter().map(|cell| (cell, naive_inputs(graph, cell))).collect();
        self.versions = graph.catalog.assets.iter().map(|it| it.version.clone()).collect();
        self.sources = graph.catalog.assets.iter().map(|it| it.is_source()).collect();
        self.inputs.keys().for_each(|cell| _ = self.records.entry(*cell).or_default());
    }

    /// The inputs whose changes count.
    pub fn read_by(&self, cell: Cell) -> impl Iterator<Item = Cell> {
        self.inputs[&cell]
            .iter()
            .filter(|input| input.exists && input.stales)
            .map(|input| input.cell)
    }

    pub fn statuses(&self) -> BTreeMap<Cell, (Status, Option<Cause>)> {
        let mut known = BTreeMap::new();
        self.inputs.keys().for_each(|cell| _ = self.status(*cell, &mut known));
        known
    }

    fn status(&self, cell: Cell, known: &mut BTreeMap<Cell, (Status, Option<Cause>)>) -> Status {
        if let Some((status, _)) = known.get(&cell) {
            return *status;
        }
        let record = &self.records[&cell];
        let found = match &record.build {
            _ if record.failed_at.is_some() => (Status::Failed, None),
            Some(build) if !record.wiped => {
                let mut inputs = self.read_by(cell);
                let causes = [
                    (record.interrupted, Cause::Interrupted),
                    (record.marked_stale, Cause::Marked),
                    (build.version != self.versions[cell.0], Cause::Code),
                    (
                        inputs.any(|it| {
                            self.status(it, known) == Status::Stale
                                || self.disturbs(it, record, build)
                        }),
                        Cause::Upstream,
                    ),
                ];
                let cause =
                    causes.into_iter().find(|(applies, _)| *applies).map(|(_, cause)| cause);
                (if cause.is_some() { Status::Stale } else { Status::Materialized }, cause)
            }
            _ => (Status::Missing, None),
        };
        known.insert(cell, found);
        found.0
    }

    fn disturbs(&self, cell: Cell, reader: &Record, start: &Start) -> bool {
        let input = &self.records[&cell];
        let next_build = input.builds.iter().find(|(at, _)| *at > start.at);
        (input.changed_at > start.at && input.changed_at != reader.built_at)
            || (input.build.is_some() && input.failed_at.is_some_and(|at| at > start.at))
            || (start.unsound_inputs.contains(&cell)
                && next_build.is_some_and(|(at, kept)| !kept && *at != reader.built_at))
    }

    pub fn start(&mut self, together: &[Cell]) -> Vec<Start> {
        self.time += 1;
        let statuses = self.statuses();
        let is_unsound =
            |input: &Cell| !together.contains(input) && statuses[input].0 != Status::Materialized;
        let start = |cell: &Cell| Start {
            at: self.time,
            version: self.versions[cell.0].clone(),
            unsound_inputs: self.read_by(*cell).filter(is_unsound).collect(),
        };
        together.iter().map(start).collect()
    }

    pub fn end(
        &mut self,
        run: &[Cell],
        starts: &[Start],
        outcomes: &[Outcome],
        keep_downstream: bool,
    ) {
        self.time += 1;
        for ((cell, start), outcome) in run.iter().zip(starts).zip(outcomes) {
            let record = self.records.get_mut(cell).unwrap();
            match outcome {
                Outcome::Failed { .. } => record.failed_at = Some(self.time),
                Outcome::Interrupted => record.interrupted = true,
                Outcome::Materialized { data_version } => {
                    let since: Vec<Mark> = record
                        .marks
                        .iter()
                        .filter(|(at, _)| *at > start.at)
                        .map(|it| it.1)
                        .collect();
                    let vouched = since.iter().rposition(|mark| *mark == Mark::Materialized);
                    let standing = &since[vouched.map_or(0, |index| index + 1)..];
                    if !standing.contains(&Mark::Missing) {
                        let start = record
                            .build
                            .clone()
                            .filter(|_| vouched.is_some())
                            .unwrap_or(start.clone());
                        record.build(start, self.time, data_version.clone(), keep_downstream);
                        record.marked_stale = standing.contains(&Mark::Stale);
                    }
                }
            }
        }
    }

    pub fn mark(&mut self, marked: &[Cell], mark: Mark, keep_downstream: bool) {
        for (cell, start) in marked.iter().zip(self.start(marked)) {
            let record = self.records.get_mut(cell).unwrap();
            record.marks.push((self.time, mark));
            match mark {
                Mark::Materialized => record.build(start, self.time, None, keep_downstream),
                Mark::Stale => record.marked_stale = true,
                Mark::Missing => {
                    if record.build.is_some() && !record.wiped && !keep_downstream {
                        record.changed_at = self.time;
                    }
                    (record.wiped, record.failed_at, record.data_version) = (true, None, None);
                }
            }
        }
    }

    /// `seeds` and, over and over, each partition that `joins` because of an input already there.
    fn downstream(&self, seeds: Cells, joins: impl Fn(Cell, &Input) -> bool) -> Cells {
        grow(seeds, |set| {
            let reads = |cell: &Cell| {
                self.inputs[cell]
                    .iter()
                    .any(|input| set.contains(&input.cell) && joins(*cell, input))
            };
            self.inputs.keys().copied().filter(reads).collect()
        })
    }

    pub fn plan(&self, selected: &Cells, request: &Request) -> ModelPlan {
        let statuses = self.statuses();
        let is = |cell: Cell, wanted: &[Status]| wanted.contains(&statuses[&cell].0);
        let is_sound = |cell: Cell| is(cell, &[Status::Materialized]);
        let runs = |cell: Cell| !self.sources[cell.0];
        let left_stale = |work: &Cells| {
            let turns = |cell, input: &Input| {
                !request.keep_downstream
                    && input.stales
                    && is(cell, &[Status::Materialized, Status::Stale])
            };
            &self.downstream(work.clone(), turns) - work
        };
        let only =
            request.only.clone().unwrap_or(vec![Status::Missing, Status::Failed, Status::Stale]);
        let with_options = |wanted: &Cells| {
            let dependants = |cell, input: &Input| {
                request.downstream && runs(cell) && (input.stales || !is_sound(cell))
            };
            grow(self.downstream(wanted.clone(), dependants), |planned| {
                let (stale, inputs) =
                    (left_stale(planned), planned.iter().flat_map(|cell| &self.inputs[cell]));
                let inputs =
                    inputs.filter(|input| request.upstream && input.exists).map(|input| input.cell);
                inputs
                    .filter(|cell| runs(*cell) && (!is_sound(*cell) || stale.contains(cell)))
                    .collect()
            })
        };
        let wanted = selected
            .iter()
            .copied()
            .filter(|cell| runs(*cell) && (request.all || is(*cell, &only)))
            .collect();
        let planned = with_options(&grow(wanted, |wanted| {
            let turning = left_stale(&with_options(wanted));
            selected
                .iter()
                .copied()
                .filter(|cell| {
                    only.contains(&Status::Stale) && runs(*cell) && turning.contains(cell)
                })
                .collect()
        }));

        let stale = left_stale(&planned);
        let is_hole = |input: &Input| {
            !input.exists
                || (!planned.contains(&input.cell)
                    && (!is_sound(input.cell) || stale.contains(&input.cell)))
        };
        let on_holes = planned
            .iter()
            .copied()
            .filter(|cell| !request.ignore_upstream && self.inputs[cell].iter().any(is_hole));
        let blocked = self.downstream(on_holes.collect(), |cell, _| planned.contains(&cell));
        let work = &planned - &blocked;
        let leaves_stale = self
            .downstream(left_stale(&work), |cell, input| input.stales && work.contains(&cell))
            .len();
        ModelPlan { work, blocked, leaves_stale }
    }
}

impl Record {
    fn build(
        &mut self,
        start: Start,
        now: u32,
        data_version: Option<String>,
        keep_downstream: bool,
    ) {
        if !keep_downstream && (data_version.is_none() || data_version != self.data_version) {
            self.changed_at = now;
        }
        self.builds.push((now, keep_downstream));
        (self.build, self.built_at, self.data_version) = (Some(start), now, data_version);
        (self.failed_at, self.wiped, self.interrupted, self.marked_stale) =
            (None, false, false, false);
    }
}

fn grow(mut set: Cells, more: impl Fn(&Cells) -> Cells) -> Cells {
    loop {
        let grown = &set | &more(&set);
        if grown == set {
            return set;
        }
        set = grown;
    }
}
