//! What the page of outside runs reads from its address, and what it shows.

use infill_wire::RunId;
use serde::{Deserialize, Serialize};

use crate::address::Query;
use crate::components::Table;
use crate::components::pager::Pager;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct OutsideParams {
    /// Only runs with a lower id than this are listed.
    pub before: Option<RunId>,
}

impl OutsideParams {
    pub fn from_query(query: &Query) -> Self {
        Self { before: query.parsed("page") }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct OutsideData {
    pub runs: Table,
    pub pager: Pager,
    pub unmatched: Table,
}
