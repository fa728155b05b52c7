//! Reads dbt's `run_results.json`, and what it says of one model as lines like those of
//! `$INFILL_OUTPUT`.

use std::path::Path;

use infill_core::partition::Window;
use infill_core::time::{UnixSeconds, parse_instant};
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
    pub timing: Vec<Phase>,
    #[serde(default)]
    adapter_response: Value,
    /// Only a microbatch model has these.
    #[serde(default)]
    batch_results: Option<Batches>,
}

/// The start and end of each batch.
#[derive(Deserialize)]
struct Batches {
    successful: Vec<[String; 2]>,
    /// dbt lists here the batches that it skipped after a failure too.
    #[serde(default)]
    failed: Vec<[String; 2]>,
}

/// One phase of dbt's work on a node.
#[derive(Deserialize)]
pub struct Phase {
    pub started_at: Option<String>,
    pub completed_at: Option<String>,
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

    pub fn built_batches(&self) -> RangeSet<UnixSeconds> {
        time_covered_by(self.batch_results.iter().flat_map(|batches| &batches.successful))
    }

    pub fn failed_batches(&self) -> RangeSet<UnixSeconds> {
        time_covered_by(self.batch_results.iter().flat_map(|batches| &batches.failed))
    }

    /// A line for each partition of `job` whose whole window is covered by batches that were built.
    pub fn built_partition_lines(&self, job: &Job) -> Vec<Value> {
        let built = self.built_batches();
        let is_built = |window: Window| built.gaps(&(window.start..window.end)).next().is_none();
        job.span
            .partitions()
            .filter(|partition| is_built(job.space.window(*partition)))
            .map(|partition| json!({ "partition": job.space.key(partition), "status": "materialized" }))
            .collect()
    }
}

fn time_covered_by<'a>(batches: impl Iterator<Item = &'a [String; 2]>) -> RangeSet<UnixSeconds> {
    let batches = batches.filter_map(|[start, end]| {
        Some(parse_instant(start)?.seconds()..parse_instant(end)?.seconds())
    });
    batches.filter(|batch| !batch.is_empty()).collect()
}
