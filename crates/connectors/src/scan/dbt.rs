//! Asks the warehouse, in one call of dbt, which models are there and which batches have rows.

use std::collections::HashMap;

use infill_config::Secrets;
use infill_config::dbt::withheld_variables;
use infill_core::catalog::dbt::DbtModel;
use infill_core::catalog::{Asset, AssetSpec, Command, Scan};
use infill_core::partition::{Partition, When};
use infill_core::status::ScanFingerprint;
use infill_core::time;
use infill_core::time::UnixSeconds;
use jiff::tz::TimeZone;

use super::{Found, MOST_PRINTED_BYTES};
use crate::capture::capture;
use crate::dbt::{LOG_OPTIONS, first_error};

const SCRIPT: &str = include_str!("dbt.jinja");
const PREFIX: &str = "infill ";
/// Their ids go in one argument, which may hold 128 KB.
pub const MOST_MODELS: usize = 400;

/// A model's id, with the size, start and rows of one batch, or alone if the model is there at all.
type Line = (String, Option<[String; 3]>);

/// `models` is not empty. The findings are by the asset's name.
pub async fn ask(
    models: &[(&Asset, &DbtModel)],
    scan: &Scan,
    now: UnixSeconds,
    secrets: &Secrets,
) -> Result<HashMap<String, Found>, String> {
    let printed = call(models, scan, secrets).await?;
    let assets: HashMap<&str, &Asset> =
        models.iter().map(|(asset, model)| (&*model.unique_id, *asset)).collect();
    let mut all = HashMap::<String, Found>::new();
    for line in String::from_utf8_lossy(&printed).lines().filter_map(|it| it.strip_prefix(PREFIX)) {
        let (id, batch): Line = serde_json::from_str(line)
            .map_err(|error| format!("dbt's answer cannot be read ({error})"))?;
        let Some(asset) = assets.get(&*id) else { continue };
        let found = all.entry(asset.spec.name.clone()).or_default();
        match batch {
            Some(batch) => add_batch(found, asset, &batch, now)?,
            None if asset.spec.is_partitioned() => found.omits_empty = true,
            None => {
                _ = found
                    .fingerprints
                    .insert(Partition { lane: 0, step: 0 }, ScanFingerprint::default())
            }
        }
    }
    Ok(all)
}

async fn call(
    models: &[(&Asset, &DbtModel)],
    scan: &Scan,
    secrets: &Secrets,
) -> Result<Vec<u8>, String> {
    let (asset, project) = (models[0].0, &models[0].1.project);
    let scratch =
        tempfile::tempdir().map_err(|error| format!("cannot make a temporary folder: {error}"))?;
    let ids: serde_json::Value = models.iter().map(|(_, model)| &*model.unique_id).collect();
    let mut words =
        infill_config::dbt::call(project, "compile", Default::default(), scratch.path());
    words.extend(
        LOG_OPTIONS.into_iter().chain(["--quiet", "--print", "--inline"]).map(str::to_owned),
    );
    words.push(format!("{{% set ids = {ids} %}}{SCRIPT}"));

    let mut spec = AssetSpec::clone(&asset.spec);
    spec.dir.clone_from(&project.dir);
    let command = Command { words, ..project.command.clone() };
    let printed = capture(
        &spec,
        &command,
        &withheld_variables(),
        scan.timeout,
        MOST_PRINTED_BYTES,
        "that much for a scan",
        secrets,
    )
    .await;
    let printed =
        printed.map_err(|error| first_error(scratch.path(), secrets).unwrap_or(error.message))?;
    // Silence would otherwise read as a warehouse that has lost every table.
    match String::from_utf8_lossy(&printed).lines().any(|line| line == "infill: done") {
        true => Ok(printed),
        false => Err("dbt exited 0 without an answer".to_owned()),
    }
}

fn add_batch(
    found: &mut Found,
    asset: &Asset,
    [size, start, rows]: &[String; 3],
    now: UnixSeconds,
) -> Result<(), String> {
    let Some(time) = &asset.space.time else { return Ok(()) };
    let instant = When::parse(start).map_err(|error| error.message)?.instant(&TimeZone::UTC);
    if instant.0 % if size == "hour" { 3600 } else { time::DAY } != 0 {
        return Err(format!(
            "the warehouse starts a batch of {} at {start}, and dbt's are in UTC; set the profile's time zone to UTC",
            asset.spec.name
        ));
    }
    // The asset may well start later than its model does, so rows outside it are nothing to warn of.
    if let Some(step) =
        u32::try_from(time.step_at(instant)).ok().filter(|step| *step < time.len(now))
    {
        let sum = found.fingerprints.entry(Partition { lane: 0, step }).or_default();
        sum.add_row(&format!("{} {rows}", instant.0));
    }
    Ok(())
}
