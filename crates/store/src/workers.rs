//! Reads and writes the workers that hold a lease. A worker's results count only while it has a
//! row.

use infill_core::schedule::Worker;
use infill_wire::{Result, WorkerId};

use super::{Row, Transaction, json_column, params, to_json};

impl Transaction {
    pub async fn workers(&mut self) -> Result<Vec<Worker>> {
        let sql = "SELECT id, lease, host, pid, slots, only_backfill, versions, misfits, started_at FROM workers ORDER BY id";
        let worker = |row: &Row| {
            Ok(Worker {
                id: row.get(0)?,
                lease: row.get(1)?,
                host: row.get(2)?,
                pid: row.get(3)?,
                slots: row.get(4)?,
                only_backfill: row.get(5)?,
                lineage_versions: json_column(row, 6)?,
                unmatched_backfills: json_column(row, 7)?,
                started_at: row.get(8)?,
            })
        };
        self.fetch(sql, params![]).await?.iter().map(worker).collect()
    }

    /// Replaces the worker's row, or removes it if `worker` is `None`.
    pub(super) async fn save_worker(
        &mut self,
        id: WorkerId,
        worker: Option<&Worker>,
    ) -> Result<()> {
        self.execute("DELETE FROM workers WHERE id = $1", params![id]).await?;
        let row = worker.map(|worker| {
            params![
                id,
                &worker.lease,
                &worker.host,
                worker.pid,
                worker.slots,
                worker.only_backfill,
                to_json(&worker.lineage_versions),
                to_json(&worker.unmatched_backfills),
                worker.started_at
            ]
        });
        self.insert("workers", "", row.into_iter().collect()).await
    }
}
