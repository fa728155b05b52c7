//! What the activity page reads from its address, and what it shows.

use infill_wire::EventId;
use serde::{Deserialize, Serialize};

use crate::address::Query;
use crate::components::Table;
use crate::components::pager::Pager;

/// The fields of the activity page's address.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ActivityParams {
    /// Only events with a lower id than this are listed.
    pub before: Option<EventId>,
}

impl ActivityParams {
    pub fn from_query(query: &Query) -> Self {
        Self { before: query.parsed("page") }
    }
}

/// What the activity page shows.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ActivityData {
    pub events: Table,
    pub pager: Pager,
    pub workers: Table,
}
