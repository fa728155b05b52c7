//! Reads dbt's `run_results.json`, and what it says of one model as lines like those of
//! `$INFILL_OUTPUT`.

use std::path::Path;

use infill_core::partition::Window;
use infill_core::time::UnixSeconds;
use rangemap::RangeSet;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::Job;

/// The whole file.
#[derive(Deserialize)]
pub struct RunResults {
    results: Vec<NodeResult>,
}

/// The file's entry for one node, which is dbt's word for a model, a seed or a test.
#[derive(Deserialize)]
pub struct NodeResult {
    pub unique_id: String,
    pub status: String,
    #[serde(default)]
    pub message: Option<String>,
    /// In seconds.
    #[serde(default)]
    pub execution_time: f64,
    #[serde(default)]
    pub compiled_code: Option<String>,
    #[serde(default)]
    adapter_response: Value,
    /// Only a microbatch model has these.
    #[serde(default)]
    batch_results: Option<Batches>,
}

#[derive(Deserialize)]
struct Batches {
    /// The start and end of each batch that was built.
    successful: Vec<[String; 2]>,
}

impl RunResults {
    /// The error is worded to follow "dbt exited 0, but".
    pub fn read(scratch: &Path) -> Result<Self, String> {
        let bytes = std::fs::read(scratch.join("run_results.json"))
            .map_err(|_| "wrote no run_results.json".to_owned())?;
        serde_json::from_slice(&bytes)
            .map_err(|error| format!("its run_results.json is in an unknown shape ({error})"))
    }

    pub fn of(&self, unique_id: &str) -> Option<&NodeResult> {
        self.results.iter().find(|result| result.unique_id == unique_id)
    }

    pub fn all(&self) -> &[NodeResult] {
        &self.results
    }
}

impl NodeResult {
    pub fn has_succeeded(&self) -> bool {
        self.status == "success"
    }

    /// Whether dbt passed it over, because something before it failed.
    pub fn was_skipped(&self) -> bool {
        self.status == "skipped"
    }

    pub fn has_batches(&self) -> bool {
        self.batch_results.is_some()
    }

    /// A line with the number of rows affected, if the warehouse's adapter gave one.
    pub fn row_count_line(&self) -> Option<Value> {
        let rows = self.adapter_response.get("rows_affected").filter(|rows| rows.is_u64())?;
        Some(json!({ "metadata": { "rows_affected": rows } }))
    }

    /// A line for each partition of `job` whose whole window is covered by batches that were built.
    pub fn built_partition_lines(&self, job: &Job) -> Vec<Value> {
        let batches = self.batch_results.iter().flat_map(|batches| &batches.successful);
        let built: RangeSet<UnixSeconds> = batches
            .filter_map(|[start, end]| Some(parse_batch_time(start)?..parse_batch_time(end)?))
            .filter(|batch| !batch.is_empty())
            .collect();
        let is_built = |window: Window| built.gaps(&(window.start..window.end)).next().is_none();
        job.span
            .partitions()
            .filter(|partition| is_built(job.space.window(*partition)))
            .map(|partition| json!({ "partition": job.space.key(partition), "status": "materialized" }))
            .collect()
    }
}

/// A time that has no offset is in UTC.
fn parse_batch_time(text: &str) -> Option<UnixSeconds> {
    let timestamp = text.parse::<jiff::Timestamp>().or_else(|_| format!("{text}Z").parse());
    timestamp.ok().map(UnixSeconds::from)
}
