//! The inspector's Details and Mark tabs. Their buttons act on exactly the partitions that the
//! inspector counts.

mod actions;
mod diff;
mod forms;
#[cfg(feature = "ssr")]
pub mod loader;
mod view;

use infill_wire::CodeChange;
use serde::{Deserialize, Serialize};

pub use self::diff::CodeDiff;
pub use self::forms::MarkTab;
pub use self::view::DetailsTab;
use crate::components::selection::Selection;
use crate::components::{Link, Table, Text};

/// For one partition this is its whole story. For several it is a summary, and the story of the worst.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct DetailsData {
    /// How many partitions are selected.
    pub count: u64,
    pub about: Vec<Text>,
    /// Only the server uses it.
    #[serde(skip)]
    pub explained: Option<Explained>,
    /// Sentences that lead from that partition down to the root cause of its status.
    pub causes: Vec<Vec<Text>>,
    /// How the code at the root of those causes has changed. A viewer is sent none.
    pub code_changes: Vec<CodeChange>,
    pub tables: Vec<Table>,
    /// The link that previews the repair of the partitions, or their rebuild if all is well.
    pub next_step: Vec<Link>,
    /// It is empty unless the partitions are all of one asset.
    pub target: Target,
    /// How many of them are missing or failed, and so would be turned green by a mark.
    pub unbuilt: u64,
    /// How many of them are stale by their code or their inputs, and so can be accepted.
    pub acceptable: u64,
    /// The code version that they would be accepted under.
    pub version: String,
}

/// The partition whose story is told.
#[derive(Clone, Debug, PartialEq)]
pub struct Explained {
    pub asset: String,
    pub selection: String,
    /// Its key as people say it.
    pub spoken: String,
}

/// The partitions that the inspector counts. Its forms post this rather than the page's address,
/// which may have moved on.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Target {
    pub asset: String,
    pub selection: Selection,
    /// Lets the server notice that `selection` has come to mean other partitions.
    pub fingerprint: String,
}
