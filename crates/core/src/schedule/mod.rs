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

pub use backfill::{Backfill, Launched, Origin, Standing, UnsavedProgress};
pub use controls::unknown as unknown_backfill;
pub use events::{Actor, ENGINE, Event, News};
pub use finish::{Ending, PartitionReport, Report};
use infill_wire::{BackfillId, Run, RunId, RunState, WorkerId};
pub use part::{Code, Entry, Part, Planned, Stage};

use crate::catalog::{AssetId, AssetSets, Graph, Placement};
use crate::partition::{PartitionSet, StoredSpan, Window};
use crate::status::{Build, FactChange, Marking, Outcome, Revision, Statuses};
use crate::time;
use crate::time::{UnixMillis, UnixSeconds};

/// Everything that is in play.
#[derive(Debug)]
pub struct Board {
    pub revision: Revision,
    pub last_run: RunId,
    pub last_backfill: BackfillId,
    /// The store's clock. It paces and labels things, and never orders them.
    pub clock: UnixMillis,
    pub statuses: Statuses,
    /// The open ones.
    pub backfills: BTreeMap<BackfillId, Backfill>,
    /// The running ones.
    pub runs: BTreeMap<RunId, Claim>,
    pub workers: Vec<Worker>,
    pub changes: Changes,
}

/// A worker's right to execute one run, which lasts as long as that worker's lease.
#[derive(Clone, Debug, PartialEq)]
pub struct Claim {
    pub id: RunId,
    pub backfill: BackfillId,
    /// Absent while the run waits for another worker to adopt it.
    pub worker: Option<WorkerId>,
    pub asset: String,
    pub window: StoredSpan,
    pub first_key: String,
    pub last_key: String,
    pub partitions: u64,
    pub attempt: u32,
    pub version: String,
    pub began: Revision,
    pub started_at: UnixMillis,
    pub placement: Placement,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Worker {
    pub id: WorkerId,
    pub lease: String,
    pub host: String,
    pub pid: u32,
    /// 0 while it drains.
    pub slots: u32,
    pub only_backfill: Option<BackfillId>,
    /// The lineage version of each asset that it takes.
    pub versions: BTreeMap<String, String>,
    /// The open backfills that do not fit its configuration.
    pub misfits: Vec<BackfillId>,
    pub started_at: UnixMillis,
}

/// What has happened to a board since it was last saved. Each backfill tracks its own changes.
#[derive(Debug, Default)]
pub struct Changes {
    pub facts: Vec<FactChange>,
    /// Results for partitions whose facts are not in memory, such as those of a removed asset.
    pub stray_results: Vec<StrayResult>,
    /// Also those that have changed hands.
    pub started: Vec<Claim>,
    pub ended: Vec<EndedRun>,
    pub events: Vec<Event>,
    pub news: Vec<News>,
    pub marks: Vec<RecordedMark>,
    pub workers: Vec<WorkerId>,
}

/// The result for one partition whose fact is not in memory, which the store applies to its own row.
#[derive(Debug)]
pub struct StrayResult {
    pub asset: String,
    pub partition: StoredSpan,
    pub outcome: Outcome,
    pub build: Build,
}

/// A mark, as the history of each marked partition keeps it.
#[derive(Debug)]
pub struct RecordedMark {
    pub revision: Revision,
    pub marking: Marking,
    pub partitions: AssetSets,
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
            revision: Revision::EMPTY_STORE,
            last_run: RunId::default(),
            last_backfill: BackfillId::default(),
            clock: UnixMillis::default(),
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
    pub fn set_now(&mut self, now: UnixSeconds) -> bool {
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
        self.revision = self.revision.next();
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
        self.changes.marks.push(RecordedMark {
            revision: self.revision,
            marking,
            partitions: marked,
        });
    }

    pub fn worker(&self, id: WorkerId) -> Option<&Worker> {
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
    pub fn end_lease(&mut self, worker: WorkerId) {
        let lost: Vec<RunId> =
            self.runs.values().filter(|run| run.worker == Some(worker)).map(|run| run.id).collect();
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
            .add(self.began.number().to_be_bytes())
            .add(self.started_at.0.to_be_bytes());
        format!("infill-{}-{}", self.id, hash.hex(5))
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
            // The API gives 0 for a run that no worker holds.
            worker: claim.worker.unwrap_or_default(),
            started_at: time::utc(claim.started_at.seconds()),
            seconds: None,
            error: None,
            cost: None,
        }
    }
}

impl Worker {
    pub fn takes(&self, backfill: BackfillId) -> bool {
        self.slots > 0 && self.only_backfill.is_none_or(|only| only == backfill)
    }

    fn can_start(&self, backfill: BackfillId) -> bool {
        self.takes(backfill) && !self.misfits.contains(&backfill)
    }

    fn has_code_for(&self, part: &Part) -> bool {
        self.versions.get(&part.name) == Some(&part.code.lineage)
    }
}

#[cfg(test)]
mod tests;
