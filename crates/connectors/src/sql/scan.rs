//! Scans an asset with a query whose rows name the partitions that exist.

use infill_config::Secrets;
use infill_core::catalog::{Asset, Database, Scan};
use infill_core::time::UnixSeconds;
use tokio::time::{Instant, timeout_at};

use super::transaction::{Access, UserTransaction};
use crate::FoundPartitions;
use crate::scan::{RowReader, timeout_error};

/// Runs `query` in a transaction that can only read.
pub async fn scan_with_query(
    asset: &Asset,
    database: &Database,
    query: &str,
    scan: &Scan,
    now: UnixSeconds,
    secrets: &Secrets,
) -> Result<FoundPartitions, String> {
    let mut rows = RowReader::new(&asset.space, now);
    let deadline = Instant::now() + scan.timeout;
    let begin = UserTransaction::begin(database, Access::Read, secrets);
    let mut transaction = timeout_at(deadline, begin).await.map_err(|_| timeout_error(scan))??;
    let read_rows = transaction.for_each_row(query, |columns| rows.add_row(&columns));
    let read = timeout_at(deadline, read_rows).await.unwrap_or_else(|_| Err(timeout_error(scan)));
    if read.is_err() {
        transaction.interrupt().await.ok();
    }
    transaction.close().await;
    read.and_then(|()| rows.finish())
}
