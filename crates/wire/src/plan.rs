use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Backfill, StatusCounts, spelled_enum};

/// Exactly what a launch would do.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Preview {
    pub digest: String,
    /// The selected partitions by status, before any filter.
    pub selected: StatusCounts,
    /// Leaves out the blocked.
    pub partitions: u64,
    pub runs: u64,
    pub blocked: u64,
    /// Built dependants that this backfill would not bring up to date.
    pub leaves_stale: u64,
    pub assets: Vec<PlannedAsset>,
    pub blockers: Vec<Blocker>,
    pub estimate: Estimate,
    /// The parameters that the planned assets declare, with their values.
    pub params: BTreeMap<String, String>,
    pub warnings: Vec<String>,
    /// The same warnings, each with its remedy.
    pub notices: Vec<Notice>,
}

impl Preview {
    /// A person who launches it is asked once more.
    pub fn is_large(&self) -> bool {
        self.runs > 1000
            || self.estimate.seconds.is_some_and(|seconds| seconds >= 3600.0)
            || self.estimate.cost.is_some_and(|cost| cost >= 10.0)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct PlannedAsset {
    pub asset: String,
    pub partitions: u64,
    pub runs: u64,
    pub blocked: u64,
    /// The partitions that will run, as a selection.
    pub selection: String,
    /// The half-open window that they span in the asset's zone, in words.
    pub window: Option<String>,
    /// How many partitions are there for each reason.
    pub reasons: BTreeMap<Reason, u64>,
    pub version: String,
    pub batch: u32,
}

spelled_enum! {
    /// Why a partition is in a plan.
    Reason { Selected = "selected", Downstream = "downstream", Upstream = "upstream" }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Notice {
    pub message: String,
    pub fix: Option<Fix>,
}

spelled_enum! {
    /// The option that answers a warning.
    Fix { Upstream = "upstream", Downstream = "downstream" }
}

/// Inputs that keep partitions of one asset from being built.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Blocker {
    pub asset: String,
    pub blocked: u64,
    pub input: String,
    pub inputs: u64,
    /// The inputs, as a selection.
    pub selection: String,
    pub problem: InputProblem,
    pub message: String,
}

spelled_enum! {
    InputProblem {
        Missing = "missing",
        Failed = "failed",
        Stale = "stale",
        /// Fresh now, but the backfill changes what it was built from.
        LeftStale = "left_stale",
        Blocked = "blocked",
        /// Its window has not closed.
        NotYet = "not_yet",
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Estimate {
    pub seconds: Option<f64>,
    pub cost: Option<f64>,
    /// How many earlier runs it rests on.
    pub runs: u64,
    /// Assets that have never run, and so are left out.
    pub unknown: Vec<String>,
    /// All of the above in a sentence.
    pub summary: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Launched {
    /// Its `id` is absent when there was nothing to do.
    #[serde(flatten)]
    pub backfill: Backfill,
    pub warnings: Vec<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Launch {
    Launched(Box<Launched>),
    /// The work differs from the expected digest, so nothing was stored.
    Changed(Box<Preview>),
}
