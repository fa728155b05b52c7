//! The card at the top of the overview that lists root causes, each with its next step.

#[cfg(feature = "ssr")]
pub mod loader;
mod view;

use serde::{Deserialize, Serialize};

pub use self::view::AttentionCard;
use crate::components::{Link, Text, Tone};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct AttentionData {
    /// Such as "5 of 12 causes".
    pub note: String,
    /// The link that shows more of them, or fewer.
    pub more: Vec<Link>,
    pub causes: Vec<CauseLine>,
}

/// One root cause.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct CauseLine {
    /// Tells it from the others across updates.
    pub id: String,
    /// The name of a file in `public/icons`.
    pub icon: String,
    pub tone: Tone,
    pub asset: String,
    /// What is wrong, in words that follow the asset's name.
    pub summary: String,
    pub detail: Vec<Text>,
    /// Leads to the evidence, such as a log.
    pub evidence: Text,
    /// Leads to the preview of its repair. It has no address where the step is a scan.
    pub next_step: Text,
}
