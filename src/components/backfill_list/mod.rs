//! Backfills in one line each, with their progress and their controls.

mod actions;
#[cfg(feature = "ssr")]
pub mod loader;
mod view;

use infill_wire::{BackfillId, RunId};
use serde::{Deserialize, Serialize};

pub use self::view::{BackfillControls, BackfillList, BackfillListCard};
use super::{Tone, ToneCount};

/// What one line of the list shows.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct BackfillSummary {
    pub id: BackfillId,
    pub title: String,
    pub state: Tone,
    /// The names of its assets, joined and shortened.
    pub assets: String,
    pub counts: Vec<ToneCount>,
    /// Such as "6 of 10 done · 1 failed".
    pub progress: String,
    pub pause_reason: Option<String>,
    pub can_retry: bool,
    /// The id of its latest failed run, while it has failed partitions.
    pub failed_run: Option<RunId>,
}
