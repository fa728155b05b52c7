//! What a backfill's page shows. Of its address it reads only the id.

use infill_wire::RunId;
use serde::{Deserialize, Serialize};

use crate::components::backfill_list::BackfillSummary;
use crate::components::forms::LimitsForm;
use crate::components::grid::Grid;
use crate::components::{Table, Text};

/// What a backfill's page shows.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct BackfillData {
    pub summary: BackfillSummary,
    pub stage: crate::components::stage::StageSummary,
    /// It starts with the progress, so that this can be read off a tab in the background.
    pub tab_title: String,
    /// The picture in the tab, as a `data:` address.
    pub tab_icon: String,
    /// Who launched it and when, and when it ended.
    pub about: Vec<Text>,
    /// All that it was launched with, and its limits as they are now.
    pub options: Table,
    /// Sentences to show as warnings, such as why it is paused.
    pub notes: Vec<Vec<Text>>,
    pub figures: Vec<Figure>,
    pub throughput: Throughput,
    pub timeline: Grid,
    /// Says how many assets the timeline leaves out, if any.
    pub timeline_note: String,
    pub failures: Vec<FailureSummary>,
    /// Says how many failures those groups leave out, if any.
    pub other_failures: String,
    pub running: Table,
    /// A sentence for each reason why partitions have not started.
    pub waiting: Vec<String>,
    pub finished: Table,
    /// The values that the form of limits starts from.
    pub limits: LimitsForm,
}

/// A number that is shown large, above a few words that say what it is.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Figure {
    pub value: String,
    pub meaning: String,
}

/// The chart of how fast partitions have been built.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Throughput {
    /// The partitions built in each of some equal slices of time, oldest first.
    pub slices: Vec<u64>,
    pub caption: String,
}

/// The partitions of one asset that failed from the same cause.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct FailureSummary {
    pub cause: String,
    /// The latest of their errors, which has the details that the cause leaves out.
    pub error: String,
    pub asset: String,
    pub count: u64,
    pub selection: String,
    /// The same partitions as people say them, in brackets.
    pub spoken: String,
    /// The id of one of the runs that failed, for its log.
    pub run: RunId,
}
