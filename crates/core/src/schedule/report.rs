//! What a worker tells the scheduler about a run that has ended.

use infill_wire::{Metadata, RunState};

use crate::status::{PartitionOutcome, ScanFingerprint};

/// How a run came to its end, whatever became of its partitions.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum RunEnding {
    /// The command ran and ended, by itself or because it was stopped.
    Exited,
    /// Its worker died, froze or lost sight of it, so nobody knows how far it got.
    Lost,
    /// The machine could not start it, so no data was touched.
    NotStarted,
    /// It shared a call of dbt, which passed it over after a failure. No data was touched.
    HeldBack,
}

impl RunEnding {
    pub fn may_have_touched_data(self) -> bool {
        matches!(self, Self::Exited | Self::Lost)
    }
}

/// The result of one run.
#[derive(Clone, Debug)]
pub struct RunReport {
    pub ending: RunEnding,
    /// How long it ran.
    pub millis: u64,
    /// What the whole run cost, if that is known.
    pub cost: Option<f64>,
    pub error: Option<String>,
    /// Its work on another system could not be stopped, or is not known to have ended. Another
    /// attempt could then run beside it, so none starts until a person asks.
    pub may_still_be_running: bool,
    /// Its call of dbt is known to have made again every view that it dropped.
    pub has_restored_views: bool,
    /// A result for each partition, in order of time. Any that are left off the end count as
    /// interrupted.
    pub partitions: Vec<PartitionReport>,
}

/// The result of a run for one of its partitions.
#[derive(Clone, Debug)]
pub struct PartitionReport {
    pub outcome: PartitionOutcome,
    /// False if the work said that its failure will not heal, so that no attempt is spent on it.
    pub may_retry: bool,
    pub cost: Option<f64>,
    pub metadata: Metadata,
    /// What was at the partition's scanned path when the run ended, if that was looked at.
    pub files: Option<FilesLeft>,
    /// How it differs from the live data, if it was built aside.
    pub comparison: Option<Box<super::Comparison>>,
}

/// What a successful run left at a partition's scanned path.
#[derive(Clone, Debug)]
pub enum FilesLeft {
    Files {
        /// The identity of the scan whose fingerprints this one can be compared with.
        method: String,
        fingerprint: ScanFingerprint,
    },
    Nothing {
        /// Where it was looked for, for messages.
        path: String,
        /// Another partition of the asset has files, which shows that the template is right.
        others_have_files: bool,
        /// Files were seen at this partition's path before. The worker asks the store for this.
        had_files: bool,
    },
}

impl RunReport {
    /// The report of a run that said nothing about any of its partitions.
    pub fn without_results(ending: RunEnding, error: impl Into<String>) -> Self {
        Self {
            ending,
            millis: 0,
            cost: None,
            error: Some(error.into()),
            may_still_be_running: false,
            has_restored_views: false,
            partitions: Vec::new(),
        }
    }

    /// The state of the run as a whole. It has succeeded only if every partition has.
    pub fn state(&self) -> RunState {
        let outcomes = || self.partitions.iter().map(|result| &result.outcome);
        match self.ending {
            RunEnding::Lost => RunState::Lost,
            RunEnding::NotStarted | RunEnding::HeldBack => RunState::Cancelled,
            RunEnding::Exited => {
                if outcomes().any(|outcome| *outcome == PartitionOutcome::Interrupted) {
                    RunState::Cancelled
                } else if outcomes()
                    .any(|outcome| matches!(outcome, PartitionOutcome::Failed { .. }))
                {
                    RunState::Failed
                } else {
                    RunState::Succeeded
                }
            }
        }
    }
}

impl From<PartitionOutcome> for PartitionReport {
    fn from(outcome: PartitionOutcome) -> Self {
        Self {
            outcome,
            may_retry: true,
            cost: None,
            metadata: Metadata::new(),
            files: None,
            comparison: None,
        }
    }
}
