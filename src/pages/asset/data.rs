//! What an asset's page reads from its address, and what it shows.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::address::Query;
use crate::components::backfill_list::BackfillSummary;
use crate::components::grid::Grid;
use crate::components::pager::Pager;
use crate::components::scan::{DIGEST_FIELD, ScanPreview};
use crate::components::selection::Selection;
use crate::components::{Link, Search, Text};

const AXIS_FIELD_PREFIX: &str = "key_";

/// The field of the address that filters the named axis `axis`.
#[cfg(feature = "ssr")]
pub fn axis_field(axis: &str) -> String {
    format!("{AXIS_FIELD_PREFIX}{axis}")
}

/// The fields of the address of an asset's page. A text is empty if its field is absent.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AssetParams {
    pub selection: Selection,
    /// The name of the zoom level, such as `days`. The default is the finest that the asset has.
    pub zoom_level: String,
    /// A date or time to bring into view. The default is the selection, or else the latest partitions.
    pub at: String,
    /// The one key to show. The default is all of them.
    pub key: String,
    /// The default depends on how many keys there are.
    pub key_layout: Option<KeyLayout>,
    /// The named axis that has a row for each of its values. The default is the first of several.
    pub row_axis: String,
    /// By the name of an axis, the value that it is confined to, or a part of its values.
    pub axis_filters: BTreeMap<String, String>,
    /// Matched against the keys, where they are rows or tiles.
    pub search: Search,
    /// The page of those keys.
    pub page: Option<usize>,
    /// The number to colour the cells by. The default is to colour them by status.
    pub measure: String,
    /// The number to chart. The default is the rows, if the asset reports them.
    pub charted: String,
    pub scan_digest: String,
}

impl AssetParams {
    pub fn from_query(query: &Query) -> Self {
        let axis_filter = |(field, value): (&str, &str)| {
            Some((field.strip_prefix(AXIS_FIELD_PREFIX)?.to_owned(), value.to_owned()))
        };
        Self {
            selection: Selection::from_query(query),
            zoom_level: query.text("cells"),
            at: query.text("at"),
            key: query.text("key"),
            key_layout: match query.get("layout") {
                "" => None,
                "keys" => Some(KeyLayout::RowPerKey),
                _ => Some(KeyLayout::Together),
            },
            row_axis: query.text("rows"),
            axis_filters: query.fields().filter_map(axis_filter).collect(),
            search: Search::from_query(query),
            page: query.parsed("page"),
            measure: query.text("colour"),
            charted: query.text("chart"),
            scan_digest: query.text(DIGEST_FIELD),
        }
    }
}

/// How the grid shows an asset that has both keys and a time axis.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum KeyLayout {
    /// It is a calendar, whose cells each count all the keys, or the one that is chosen.
    Together,
    RowPerKey,
}

/// The control that confines one named axis to some of its values.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct AxisFilter {
    pub label: String,
    /// The field of the address that it sets.
    pub field: String,
    /// A link for all values and for each one. It is empty if there are so many that they must be typed.
    pub links: Vec<Link>,
}

/// What an asset's page shows.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct AssetData {
    /// How the asset is partitioned and built, in a few words each.
    pub traits: Vec<String>,
    /// Its description, and what it reads and feeds.
    pub about: Vec<Text>,
    /// Why the asset cannot be built or scanned, or soon will not be.
    pub warnings: Vec<String>,
    /// The links that select by status.
    pub statuses: Vec<Link>,
    /// The links that choose a key or a layout of the keys.
    pub keys: Vec<Link>,
    pub axis_filters: Vec<AxisFilter>,
    pub has_key_search: bool,
    pub can_refresh_keys: bool,
    pub can_scan: bool,
    /// The links that choose what a cell stands for.
    pub zoom_levels: Vec<Link>,
    /// The links that zoom and pan by one step.
    pub zoom: Vec<Link>,
    /// The links that choose what the cells are coloured by.
    pub measures: Vec<Link>,
    /// Present while a measure colours the cells.
    pub colour_scale: Option<ColourScale>,
    /// The time in view, in words.
    pub period: String,
    pub minimap: Grid,
    pub grid: Grid,
    pub pager: Pager,
    pub chart: ChartData,
    pub scan: ScanPreview,
    pub unfinished_backfills: Vec<BackfillSummary>,
}

/// The chart under the grid, of a number that the partitions in view have.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ChartData {
    /// The links that choose the number. Without any, there is no chart.
    pub measures: Vec<Link>,
    pub bars: Grid,
    /// Names the outliers, or says why there are no bars.
    pub note: String,
    /// The link that selects the outliers, if there are any.
    pub select_outliers: Vec<Link>,
}

/// The values at the two ends of a measure's shades.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ColourScale {
    pub lowest: String,
    pub highest: String,
}
