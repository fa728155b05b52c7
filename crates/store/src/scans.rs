//! The fingerprints that scans have seen.

use infill_core::catalog::Asset;
use infill_core::partition::{Partition, StoredSpan, Window};
use infill_core::status::{Findings, Revision, Sighting, Sightings};
use infill_wire::Result;

use super::{Tx, params};

const ROWS_AT_ONCE: usize = 4096;

impl Tx {
    /// `None` unless it has been scanned by this method before.
    pub async fn sightings(&mut self, asset: &Asset, method: &str) -> Result<Option<Sightings>> {
        let sql = "SELECT 1 FROM scans WHERE asset = $1 AND method = $2";
        if self.fetch_first(sql, params![&asset.spec.name, method]).await?.is_none() {
            return Ok(None);
        }
        let mut sightings = Sightings::new();
        let sql = "SELECT key, window_start, window_end, fingerprint, revision FROM sightings WHERE asset = $1";
        self.for_each(sql, params![&asset.spec.name], |row| {
            let window = Window { start: row.get(1)?, end: row.get(2)? };
            if let Some(span) =
                asset.space.locate(&row.get::<String>(0)?, window).filter(|it| it.len() == 1)
            {
                sightings.insert(
                    span.first(),
                    Sighting { fingerprint: row.get(3)?, recorded_at: row.get(4)? },
                );
            }
            Ok(())
        })
        .await?;
        Ok(Some(sightings))
    }

    pub async fn start_sightings(&mut self, asset: &Asset, method: &str) -> Result<()> {
        self.execute("DELETE FROM sightings WHERE asset = $1", params![&asset.spec.name]).await?;
        let replace = "ON CONFLICT (asset) DO UPDATE SET method = excluded.method";
        self.insert("scans", replace, vec![params![&asset.spec.name, method]]).await
    }

    pub async fn save_sightings(
        &mut self,
        asset: &Asset,
        findings: &Findings,
        revision: Revision,
    ) -> Result<()> {
        let place = |partition: Partition| {
            let StoredSpan { key, window: Window { start, end } } =
                asset.space.store(&partition.into());
            params![&asset.spec.name, key, start, end]
        };
        let replace = "ON CONFLICT (asset, key, window_start, window_end)
            DO UPDATE SET fingerprint = excluded.fingerprint, revision = excluded.revision";
        for seen in findings.seen.chunks(ROWS_AT_ONCE) {
            let rows = seen.iter().map(|(partition, fingerprint)| {
                place(*partition).into_iter().chain(params![*fingerprint, revision]).collect()
            });
            self.insert("sightings", replace, rows.collect()).await?;
        }
        let sql = "DELETE FROM sightings WHERE asset = $1 AND key = $2 AND window_start = $3 AND window_end = $4";
        for partition in &findings.gone {
            self.execute(sql, place(*partition)).await?;
        }
        Ok(())
    }
}
