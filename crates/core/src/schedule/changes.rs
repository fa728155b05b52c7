//! What the scheduler has changed in memory, and the store has yet to save.

use std::collections::BTreeMap;

use infill_wire::{RunId, RunState, WorkerId};

use super::{Claim, Event, Notification, OutsideRun, RecordedOutsideResult, RunReport};
use crate::catalog::AssetSets;
use crate::partition::{StoredSpan, Window};
use crate::status::{Build, FactChange, Marking, NewDefinition, PartitionOutcome, Revision};

/// All that has happened since the last save, apart from the progress of backfills, which each of
/// them tracks for itself.
#[derive(Debug, Default)]
pub struct Changes {
    /// The definitions that runs and marks have used for the first time.
    pub definitions: Vec<NewDefinition>,
    pub facts: Vec<FactChange>,
    /// Results for partitions whose facts are not in memory, such as those of a removed asset.
    pub unloaded_results: Vec<UnloadedResult>,
    /// The runs that were claimed, and those that passed from one worker to another.
    pub started: Vec<Claim>,
    pub ended: Vec<EndedRun>,
    pub staged_builds: Vec<super::UnsavedStagedBuild>,
    pub outside_runs: BTreeMap<RunId, OutsideRun>,
    pub outside_results: Vec<RecordedOutsideResult>,
    pub events: Vec<Event>,
    /// What webhooks have to be told.
    pub notifications: Vec<Notification>,
    pub marks: Vec<RecordedMark>,
    /// The workers that were added, updated or removed.
    pub workers: Vec<WorkerId>,
}

/// The result for one partition whose fact is not in memory, which the store applies to its own
/// row.
#[derive(Debug)]
pub struct UnloadedResult {
    pub asset: String,
    pub partition: StoredSpan,
    pub outcome: PartitionOutcome,
    pub build: Build,
}

/// A mark, as the history of each marked partition keeps it.
#[derive(Debug)]
pub struct RecordedMark {
    pub revision: Revision,
    pub marking: Marking,
    pub partitions: AssetSets,
}

/// A run whose end has been recorded, for the history of runs.
#[derive(Debug)]
pub struct EndedRun {
    pub claim: Claim,
    pub revision: Revision,
    pub state: RunState,
    pub is_staged: bool,
    pub report: RunReport,
    /// The window of each partition in the report. It is empty if the run never started.
    pub windows: Vec<Window>,
}
