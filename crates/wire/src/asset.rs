//! Assets and their parameters, as the configuration defines them.

use serde::{Deserialize, Serialize};

/// What the configuration says of an asset.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct AssetDefinition {
    pub asset: String,
    pub description: Option<String>,
    pub tags: Vec<String>,
    /// Its axes in words, such as "daily × 3 keys".
    pub partitions: String,
    /// The IANA zone of its time axis.
    pub timezone: Option<String>,
    /// Its current code version.
    pub version: String,
    /// True for an asset that has no way to be built, and so is never run.
    pub source: bool,
    /// The assets that it reads.
    pub upstream: Vec<String>,
    /// The assets that read it.
    pub downstream: Vec<String>,
    pub params: Vec<Parameter>,
    /// The earlier names whose history it takes over.
    #[serde(default)]
    pub was: Vec<String>,
    /// How many seconds after its window ends a partition becomes final. Absent if none ever does.
    #[serde(default)]
    pub final_after_seconds: Option<u64>,
    /// How many seconds after its window ends a partition ceases to exist. Absent if none ever does.
    #[serde(default)]
    pub keep_seconds: Option<u64>,
    /// The name of the calendar whose days it has. Absent if it has every day.
    #[serde(default)]
    pub calendar: Option<String>,
    /// The names of its key axes. Empty if it has none, or one without a name.
    #[serde(default)]
    pub axes: Vec<String>,
}

/// A value that a backfill may set for the assets that declare it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Parameter {
    pub name: String,
    /// Its value in a backfill that sets none.
    pub default: String,
    pub description: Option<String>,
    /// The values that it may take. Empty unless it is restricted to a list.
    pub choices: Vec<String>,
    /// What a value must be, in words. Absent if it may be anything.
    pub rule: Option<String>,
}
