//! Backfills that have been launched: their state, their progress and what holds them up.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Blocker, Estimate, Run, Settings, StageStatus, Status, spelled_enum, words};
use crate::{BackfillId, RunId};

spelled_enum! {
    /// Where a backfill is in its life. It is `cancelling` until the runs that it had going have
    /// ended. One that has built all its data aside is `staged` until it is published or discarded.
    BackfillState {
        Running = "running",
        Paused = "paused",
        Cancelling = "cancelling",
        Succeeded = "succeeded",
        Failed = "failed",
        Cancelled = "cancelled",
        Staged = "staged",
    }
}

impl BackfillState {
    pub fn has_ended(self) -> bool {
        matches!(self, Self::Succeeded | Self::Failed | Self::Cancelled)
    }
}

spelled_enum! {
    /// Why a backfill is paused: a `person` paused it, it was `interrupted`, its `trial` is over,
    /// it had too many `failures` in a row, it reached its `budget`, it has a budget and a run had
    /// an `unknown_cost`, an asset's `code` changed, or the `config` no longer matches its plan.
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

/// Why a backfill is paused.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Pause {
    pub kind: PauseKind,
    /// The reason in words.
    pub message: String,
}

/// How many of a backfill's partitions are in each phase. The other fields always add up to
/// `total`.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema,
)]
pub struct Counts {
    pub total: u64,
    pub succeeded: u64,
    /// Partitions that no longer needed building when their turn came.
    pub skipped: u64,
    pub failed: u64,
    /// Partitions that cannot be built, because of a problem with an input.
    pub blocked: u64,
    pub cancelled: u64,
    pub running: u64,
    /// Partitions that have yet to run.
    pub pending: u64,
}

impl Counts {
    /// Each phase's name and count, in the order in which they are shown.
    pub fn by_phase(&self) -> [(&'static str, u64); 7] {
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

    /// The counts in words, such as `3 failed, 8 blocked`, leaving out the zeros.
    pub fn describe(&self) -> String {
        let present = self.by_phase().into_iter().filter(|(_, count)| *count > 0);
        present
            .map(|(phase, count)| format!("{} {phase}", words::number(count)))
            .collect::<Vec<_>>()
            .join(", ")
    }
}

impl std::iter::Sum for Counts {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        all.fold(Self::default(), |sum, counts| Self {
            total: sum.total + counts.total,
            succeeded: sum.succeeded + counts.succeeded,
            skipped: sum.skipped + counts.skipped,
            failed: sum.failed + counts.failed,
            blocked: sum.blocked + counts.blocked,
            cancelled: sum.cancelled + counts.cancelled,
            running: sum.running + counts.running,
            pending: sum.pending + counts.pending,
        })
    }
}

/// The options that were fixed at a launch. Each means what it does in a request. Of a backfill that
/// release 0.1.0 launched, only `ignore_upstream`, `keep_downstream` and `full_refresh` are known.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(default)]
pub struct LaunchOptions {
    pub only: Option<Vec<Status>>,
    pub all: bool,
    pub upstream: bool,
    pub downstream: bool,
    pub ignore_upstream: bool,
    pub keep_downstream: bool,
    pub full_refresh: bool,
    pub reopen: bool,
    pub stage: bool,
    pub publish: bool,
    pub batch: Option<u32>,
    pub trial: Option<u32>,
}

/// A plan that was launched, and how far it has got.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Backfill {
    /// Absent only in the answer to a launch that found nothing to do.
    pub id: Option<BackfillId>,
    pub state: BackfillState,
    pub counts: Counts,
    pub assets: Vec<String>,
    /// The selection as it was typed.
    pub partitions: String,
    pub params: BTreeMap<String, String>,
    #[serde(default)]
    pub options: LaunchOptions,
    #[serde(flatten)]
    pub settings: Settings,
    pub pause: Option<Pause>,
    /// What its runs have cost so far, in whatever unit the commands report.
    pub spend: f64,
    pub created_by: String,
    /// RFC 3339 in UTC.
    pub created_at: String,
    /// RFC 3339 in UTC. Absent until it has ended.
    pub ended_at: Option<String>,
    /// Absent unless it builds aside.
    #[serde(default)]
    pub stage: Option<StageStatus>,
}

impl Backfill {
    /// Whether nothing more will happen to it until someone acts.
    pub fn is_at_rest(&self) -> bool {
        match self.state {
            BackfillState::Paused => self.counts.running == 0,
            BackfillState::Staged => {
                !self.is_due_to_publish() && self.stage.iter().all(|stage| stage.switch.is_none())
            }
            state => state.has_ended(),
        }
    }

    /// Whether it was launched to publish by itself, is ready to, and has not been refused.
    pub fn is_due_to_publish(&self) -> bool {
        self.state == BackfillState::Staged
            && self.options.publish
            && self.stage.iter().all(|stage| stage.refusal.is_none())
    }
}

/// A backfill with what it is doing, what went wrong and what is left.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct BackfillDetail {
    #[serde(flatten)]
    pub backfill: Backfill,
    pub progress: Vec<AssetProgress>,
    /// The time and cost of the partitions that are still pending.
    pub estimate: Estimate,
    /// The time until it ends, with the runs in flight counted. Absent once it has ended, and while
    /// some of what is left has no earlier run to go by.
    #[serde(default)]
    pub seconds_left: Option<f64>,
    /// When its `hours` next let it start a run, in RFC 3339 in UTC. Absent unless it is waiting for them.
    #[serde(default)]
    pub resumes_at: Option<String>,
    pub running: Vec<Run>,
    pub waiting: Vec<Waiting>,
    /// The 100 largest groups.
    pub failures: Vec<FailureGroup>,
    pub blockers: Vec<Blocker>,
    /// What this backfill built with code that has changed since.
    pub outdated: Vec<Outdated>,
    /// How many staged partitions are out of date, so that a retry would stage them again.
    #[serde(default)]
    pub outdated_in_stage: u64,
    /// Doubts about what it built, such as that its runs left nothing at the path that is scanned.
    #[serde(default)]
    pub warnings: Vec<String>,
}

impl BackfillDetail {
    /// How many failed partitions are in none of the groups of `failures`.
    pub fn ungrouped_failures(&self) -> u64 {
        let grouped = self.failures.iter().map(|group| group.partitions).sum();
        self.backfill.counts.failed.saturating_sub(grouped)
    }
}

/// How far a backfill has got with one asset.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct AssetProgress {
    pub asset: String,
    pub counts: Counts,
    /// The code version that the backfill builds it with.
    pub version: String,
}

/// Partitions of one asset that are not running yet, and why.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Waiting {
    pub asset: String,
    pub partitions: u64,
    /// What they wait for, in words that follow "waits for", such as "the pool `warehouse` (8 of 8
    /// in use)".
    pub reason: String,
}

/// Partitions of one asset that failed from the same cause.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct FailureGroup {
    pub asset: String,
    /// The latest error among them.
    pub error: String,
    /// What their errors share, with `…` in place of keys, dates, ids and numbers.
    #[serde(default)]
    pub cause: String,
    pub partitions: u64,
    /// Those partitions, as a selection.
    pub selection: String,
    /// The same as people say them, such as "1–3 Mar 2013".
    #[serde(default)]
    pub spoken: String,
    /// The latest run among them.
    pub run: RunId,
}

/// Partitions that a backfill built with code that has changed since. To rebuild them, plan `asset`
/// and `selection` with `downstream`.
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
    /// Only backfills in one of these states. Empty means any state.
    pub states: Vec<BackfillState>,
    /// Only backfills that include this asset.
    pub asset: Option<String>,
    /// Only backfills with a lower id than this.
    pub before: Option<BackfillId>,
    /// The most backfills to return.
    pub limit: Option<u32>,
}
