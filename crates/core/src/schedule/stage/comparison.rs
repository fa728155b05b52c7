//! How one partition's staged data differs from its live data.

use infill_wire::Metadata;
use serde::{Deserialize, Serialize};

/// What a staged run has found by comparing. It is stored as JSON.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Comparison {
    pub differs: bool,
    pub before: Side,
    pub after: Side,
    pub rows_added: Option<u64>,
    pub rows_removed: Option<u64>,
    /// The columns that hold other values than before.
    pub changed_columns: Vec<String>,
    /// These are real rows, so they are stored apart and dropped with the stage.
    #[serde(skip)]
    pub samples: Vec<SampleRow>,
}

/// The live or the staged data of one partition.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Side {
    /// A hash of all of it, by which a publish or an undo knows it again. It is empty if there is no data.
    pub digest: String,
    pub rows: Option<u64>,
    /// It is empty if the table or the file does not exist.
    pub columns: Vec<ColumnFigures>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ColumnFigures {
    pub name: String,
    pub nulls: u64,
    /// Absent unless it holds numbers.
    pub sum: Option<f64>,
}

/// A row that only one side has.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SampleRow {
    pub is_staged: bool,
    /// Each value is text or null.
    pub values: Metadata,
}

impl Comparison {
    /// The most rows that are kept of one partition.
    pub const MAX_SAMPLES: usize = 10;

    /// The columns that only the staged data has, where there is live data to compare with.
    pub fn added_columns(&self) -> impl Iterator<Item = &String> {
        self.after.columns_not_in(&self.before)
    }

    pub fn removed_columns(&self) -> impl Iterator<Item = &String> {
        self.before.columns_not_in(&self.after)
    }
}

impl Side {
    pub fn column(&self, name: &str) -> Option<&ColumnFigures> {
        self.columns.iter().find(|column| column.name == name)
    }

    fn columns_not_in<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = &'a String> {
        let names = self.columns.iter().map(|column| &column.name);
        names.filter(|name| !other.columns.is_empty() && other.column(name).is_none())
    }
}
