//! The workers that hold a lease.

use infill_core::schedule::Worker;
use infill_wire::{Result, WorkerId};

use super::{Row, Tx, from_json, params, to_json};

impl Tx {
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
                versions: from_json(row, 6)?,
                misfits: from_json(row, 7)?,
                started_at: row.get(8)?,
            })
        };
        self.fetch(sql, params![]).await?.iter().map(worker).collect()
    }

    /// `None` removes it.
    pub(super) async fn save_worker(
        &mut self,
        id: WorkerId,
        worker: Option<&Worker>,
    ) -> Result<()> {
        self.execute("DELETE FROM workers WHERE id = $1", params![id]).await?;
        let row = worker.map(|it| {
            params![
                id,
                &it.lease,
                &it.host,
                it.pid,
                it.slots,
                it.only_backfill,
                to_json(&it.versions),
                to_json(&it.misfits),
                it.started_at
            ]
        });
        self.insert("workers", "", row.into_iter().collect()).await
    }
}
