//! Where a staged backfill stands, and the controls that publish, discard or undo it. Both of its pages have them.

mod actions;
#[cfg(feature = "ssr")]
pub mod loader;
mod view;

use infill_wire::BackfillId;
use serde::{Deserialize, Serialize};

pub use self::view::{PublishMenu, StageBar, StageControls};

/// It is the default for a backfill that builds the live data directly.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct StageSummary {
    pub id: BackfillId,
    /// The way from building to publishing.
    pub milestones: Vec<Milestone>,
    /// What has happened to the live data, and what can still be done.
    pub assurance: String,
    /// Why the last publish or undo was refused.
    pub refusal: Option<String>,
    pub can_publish: bool,
    pub can_discard: bool,
    pub can_undo: bool,
    /// How many partitions a retry would stage again.
    pub outdated: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Milestone {
    pub label: String,
    /// `done`, `current` or empty. It is also the CSS class.
    pub standing: String,
}
