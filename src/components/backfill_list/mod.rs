//! Backfills in one line each, with their progress and their controls.

mod actions;
#[cfg(feature = "ssr")]
pub mod loader;
mod view;

use infill_wire::{BackfillId, RunId};
use serde::{Deserialize, Serialize};

pub use self::actions::Retry;
pub use self::view::{BackfillControls, BackfillList};
use super::{Text, Tone, ToneCount};

/// What one line of the list shows.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct BackfillSummary {
    pub id: BackfillId,
    pub title: String,
    pub state: Tone,
    /// Who launched it, when, and on which assets.
    pub about: Vec<Text>,
    pub counts: Vec<ToneCount>,
    /// Such as "6 of 10 done · 1 failed".
    pub progress: String,
    pub pause_reason: Option<String>,
    /// How many partitions a retry would take up.
    pub retryable: u64,
    /// While a retry is on offer, the id of the latest event of the audit trail.
    pub latest_event: String,
    /// Present while it is paused, and resuming is the way to go on.
    pub resumption: Option<Resumption>,
    /// What cancelling would do, in numbers, while it can be cancelled.
    pub cancel_warning: Option<String>,
    /// A run that explains the most of its partitions that are still failed.
    pub failed_run: Option<RunId>,
}

/// What it takes for a paused backfill to go on.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Resumption {
    Plain,
    WithMoreBudget,
}
