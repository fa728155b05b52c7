//! Looks for the partitions that are there, each with a fingerprint. It records nothing.

mod dbt;
mod files;
mod rows;

use std::collections::HashMap;

use infill_config::Secrets;
use infill_core::catalog::{Asset, Builder, Database, Scan, ScanMethod};
use infill_core::partition::Partition;
use infill_core::status::ScanFingerprint;
use infill_core::time::UnixSeconds;
use infill_wire::{Error, Result, words};

use self::rows::Rows;
use super::capture::capture;
use super::database::{Access, Connection};

const MOST_PRINTED_BYTES: u64 = 200_000_000;

#[derive(Default)]
pub struct Found {
    pub fingerprints: HashMap<Partition, ScanFingerprint>,
    /// Rows for times or keys that the asset does not have.
    pub strays: u64,
    /// The folder that all its files are under is not there, as when a disk is not mounted.
    pub absent_root: Option<String>,
    /// A partition that was built with no rows cannot be told from one that is not there.
    pub omits_empty: bool,
}

/// One finding for each asset, in their order.
pub async fn scan(
    assets: &[(Asset, Scan)],
    now: UnixSeconds,
    secrets: &Secrets,
) -> Result<Vec<Found>> {
    let failed = |scan: &Scan, what: &str, cause: String| {
        Error::system(format!(
            "{}: the scan of {what} failed, and changed nothing: {cause}",
            scan.place
        ))
    };
    let (mut models, mut their_scan, mut found) = (Vec::new(), None, HashMap::new());
    for (asset, scan) in assets {
        if let (ScanMethod::Dbt, Some(Builder::Dbt(model))) = (&scan.method, &asset.spec.builder) {
            models.push((asset, model));
            their_scan = Some(scan);
        } else {
            let look = scan_one(asset, scan, now, secrets).await;
            found.insert(
                asset.spec.name.clone(),
                look.map_err(|cause| failed(scan, &asset.spec.name, cause))?,
            );
        }
    }
    for (models, scan) in models.chunks(dbt::MOST_MODELS).filter_map(|it| Some((it, their_scan?))) {
        found.extend(
            dbt::ask(models, scan, now, secrets)
                .await
                .map_err(|cause| failed(scan, "the dbt project", cause))?,
        );
    }
    Ok(assets.iter().map(|(asset, _)| found.remove(&asset.spec.name).unwrap_or_default()).collect())
}

async fn scan_one(
    asset: &Asset,
    scan: &Scan,
    now: UnixSeconds,
    secrets: &Secrets,
) -> Result<Found, String> {
    let mut rows = Rows::new(&asset.space, now);
    match &scan.method {
        ScanMethod::Path { .. } => {
            let (asset, scan) = (asset.clone(), scan.clone());
            let walk = tokio::task::spawn_blocking(move || files::walk(&asset, &scan, now));
            return walk.await.unwrap_or_else(|error| Err(error.to_string()));
        }
        ScanMethod::Sql { database, query } => {
            ask(database, query, scan, &mut rows, secrets).await?
        }
        ScanMethod::Command(command) => {
            let printed = capture(
                &asset.spec,
                command,
                &[],
                scan.timeout,
                MOST_PRINTED_BYTES,
                "that much for a scan",
                secrets,
            )
            .await;
            rows.add_lines(&printed.map_err(|error| error.message)?)?;
        }
        ScanMethod::Dbt => return Err("it is not a dbt model".to_owned()),
    }
    Ok(rows.found)
}

async fn ask(
    database: &Database,
    query: &str,
    scan: &Scan,
    rows: &mut Rows<'_>,
    secrets: &Secrets,
) -> Result<(), String> {
    let deadline = tokio::time::Instant::now() + scan.timeout;
    let begun =
        tokio::time::timeout_at(deadline, Connection::begin(database, Access::Read, secrets)).await;
    let (mut connection, interrupter) = begun.map_err(|_| too_slow(scan))??;
    let read = tokio::time::timeout_at(
        deadline,
        connection.for_each_row(query, |columns| rows.add(&columns), secrets),
    )
    .await;
    let read = read.unwrap_or_else(|_| Err(too_slow(scan)));
    if read.is_err() {
        interrupter.interrupt(secrets).await.ok();
    }
    connection.close().await;
    read
}

fn too_slow(scan: &Scan) -> String {
    format!("it took over {}; raise its `timeout`", words::duration(scan.timeout.as_secs_f64()))
}
