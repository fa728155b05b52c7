//! What a worker tells the scheduler about a run that has ended.

use infill_wire::{Metadata, RunState};

use crate::status::Outcome;

/// How a run came to its end, whatever became of its partitions.
#[derive(Clone, Copy, Debug, PartialEq)]
// RENAME: RunEnding
pub enum Ending {
    /// The command ran and ended, by itself or because it was stopped.
    Exited,
    /// Its worker died, froze or lost sight of it, so nobody knows how far it got.
    Lost,
    /// The machine could not start it, so no data was touched.
    NotStarted,
}

/// The result of one run.
#[derive(Clone, Debug)]
// RENAME: RunReport
pub struct Report {
    pub ending: Ending,
    /// How long it ran.
    pub millis: u64,
    /// What the whole run cost, if that is known.
    pub cost: Option<f64>,
    pub error: Option<String>,
    /// A result for each partition, in order of time. Any that are left off the end count as
    /// interrupted.
    pub partitions: Vec<PartitionReport>,
}

/// The result of a run for one of its partitions.
#[derive(Clone, Debug)]
pub struct PartitionReport {
    pub outcome: Outcome,
    pub cost: Option<f64>,
    pub metadata: Metadata,
}

impl Report {
    /// The report of a run that said nothing about any of its partitions.
    pub fn without_results(ending: Ending, error: impl Into<String>) -> Self {
        Self { ending, millis: 0, cost: None, error: Some(error.into()), partitions: Vec::new() }
    }

    /// The state of the run as a whole. It has succeeded only if every partition has.
    pub fn state(&self) -> RunState {
        let outcomes = || self.partitions.iter().map(|result| &result.outcome);
        match self.ending {
            Ending::Lost => RunState::Lost,
            Ending::NotStarted => RunState::Cancelled,
            Ending::Exited => {
                if outcomes().any(|outcome| *outcome == Outcome::Interrupted) {
                    RunState::Cancelled
                } else if outcomes().any(|outcome| matches!(outcome, Outcome::Failed { .. })) {
                    RunState::Failed
                } else {
                    RunState::Succeeded
                }
            }
        }
    }
}

impl From<Outcome> for PartitionReport {
    fn from(outcome: Outcome) -> Self {
        Self { outcome, cost: None, metadata: Metadata::new() }
    }
}
