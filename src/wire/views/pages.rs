//! One type per page.

use serde::{Deserialize, Serialize};

use super::{Board, Count, Link, Pager, Table, Text, Tone};
use crate::wire::{Parameter, Status};

/// What surrounds every page.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Frame {
    pub project: String,
    pub workers: u64,
    pub config_error: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Overview {
    pub statuses: Vec<Link>,
    pub tags: Vec<Link>,
    pub zoom: Vec<Link>,
    pub period: String,
    pub can_scan: bool,
    pub timeline: Board,
    pub pager: Pager,
    pub backfills: Vec<BackfillSummary>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct AssetView {
    pub about: Vec<Text>,
    pub description: String,
    pub statuses: Vec<Link>,
    pub keys: Vec<Link>,
    pub has_key_search: bool,
    pub can_refresh_keys: bool,
    pub can_scan: bool,
    pub units: Vec<Link>,
    pub zoom: Vec<Link>,
    pub measures: Vec<Link>,
    /// The lowest and highest values, when a measure colours the grid.
    pub scale: Option<(String, String)>,
    pub period: String,
    pub minimap: Board,
    pub grid: Board,
    pub pager: Pager,
    pub detail: Detail,
    pub backfills: Vec<BackfillSummary>,
}

/// What is known of the selected partitions: most, when there is just one.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Detail {
    /// Empty when nothing is selected.
    pub title: String,
    pub about: Vec<Text>,
    /// What the card's buttons act on.
    pub target: CardTarget,
    /// Present if the card offers Run again. Posts that carry the same key launch one backfill.
    pub run_again_key: Option<String>,
    /// From the partition down to the root cause of its status.
    pub causes: Vec<Vec<Text>>,
    pub tables: Vec<Table>,
}

/// The partitions that the card counts. Its forms post this rather than the page's address, which
/// may have moved on, and which may name all partitions and leave the rest to a status filter.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct CardTarget {
    pub selection: String,
    /// Narrows `selection`, where the partitions may be too scattered to list.
    pub status: Option<Status>,
    /// Lets the server notice that the other fields have come to mean other partitions.
    pub fingerprint: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Preview {
    pub error: Option<String>,
    pub selected: String,
    pub window: String,
    pub statuses: Vec<Link>,
    pub work: Table,
    /// The exact partitions of each asset, as selections.
    pub partitions: Table,
    pub warnings: Vec<Warning>,
    pub estimate: String,
    pub params: Vec<Parameter>,
    /// Its assets include a dbt model.
    pub can_refresh_fully: bool,
    pub runs: u64,
    pub digest: String,
    /// The question to ask before a large or costly launch.
    pub confirmation: Option<String>,
    pub command: String,
    pub launched: Vec<BackfillSummary>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Warning {
    pub text: String,
    pub fixes: Vec<Link>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct BackfillSummary {
    pub id: i64,
    pub title: String,
    pub state: Tone,
    pub assets: String,
    pub counts: Vec<Count>,
    pub progress: String,
    pub pause_reason: Option<String>,
    pub can_retry: bool,
    pub failed_run: Option<i64>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct BackfillList {
    pub states: Vec<Link>,
    pub backfills: Vec<BackfillSummary>,
    pub pager: Pager,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct BackfillView {
    pub summary: BackfillSummary,
    pub tab_title: String,
    pub about: Vec<Text>,
    pub notes: Vec<Vec<Text>>,
    /// Each figure and what it measures.
    pub figures: Vec<(String, String)>,
    /// Partitions finished in equal slices of the backfill's life.
    pub throughput: Vec<u64>,
    pub throughput_label: String,
    pub timeline: Board,
    pub failures: Vec<FailureGroup>,
    pub running: Table,
    pub waiting: Vec<String>,
    pub finished: Table,
    pub settings: Settings,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct FailureGroup {
    pub cause: String,
    pub asset: String,
    pub count: u64,
    pub selection: String,
    pub run: i64,
}

/// What can change while a backfill runs, as its form shows it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Settings {
    pub concurrency: String,
    pub rate: String,
    pub budget: String,
    pub priority: String,
    pub max_failures: String,
    pub newest_first: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RunView {
    pub state: Tone,
    pub about: Vec<Text>,
    pub error: Option<String>,
    pub facts: Table,
    pub lines: Vec<LogLine>,
    pub pager: Pager,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct LogLine {
    pub number: usize,
    /// Each piece's classes and text.
    pub pieces: Vec<(String, String)>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Lineage {
    pub note: String,
    pub nodes: Vec<LineageNode>,
    /// Places in `nodes`, upstream first.
    pub edges: Vec<(usize, usize)>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct LineageNode {
    pub name: String,
    pub note: String,
    pub counts: Vec<Count>,
    pub column: usize,
    pub row: usize,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Activity {
    pub events: Table,
    pub pager: Pager,
    pub workers: Table,
}

/// What an action did.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Outcome {
    pub message: String,
    /// Fields to change in the address of the page that asked.
    pub changes: Vec<(String, String)>,
}
