//! Looks for the partitions that are there, each with a fingerprint. It records nothing.

mod files;
mod rows;

use std::collections::HashMap;

use self::rows::Rows;
use super::capture::capture;
use super::database::{Access, Connection};
use crate::catalog::{Asset, Database, Scan, ScanMethod};
use crate::partition::Partition;
use crate::wire::{Error, Result, words};

const MOST_PRINTED_BYTES: u64 = 200_000_000;

#[derive(Default)]
pub struct Found {
    pub fingerprints: HashMap<Partition, i64>,
    /// Rows for times or keys that the asset does not have.
    pub strays: u64,
    /// The folder that all its files are under is not there, as when a disk is not mounted.
    pub absent_root: Option<String>,
}

pub async fn scan(asset: &Asset, scan: &Scan, now: i64) -> Result<Found> {
    let mut rows = Rows::new(&asset.space, now);
    let found = match &scan.method {
        ScanMethod::Path { .. } => {
            let (asset, scan) = (asset.clone(), scan.clone());
            let walk = tokio::task::spawn_blocking(move || files::walk(&asset, &scan, now));
            walk.await.unwrap_or_else(|error| Err(error.to_string()))
        }
        ScanMethod::Sql { database, query } => {
            ask(database, query, scan, &mut rows).await.map(|()| rows.found)
        }
        ScanMethod::Command(command) => {
            let printed =
                capture(asset, command, scan.timeout, MOST_PRINTED_BYTES, "that much for a scan")
                    .await;
            printed
                .map_err(|error| error.message)
                .and_then(|bytes| rows.add_lines(&bytes))
                .map(|()| rows.found)
        }
    };
    found.map_err(|cause| {
        Error::system(format!(
            "{}: the scan of {} failed, and changed nothing: {cause}",
            scan.place, asset.name
        ))
    })
}

async fn ask(
    database: &Database,
    query: &str,
    scan: &Scan,
    rows: &mut Rows<'_>,
) -> Result<(), String> {
    let deadline = tokio::time::Instant::now() + scan.timeout;
    let begun = tokio::time::timeout_at(deadline, Connection::begin(database, Access::Read)).await;
    let (mut connection, interrupter) = begun.map_err(|_| too_slow(scan))??;
    let read = tokio::time::timeout_at(
        deadline,
        connection.for_each_row(query, |columns| rows.add(&columns)),
    )
    .await;
    let read = read.unwrap_or_else(|_| Err(too_slow(scan)));
    if read.is_err() {
        interrupter.interrupt().await.ok();
    }
    connection.close().await;
    read
}

fn too_slow(scan: &Scan) -> String {
    format!("it took over {}; raise its `timeout`", words::duration(scan.timeout.as_secs_f64()))
}
