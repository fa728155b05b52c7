//! What the inspector shows.

use serde::{Deserialize, Serialize};

use super::details::DetailsData;
use super::launch::PlanData;
use crate::address::Query;
use crate::components::Link;

/// The address's field `tab`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Tab {
    #[default]
    Backfill,
    Details,
    Mark,
}

impl Tab {
    pub fn from_query(query: &Query) -> Self {
        match query.get("tab") {
            "details" => Self::Details,
            "mark" => Self::Mark,
            _ => Self::Backfill,
        }
    }
}

/// The selection in words, and the content of one tab.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct InspectorData {
    /// Such as "1–31 Mar 2013". It is empty while no asset is chosen.
    pub title: String,
    /// Such as "3 partitions selected".
    pub selected: String,
    /// Why the form cannot be read or planned as it is.
    pub error: Option<String>,
    /// The buttons that narrow the selection by status.
    pub statuses: Vec<Link>,
    pub tabs: Vec<Link>,
    pub tab: Tab,
    pub plan: PlanData,
    pub details: DetailsData,
}
