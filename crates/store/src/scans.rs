//! What scans have seen: for each partition, a fingerprint of its data, with which the next scan
//! compares its own.

use infill_core::catalog::Asset;
use infill_core::partition::{Partition, StoredSpan, Window};
use infill_core::status::{Revision, ScanFindings, ScanRecord, ScanRecords};
use infill_wire::Result;

use super::{Transaction, params};

/// Bounds the memory that it takes to save a scan of millions of partitions.
const ROWS_PER_BATCH: usize = 4096;

impl Transaction {
    /// What the asset's last scan saw. It is `None` unless that scan used the same `method`, since
    /// fingerprints that were taken in different ways cannot be compared.
    pub async fn sightings(&mut self, asset: &Asset, method: &str) -> Result<Option<ScanRecords>> {
        let sql = "SELECT 1 FROM scans WHERE asset = $1 AND method = $2";
        if self.fetch_first(sql, params![&asset.spec.name, method]).await?.is_none() {
            return Ok(None);
        }
        let mut sightings = ScanRecords::new();
        let sql = "SELECT key, window_start, window_end, fingerprint, revision FROM sightings WHERE asset = $1";
        self.for_each(sql, params![&asset.spec.name], |row| {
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
        Ok(Some(sightings))
    }

    /// Forgets what earlier scans of the asset saw, and records that it is now scanned by `method`.
    pub async fn reset_sightings(&mut self, asset: &Asset, method: &str) -> Result<()> {
        self.execute("DELETE FROM sightings WHERE asset = $1", params![&asset.spec.name]).await?;
        let replace = "ON CONFLICT (asset) DO UPDATE SET method = excluded.method";
        self.insert("scans", replace, vec![params![&asset.spec.name, method]]).await
    }

    /// Records the fingerprints that a scan found, and forgets those of partitions that have gone.
    pub async fn save_sightings(
        &mut self,
        asset: &Asset,
        findings: &ScanFindings,
        revision: Revision,
    ) -> Result<()> {
        let primary_key = |partition: Partition| {
            let StoredSpan { key, window: Window { start, end } } =
                asset.space.to_stored(&partition.into());
            params![&asset.spec.name, key, start, end]
        };
        let replace = "ON CONFLICT (asset, key, window_start, window_end)
            DO UPDATE SET fingerprint = excluded.fingerprint, revision = excluded.revision";
        for seen in findings.fingerprints_to_store.chunks(ROWS_PER_BATCH) {
            let rows = seen.iter().map(|(partition, fingerprint)| {
                primary_key(*partition).into_iter().chain(params![*fingerprint, revision]).collect()
            });
            self.insert("sightings", replace, rows.collect()).await?;
        }
        let sql = "DELETE FROM sightings WHERE asset = $1 AND key = $2 AND window_start = $3 AND window_end = $4";
        for partition in &findings.fingerprints_to_delete {
            self.execute(sql, primary_key(*partition)).await?;
        }
        Ok(())
    }
}
