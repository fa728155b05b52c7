//! Describes a run to a Pipes script, in the form in which Dagster would.

use infill_core::catalog::Pipes;
use infill_core::partition::{Partition, Period, TimeAxis};
use infill_core::time::{self, UnixSeconds};
use serde_json::{Value, json};

use crate::Job;

/// The JSON that a script sees as its Pipes context. Dagster's client expects every field to be there,
/// so one that does not apply is null.
pub fn script_context(job: &Job, pipes: &Pipes) -> Value {
    let first_key = dagster_key(job, pipes, job.span.first());
    let last_key = dagster_key(job, pipes, job.span.last());
    let variables = job.variables_without_files();
    let window = json!({ "start": variables["start"], "end": variables["end"] });
    let (asset, is_partitioned) = (&pipes.asset_key, job.spec.is_partitioned());
    json!({
        "asset_keys": [asset],
        "code_version_by_asset_key": { asset: job.claim.version },
        "provenance_by_asset_key": { asset: null },
        "partition_key": (is_partitioned && job.span.len() == 1).then_some(&first_key),
        "partition_key_range": is_partitioned.then(|| json!({ "start": first_key, "end": last_key })),
        "partition_time_window": job.space.time.is_some().then_some(window),
        "run_id": job.claim.remote_name(),
        "job_name": format!("backfill_{}", job.claim.backfill),
        "retry_number": job.claim.attempt - 1,
        "extras": job.typed_params(),
    })
}

/// A script parses its partition's key, so it gets Dagster's spelling rather than infill's.
fn dagster_key(job: &Job, pipes: &Pipes, partition: Partition) -> String {
    let space = &job.space;
    let time = space.time.as_ref().map(|time_axis| {
        format_start(time_axis, space.window(partition).start, pipes.key_format.as_deref())
    });
    let key = space.keys.as_ref().map(|_| space.lane_name(partition.lane).to_owned());
    let parts = if pipes.puts_key_first { [key, time] } else { [time, key] };
    parts.into_iter().flatten().collect::<Vec<_>>().join("|")
}

/// Spells a partition's `start` by the asset's `key_format`, or else by Dagster's default.
fn format_start(time_axis: &TimeAxis, start: UnixSeconds, key_format: Option<&str>) -> String {
    let zone = time_axis.zone();
    let start = time::timestamp(start).to_zoned_datetime(zone.clone());
    // When the clocks go back a local time comes twice, and Dagster adds the offset to the second.
    let first_occurrence = zone.to_ambiguous_timestamp(start.datetime()).earlier().ok();
    let is_repeated_time = first_occurrence != Some(start.timestamp());
    let default_format = match time_axis.period() {
        Period::Minutes(_) | Period::Cron(_) if is_repeated_time => "%Y-%m-%d-%H:%M%z",
        Period::Minutes(_) | Period::Cron(_) => "%Y-%m-%d-%H:%M",
        _ => "%Y-%m-%d",
    };
    start.strftime(key_format.unwrap_or(default_format)).to_string()
}
