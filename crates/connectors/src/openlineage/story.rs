//! What the events of one run add up to. It is the same in whatever order, and however often, they come.

use std::collections::BTreeSet;

use infill_core::status::{ClockTimes, PartitionOutcome};
use infill_core::time::{UnixMillis, UnixSeconds};
use serde::{Deserialize, Serialize};

use crate::context::SUCCESS;

/// A streaming job may name new outputs for ever.
const MAX_OUTPUTS: usize = 5000;

/// It is stored as JSON with its outside run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Story {
    /// The runs under one parent have one clock, since that parent puts them in order.
    pub clock: i64,
    pub family: i64,
    /// The times of its earliest and latest events.
    pub first_at: UnixMillis,
    pub last_at: UnixMillis,
    pub has_start: bool,
    pub ending: Option<(Ending, UnixMillis)>,
    pub nominal_time: Option<[UnixSeconds; 2]>,
    pub outputs: BTreeSet<Output>,
    pub error: Option<String>,
    pub link: Option<String>,
    /// The Airflow DAG that it is a task of.
    pub dag: Option<String>,
    /// The names of infill's own runs and of tracked jobs that occur in its events.
    pub mentions: BTreeSet<String>,
}

/// If a run is said to have ended in two ways, the later in this list is believed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Ending {
    Completed,
    /// Airflow skipped the task, which only the end of its DAG run says.
    Skipped,
    Aborted,
    Failed,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Output {
    pub namespace: String,
    pub name: String,
}

impl Story {
    pub fn with(mut self, later: Self) -> Self {
        self.outputs
            .extend(later.outputs.into_iter().take(MAX_OUTPUTS.saturating_sub(self.outputs.len())));
        self.mentions.extend(
            later.mentions.into_iter().take(MAX_OUTPUTS.saturating_sub(self.mentions.len())),
        );
        Self {
            first_at: self.first_at.min(later.first_at),
            last_at: self.last_at.max(later.last_at),
            has_start: self.has_start || later.has_start,
            ending: self.ending.max(later.ending),
            nominal_time: self.nominal_time.or(later.nominal_time),
            error: self.error.or(later.error),
            link: self.link.or(later.link),
            dag: self.dag.or(later.dag),
            ..self
        }
    }

    /// While the run goes on, it ends with its latest event.
    pub fn times(&self) -> ClockTimes {
        ClockTimes {
            clock: self.clock,
            began_at: self.first_at,
            ended_at: self.ending.map_or(self.last_at, |(_, at)| at),
        }
    }

    /// Returns `None` while the run goes on.
    pub fn outcome(&self) -> Option<PartitionOutcome> {
        Some(match self.ending?.0 {
            Ending::Completed => SUCCESS,
            Ending::Skipped => PartitionOutcome::Failed {
                error: "Airflow skipped the task, so it may have written nothing".to_owned(),
            },
            Ending::Aborted => PartitionOutcome::Interrupted,
            Ending::Failed => PartitionOutcome::Failed {
                error: self.error.clone().unwrap_or_else(|| "it reported a failure".to_owned()),
            },
        })
    }
}
