//! Runs, their logs, and the workers that carry them out.

use serde::{Deserialize, Serialize};

use super::spelled_enum;
use crate::{BackfillId, OutsideRun, OutsideState, RunId, WorkerId};

spelled_enum! {
    /// Whether a run is still going, or how it ended.
    RunState {
        Running = "running",
        Succeeded = "succeeded",
        /// At least one of its partitions failed.
        Failed = "failed",
        Cancelled = "cancelled",
        /// Its worker died or froze.
        Lost = "lost",
    }
}

/// One execution of an asset's command, for adjacent partitions of one key.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Run {
    pub id: RunId,
    pub backfill: BackfillId,
    pub asset: String,
    /// The key of its first partition.
    pub first: String,
    /// The key of its last partition.
    pub last: String,
    /// How many partitions it builds.
    pub partitions: u64,
    /// 1 for a first attempt, and higher for a retry.
    pub attempt: u32,
    pub state: RunState,
    /// The code version that it runs.
    pub version: String,
    pub worker: WorkerId,
    /// RFC 3339 in UTC.
    pub started_at: String,
    /// How long it took. Absent while it runs.
    pub seconds: Option<f64>,
    pub error: Option<String>,
    /// What it cost, in whatever unit the commands report. Absent if that is not known.
    pub cost: Option<f64>,
}

impl From<&OutsideRun> for Run {
    fn from(outside: &OutsideRun) -> Self {
        Self {
            id: outside.id,
            backfill: BackfillId::default(),
            asset: outside.assets.join(", "),
            first: String::new(),
            last: String::new(),
            partitions: outside.partitions,
            attempt: 1,
            state: match outside.state {
                OutsideState::Waiting | OutsideState::Running => RunState::Running,
                OutsideState::Succeeded => RunState::Succeeded,
                OutsideState::Failed => RunState::Failed,
                OutsideState::Interrupted => RunState::Lost,
            },
            version: String::new(),
            worker: WorkerId::default(),
            started_at: outside.started_at.clone(),
            seconds: outside.seconds,
            error: outside.error.clone(),
            cost: None,
        }
    }
}

/// A run's log from some position on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Log {
    /// For an outside run, `backfill` and `worker` are 0 here.
    pub run: Run,
    /// Present if it is an outside run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub outside: Option<OutsideRun>,
    pub text: String,
    /// The position to ask for next.
    pub next: u64,
    /// True if more has been printed already than fits in one answer.
    pub has_more: bool,
}

/// How many runs and logs `gc` removed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename = "Pruned")]
pub struct PruneResult {
    pub runs: u64,
    pub logs: u64,
    /// How many backfills had their staged or replaced data dropped.
    #[serde(default)]
    pub stages: u64,
}

/// A process that carries out runs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct WorkerStatus {
    pub id: WorkerId,
    pub host: String,
    pub pid: u32,
    /// The most runs that it takes at once. It is 0 while the worker drains, which means that it
    /// finishes its runs and starts no more.
    pub slots: u32,
    /// How many runs it has now.
    pub running: u32,
    /// The one backfill that it works for. Absent if it works for any.
    pub only_backfill: Option<BackfillId>,
    /// RFC 3339 in UTC.
    pub started_at: String,
}
