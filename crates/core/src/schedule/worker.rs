//! The workers that hold a lease, which work each can take, and what happens when one is lost.

use std::collections::BTreeMap;
use std::sync::Arc;

use infill_wire::{BackfillId, RunId, WorkerId, words};

use super::{AssetWork, ENGINE, RunEnding, RunReport, SchedulerState};
use crate::time::UnixMillis;

/// What a process that executes runs has told the others about itself.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Worker {
    pub id: WorkerId,
    /// The name of its lease, by which others can tell whether it is still alive.
    pub lease: String,
    pub host: String,
    pub pid: u32,
    /// How many runs it executes at once. It is 0 while the worker drains.
    pub slots: u32,
    /// The one backfill that it works on, as `infill run` does. Absent if it takes any.
    pub only_backfill: Option<BackfillId>,
    /// The lineage version of each asset that it takes, by the name of the asset.
    pub lineage_versions: Arc<BTreeMap<String, String>>,
    /// The open backfills with work that its configuration no longer matches.
    pub unmatched_backfills: Vec<BackfillId>,
    pub started_at: UnixMillis,
}

impl Worker {
    /// Whether it is willing to work on the backfill: it is not draining, nor tied to another one.
    pub fn takes(&self, backfill: BackfillId) -> bool {
        self.slots > 0 && self.only_backfill.is_none_or(|only| only == backfill)
    }

    /// Whether it is willing to work on the backfill, and its configuration matches that work.
    pub(super) fn can_start(&self, backfill: BackfillId) -> bool {
        self.takes(backfill) && !self.unmatched_backfills.contains(&backfill)
    }

    /// Whether it has the planned code of this asset and of all its inputs.
    pub(super) fn has_code_for(&self, work: &AssetWork) -> bool {
        self.lineage_versions.get(&work.name) == Some(&work.code.lineage)
    }
}

impl SchedulerState {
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

    /// Removes a worker, and records its runs as lost. The caller must know that its processes are
    /// gone, because those runs may now start elsewhere.
    pub fn end_lease(&mut self, worker: WorkerId) {
        let lost: Vec<RunId> =
            self.runs.values().filter(|run| run.worker == Some(worker)).map(|run| run.id).collect();
        if let Some(Worker { host, pid, .. }) = self.worker(worker).filter(|_| !lost.is_empty()) {
            let runs = words::count(lost.len() as u64, "run");
            self.log_event(
                ENGINE,
                "lost",
                None,
                format!("the worker {host}:{pid} was lost with {runs}"),
            );
        }
        for run in lost {
            // Nobody knows when it stopped, so its time runs until the loss was noticed.
            let millis = (self.clock - self.runs[&run].started_at).max(0) as u64;
            let report = RunReport::without_results(RunEnding::Lost, "its worker died or froze");
            self.finish(worker, run, RunReport { millis, ..report });
        }
        self.next_revision();
        self.changes.workers.push(worker);
        self.workers.retain(|other| other.id != worker);
    }
}
