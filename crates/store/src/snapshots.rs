//! Keeps each large asset's snapshot. `status/snapshot.rs` in the core says what one is.

use std::collections::HashSet;

use infill_core::status::Revision;
use infill_wire::Result;

use super::connection::SqlValue;
use super::{Transaction, params};

/// The drivers copy each value twice. For a small piece they reuse the same memory each time, where one large value would
/// have the system provide three times its size.
const PIECE_BYTES: usize = 60_000;
/// SQLite's driver reads ahead of its caller, and would otherwise hold most of a snapshot a second time.
const PIECES_PER_QUERY: usize = 16;

impl Transaction {
    pub async fn assets_with_snapshots(&mut self) -> Result<HashSet<String>> {
        self.fetch("SELECT asset FROM snapshots WHERE position = 0", params![])
            .await?
            .iter()
            .map(|row| row.get(0))
            .collect()
    }

    /// It is empty if the asset has none.
    pub async fn snapshot(&mut self, asset: &str) -> Result<Vec<u8>> {
        let sql = format!(
            "SELECT bytes FROM snapshots WHERE asset = $1 AND position >= $2 ORDER BY position LIMIT {PIECES_PER_QUERY}"
        );
        let mut bytes = Vec::new();
        for position in (0_i64..).step_by(PIECES_PER_QUERY) {
            let pieces = self.fetch(&sql, params![asset, position]).await?;
            for piece in &pieces {
                bytes.append(&mut piece.get(0)?);
            }
            if pieces.len() < PIECES_PER_QUERY {
                break;
            }
        }
        Ok(bytes)
    }

    pub async fn count_facts_since(&mut self, revision: Revision) -> Result<u64> {
        let row = self
            .fetch_first("SELECT count(*) FROM facts WHERE revision > $1", params![revision])
            .await?;
        row.map_or(Ok(0), |row| row.get::<i64>(0).map(i64::unsigned_abs))
    }

    /// It takes no revision, since no other process needs to hear of it.
    pub async fn save_snapshot(&mut self, asset: &str, bytes: &[u8]) -> Result<()> {
        self.execute("DELETE FROM snapshots WHERE asset = $1", params![asset]).await?;
        let row = |(piece, position): (&[u8], i64)| {
            vec![asset.into(), position.into(), SqlValue::Bytes(piece.to_vec())]
        };
        self.insert("snapshots", "", bytes.chunks(PIECE_BYTES).zip(0..).map(row).collect()).await
    }
}
