use serde::{Deserialize, Serialize};

use super::spelled_enum;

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
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Run {
    pub id: i64,
    pub backfill: i64,
    pub asset: String,
    /// The keys of its first and last partitions.
    pub first: String,
    pub last: String,
    pub partitions: u64,
    pub attempt: u32,
    pub state: RunState,
    pub version: String,
    pub worker: i64,
    /// RFC 3339 in UTC.
    pub started_at: String,
    /// Absent while it runs.
    pub seconds: Option<f64>,
    pub error: Option<String>,
    pub cost: Option<f64>,
}

/// A run's log from some position on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Log {
    pub run: Run,
    pub text: String,
    /// The position to ask for next.
    pub next: u64,
}

/// What `gc` removed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Pruned {
    pub runs: u64,
    pub logs: u64,
}
