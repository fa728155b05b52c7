use serde::{Deserialize, Serialize};

use super::{spelled_enum, words};
use crate::{BackfillId, RunId};

/// What a command reported about a partition, such as its number of rows.
pub type Metadata = serde_json::Map<String, serde_json::Value>;

spelled_enum! {
    Status { Materialized = "materialized", Stale = "stale", Failed = "failed", Missing = "missing" }
}

spelled_enum! {
    /// Why a partition is stale. The first that applies is the one shown.
    Cause { Interrupted = "interrupted", Marked = "marked", Code = "code", Upstream = "upstream" }
}

spelled_enum! {
    Mark { Materialized = "materialized", Stale = "stale", Missing = "missing" }
}

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema,
)]
pub struct StatusCounts {
    pub total: u64,
    pub materialized: u64,
    pub stale: u64,
    pub failed: u64,
    pub missing: u64,
}

impl std::ops::AddAssign for StatusCounts {
    fn add_assign(&mut self, other: Self) {
        self.total += other.total;
        self.materialized += other.materialized;
        self.stale += other.stale;
        self.failed += other.failed;
        self.missing += other.missing;
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct AssetStatus {
    pub asset: String,
    #[serde(flatten)]
    pub counts: StatusCounts,
    /// The asset from oldest to newest in equal steps, each with the worst status in it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub strip: Vec<Status>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct PartitionRow {
    pub key: String,
    /// RFC 3339 in UTC; absent without a time axis.
    pub start: Option<String>,
    pub end: Option<String>,
    pub status: Status,
    pub cause: Option<Cause>,
}

/// Everything known about one partition.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Why {
    pub asset: String,
    #[serde(flatten)]
    pub partition: PartitionRow,
    /// The window in the asset's own zone, in words.
    pub window: Option<String>,
    /// The status and its root cause in one sentence.
    pub explanation: String,
    /// From this partition to the root cause of its staleness; empty unless it is stale.
    pub chain: Vec<CauseLink>,
    /// That of the last good build.
    pub metadata: Metadata,
    pub upstream: Vec<Neighbours>,
    pub downstream: Vec<Neighbours>,
    /// Newest first.
    pub history: Vec<HistoryEntry>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct CauseLink {
    pub asset: String,
    pub key: String,
    /// A selection of just this partition.
    pub selection: String,
    /// What is true of it, such as "was rebuilt by backfill 12".
    pub what: String,
    pub backfill: Option<BackfillId>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Neighbours {
    pub asset: String,
    pub count: u64,
    pub first: Option<String>,
    pub last: Option<String>,
    pub selection: String,
    pub statuses: StatusCounts,
}

/// An attempt to build a partition, or a mark on it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct HistoryEntry {
    /// RFC 3339 in UTC.
    pub at: String,
    /// `materialized`, `failed`, `interrupted`, or `marked` and the mark.
    pub what: String,
    /// Who made the mark.
    pub by: Option<String>,
    pub backfill: Option<BackfillId>,
    pub run: Option<RunId>,
    pub attempt: Option<u32>,
    pub version: Option<String>,
    pub seconds: Option<f64>,
    pub error: Option<String>,
    pub data_version: Option<String>,
    pub metadata: Metadata,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Marked {
    pub partitions: u64,
    /// Dependants of the marked partitions that are stale afterwards.
    pub leaves_stale: u64,
    pub warnings: Vec<String>,
}

/// An asset's key axis.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct KeyList {
    pub asset: String,
    pub keys: Vec<String>,
    /// When `keys_from` last succeeded.
    pub refreshed_at: Option<String>,
    /// Why its latest attempt failed.
    pub error: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Scanned {
    pub digest: String,
    /// False for a dry run.
    pub recorded: bool,
    pub assets: Vec<ScannedAsset>,
    /// Dependants that are fresh before it and stale after.
    pub leaves_stale: u64,
    pub warnings: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct ScannedAsset {
    pub asset: String,
    pub found: u64,
    /// Missing until now.
    pub new: u64,
    /// Their fingerprints differ from the last scan's.
    pub changed: u64,
    pub vanished: u64,
    /// All of the last three, as a selection.
    pub selection: String,
}

impl Scanned {
    pub fn has_news(&self) -> bool {
        self.assets.iter().any(|it| it.new + it.changed + it.vanished > 0)
    }

    /// One sentence.
    pub fn summary(&self) -> String {
        let sum = |count: fn(&ScannedAsset) -> u64| self.assets.iter().map(count).sum();
        let found = words::count(sum(|it| it.found), "partition");
        let [new, changed, vanished] =
            [sum(|it| it.new), sum(|it| it.changed), sum(|it| it.vanished)].map(words::number);
        let (verb, stale) = (
            if self.recorded { "That leaves" } else { "Recording that would leave" },
            words::count(self.leaves_stale, "dependant"),
        );
        match self.has_news() {
            true => format!(
                "Found {found}: {new} new, {changed} changed and {vanished} vanished. {verb} {stale} stale."
            ),
            false => format!("Found {found}, and no change."),
        }
    }
}
