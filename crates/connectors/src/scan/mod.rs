//! Finds which of an asset's partitions exist, each with a fingerprint that changes when its data does.
//!
//! This file picks the outside system to ask. A scan records nothing: its caller compares what was
//! found with the store.

mod rows;

use std::collections::HashMap;

use infill_config::Secrets;
use infill_core::catalog::{Asset, Builder, Scan, ScanMethod};
use infill_core::status::FoundData;
use infill_core::time::UnixSeconds;
use infill_wire::{Error, Result, words};

pub use self::rows::RowReader;
use crate::command::scan_with_command;
use crate::dbt::{MAX_MODELS_PER_SCAN, ScannedModel, scan_models};
use crate::files::{PathTemplate, scan_files};
use crate::sql::scan_with_query;

/// What a scan found of one asset.
#[derive(Default)]
pub struct FoundPartitions {
    pub data: FoundData,
    /// How many rows were for times or keys that the asset does not have.
    pub unmatched_rows: u64,
    /// The folder that all the asset's files are under, if it is missing, as when a disk is not mounted.
    pub missing_root_folder: Option<String>,
}

/// Returns what was found of each asset, or why its scan failed, in their order.
pub async fn scan_assets(
    assets: &[(Asset, Scan)],
    now: UnixSeconds,
    secrets: &Secrets,
) -> Vec<Result<FoundPartitions>> {
    let mut found_by_name = HashMap::new();
    // dbt is slow to start, so its models are set aside and scanned together. They share one setting.
    let (mut dbt_models, mut dbt_scan) = (Vec::new(), None);
    for (asset, scan) in assets {
        if let (ScanMethod::Dbt, Some(Builder::Dbt(model))) = (&scan.method, &asset.spec.builder) {
            dbt_models.push(ScannedModel { asset, model });
            dbt_scan = Some(scan);
        } else {
            let name = &asset.spec.name;
            let found = scan_one_asset(asset, scan, now, secrets).await;
            found_by_name.insert(name.clone(), found.map_err(|cause| failure(scan, name, &cause)));
        }
    }
    if let Some(scan) = dbt_scan {
        for models in dbt_models.chunks(MAX_MODELS_PER_SCAN) {
            match scan_models(models, scan, now, secrets).await {
                Ok(found) => {
                    found_by_name.extend(found.into_iter().map(|(name, found)| (name, Ok(found))))
                }
                Err(cause) => {
                    let error = failure(scan, "the dbt project", &cause);
                    let names = models.iter().map(|model| model.asset.spec.name.clone());
                    found_by_name.extend(names.map(|name| (name, Err(error.clone()))));
                }
            }
        }
    }
    let names = assets.iter().map(|(asset, _)| &asset.spec.name);
    names.map(|name| found_by_name.remove(name).unwrap_or(Ok(FoundPartitions::default()))).collect()
}

async fn scan_one_asset(
    asset: &Asset,
    scan: &Scan,
    now: UnixSeconds,
    secrets: &Secrets,
) -> Result<FoundPartitions, String> {
    match &scan.method {
        ScanMethod::Path { dir, template, reads_content, .. } => {
            let (dir, template) = (dir.clone(), template.clone());
            let path = PathTemplate { dir, template, reads_content: *reads_content };
            scan_files(asset, path, scan, now).await
        }
        ScanMethod::Sql { database, query } => {
            scan_with_query(asset, database, query, scan, now, secrets).await
        }
        ScanMethod::Command(command) => scan_with_command(asset, command, scan, now, secrets).await,
        ScanMethod::Dbt => Err("it is not a dbt model".to_owned()),
    }
}

fn failure(scan: &Scan, subject: &str, cause: &str) -> Error {
    let place = &scan.place;
    Error::system(format!("{place}: the scan of {subject} failed, and changed nothing: {cause}"))
}

/// The error of a scan that has run past its `timeout`.
pub fn timeout_error(scan: &Scan) -> String {
    format!("it took over {}; raise its `timeout`", words::duration(scan.timeout.as_secs_f64()))
}
