//! The logs of runs. They are kept in the store, so that every process can show them.

use std::ops::Range;

use futures_util::TryStreamExt;
use infill_core::log::LogChunk;
use infill_wire::{Result, RunId};

use super::{Transaction, params};

impl Transaction {
    /// Adds chunks to a run's log, and removes the earlier chunks whose byte position is in
    /// `dropped`. A chunk that is already there is ignored, so a write can safely be tried again.
    pub async fn append_log(
        &mut self,
        run: RunId,
        chunks: Vec<LogChunk>,
        dropped: Range<u64>,
    ) -> Result<()> {
        if !dropped.is_empty() {
            let sql = "DELETE FROM logs WHERE run_id = $1 AND position >= $2 AND position < $3";
            self.execute(sql, params![run, dropped.start, dropped.end]).await?;
        }
        let rows =
            chunks.into_iter().map(|chunk| params![run, chunk.position, chunk.bytes]).collect();
        self.insert("logs", "ON CONFLICT DO NOTHING", rows).await
    }

    pub async fn clear_log(&mut self, run: RunId) -> Result<()> {
        self.execute("DELETE FROM logs WHERE run_id = $1", params![run]).await.map(drop)
    }

    /// The chunks that end after the byte position `from`, in order, until they hold `enough`
    /// bytes. The flag says whether more chunks follow.
    pub async fn read_log(
        &mut self,
        run: RunId,
        from: u64,
        enough: usize,
    ) -> Result<(Vec<LogChunk>, bool)> {
        let sql =
            "SELECT position, bytes FROM logs WHERE run_id = $1 AND position + length(bytes) > $2
            ORDER BY position";
        let (mut rows, mut chunks, mut size) =
            (self.stream_rows(sql, params![run, from]), Vec::new(), 0);
        while let Some(row) = rows.try_next().await? {
            if size >= enough {
                return Ok((chunks, true));
            }
            let chunk = LogChunk { position: row.get(0)?, bytes: row.get(1)? };
            size += chunk.bytes.len();
            chunks.push(chunk);
        }
        Ok((chunks, false))
    }
}
