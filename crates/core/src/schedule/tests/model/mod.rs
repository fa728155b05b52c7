//! A naive model of the rules in docs/statuses.md and docs/plans.md. It goes one partition at a time,
//! remembers everything, and has no ranges and no caches, so it shares no shortcut with the real code.

mod plans;

use std::collections::{BTreeMap, BTreeSet};

use infill_wire::{Cause, Mark, Status};

pub use self::plans::{AskedFor, ModelPlan};
use crate::catalog::Graph;
use crate::catalog::testing::{Cell, Input, all_cells, naive_inputs};
use crate::status::PartitionOutcome;

pub type Cells = BTreeSet<Cell>;
pub type ModelStatuses = BTreeMap<Cell, ModelStatus>;

/// The model's own order of events, which stands in for revisions. The first event is at 1.
type Tick = u32;

/// The project, and all that has happened to each of its partitions.
#[derive(Default)]
pub struct Model {
    inputs: BTreeMap<Cell, Vec<Input>>,
    /// The current version of each asset's code, by asset id.
    versions: Vec<String>,
    /// Whether each asset is a source, by asset id.
    is_source: Vec<bool>,
    records: BTreeMap<Cell, Record>,
    now: Tick,
}

/// The status that a partition should have.
#[derive(Clone, Copy)]
pub struct ModelStatus {
    pub status: Status,
    /// Why it is stale, if it is.
    pub cause: Option<Cause>,
}

/// What has happened to one partition. A mark as materialized counts as a build.
#[derive(Default)]
struct Record {
    /// Every build so far, the oldest first.
    builds: Vec<Build>,
    marks: Vec<PastMark>,
    /// When its data last became different, or 0 if it never has.
    changed_at: Tick,
    /// When it last failed, for as long as it is failed.
    failed_at: Option<Tick>,
    /// These three say what has happened since its last build.
    is_marked_missing: bool,
    is_marked_stale: bool,
    is_interrupted: bool,
    data_version: Option<String>,
}

/// A successful run of a partition, or a mark as materialized.
struct Build {
    start: Start,
    ended_at: Tick,
    keep_downstream: bool,
}

/// A mark that a partition was given.
struct PastMark {
    at: Tick,
    mark: Mark,
}

/// What a run or a mark saw, for one of its partitions, when it began.
#[derive(Clone)]
pub struct Start {
    at: Tick,
    version: String,
    /// The inputs that were not materialized, other than those in the same run or mark.
    blind_reads: Cells,
}

impl Model {
    /// Takes in the graph's code versions, and the partitions that have come to exist.
    pub fn follow_graph(&mut self, graph: &Graph) {
        let assets = &graph.catalog.assets;
        self.inputs =
            all_cells(graph).into_iter().map(|cell| (cell, naive_inputs(graph, cell))).collect();
        self.versions = assets.iter().map(|asset| asset.spec.version.clone()).collect();
        self.is_source = assets.iter().map(|asset| asset.spec.is_source()).collect();
        for cell in self.inputs.keys() {
            self.records.entry(*cell).or_default();
        }
    }

    /// The existing inputs of `cell` whose changes make it stale.
    pub fn staling_inputs(&self, cell: Cell) -> impl Iterator<Item = Cell> {
        self.inputs[&cell]
            .iter()
            .filter(|input| input.exists && input.stales)
            .map(|input| input.cell)
    }

    /// The status of every partition, worked out from scratch.
    pub fn statuses(&self) -> ModelStatuses {
        let mut known = ModelStatuses::new();
        for cell in self.inputs.keys() {
            self.status(*cell, &mut known);
        }
        known
    }

    /// Works out the status of `cell` unless it is in `known`, and leaves it there.
    fn status(&self, cell: Cell, known: &mut ModelStatuses) -> Status {
        if let Some(found) = known.get(&cell) {
            return found.status;
        }
        let record = &self.records[&cell];
        let (status, cause) = if record.failed_at.is_some() {
            (Status::Failed, None)
        } else if let Some(build) = record.standing_build() {
            let cause = self.cause_of_staleness(cell, build, known);
            (if cause.is_some() { Status::Stale } else { Status::Materialized }, cause)
        } else {
            (Status::Missing, None)
        };
        known.insert(cell, ModelStatus { status, cause });
        status
    }

    /// The first reason, in order of precedence, why `build` of `cell` is no longer good.
    fn cause_of_staleness(
        &self,
        cell: Cell,
        build: &Build,
        known: &mut ModelStatuses,
    ) -> Option<Cause> {
        let record = &self.records[&cell];
        if record.is_interrupted {
            Some(Cause::Interrupted)
        } else if record.is_marked_stale {
            Some(Cause::Marked)
        } else if build.start.version != self.versions[cell.asset] {
            Some(Cause::Code)
        } else {
            self.staling_inputs(cell)
                .any(|input| {
                    self.status(input, known) == Status::Stale || self.outdates(input, build)
                })
                .then_some(Cause::Upstream)
        }
    }

    /// Whether something has happened to `input`, since `reader` began, that leaves the reader stale.
    /// What happened at the very tick of the reader's end was part of the same run or mark.
    fn outdates(&self, input: Cell, reader: &Build) -> bool {
        let (record, began_at) = (&self.records[&input], reader.start.at);
        let has_changed = record.changed_at > began_at && record.changed_at != reader.ended_at;
        // A failed rebuild may have damaged the data that was there.
        let has_failed_to_rebuild =
            !record.builds.is_empty() && record.failed_at.is_some_and(|at| at > began_at);
        // After a blind read, the input's next build counts even if it reports the same data version.
        let next_build = record.builds.iter().find(|build| build.ended_at > began_at);
        let is_built_after_blind_read = reader.start.blind_reads.contains(&input)
            && next_build
                .is_some_and(|build| !build.keep_downstream && build.ended_at != reader.ended_at);
        has_changed || has_failed_to_rebuild || is_built_after_blind_read
    }

    /// Notes that one run or mark of `cells` begins. Returns what it sees for each of them.
    pub fn start(&mut self, cells: &[Cell]) -> Vec<Start> {
        self.now += 1;
        let statuses = self.statuses();
        let is_blind_read =
            |input: &Cell| !cells.contains(input) && statuses[input].status != Status::Materialized;
        let start = |cell: &Cell| Start {
            at: self.now,
            version: self.versions[cell.asset].clone(),
            blind_reads: self.staling_inputs(*cell).filter(is_blind_read).collect(),
        };
        cells.iter().map(start).collect()
    }

    /// Records the end of a run. The three slices have an entry for each of its partitions.
    pub fn end(
        &mut self,
        cells: &[Cell],
        starts: &[Start],
        outcomes: &[PartitionOutcome],
        keep_downstream: bool,
    ) {
        self.now += 1;
        for ((cell, start), outcome) in cells.iter().zip(starts).zip(outcomes) {
            let record = self.records.get_mut(cell).unwrap();
            match outcome {
                PartitionOutcome::Failed { .. } => record.failed_at = Some(self.now),
                PartitionOutcome::Interrupted => record.is_interrupted = true,
                PartitionOutcome::Materialized { data_version, .. } => {
                    let build = Build { start: start.clone(), ended_at: self.now, keep_downstream };
                    record.add_successful_run(build, data_version.clone());
                }
            }
        }
    }

    pub fn mark(&mut self, cells: &[Cell], mark: Mark, keep_downstream: bool) {
        for (cell, start) in cells.iter().zip(self.start(cells)) {
            let record = self.records.get_mut(cell).unwrap();
            record.marks.push(PastMark { at: self.now, mark });
            match mark {
                Mark::Materialized => {
                    record.add_build(Build { start, ended_at: self.now, keep_downstream }, None);
                }
                Mark::Empty => {
                    unreachable!("only the test of a living project has empty partitions")
                }
                Mark::Stale => record.is_marked_stale = true,
                Mark::Missing => {
                    if record.standing_build().is_some() && !keep_downstream {
                        record.changed_at = self.now;
                    }
                    record.is_marked_missing = true;
                    record.failed_at = None;
                    record.data_version = None;
                }
            }
        }
    }
}

impl Record {
    /// Its last build, unless it has since been marked as missing.
    fn standing_build(&self) -> Option<&Build> {
        self.builds.last().filter(|_| !self.is_marked_missing)
    }

    /// A mark that was made while the run went on outlives the run's success. Among such marks, one
    /// as materialized cancels those before it, and what it saw replaces what the run saw.
    fn add_successful_run(&mut self, mut build: Build, data_version: Option<String>) {
        let during_run = self.marks.iter().filter(|past| past.at > build.start.at);
        let mut marks: Vec<Mark> = during_run.map(|past| past.mark).collect();
        if let Some(index) = marks.iter().rposition(|mark| *mark == Mark::Materialized) {
            marks.drain(..=index);
            build.start = self.builds.last().unwrap().start.clone();
        }
        if !marks.contains(&Mark::Missing) {
            self.add_build(build, data_version);
            self.is_marked_stale = marks.contains(&Mark::Stale);
        }
    }

    fn add_build(&mut self, build: Build, data_version: Option<String>) {
        let is_same_data = data_version.is_some() && data_version == self.data_version;
        if !build.keep_downstream && !is_same_data {
            self.changed_at = build.ended_at;
        }
        self.builds.push(build);
        self.data_version = data_version;
        self.failed_at = None;
        self.is_marked_missing = false;
        self.is_marked_stale = false;
        self.is_interrupted = false;
    }
}
