//! What the review page reads from its address, and what it shows.

use infill_wire::CodeChange;
use serde::{Deserialize, Serialize};

use crate::address::Query;
use crate::components::stage::StageSummary;
use crate::components::{Link, Table, Text, Tone};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ReviewParams {
    /// The asset that is shown in detail. The default is the first that has changed.
    pub asset: String,
    /// A selection, to which the detail is narrowed.
    pub partitions: String,
    /// The column whose sum is charted, or `*` for the rows.
    pub measure: String,
}

impl ReviewParams {
    pub fn from_query(query: &Query) -> Self {
        Self {
            asset: query.text("asset"),
            partitions: query.text("p"),
            measure: query.text("measure"),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ReviewData {
    pub title: String,
    pub state: Tone,
    pub about: Vec<Text>,
    pub stage: StageSummary,
    pub digest: String,
    /// What publishing would do, for the question before it.
    pub effect: String,
    /// What is out of date or looks wrong, the gravest first.
    pub warnings: Vec<Vec<Text>>,
    /// Such as "31 of 43 partitions differ".
    pub headline: String,
    pub assets: Vec<AssetStrip>,
    /// How the code of the chosen asset differs from that which built the live data.
    pub edit: Vec<CodeChange>,
    pub detail: AssetDetail,
}

/// One asset's planned partitions in order, with how much each has changed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct AssetStrip {
    pub link: Link,
    /// Such as "11 of 14".
    pub count: String,
    pub cells: Vec<StripCell>,
}

/// One partition, or several where there are too many.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct StripCell {
    /// From 0 for no change to 3 for most of its rows.
    pub level: u8,
    pub description: String,
    pub href: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct AssetDetail {
    pub title: Vec<Text>,
    pub totals: Vec<Total>,
    pub measures: Vec<Link>,
    pub bars: Vec<BarPair>,
    pub largest_changes: Table,
    pub columns: Table,
    pub sample_headings: Vec<String>,
    pub samples: Vec<SampleLine>,
    /// Says why there are no rows to show, if there are none.
    pub note: String,
}

/// A figure after the change, with how it has moved.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Total {
    pub label: String,
    pub value: String,
    pub change: String,
}

/// The measure before and after, for one stretch of time.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct BarPair {
    /// It is empty where there is no room for one.
    pub label: String,
    pub description: String,
    /// The heights of the live and the staged bar, as percentages.
    pub heights: [u8; 2],
}

/// One state of a sample row.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SampleLine {
    pub is_staged: bool,
    /// Whether it goes on from the line above, which has the row's live state.
    pub continues: bool,
    /// Each value, and whether it differs from that of the row's other state.
    pub cells: Vec<(String, bool)>,
}
