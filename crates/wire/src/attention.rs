//! The root causes of what is wrong in a project.

use serde::{Deserialize, Serialize};

use super::spelled_enum;
use crate::RunId;

spelled_enum! {
    /// What is wrong. The asset's latest `scan` failed; partitions `failed`; an input that others need
    /// is `missing`; an input `changed` after it was read; or partitions are stale by a cause of their
    /// own, which is `code`, `inputs`, `interrupted`, `marked` or `partial`.
    ProblemKind {
        Scan = "scan",
        Failed = "failed",
        Interrupted = "interrupted",
        Code = "code",
        Inputs = "inputs",
        Changed = "changed",
        Marked = "marked",
        Partial = "partial",
        Missing = "missing",
    }
}

/// The root causes that no running backfill is repairing.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Attention {
    /// How many there are, which may be more than `problems` holds.
    pub total: u64,
    /// The gravest kinds first, and within a kind in dependency order.
    pub problems: Vec<Problem>,
}

/// One root cause in one asset.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename = "RootCause")]
pub struct Problem {
    pub kind: ProblemKind,
    pub asset: String,
    /// What is wrong, in words that follow the asset's name, such as "failed on 13 Feb 2013".
    pub summary: String,
    /// The latest error, the files that changed, or what happened to the newest of the partitions.
    pub detail: String,
    /// When that happened, in RFC 3339 in UTC, if it is known.
    pub at: Option<String>,
    /// The run whose log has the latest error.
    pub run: Option<RunId>,
    /// How many partitions of the asset it concerns. It is 0 for a scan.
    pub partitions: u64,
    /// Those partitions as a selection or, if they are very scattered, the range that holds them.
    pub selection: String,
    /// How many other partitions are stale or cannot be built because of it.
    pub holds_up: u64,
    /// How many assets those are in.
    pub holds_up_assets: u64,
    /// Whether a plan of `asset` and `selection`, with `upstream` and `downstream`, repairs it.
    /// Otherwise the data has to come from elsewhere, or the scan has to be mended.
    pub repairable: bool,
}

impl Problem {
    /// Such as "holds up 3 partitions in 2 assets", or nothing if it holds up none.
    pub fn consequence(&self) -> Option<String> {
        let partitions = super::words::count(self.holds_up, "partition");
        let assets = super::words::count(self.holds_up_assets, "asset");
        (self.holds_up > 0).then(|| match self.kind {
            ProblemKind::Failed | ProblemKind::Missing => {
                format!("holds up {partitions} in {assets}")
            }
            _ => format!("leaves {partitions} stale downstream, in {assets}"),
        })
    }
}
