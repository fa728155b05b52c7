//! Staged backfills: where one stands, what it would change, and the request that publishes it.

use serde::{Deserialize, Serialize};

use super::{Metadata, spelled_enum, words};

spelled_enum! {
    /// Which way the live data is being switched: `publishing` puts the staged data in its place, and `undoing` puts
    /// the replaced data back.
    Switch { Publishing = "publishing", Undoing = "undoing" }
}

/// What has become of the data that a backfill builds aside. Each time is RFC 3339 in UTC.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(default)]
pub struct StageStatus {
    /// The name of its schema or folder, which its runs get as `INFILL_STAGE`.
    pub name: String,
    /// When the last of it was built.
    pub staged_at: Option<String>,
    pub published_at: Option<String>,
    pub undone_at: Option<String>,
    /// Until when it can be undone. Absent unless it is published and the replaced data is still kept.
    pub undo_until: Option<String>,
    pub discarded_at: Option<String>,
    /// Present while it is being published or undone.
    pub switch: Option<Switch>,
    /// Why the last attempt to publish or undo it changed nothing.
    pub refusal: Option<String>,
}

/// Narrows a diff. The default is all that the backfill has staged.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct DiffRequest {
    /// Names or globs. One that starts with `!` leaves assets out.
    pub assets: Vec<String>,
    pub partitions: String,
}

/// How the staged data differs from the live data that it was compared with.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Diff {
    /// A hash of all that is staged, however the diff was narrowed. Send it as `expect` to publish only what was reviewed.
    pub digest: String,
    pub assets: Vec<AssetDiff>,
    /// What looks wrong, the gravest first.
    pub findings: Vec<Finding>,
}

/// The differences in one asset. Rows are null where they cannot be counted, as in a file that is not CSV, JSON lines
/// or Parquet.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct AssetDiff {
    pub asset: String,
    /// How many partitions were built and compared.
    pub partitions: u64,
    /// How many of them came out different.
    pub changed: u64,
    /// Those, as a selection.
    pub selection: String,
    pub rows_before: Option<u64>,
    pub rows_after: Option<u64>,
    /// A row that was altered counts as one added and one removed.
    pub rows_added: Option<u64>,
    pub rows_removed: Option<u64>,
    pub columns: Vec<ColumnDiff>,
    /// Some of the rows that differ. Only operators get them.
    pub samples: Vec<Sample>,
}

/// One column's figures. Those of a side that lacks the column are null, and so is a sum of what is not a number.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct ColumnDiff {
    pub name: String,
    /// Whether it holds other values than before.
    pub changed: bool,
    pub nulls_before: Option<u64>,
    pub nulls_after: Option<u64>,
    pub sum_before: Option<f64>,
    pub sum_after: Option<f64>,
}

/// A row that was removed, one that was added, or with `writes.unique` both states of one row. Each value is text or null.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Sample {
    pub partition: String,
    pub before: Option<Metadata>,
    pub after: Option<Metadata>,
}

spelled_enum! {
    /// What is suspicious: partitions `lost_rows`, a column `turned_null`, or the `shape` has changed.
    FindingKind { LostRows = "lost_rows", TurnedNull = "turned_null", Shape = "shape" }
}

/// Something in a diff that a person should look at before publishing.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Finding {
    pub kind: FindingKind,
    pub asset: String,
    /// The partitions that it is about.
    pub selection: String,
    pub message: String,
}

/// The options of a publish.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(default)]
pub struct PublishRequest {
    /// The digest of the diff that was reviewed. It is refused if what is staged has changed since.
    pub expect: Option<String>,
    /// Publishes although inputs have changed since they were read. What read them is then stale.
    pub allow_stale: bool,
}

impl Diff {
    /// Such as "31 of 43 partitions differ".
    pub fn summary(&self) -> String {
        let changed: u64 = self.assets.iter().map(|asset| asset.changed).sum();
        let compared =
            words::count(self.assets.iter().map(|asset| asset.partitions).sum(), "partition");
        format!(
            "{} of {compared} {}",
            words::number(changed),
            if changed == 1 { "differs" } else { "differ" }
        )
    }
}
