//! The card under an asset's grid that describes the selected partitions. Its buttons act on exactly
//! the partitions that it counts.

mod actions;
mod diff;
#[cfg(feature = "ssr")]
pub mod loader;
mod menus;
mod view;

use infill_wire::{CodeChange, StatusCounts};
use serde::{Deserialize, Serialize};

pub use self::view::SelectionCard;
use super::data::GridSelection;
use crate::components::{Table, Text};

/// What the card shows. For one partition that is its whole story, and for several a summary.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SelectionCardData {
    /// It is empty if nothing is selected, and then there is no card.
    pub title: String,
    pub about: Vec<Text>,
    pub target: CardTarget,
    /// Present if the card offers Run again. Posts that carry the same key launch one backfill.
    pub run_again_key: Option<String>,
    /// Sentences that lead from the partition down to the root cause of its status.
    pub causes: Vec<Vec<Text>>,
    /// How the code at the root of those causes has changed. A viewer is sent none.
    pub code_changes: Vec<CodeChange>,
    pub tables: Vec<Table>,
    pub counts: StatusCounts,
    /// How many of the partitions are stale by their code or their inputs, and so can be accepted.
    pub acceptable: u64,
    /// The code version that they would be accepted under.
    pub version: String,
}

/// The partitions that the card counts. Its forms post this rather than the page's address, which
/// may have moved on, and which may name all partitions and leave the rest to a status filter.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct CardTarget {
    pub selection: GridSelection,
    /// Lets the server notice that `selection` has come to mean other partitions.
    pub fingerprint: String,
}
