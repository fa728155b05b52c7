//! Decides which run starts next, and what each event changes.
//!
//! Nothing here does I/O. The engine locks the store, brings its `SchedulerState` up to date, calls
//! one of its methods, and saves the [`Changes`] that this leaves. Every process follows those same
//! steps, which is how limits hold across processes without a leader.
//!
//! | Files | Subject |
//! |---|---|
//! | `backfill`, `asset_work` | A backfill, and the phase that each of its partitions has reached |
//! | `launch`, `controls`, `retry` | What people do to a backfill |
//! | `start` | Sharing a worker's free slots among the backfills |
//! | `search`, `readiness`, `frontier`, `limits`, `hours` | Finding one backfill's next run |
//! | `claim`, `worker`, `orphans` | Which worker holds which run |
//! | `report`, `finish` | Recording how a run ended |
//! | `guards` | Ending, pausing or resuming a backfill when nobody asked |
//! | `marks` | Recording what happened to partitions without a run |
//! | `outside` | Jobs that infill did not start: their locks and their results |
//! | `stage` | Building aside, and then publishing or undoing |
//! | `waiting` | Saying what queued work waits for |
//! | `changes`, `events` | What the store has to save |

mod asset_work;
mod backfill;
mod changes;
mod claim;
mod controls;
mod events;
mod failure_cause;
mod finish;
mod frontier;
mod guards;
mod hours;
mod launch;
mod limits;
mod marks;
mod orphans;
mod outside;
mod readiness;
mod report;
mod retry;
mod search;
mod shared_calls;
mod stage;
mod start;
mod time_left;
mod waiting;
mod worker;

use std::collections::BTreeMap;

pub use asset_work::{AssetWork, CodeVersions, Phase, ProgressEntry, StoredAssetPlan};
pub use backfill::{Backfill, BackfillProgress, LaunchRecord, UnsavedLaunch, UnsavedProgress};
pub use changes::{Changes, EndedRun, RecordedMark, UnloadedResult};
pub use claim::Claim;
pub use controls::unknown_backfill;
pub use events::{Actor, ENGINE, Event, Notification};
pub use failure_cause::failure_cause;
pub(crate) use hours::Hours;
use infill_wire::{BackfillId, OutsideState, RunId};
pub use outside::{
    AssetEdits, CodeEvidence, Hold, Obstacles, OutsideResult, OutsideRun, PlacedResult,
    RecordedOutsideResult,
};
pub use report::{FilesLeft, PartitionReport, RunEnding, RunReport};
pub use shared_calls::SharedCall;
pub use stage::{
    ColumnFigures, Comparison, OpenSwitch, Outdated, SampleRow, Side, StageRecord, StagedBuild,
    StagedPartition, UnsavedStagedBuild, Verdict, describe_diff,
};
pub use worker::Worker;

use crate::catalog::{AssetId, Graph};
use crate::partition::PartitionSet;
use crate::status::{DefinitionId, Revision, Statuses};
use crate::time::{UnixMillis, UnixSeconds};

/// All that scheduling depends on: statuses, open backfills, runs in flight and workers. It is one
/// process's copy of what the store holds, plus the changes that it has yet to save.
#[derive(Debug)]
pub struct SchedulerState {
    /// The revision of the latest event, saved or not.
    pub revision: Revision,
    /// The highest id that a run has been given.
    pub last_run: RunId,
    /// The highest id that a backfill has been given.
    pub last_backfill: BackfillId,
    /// The store's clock. It times rates and retries and dates events, but only revisions say which
    /// of two events came first.
    pub clock: UnixMillis,
    /// What that clock showed at the store's last write.
    pub written_at: UnixMillis,
    pub statuses: Statuses,
    /// The backfills that are open. One that has just ended stays until it is saved.
    pub backfills: BTreeMap<BackfillId, Backfill>,
    /// The runs in flight.
    pub runs: BTreeMap<RunId, Claim>,
    /// The outside runs that are open and hold any partition.
    pub outside_runs: BTreeMap<RunId, OutsideRun>,
    /// The workers that hold a lease.
    pub workers: Vec<Worker>,
    pub changes: Changes,
}

impl SchedulerState {
    /// The state of an empty store.
    pub fn new(graph: Graph) -> Self {
        Self {
            revision: Revision::EMPTY_STORE,
            last_run: RunId::default(),
            last_backfill: BackfillId::default(),
            clock: UnixMillis::default(),
            written_at: UnixMillis::default(),
            statuses: Statuses::new(graph),
            backfills: BTreeMap::new(),
            runs: BTreeMap::new(),
            outside_runs: BTreeMap::new(),
            workers: Vec::new(),
            changes: Changes::default(),
        }
    }

    pub fn graph(&self) -> &Graph {
        &self.statuses.graph
    }

    /// Moves to another instant. Returns whether that can have changed any status.
    pub fn set_now(&mut self, now: UnixSeconds) -> bool {
        let resized = self.statuses.set_now(now);
        if resized {
            self.backfills.values_mut().for_each(Backfill::forget_readiness);
        }
        resized
    }

    /// The partitions of an asset that open backfills have yet to start.
    pub fn queued(&self, asset: AssetId) -> PartitionSet {
        self.at_phases(asset, &[Phase::Pending, Phase::Backoff])
    }

    /// The partitions of an asset that are being built now, by any backfill or outside run.
    pub fn running(&self, asset: AssetId) -> PartitionSet {
        let mut running = self.at_phases(asset, &[Phase::Running]);
        let name = &self.graph().asset(asset).spec.name;
        for run in self.outside_runs.values().filter(|run| run.state == OutsideState::Running) {
            if run.holds.iter().any(|hold| hold.asset == *name) {
                running.add(run.held(self.graph()).get(asset));
            }
        }
        running
    }

    fn at_phases(&self, asset: AssetId, phases: &[Phase]) -> PartitionSet {
        let mut set = PartitionSet::default();
        // A staged backfill leaves the live partitions alone.
        let direct = self.backfills.values().filter(|backfill| !backfill.is_staged());
        for work in direct.filter_map(|backfill| backfill.work_on(asset)) {
            phases.iter().for_each(|phase| set.add(work.at(*phase)));
        }
        set
    }

    /// Takes a new revision for an event. Other processes notice a write by its higher revision, so
    /// every change that they must see takes one.
    pub fn next_revision(&mut self) -> Revision {
        self.revision = self.revision.next();
        self.revision
    }

    /// The id of today's definition of a loaded asset. If the store lacks it, it is added to the
    /// changes under a new revision.
    fn store_definition(&mut self, asset: AssetId) -> DefinitionId {
        let new_id = DefinitionId::stored_at(self.revision.next());
        let (id, new) = self.statuses.current_definition(asset, new_id);
        if let Some(new) = new {
            self.next_revision();
            self.changes.definitions.push(new);
        }
        id
    }
}

#[cfg(test)]
mod tests;
