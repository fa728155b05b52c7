use serde::{Deserialize, Serialize};

/// What the configuration says of an asset.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct AssetDefinition {
    pub asset: String,
    pub description: Option<String>,
    pub tags: Vec<String>,
    /// Its axes, in words.
    pub partitions: String,
    pub timezone: Option<String>,
    pub version: String,
    /// It is never run.
    pub source: bool,
    pub upstream: Vec<String>,
    pub downstream: Vec<String>,
    pub params: Vec<Parameter>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Parameter {
    pub name: String,
    pub default: String,
    pub description: Option<String>,
    /// Empty unless it is restricted to some.
    pub choices: Vec<String>,
    /// What a value must be, in words. Absent if it may be anything.
    pub rule: Option<String>,
}
