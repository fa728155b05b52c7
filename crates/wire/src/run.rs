use serde::{Deserialize, Serialize};

use super::spelled_enum;
use crate::{BackfillId, RunId, WorkerId};

spelled_enum! {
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
    /// The keys of its first and last partitions.
    pub first: String,
    pub last: String,
    pub partitions: u64,
    pub attempt: u32,
    pub state: RunState,
    pub version: String,
    pub worker: WorkerId,
    /// RFC 3339 in UTC.
    pub started_at: String,
    /// Absent while it runs.
    pub seconds: Option<f64>,
    pub error: Option<String>,
    pub cost: Option<f64>,
}

/// A run's log from some position on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Log {
    pub run: Run,
    pub text: String,
    /// The position to ask for next.
    pub next: u64,
    /// More has been printed already than fits in one answer.
    pub has_more: bool,
}

/// What `gc` removed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Pruned {
    pub runs: u64,
    pub logs: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct WorkerStatus {
    pub id: WorkerId,
    pub host: String,
    pub pid: u32,
    /// 0 while it drains.
    pub slots: u32,
    pub running: u32,
    pub only_backfill: Option<BackfillId>,
    pub started_at: String,
}
