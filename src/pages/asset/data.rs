//! What an asset's page reads from its address, and what it shows.

use infill_wire::Status;
use serde::{Deserialize, Serialize};

use super::selection_card::SelectionCardData;
use crate::address::Query;
use crate::components::backfill_list::BackfillSummary;
use crate::components::grid::Grid;
use crate::components::pager::Pager;
use crate::components::{Link, Search, Text};

/// The fields of the address of an asset's page. A text is empty if its field is absent.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AssetParams {
    pub selection: GridSelection,
    /// The name of the zoom level, such as `days`. The default is the finest that the asset has.
    pub zoom_level: String,
    /// A date or time to bring into view. The default is the selection, or else the latest partitions.
    pub at: String,
    /// The one key to show. The default is all of them.
    pub key: String,
    /// The default depends on how many keys there are.
    pub key_layout: Option<KeyLayout>,
    /// Matched against the keys, where they are rows or tiles.
    pub search: Search,
    /// The page of those keys.
    pub page: Option<usize>,
    /// The number to colour the cells by. The default is to colour them by status.
    pub measure: String,
}

impl AssetParams {
    pub fn from_query(query: &Query) -> Self {
        Self {
            selection: GridSelection::from_query(query),
            zoom_level: query.text("cells"),
            at: query.text("at"),
            key: query.text("key"),
            key_layout: match query.get("layout") {
                "" => None,
                "keys" => Some(KeyLayout::RowPerKey),
                _ => Some(KeyLayout::Together),
            },
            search: Search::from_query(query),
            page: query.parsed("page"),
            measure: query.text("colour"),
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

/// The selected partitions of one asset.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct GridSelection {
    /// A selection in the language of the command line's `-p`. If it is empty, nothing is selected.
    pub text: String,
    /// Narrows `text` to one status, for which that language has no word.
    pub status: Option<Status>,
}

impl GridSelection {
    /// A status whose partitions are too scattered to list is selected as all of time (`p=*`, perhaps
    /// for one key) with that status in `only`. Beside any other selection, `only` just tells the
    /// launch panel what to rebuild.
    pub fn from_query(query: &Query) -> Self {
        let text = query.text("p");
        let is_all_of_time = text.split('|').next() == Some("*");
        Self { status: query.parsed("only").filter(|_| is_all_of_time), text }
    }
}

/// What an asset's page shows.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct AssetData {
    /// How the asset is partitioned and built, and what it reads and feeds.
    pub about: Vec<Text>,
    pub description: String,
    /// Why the asset cannot be built, or soon will not be. It is empty if all is well.
    pub warning: String,
    /// The links that select by status.
    pub statuses: Vec<Link>,
    /// The links that choose a key or a layout of the keys.
    pub keys: Vec<Link>,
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
    pub selection_card: SelectionCardData,
    pub unfinished_backfills: Vec<BackfillSummary>,
}

/// The values at the two ends of a measure's shades.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ColourScale {
    pub lowest: String,
    pub highest: String,
}
