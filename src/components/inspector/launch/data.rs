//! What the Backfill tab shows.

use infill_wire::{BackfillId, Parameter};
use serde::{Deserialize, Serialize};

use crate::address::Query;
use crate::components::backfill_list::BackfillSummary;
use crate::components::{Link, Table};

/// What came of the last press of Launch, which the address reports until its next change.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct LastLaunch {
    /// The id of the backfill that it launched.
    pub backfill: Option<BackfillId>,
    /// Whether it was refused because the plan had changed.
    pub plan_had_changed: bool,
}

impl LastLaunch {
    pub fn from_query(query: &Query) -> Self {
        Self { backfill: query.parsed("launched"), plan_had_changed: query.has("changed") }
    }
}

/// The preview of a launch form.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct PlanData {
    /// The exact time that will be built.
    pub window: String,
    /// Whether the selection has materialized partitions that are rebuilt only if that is asked for.
    pub offers_rebuild: bool,
    /// The names of the planned assets, whose parameters the form has fields for. Only the server
    /// uses them.
    #[serde(skip)]
    pub assets: Vec<String>,
    /// The number of partitions and runs of each asset.
    pub work: Table,
    /// The exact partitions of each asset, as selections.
    pub partitions: Table,
    pub warnings: Vec<PlanWarning>,
    pub estimate: String,
    pub params: Vec<Parameter>,
    /// Whether its assets include a dbt model, to which alone a full refresh applies.
    pub can_refresh_fully: bool,
    /// What to add to the configuration so that it could be staged. It is empty if it can be.
    pub cannot_stage: String,
    /// How many partitions it would build.
    pub count: u64,
    /// Such as "46 partitions in 9 runs".
    pub size: String,
    /// What Launch posts: the plan's digest, a dot, and a launch key. It is empty while the backfill
    /// that was just launched from this plan is unfinished.
    pub digest: String,
    /// The question to ask before a large or costly launch.
    pub confirmation: Option<String>,
    /// The command line that asks for the same.
    pub command: String,
    /// The backfill that was just launched, if there is one.
    pub launched: Vec<BackfillSummary>,
}

/// A warning about the plan, with links that change the form so as to resolve it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct PlanWarning {
    pub text: String,
    pub fixes: Vec<Link>,
}
