//! Finds which of an asset's partitions exist, each with a fingerprint that changes when its data does.
//!
//! This file picks the outside system to ask. A scan records nothing: its caller compares what was
//! found with the store.

mod rows;

use std::collections::HashMap;

use infill_config::Secrets;
use infill_core::catalog::{Asset, Builder, Scan, ScanMethod};
use infill_core::partition::PartitionSet;
use infill_core::status::FoundData;
use infill_core::time::{UnixMillis, UnixSeconds};
use infill_wire::{Error, Result, words};

pub use self::rows::RowReader;
use crate::airflow::{ListedDagRun, scan_dag_runs};
use crate::command::scan_with_command;
use crate::dbt::{MAX_TABLES_PER_SCAN, ScannedTable, scan_tables};
use crate::files::{scan_files, scan_objects};
use crate::sql::scan_with_query;

/// What a scan found of one asset.
#[derive(Default)]
pub struct FoundPartitions {
    pub data: FoundData,
    /// How many rows were for times or keys that the asset does not have.
    pub unmatched_rows: u64,
    /// The folder that all the asset's files are under, if it is missing, as when a disk is not mounted.
    pub missing_root_folder: Option<String>,
    /// It has too many rows to be fingerprinted by their content, so they were only counted.
    pub was_only_counted: bool,
    /// A scan of DAG runs finds these, oldest first, in place of fingerprints.
    pub dag_runs: Vec<ListedDagRun>,
}

/// An asset to scan.
pub struct ScanTarget {
    pub asset: Asset,
    pub scan: Scan,
    /// The partitions to look at, if not all. Only a scan through dbt can leave the others unread.
    pub within: Option<PartitionSet>,
    /// For a scan of DAG runs: those that have not changed since this instant are known already.
    pub seen_until: Option<UnixMillis>,
}

/// Returns what was found of each asset, or why its scan failed, in their order.
pub async fn scan_assets(
    targets: &[ScanTarget],
    now: UnixSeconds,
    secrets: &Secrets,
) -> Vec<Result<FoundPartitions>> {
    let mut found_by_name = HashMap::new();
    // dbt is slow to start, so its tables are set aside and scanned together. They share one setting.
    let mut dbt_tables = Vec::new();
    for target @ ScanTarget { asset, scan, .. } in targets {
        if let ScanMethod::Dbt(table) = &scan.method {
            dbt_tables.push(ScannedTable { target, table });
        } else {
            let name = &asset.spec.name;
            let found = scan_one_asset(target, now, secrets).await;
            found_by_name.insert(name.clone(), found.map_err(|cause| failure(scan, name, &cause)));
        }
    }
    for tables in dbt_tables.chunks(MAX_TABLES_PER_SCAN) {
        match scan_tables(tables, now, secrets).await {
            Ok(found) => {
                found_by_name.extend(found.into_iter().map(|(name, found)| (name, Ok(found))))
            }
            Err(cause) => {
                let error = failure(&tables[0].target.scan, "the dbt project", &cause);
                let names = tables.iter().map(|table| table.target.asset.spec.name.clone());
                found_by_name.extend(names.map(|name| (name, Err(error.clone()))));
            }
        }
    }
    let result_of = |ScanTarget { asset, within, .. }: &ScanTarget| {
        let mut found =
            found_by_name.remove(&asset.spec.name).unwrap_or(Ok(FoundPartitions::default()))?;
        found.data.within.clone_from(within);
        Ok(found)
    };
    targets.iter().map(result_of).collect()
}

async fn scan_one_asset(
    ScanTarget { asset, scan, seen_until, .. }: &ScanTarget,
    now: UnixSeconds,
    secrets: &Secrets,
) -> Result<FoundPartitions, String> {
    match &scan.method {
        ScanMethod::Path { dir, template, reads_content, .. } => {
            scan_files(asset, (dir, template), *reads_content, scan, now).await
        }
        ScanMethod::Objects { bucket, template } => {
            scan_objects(asset, (bucket, template), scan, now).await
        }
        ScanMethod::Sql { database, query } => {
            scan_with_query(asset, database, query, scan, now, secrets).await
        }
        ScanMethod::Command(command) => scan_with_command(asset, command, scan, now, secrets).await,
        ScanMethod::DagRuns => {
            let Some(Builder::Airflow(airflow)) = &asset.spec.builder else {
                return Err("it has no DAG".to_owned());
            };
            let listing = scan_dag_runs(asset, airflow, *seen_until, now, secrets);
            tokio::time::timeout(scan.timeout, listing).await.map_err(|_| timeout_error(scan))?
        }
        ScanMethod::Dbt(_) => Err("it is scanned with the rest of its dbt project".to_owned()),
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
