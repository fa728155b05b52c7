//! Asks the warehouse, in one call of dbt, which models exist and which of their batches have rows.
//!
//! dbt compiles `scan.jinja`, which runs the queries and prints the answers.

use std::collections::HashMap;

use infill_config::Secrets;
use infill_config::dbt::env_vars_to_remove;
use infill_core::catalog::dbt::DbtModel;
use infill_core::catalog::{Asset, AssetSpec, Command, Scan};
use infill_core::partition::{Partition, TypedTime};
use infill_core::status::ScanFingerprint;
use infill_core::time::{self, UnixSeconds};
use jiff::tz::TimeZone;
use serde::Deserialize;

use super::errors::{LOG_OPTIONS, first_logged_error};
use crate::FoundPartitions;
use crate::command::Capture;

const SCRIPT: &str = include_str!("scan.jinja");
/// Starts each of the script's answers, to tell them from whatever else dbt prints.
const ANSWER_PREFIX: &str = "infill ";
/// The script prints this once it has answered for every model.
const LAST_LINE: &str = "infill: done";
/// The models' ids go in one argument, and an argument may hold 128 KB.
pub const MAX_MODELS_PER_SCAN: usize = 400;

/// An asset, with the dbt model that builds it.
pub struct ScannedModel<'a> {
    pub asset: &'a Asset,
    pub model: &'a DbtModel,
}

/// One line from the script, which prints the fields of this and of [`Batch`] as JSON arrays.
#[derive(Deserialize)]
struct Answer {
    model_id: String,
    /// Without a batch, the line says that the model's table or view exists.
    batch: Option<Batch>,
}

/// A batch of a microbatch model that has rows.
#[derive(Deserialize)]
struct Batch {
    /// The model's `batch_size`, such as "hour" or "day".
    size: String,
    start: String,
    row_count: String,
}

/// Returns what was found, by the asset's name. `models` must not be empty.
pub async fn scan_models(
    models: &[ScannedModel<'_>],
    scan: &Scan,
    now: UnixSeconds,
    secrets: &Secrets,
) -> Result<HashMap<String, FoundPartitions>, String> {
    let printed = run_script(models, scan, secrets).await?;
    let assets_by_id: HashMap<&str, &Asset> =
        models.iter().map(|scanned| (&*scanned.model.unique_id, scanned.asset)).collect();
    let mut found_by_name = HashMap::<String, FoundPartitions>::new();
    for line in printed.lines().filter_map(|line| line.strip_prefix(ANSWER_PREFIX)) {
        let Answer { model_id, batch } = serde_json::from_str(line)
            .map_err(|error| format!("dbt's answer cannot be read ({error})"))?;
        let Some(asset) = assets_by_id.get(&*model_id) else { continue };
        let found = found_by_name.entry(asset.spec.name.clone()).or_default();
        match batch {
            Some(batch) => add_batch(found, asset, &batch, now)?,
            None if asset.spec.is_partitioned() => found.data.omits_empty_partitions = true,
            None => {
                let only_partition = Partition { lane: 0, step: 0 };
                found.data.fingerprints.insert(only_partition, ScanFingerprint::default());
            }
        }
    }
    Ok(found_by_name)
}

/// Returns all that dbt printed.
async fn run_script(
    models: &[ScannedModel<'_>],
    scan: &Scan,
    secrets: &Secrets,
) -> Result<String, String> {
    let (asset, project) = (models[0].asset, &models[0].model.project);
    let scratch =
        tempfile::tempdir().map_err(|error| format!("cannot make a temporary folder: {error}"))?;
    let ids: serde_json::Value = models.iter().map(|scanned| &*scanned.model.unique_id).collect();
    let mut words = infill_config::dbt::prepare_command_line(
        project,
        "compile",
        Default::default(),
        scratch.path(),
    );
    words.extend(
        LOG_OPTIONS.into_iter().chain(["--quiet", "--print", "--inline"]).map(str::to_owned),
    );
    words.push(format!("{{% set ids = {ids} %}}{SCRIPT}"));

    // dbt gets the first asset's `env`, but runs in the dbt project's folder.
    let mut spec = AssetSpec::clone(&asset.spec);
    spec.dir.clone_from(&project.dir);
    let command = Command { words, ..project.command.clone() };
    let withheld = env_vars_to_remove();
    let capture =
        Capture { withheld_variables: &withheld, ..Capture::for_scan(&spec, &command, scan) };
    let printed = capture.run(secrets).await;
    let printed = printed
        .map_err(|error| first_logged_error(scratch.path(), secrets).unwrap_or(error.message))?;
    let printed = String::from_utf8_lossy(&printed).into_owned();
    // Without this check, a dbt that printed nothing would read as a warehouse that lost every table.
    if !printed.lines().any(|line| line == LAST_LINE) {
        return Err("dbt exited 0 without an answer".to_owned());
    }
    Ok(printed)
}

/// Adds `batch` to the fingerprint of the partition that it falls in.
fn add_batch(
    found: &mut FoundPartitions,
    asset: &Asset,
    batch: &Batch,
    now: UnixSeconds,
) -> Result<(), String> {
    let Some(time_axis) = &asset.space.time else { return Ok(()) };
    let start =
        TypedTime::parse(&batch.start).map_err(|error| error.message)?.instant(&TimeZone::UTC);
    let alignment_seconds = if batch.size == "hour" { 3600 } else { time::SECONDS_PER_DAY };
    if start.0 % alignment_seconds != 0 {
        return Err(format!(
            "the warehouse starts a batch of {} at {}, and dbt's are in UTC; set the profile's time zone to UTC",
            asset.spec.name, batch.start
        ));
    }
    // The asset may well start later than its model does, so rows outside it are nothing to warn of.
    if let Ok(step) = u32::try_from(time_axis.step_at(start))
        && step < time_axis.step_count(now)
    {
        let fingerprint = found.data.fingerprints.entry(Partition { lane: 0, step }).or_default();
        fingerprint.add_row(&format!("{} {}", start.0, batch.row_count));
    }
    Ok(())
}
