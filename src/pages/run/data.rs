//! What a run's page reads from its address, and what it shows.

use serde::{Deserialize, Serialize};

use crate::address::Query;
use crate::components::pager::Pager;
use crate::components::{Search, Table, Text, Tone};

/// The fields of the address of a run's page.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RunParams {
    /// Only the lines of the log that match it are listed.
    pub search: Search,
    /// The last of those lines to show, counted from 1. Without it the page follows the log's end.
    pub last_line: Option<usize>,
}

impl RunParams {
    pub fn from_query(query: &Query) -> Self {
        Self { search: Search::from_query(query), last_line: query.parsed("page") }
    }
}

/// What a run's page shows.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RunData {
    pub state: Tone,
    /// Its asset and its partitions.
    pub about: Vec<Text>,
    pub error: Option<String>,
    /// It is an open outside run that only its reporter could end, and so it can be given up.
    pub can_give_up: bool,
    /// One row with its backfill, times, cost and so on.
    pub facts: Table,
    pub lines: Vec<LogLine>,
    pub pager: Pager,
}

/// One line of a log.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct LogLine {
    /// Its place in the whole log, counted from 1.
    pub number: usize,
    pub pieces: Vec<StyledText>,
}

/// A part of a line that is all in one colour and weight.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct StyledText {
    /// CSS classes, such as `ansi-1 ansi-bold`.
    pub class: String,
    pub text: String,
}
