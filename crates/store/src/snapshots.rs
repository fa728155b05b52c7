//! Keeps each large asset's snapshot. `status/snapshot.rs` in the core says what one is.

use std::collections::HashSet;

use infill_core::status::Revision;
use infill_wire::Result;

use super::connection::SqlValue;
use super::{Transaction, params};

impl Transaction {
    pub async fn assets_with_snapshots(&mut self) -> Result<HashSet<String>> {
        self.fetch("SELECT asset FROM snapshots", params![])
            .await?
            .iter()
            .map(|row| row.get(0))
            .collect()
    }

    pub async fn snapshot(&mut self, asset: &str) -> Result<Option<Vec<u8>>> {
        let row = self
            .fetch_first("SELECT bytes FROM snapshots WHERE asset = $1", params![asset])
            .await?;
        row.map(|row| row.get(0)).transpose()
    }

    pub async fn count_facts_since(&mut self, revision: Revision) -> Result<u64> {
        let row = self
            .fetch_first("SELECT count(*) FROM facts WHERE revision > $1", params![revision])
            .await?;
        row.map_or(Ok(0), |row| row.get::<i64>(0).map(i64::unsigned_abs))
    }

    /// It takes no revision, since no other process needs to hear of it.
    pub async fn save_snapshot(&mut self, asset: &str, bytes: Vec<u8>) -> Result<()> {
        let sql = "INSERT INTO snapshots VALUES ($1, $2) ON CONFLICT (asset) DO UPDATE SET bytes = excluded.bytes";
        self.execute(sql, vec![asset.into(), SqlValue::Bytes(bytes)]).await.map(drop)
    }
}
