//! Plans, progress and limits decide what starts next. Pure: a [`Board`] is changed in memory, and
//! the store then saves its [`Changes`].

mod backfill;
mod controls;
mod events;
mod finish;
mod frontier;
mod guards;
mod limits;
mod orphans;
mod part;
mod readiness;
mod search;
mod start;
mod waiting;

use std::collections::BTreeMap;

pub use backfill::{Backfill, Launched, Origin, Standing};
pub use controls::unknown as unknown_backfill;
pub use events::{Actor, ENGINE, Event, News};
pub use finish::{Ending, PartitionReport, Report};
use infill_wire::{Run, RunState};
pub use part::{Code, Entry, Part, Planned, Stage};

use crate::catalog::{AssetId, AssetSets, Graph};
use crate::partition::{PartitionSet, StoredSpan, Window};
use crate::status::{Build, FactChange, Marking, Outcome, Revision, Statuses};
use crate::time;

/// Everything that is in play.
#[derive(Debug)]
pub struct Board {
    pub revision: Revision,
    pub last_run: i64,
    pub last_backfill: i64,
    /// Unix milliseconds. It paces and labels things, and never orders them.
    pub clock: i64,
    pub statuses: Statuses,
    /// The open ones.
    pub backfills: BTreeMap<i64, Backfill>,
    /// The running ones.
    pub runs: BTreeMap<i64, Claim>,
    pub workers: Vec<Worker>,
    pub changes: Changes,
}

/// A worker's right to execute one run, which lasts as long as that worker's lease.
#[derive(Clone, Debug, PartialEq)]
pub struct Claim {
    pub id: i64,
    pub backfill: i64,
    pub worker: i64,
    pub asset: String,
    pub window: StoredSpan,
    pub first_key: String,
    pub last_key: String,
    pub partitions: u64,
    pub attempt: u32,
    pub version: String,
    pub began: Revision,
    pub started_at: i64,
    /// For work that outlives its worker: `ON_THE_WEB`, or a Job's namespace, empty for the default.
    pub remote: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Worker {
    pub id: i64,
    pub lease: String,
    pub host: String,
    pub pid: u32,
    /// 0 while it drains.
    pub slots: u32,
    pub only_backfill: Option<i64>,
    /// The lineage version of each asset that it takes.
    pub versions: BTreeMap<String, String>,
    /// The open backfills that do not fit its configuration.
    pub misfits: Vec<i64>,
    pub started_at: i64,
}

/// What has happened to a board since it was last saved. Each backfill tracks its own changes.
#[derive(Debug, Default)]
pub struct Changes {
    pub facts: Vec<FactChange>,
    /// Results for partitions whose facts are not in memory, such as those of a removed asset.
    pub stray_results: Vec<(String, StoredSpan, Outcome, Build)>,
    /// Also those that have changed hands.
    pub started: Vec<Claim>,
    pub ended: Vec<EndedRun>,
    pub events: Vec<Event>,
    pub news: Vec<News>,
    pub marks: Vec<(Revision, Marking, AssetSets)>,
    pub workers: Vec<i64>,
}

#[derive(Debug)]
pub struct EndedRun {
    pub claim: Claim,
    pub revision: Revision,
    pub state: RunState,
    pub report: Report,
    /// One for each entry of the report.
    pub windows: Vec<Window>,
}

impl Board {
    pub fn new(graph: Graph) -> Self {
        Self {
            revision: 0,
            last_run: 0,
            last_backfill: 0,
            clock: 0,
            statuses: Statuses::new(graph),
            backfills: BTreeMap::new(),
            runs: BTreeMap::new(),
            workers: Vec::new(),
            changes: Changes::default(),
        }
    }

    pub fn graph(&self) -> &Graph {
        &self.statuses.graph
    }

    /// Returns whether the partitions that exist have changed.
    pub fn set_now(&mut self, now: i64) -> bool {
        let resized = self.statuses.set_now(now);
        if resized {
            self.backfills.values_mut().for_each(Backfill::forget_readiness);
        }
        resized
    }

    /// What the open backfills have yet to start.
    pub fn queued(&self, asset: AssetId) -> PartitionSet {
        self.at_stages(asset, &[Stage::Pending, Stage::Backoff])
    }

    pub fn running(&self, asset: AssetId) -> PartitionSet {
        self.at_stages(asset, &[Stage::Running])
    }

    fn at_stages(&self, asset: AssetId, stages: &[Stage]) -> PartitionSet {
        let mut set = PartitionSet::default();
        for part in self.backfills.values().filter_map(|backfill| backfill.part_of(asset)) {
            stages.iter().for_each(|stage| set.add(part.at(*stage)));
        }
        set
    }

    pub fn next_revision(&mut self) -> Revision {
        self.revision += 1;
        self.revision
    }

    pub fn mark(
        &mut self,
        marked: AssetSets,
        marking: Marking,
        by: &Actor,
        action: &'static str,
        detail: String,
    ) {
        self.log_event(by, action, None, detail);
        self.changes.facts.extend(self.statuses.record_mark(&marked, &marking, self.revision));
        self.changes.marks.push((self.revision, marking, marked));
    }

    pub fn worker(&self, id: i64) -> Option<&Worker> {
        self.workers.iter().find(|worker| worker.id == id)
    }

    /// Adds a worker, or updates the one with its id.
    pub fn put_worker(&mut self, worker: Worker) {
        self.next_revision();
        self.changes.workers.push(worker.id);
        self.workers.retain(|other| other.id != worker.id);
        self.workers.push(worker);
    }

    /// Ends a worker's lease. Its processes must be gone, because its runs may now start elsewhere.
    pub fn end_lease(&mut self, worker: i64) {
        let lost: Vec<i64> =
            self.runs.values().filter(|run| run.worker == worker).map(|run| run.id).collect();
        if let Some(Worker { host, pid, .. }) = self.worker(worker).filter(|_| !lost.is_empty()) {
            let runs = infill_wire::words::count(lost.len() as u64, "run");
            self.log_event(
                ENGINE,
                "lost",
                None,
                format!("the worker {host}:{pid} was lost with {runs}"),
            );
        }
        for run in lost {
            self.finish(
                worker,
                run,
                Report::without_results(Ending::Lost, "its worker died or froze"),
            );
        }
        self.next_revision();
        self.changes.workers.push(worker);
        self.workers.retain(|other| other.id != worker);
    }
}

impl Claim {
    /// What other systems know the run by. Its id alone would meet that of another store, or of a
    /// restored backup.
    pub fn remote_name(&self) -> String {
        let mut hash = crate::text::Fingerprint::default();
        hash.add(&self.asset)
            .add(&self.first_key)
            .add(self.began.to_be_bytes())
            .add(self.started_at.to_be_bytes());
        format!("infill-{}-{}", self.id, hash.hex(5))
    }

    pub fn namespace(&self) -> Option<&str> {
        self.remote.as_deref().filter(|it| *it != crate::catalog::ON_THE_WEB)
    }
}

impl From<&Claim> for Run {
    fn from(claim: &Claim) -> Self {
        Self {
            id: claim.id,
            backfill: claim.backfill,
            asset: claim.asset.clone(),
            first: claim.first_key.clone(),
            last: claim.last_key.clone(),
            partitions: claim.partitions,
            attempt: claim.attempt,
            state: RunState::Running,
            version: claim.version.clone(),
            worker: claim.worker,
            started_at: time::utc(claim.started_at / 1000),
            seconds: None,
            error: None,
            cost: None,
        }
    }
}

impl Worker {
    pub fn takes(&self, backfill: i64) -> bool {
        self.slots > 0 && self.only_backfill.is_none_or(|only| only == backfill)
    }

    fn can_start(&self, backfill: i64) -> bool {
        self.takes(backfill) && !self.misfits.contains(&backfill)
    }

    fn has_code_for(&self, part: &Part) -> bool {
        self.versions.get(&part.name) == Some(&part.code.lineage)
    }
}

#[cfg(test)]
mod tests;
