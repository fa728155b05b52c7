//! The statuses of partitions, the reasons for them, and the results of marks and scans.

use serde::{Deserialize, Serialize};

use super::{spelled_enum, words};
use crate::{BackfillId, RunId};

/// What a command reported about a partition, such as its number of rows.
pub type Metadata = serde_json::Map<String, serde_json::Value>;

spelled_enum! {
    /// A partition is `materialized` if it is built and up to date, `stale` if it is built and
    /// needs a rebuild, `failed` if its latest finished attempt failed, and `missing` if it was never built
    /// or was wiped.
    Status { Materialized = "materialized", Stale = "stale", Failed = "failed", Missing = "missing" }
}

spelled_enum! {
    /// Why a partition is stale: a rebuild was `interrupted`, someone `marked` it stale, it was
    /// built with other `code`, its `inputs` are no longer the ones that it was built from, it is
    /// `partial` because it was built before its window closed, or an input `upstream` changed or
    /// is stale. The first that applies is the one shown.
    Cause {
        Interrupted = "interrupted",
        Marked = "marked",
        Code = "code",
        Inputs = "inputs",
        Partial = "partial",
        Upstream = "upstream",
    }
}

spelled_enum! {
    /// A status that is given to partitions without running anything. `empty` is materialized with
    /// no data.
    Mark { Materialized = "materialized", Stale = "stale", Missing = "missing", Empty = "empty" }
}

/// How many partitions have each status. The other fields add up to `total`.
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

/// How many of an asset's partitions have each status.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct AssetStatus {
    pub asset: String,
    #[serde(flatten)]
    pub counts: StatusCounts,
    /// The asset from oldest to newest in equal steps, each with the worst status in it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub strip: Vec<Status>,
    /// Why the asset cannot be built, or soon will not be.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub warning: Option<String>,
}

/// One partition and its status.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct PartitionRow {
    pub key: String,
    /// The start of its window, in RFC 3339 in UTC. Absent without a time axis.
    pub start: Option<String>,
    /// The end of its window, which is excluded, in the same form.
    pub end: Option<String>,
    pub status: Status,
    /// Why it is stale. Absent unless it is.
    pub cause: Option<Cause>,
    /// It was built, and rightly has no data.
    #[serde(default)]
    pub empty: bool,
    /// It is past its asset's `final_after`, so a plan leaves it out unless it has `reopen`.
    #[serde(default, rename = "final")]
    pub is_final: bool,
}

/// Everything known about one partition.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename = "Why")]
pub struct PartitionExplanation {
    pub asset: String,
    #[serde(flatten)]
    pub partition: PartitionRow,
    /// The window in the asset's own zone, in words.
    pub window: Option<String>,
    /// The status and its root cause in one sentence.
    pub explanation: String,
    /// From this partition to the root cause of its staleness; empty unless it is stale.
    pub chain: Vec<CauseLink>,
    /// How the code that built the last partition of `chain` differs from today's. It is empty
    /// unless that is the root cause, and for a caller who is not an operator.
    #[serde(default)]
    pub code_change: Vec<CodeChange>,
    /// The metadata of its last good build.
    pub metadata: Metadata,
    /// The partitions that it reads.
    pub upstream: Vec<Neighbours>,
    /// The partitions that read it.
    pub downstream: Vec<Neighbours>,
    /// Its attempts and marks, newest first.
    pub history: Vec<HistoryEntry>,
}

/// How one file or setting differs between the code that built a partition and today's.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct CodeChange {
    /// A file, or a key of `infill.toml`.
    pub path: String,
    /// A unified diff with secrets masked. For a large or binary file it is one sentence instead.
    pub diff: String,
}

/// One partition on the way from a stale partition to the root cause of its staleness.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct CauseLink {
    pub asset: String,
    pub key: String,
    /// The key as people say it, such as "13 Feb 2013 for EWR".
    #[serde(default)]
    pub spoken: String,
    /// A selection of just this partition.
    pub selection: String,
    /// What is true of it, such as "was rebuilt by backfill 12".
    pub what: String,
    pub backfill: Option<BackfillId>,
}

/// The partitions of one asset that a partition reads, or is read by.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Neighbours {
    pub asset: String,
    /// What is read, such as "the month to date", if the dependency counts in a unit of the calendar.
    #[serde(default)]
    pub reads: Option<String>,
    pub count: u64,
    /// The key of the first of them.
    pub first: Option<String>,
    /// The key of the last of them.
    pub last: Option<String>,
    /// All of them, as a selection.
    pub selection: String,
    pub statuses: StatusCounts,
}

/// An attempt to build a partition, or a mark on it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct HistoryEntry {
    /// RFC 3339 in UTC.
    pub at: String,
    /// For a run: `materialized`, `empty`, `failed` or `interrupted`. Otherwise `marked` and the
    /// mark, `accepted`, or what a scan saw: `changed` or `found again`.
    pub what: String,
    /// Who made the mark.
    pub by: Option<String>,
    /// Why they made it, if they said.
    #[serde(default)]
    pub reason: Option<String>,
    pub backfill: Option<BackfillId>,
    pub run: Option<RunId>,
    /// For an outside run, how infill heard of it. Its `what` is `changed` if it wrote only a part of the window.
    #[serde(default)]
    pub source: Option<crate::OutsideSource>,
    /// For an outside run, its page in the system that ran it.
    #[serde(default)]
    pub link: Option<String>,
    pub attempt: Option<u32>,
    /// The code version.
    pub version: Option<String>,
    /// How long the run took.
    pub seconds: Option<f64>,
    pub error: Option<String>,
    /// The version of the data, if one was reported. A rebuild that reports the same one leaves
    /// dependants fresh.
    pub data_version: Option<String>,
    pub metadata: Metadata,
}

/// What a mark did.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename = "Marked")]
pub struct MarkResult {
    /// How many partitions were marked.
    pub partitions: u64,
    /// Dependants of the marked partitions that are stale afterwards.
    pub leaves_stale: u64,
    /// Nothing was recorded.
    #[serde(default)]
    pub dry_run: bool,
    pub warnings: Vec<String>,
}

impl MarkResult {
    /// What a mark as `mark` did, in words for the command line and the dashboard.
    pub fn summary(&self, mark: Mark) -> String {
        let count = words::count(self.partitions, "partition");
        let stale = words::count(self.leaves_stale, "dependant");
        if self.dry_run {
            format!("This would mark {count} as {mark}, and leave {stale} stale.")
        } else {
            format!("Marked {count} as {mark}, which leaves {stale} stale.")
        }
    }
}

/// What accepting did.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename = "Accepted")]
pub struct AcceptResult {
    /// How many partitions were accepted. Those with nothing to accept are not counted.
    pub partitions: u64,
    /// How many of them are stale all the same, from another cause.
    pub still_stale: u64,
    /// Nothing was recorded.
    pub dry_run: bool,
    pub warnings: Vec<String>,
}

impl AcceptResult {
    /// The result in words, for the command line and the dashboard.
    pub fn summary(&self) -> String {
        if self.partitions == 0 {
            return "Nothing to accept: no selected partition is stale by its code or its inputs."
                .to_owned();
        }
        let verb = if self.dry_run { "This would accept" } else { "Accepted" };
        let accepted = format!("{verb} {}.", words::count(self.partitions, "partition"));
        match self.still_stale {
            0 => accepted,
            1 => format!("{accepted} 1 of them stays stale, from another cause."),
            many => {
                format!(
                    "{accepted} {} of them stay stale, from another cause.",
                    words::number(many)
                )
            }
        }
    }
}

/// An asset's key axis.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct KeyList {
    pub asset: String,
    /// With named axes, each has its values in their order, with bars between them.
    pub keys: Vec<String>,
    /// The names of its axes. Empty if it has one without a name.
    #[serde(default)]
    pub axes: Vec<String>,
    /// By key, for those that do not last as long as the asset.
    #[serde(default)]
    pub lifetimes: std::collections::BTreeMap<String, KeyLifetime>,
    /// When `keys_from` last succeeded.
    pub refreshed_at: Option<String>,
    /// Why its latest attempt failed.
    pub error: Option<String>,
}

/// The time during which a key exists, as dates or times in its asset's zone.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct KeyLifetime {
    pub start: Option<String>,
    /// This is excluded.
    pub end: Option<String>,
}

/// What a scan found.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename = "Scanned")]
pub struct ScanResult {
    /// A hash of the findings. Send it as `expect` to record only what a dry run showed.
    pub digest: String,
    /// False for a dry run.
    pub recorded: bool,
    pub assets: Vec<ScannedAsset>,
    /// How many dependants are fresh before the scan is recorded and stale after.
    pub leaves_stale: u64,
    pub warnings: Vec<String>,
    /// The assets whose scans failed. It is empty unless the request has `keep_going`.
    #[serde(default)]
    pub failures: Vec<ScanFailure>,
}

/// An asset whose scan failed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct ScanFailure {
    pub asset: String,
    pub error: String,
    /// When its scans began to fail, in RFC 3339 in UTC. Absent in the answer to a scan.
    pub since: Option<String>,
}

/// What a scan found of one asset, in numbers of partitions.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct ScannedAsset {
    pub asset: String,
    /// All the partitions that are there.
    pub found: u64,
    /// Those that were missing until now.
    pub new: u64,
    /// Those whose fingerprints differ from the last scan's.
    pub changed: u64,
    /// Those that were there, and are no longer.
    pub vanished: u64,
    /// Those that had vanished, and are back as they were.
    #[serde(default)]
    pub returned: u64,
    /// All but the unchanged partitions, as a selection.
    pub selection: String,
}

impl ScanResult {
    /// Whether any partition is new, changed, vanished or back.
    pub fn has_changes(&self) -> bool {
        self.assets
            .iter()
            .any(|asset| asset.new + asset.changed + asset.vanished + asset.returned > 0)
    }

    /// The findings in words, for the command line and the dashboard.
    pub fn summary(&self) -> String {
        let sum = |count: fn(&ScannedAsset) -> u64| self.assets.iter().map(count).sum();
        let found = words::count(sum(|asset| asset.found), "partition");
        let [new, changed, vanished] =
            [sum(|asset| asset.new), sum(|asset| asset.changed), sum(|asset| asset.vanished)]
                .map(words::number);
        if !self.has_changes() {
            return format!("Found {found}, and no change.");
        }
        let verb = if self.recorded { "That leaves" } else { "Recording that would leave" };
        let stale = words::count(self.leaves_stale, "dependant");
        let returned = match sum(|asset| asset.returned) {
            0 => String::new(),
            returned => format!("{} back unchanged, ", words::number(returned)),
        };
        format!(
            "Found {found}: {returned}{new} new, {changed} changed and {vanished} vanished. {verb} {stale} stale."
        )
    }
}
