//! What a request would do, and what comes of launching it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Backfill, StatusCounts, spelled_enum};

/// Exactly what a launch would do.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Preview {
    /// A hash of the planned work. Send it as `expect` to launch only what was previewed.
    pub digest: String,
    /// The selected partitions by status, before any filter.
    pub selected: StatusCounts,
    /// How many partitions would be built. Blocked ones are not counted.
    pub partitions: u64,
    pub runs: u64,
    /// How many partitions cannot be built, because of a problem with an input.
    pub blocked: u64,
    /// Built dependants that this backfill would not bring up to date.
    pub leaves_stale: u64,
    /// How many partitions are left out because they are final.
    #[serde(default, rename = "final")]
    pub left_final: u64,
    /// For each asset that a pattern matched but that cannot be built, the reason.
    #[serde(default)]
    pub refused: Vec<String>,
    /// Why this plan cannot be staged, and what to add. Absent if the configuration allows it.
    #[serde(default)]
    pub cannot_stage: Option<String>,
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
    /// Whether it is so much work that a person who launches it is asked to confirm once more.
    pub fn is_large(&self) -> bool {
        self.runs > 1000
            || self.estimate.seconds.is_some_and(|seconds| seconds >= 3600.0)
            || self.estimate.cost.is_some_and(|cost| cost >= 10.0)
    }
}

/// The part of a plan that concerns one asset.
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
    /// The code version that would build them.
    pub version: String,
    /// The most partitions in one run.
    pub batch: u32,
    /// How long its runs would take one after another. Absent if it has no earlier run to go by.
    #[serde(default)]
    pub seconds: Option<f64>,
    /// What its runs would cost. Absent if that is not known.
    #[serde(default)]
    pub cost: Option<f64>,
}

spelled_enum! {
    /// Why a partition is in a plan.
    Reason { Selected = "selected", Downstream = "downstream", Upstream = "upstream" }
}

/// A warning about a plan.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Notice {
    pub message: String,
    /// The same without advice about options, and with dates as people say them.
    #[serde(default)]
    pub spoken: String,
    /// The option that would answer it, if there is one.
    pub fix: Option<Fix>,
}

impl Notice {
    /// A warning that no option answers, and that names no partition.
    pub fn plain(message: String) -> Self {
        Self { spoken: message.clone(), message, fix: None }
    }

    /// A warning that the option `fix` answers. `advice` says so for the command line.
    pub fn with_fix(problem: String, advice: &str, fix: Fix) -> Self {
        Self { message: format!("{problem}; {advice}"), spoken: problem, fix: Some(fix) }
    }
}

spelled_enum! {
    /// The option that answers a warning.
    Fix { Upstream = "upstream", Downstream = "downstream", Reopen = "reopen", FullRefresh = "full_refresh" }
}

/// Inputs that keep partitions of one asset from being built.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Blocker {
    /// The asset whose partitions are blocked.
    pub asset: String,
    /// How many of its partitions are blocked.
    pub blocked: u64,
    /// The asset that they read.
    pub input: String,
    /// How many partitions of `input` have the problem.
    pub inputs: u64,
    /// The inputs, as a selection.
    pub selection: String,
    pub problem: InputProblem,
    /// The inputs are final, so only a mark or a plan with `reopen` can mend them.
    #[serde(default, rename = "final")]
    pub is_final: bool,
    /// All of this in words.
    pub message: String,
    /// The same, with dates as people say them.
    #[serde(default)]
    pub spoken: String,
}

spelled_enum! {
    /// What is wrong with an input that blocks its readers.
    InputProblem {
        Missing = "missing",
        Failed = "failed",
        Stale = "stale",
        /// Fresh now, but the backfill changes what it was built from.
        LeftStale = "left_stale",
        Blocked = "blocked",
        /// Its window has not closed.
        NotYet = "not_yet",
        /// No input is at fault: it is a dbt model that a run would not restate. `input` is itself.
        NotRestatable = "not_restatable",
    }
}

/// The time and cost of some work, judged by earlier runs.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Estimate {
    /// How long it would take. Absent if that is not known.
    pub seconds: Option<f64>,
    /// What it would cost, in whatever unit the commands report. Absent if that is not known.
    pub cost: Option<f64>,
    /// How many earlier runs it rests on.
    pub runs: u64,
    /// Assets that have never run, and so are left out.
    pub unknown: Vec<String>,
    /// All of the above in a sentence.
    pub summary: String,
}

/// The backfill that a launch made. Its `id` is absent when there was nothing to do.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename = "Launched")]
pub struct LaunchedBackfill {
    /// Its `id` is absent when there was nothing to do.
    #[serde(flatten)]
    pub backfill: Backfill,
    pub warnings: Vec<String>,
    /// For each asset that a pattern matched but that cannot be built, the reason.
    #[serde(default)]
    pub refused: Vec<String>,
}

/// What came of a request to launch.
#[derive(Clone, Debug, PartialEq)]
pub enum LaunchResult {
    Launched(Box<LaunchedBackfill>),
    /// The work differs from the expected digest, so nothing was stored.
    Changed(Box<Preview>),
}
