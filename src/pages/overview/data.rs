//! What the overview reads from its address, and what it shows.

use infill_wire::Status;
use serde::{Deserialize, Serialize};

use super::attention::AttentionData;
use crate::address::Query;
use crate::components::backfill_list::BackfillSummary;
use crate::components::grid::Grid;
use crate::components::pager::Pager;
use crate::components::scan::{DIGEST_FIELD, ScanPreview};
use crate::components::selection::Selection;
use crate::components::{Link, Search};

/// The fields of the overview's address. A text is empty if its field is absent.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct OverviewParams {
    /// A part of a name, or the command line's selectors of assets.
    pub search: Search,
    /// Only assets with this tag are listed.
    pub tag: String,
    /// Only assets that have a partition with this status are listed.
    pub status: Option<Status>,
    pub page: Option<usize>,
    /// The date or time at which the axis starts.
    pub from: String,
    /// The date or time at which the axis ends.
    pub to: String,
    /// The names and patterns of the selected assets.
    pub selected_assets: String,
    /// The partitions that are selected in each of those assets.
    pub selection: Selection,
    /// Whether to list more root causes than the first few.
    pub shows_all_causes: bool,
    pub scan_digest: String,
}

impl OverviewParams {
    pub fn from_query(query: &Query) -> Self {
        Self {
            search: Search::from_query(query),
            tag: query.text("tag"),
            status: query.parsed("status"),
            page: query.parsed("page"),
            from: query.text("from"),
            to: query.text("to"),
            selected_assets: query.text("assets"),
            selection: Selection::from_query(query),
            shows_all_causes: query.has("causes"),
            scan_digest: query.text(DIGEST_FIELD),
        }
    }
}

/// What the overview shows.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct OverviewData {
    /// For the first few assets that cannot be built, or soon will not be, the reason.
    pub warnings: Vec<String>,
    /// The links that filter by status, each with its total.
    pub statuses: Vec<Link>,
    /// The links that filter by tag.
    pub tags: Vec<Link>,
    /// The link that previews the repair of all the assets that the filters let through.
    pub repair_all: Link,
    pub attention: AttentionData,
    pub scan: ScanPreview,
    /// The links that show the latest days, months or year.
    pub ranges: Vec<Link>,
    /// The links that zoom and pan.
    pub zoom: Vec<Link>,
    /// The time in view, in words.
    pub period: String,
    pub can_scan: bool,
    pub timeline: Grid,
    pub pager: Pager,
    pub unfinished_backfills: Vec<BackfillSummary>,
}
