//! A run in flight, as the store and every worker know it.

use infill_wire::{BackfillId, Run, RunId, RunState, WorkerId};

use super::SchedulerState;
use crate::catalog::{Graph, Placement};
use crate::partition::{Span, StoredSpan};
use crate::status::{DefinitionId, Revision, RunAtEdit};
use crate::text::StableHasher;
use crate::time::{self, UnixMillis, UnixSeconds};

/// A worker's right to execute one run, which lasts as long as that worker's lease.
#[derive(Clone, Debug, PartialEq)]
pub struct Claim {
    pub id: RunId,
    pub backfill: BackfillId,
    /// Absent while the run waits for another worker to adopt it.
    pub worker: Option<WorkerId>,
    pub asset: String,
    /// The name that the asset had when the run was claimed, if it has been renamed since.
    pub claimed_as: Option<String>,
    /// Its partitions as a key and instants, which no edit of the configuration can reinterpret.
    pub window: StoredSpan,
    /// The names of its first and last partition, as people see them.
    pub first_key: String,
    pub last_key: String,
    /// How many partitions it covers.
    pub partitions: u64,
    /// Counts from 1, and goes on counting after a retry by hand.
    pub attempt: u32,
    /// The code version that it runs.
    pub version: String,
    /// The definition of the asset that it runs under.
    pub definition: DefinitionId,
    /// The instant that decided which windows were open when it was claimed. Release 0.1.0 did not
    /// record it.
    pub began_at: Option<UnixSeconds>,
    /// The revision at which it was claimed. An input that changes later leaves its result stale.
    pub began: Revision,
    pub started_at: UnixMillis,
    /// Whether it executes beside its worker, or on a system where it outlives that worker.
    pub placement: Placement,
}

impl Claim {
    /// The name by which other systems know the run. It is the same for every worker, so starting
    /// remote work twice is safe. The id alone could collide with that of another store's run, or
    /// of one from before a backup was restored.
    pub fn remote_name(&self) -> String {
        let mut hasher = StableHasher::default();
        hasher
            .add(self.claimed_as.as_ref().unwrap_or(&self.asset))
            .add(&self.first_key)
            .add(self.began.number().to_be_bytes())
            .add(self.started_at.0.to_be_bytes());
        format!("infill-{}-{}", self.id, hasher.finish_hex(5))
    }

    /// Where the run lies in the project as it was `before` an edit, if it is there at all.
    pub fn at_edit(&self, before: &Graph) -> Option<RunAtEdit> {
        let asset = before.catalog.id_of(&self.asset)?;
        Some(RunAtEdit {
            asset,
            span: before.asset(asset).space.restore(&self.window)?,
            began: self.began,
        })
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
            started_at: time::format_utc(claim.started_at.seconds()),
            seconds: None,
            error: None,
            cost: None,
        }
    }
}

impl SchedulerState {
    /// Where a run belongs: the index of its asset's work in its backfill, and its partitions.
    pub fn locate_run(&self, claim: &Claim) -> Option<(usize, Span)> {
        let backfill = self.backfills.get(&claim.backfill)?;
        let work_index = backfill.work_index_of(&claim.asset)?;
        Some((work_index, backfill.asset_work[work_index].space.restore_nearest(&claim.window)?))
    }
}
