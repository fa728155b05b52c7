//! What has been seen of partitions' data: a fingerprint for each, with which the next scan compares
//! its own. Scans take them, and so does the end of a run whose asset has a scanned path.

use std::collections::HashMap;

use infill_core::catalog::Asset;
use infill_core::partition::{Partition, StoredSpan, Window};
use infill_core::schedule::{EndedRun, FilesLeft};
use infill_core::status::{PartitionOutcome, Revision, ScanFindings, ScanRecord, ScanRecords};
use infill_core::time::{self, UnixMillis};
use infill_wire::{Result, ScanFailure};

use super::connection::SqlValue;
use super::{Row, Transaction, params};

/// Bounds the memory that it takes to save a scan of millions of partitions.
const ROWS_PER_BATCH: usize = 4096;

const IS_PARTITION: &str = "asset = $1 AND key = $2 AND window_start = $3 AND window_end = $4";

impl Transaction {
    /// The latest time in the DAG runs that scans by `method` have seen of the asset.
    pub async fn dag_runs_seen_until(
        &mut self,
        asset: &str,
        method: &str,
    ) -> Result<Option<UnixMillis>> {
        let sql = "SELECT seen_until FROM scans WHERE asset = $1 AND method = $2";
        self.fetch_first(sql, params![asset, method]).await?.map_or(Ok(None), |row| row.get(0))
    }

    pub async fn save_dag_runs_seen_until(
        &mut self,
        asset: &str,
        instant: Option<UnixMillis>,
    ) -> Result<()> {
        self.execute("UPDATE scans SET seen_until = $2 WHERE asset = $1", params![asset, instant])
            .await
            .map(drop)
    }

    /// Whether the asset's last scan used `method`.
    pub async fn was_scanned_by(&mut self, asset: &Asset, method: &str) -> Result<bool> {
        let sql = "SELECT 1 FROM scans WHERE asset = $1 AND method = $2";
        Ok(self.fetch_first(sql, params![&asset.spec.name, method]).await?.is_some())
    }

    /// The asset's fingerprints that were taken by `method`. Those that were taken in another way
    /// cannot be compared with them.
    pub async fn sightings(&mut self, asset: &Asset, method: &str) -> Result<ScanRecords> {
        let mut sightings = ScanRecords::new();
        let sql = "SELECT key, window_start, window_end, fingerprint, revision FROM sightings
            WHERE asset = $1 AND method = $2";
        self.for_each(sql, params![&asset.spec.name, method], |row| {
            let window = Window { start: row.get(1)?, end: row.get(2)? };
            if let Some(span) =
                asset.space.locate(&row.get::<String>(0)?, window).filter(|span| span.len() == 1)
            {
                sightings.insert(
                    span.first(),
                    ScanRecord { fingerprint: row.get(3)?, recorded_at: row.get(4)? },
                );
            }
            Ok(())
        })
        .await?;
        Ok(sightings)
    }

    /// Whether data has been seen in a partition, by any method.
    pub async fn has_sighting(&mut self, asset: &str, partition: StoredSpan) -> Result<bool> {
        let sql = format!("SELECT 1 FROM sightings WHERE {IS_PARTITION}");
        Ok(self.fetch_first(&sql, primary_key(asset, partition)).await?.is_some())
    }

    /// Records that the asset is now scanned by `method`, and forgets what other methods saw.
    pub async fn start_scanning_by(&mut self, asset: &Asset, method: &str) -> Result<()> {
        let sql = "DELETE FROM sightings WHERE asset = $1 AND method <> $2";
        self.execute(sql, params![&asset.spec.name, method]).await?;
        let replace = "ON CONFLICT (asset) DO UPDATE SET method = excluded.method";
        self.insert("scans (asset, method)", replace, vec![params![&asset.spec.name, method]]).await
    }

    /// Records the fingerprints that a scan found, and forgets those that it says to.
    pub async fn save_sightings(
        &mut self,
        asset: &Asset,
        method: &str,
        findings: &ScanFindings,
        revision: Revision,
    ) -> Result<()> {
        let key_of = |partition: Partition| {
            primary_key(&asset.spec.name, asset.space.to_stored(&partition.into()))
        };
        for seen in findings.fingerprints_to_store.chunks(ROWS_PER_BATCH) {
            let rows = seen.iter().map(|(partition, fingerprint)| {
                key_of(*partition)
                    .into_iter()
                    .chain(params![*fingerprint, revision, method])
                    .collect()
            });
            self.upsert_sightings(rows.collect()).await?;
        }
        for partition in &findings.fingerprints_to_delete {
            self.delete_sighting(key_of(*partition)).await?;
        }
        Ok(())
    }

    /// The assets whose latest scan failed.
    pub async fn scan_failures(&mut self) -> Result<Vec<ScanFailure>> {
        let sql = "SELECT asset, error, since FROM scan_failures ORDER BY asset";
        let rows = self.fetch(sql, params![]).await?;
        let read = |row: &Row| {
            let since = time::format_utc(row.get::<UnixMillis>(2)?.seconds());
            Ok(ScanFailure { asset: row.get(0)?, error: row.get(1)?, since: Some(since) })
        };
        rows.iter().map(read).collect()
    }

    /// Records that an asset's scan has failed. One that goes on failing keeps its first time.
    pub async fn save_scan_failure(
        &mut self,
        failure: &ScanFailure,
        now: UnixMillis,
    ) -> Result<()> {
        let replace = "ON CONFLICT (asset) DO UPDATE SET error = excluded.error";
        self.insert("scan_failures", replace, vec![params![&failure.asset, &failure.error, now]])
            .await
    }

    pub async fn clear_scan_failure(&mut self, asset: &str) -> Result<()> {
        self.execute("DELETE FROM scan_failures WHERE asset = $1", params![asset]).await.map(drop)
    }

    /// Records what successful runs left at their scanned paths.
    pub(super) async fn save_files_left(&mut self, ended: &[EndedRun]) -> Result<()> {
        let mut rows = HashMap::new();
        for EndedRun { claim, revision, report, windows, .. } in ended {
            for (window, result) in windows.iter().zip(&report.partitions) {
                let (Some(files), PartitionOutcome::Materialized { .. }) =
                    (&result.files, &result.outcome)
                else {
                    continue;
                };
                let partition = StoredSpan { key: claim.window.key.clone(), window: *window };
                let mut row = primary_key(&claim.asset, partition);
                match files {
                    FilesLeft::Files { method, fingerprint } => {
                        row.extend(params![*fingerprint, *revision, method]);
                        rows.insert((&claim.asset, &claim.window.key, window), row);
                    }
                    FilesLeft::Nothing { had_files: true, .. } => self.delete_sighting(row).await?,
                    FilesLeft::Nothing { .. } => {}
                }
            }
        }
        self.upsert_sightings(rows.into_values().collect()).await
    }

    async fn upsert_sightings(&mut self, rows: Vec<Vec<SqlValue>>) -> Result<()> {
        let replace = "ON CONFLICT (asset, key, window_start, window_end) DO UPDATE SET
            fingerprint = excluded.fingerprint, revision = excluded.revision, method = excluded.method";
        self.insert("sightings", replace, rows).await
    }

    async fn delete_sighting(&mut self, primary_key: Vec<SqlValue>) -> Result<()> {
        self.execute(&format!("DELETE FROM sightings WHERE {IS_PARTITION}"), primary_key)
            .await
            .map(drop)
    }
}

fn primary_key(asset: &str, StoredSpan { key, window }: StoredSpan) -> Vec<SqlValue> {
    params![asset, key, window.start, window.end]
}
