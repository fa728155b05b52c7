use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Blocker, Estimate, Run, Settings, spelled_enum, words};
use crate::{BackfillId, RunId};

spelled_enum! {
    BackfillState {
        Running = "running",
        Paused = "paused",
        Cancelling = "cancelling",
        Succeeded = "succeeded",
        Failed = "failed",
        Cancelled = "cancelled",
    }
}

impl BackfillState {
    pub fn has_ended(self) -> bool {
        matches!(self, Self::Succeeded | Self::Failed | Self::Cancelled)
    }
}

spelled_enum! {
    PauseKind {
        Person = "person",
        /// `infill run` was stopped by a signal.
        Interrupted = "interrupted",
        Trial = "trial",
        Failures = "failures",
        Budget = "budget",
        UnknownCost = "unknown_cost",
        Code = "code",
        Config = "config",
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Pause {
    pub kind: PauseKind,
    pub message: String,
}

/// Partitions. The other fields always add up to `total`.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema,
)]
pub struct Counts {
    pub total: u64,
    pub succeeded: u64,
    pub skipped: u64,
    pub failed: u64,
    pub blocked: u64,
    pub cancelled: u64,
    pub running: u64,
    pub pending: u64,
}

impl Counts {
    pub fn by_stage(&self) -> [(&'static str, u64); 7] {
        [
            ("succeeded", self.succeeded),
            ("skipped", self.skipped),
            ("failed", self.failed),
            ("blocked", self.blocked),
            ("cancelled", self.cancelled),
            ("running", self.running),
            ("pending", self.pending),
        ]
    }

    /// `3 failed, 8 blocked`, leaving out the zeros.
    pub fn describe(&self) -> String {
        let present = self.by_stage().into_iter().filter(|(_, count)| *count > 0);
        present
            .map(|(stage, count)| format!("{} {stage}", words::number(count)))
            .collect::<Vec<_>>()
            .join(", ")
    }
}

impl std::iter::Sum for Counts {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        all.fold(Self::default(), |sum, it| Self {
            total: sum.total + it.total,
            succeeded: sum.succeeded + it.succeeded,
            skipped: sum.skipped + it.skipped,
            failed: sum.failed + it.failed,
            blocked: sum.blocked + it.blocked,
            cancelled: sum.cancelled + it.cancelled,
            running: sum.running + it.running,
            pending: sum.pending + it.pending,
        })
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Backfill {
    pub id: Option<BackfillId>,
    pub state: BackfillState,
    pub counts: Counts,
    pub assets: Vec<String>,
    /// The selection as it was typed.
    pub partitions: String,
    pub params: BTreeMap<String, String>,
    #[serde(flatten)]
    pub settings: Settings,
    pub pause: Option<Pause>,
    pub spend: f64,
    pub created_by: String,
    /// RFC 3339 in UTC.
    pub created_at: String,
    pub ended_at: Option<String>,
}

impl Backfill {
    /// Nothing more will happen to it until someone acts.
    pub fn is_at_rest(&self) -> bool {
        self.state.has_ended() || (self.state == BackfillState::Paused && self.counts.running == 0)
    }
}

/// A backfill with what it is doing, what went wrong and what is left.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct BackfillDetail {
    #[serde(flatten)]
    pub backfill: Backfill,
    pub progress: Vec<AssetProgress>,
    /// For the pending partitions.
    pub estimate: Estimate,
    pub running: Vec<Run>,
    pub waiting: Vec<Waiting>,
    pub failures: Vec<FailureGroup>,
    pub blockers: Vec<Blocker>,
    /// What this backfill built with code that has changed since.
    pub outdated: Vec<Outdated>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct AssetProgress {
    pub asset: String,
    pub counts: Counts,
    pub version: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Waiting {
    pub asset: String,
    pub partitions: u64,
    /// Completes "waits for", as in "the pool `warehouse` (8 of 8 in use)".
    pub reason: String,
}

/// Partitions of one asset that failed with the same message.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct FailureGroup {
    pub asset: String,
    pub error: String,
    pub partitions: u64,
    pub selection: String,
    /// The latest run among them.
    pub run: RunId,
}

/// Planning `asset` and `selection` with downstream rebuilds it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Outdated {
    pub asset: String,
    pub partitions: u64,
    pub selection: String,
}

/// Narrows and pages a list of backfills, newest first.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(default)]
pub struct BackfillFilter {
    /// Empty is any.
    pub states: Vec<BackfillState>,
    pub asset: Option<String>,
    /// Only lower ids.
    pub before: Option<BackfillId>,
    pub limit: Option<u32>,
}
