//! What the list of backfills reads from its address, and what it shows.

use infill_wire::{BackfillId, BackfillState};
use serde::{Deserialize, Serialize};

use crate::address::Query;
use crate::components::backfill_list::BackfillSummary;
use crate::components::pager::Pager;
use crate::components::{Link, Search};

/// The fields of the list's address.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct BackfillsParams {
    /// A backfill's number, or a part of its name, an asset, its launcher or a date.
    pub search: Search,
    pub state: Option<BackfillState>,
    /// Only backfills with a lower id than this are listed.
    pub before: Option<BackfillId>,
}

impl BackfillsParams {
    pub fn from_query(query: &Query) -> Self {
        Self {
            search: Search::from_query(query),
            state: query.parsed("state"),
            before: query.parsed("page"),
        }
    }
}

/// What the list of backfills shows.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct BackfillsData {
    /// The links that filter by state.
    pub states: Vec<Link>,
    pub backfills: Vec<BackfillSummary>,
    pub pager: Pager,
}
