//! The outputs in OpenLineage events that matched no asset or no partition, kept for whoever sets that up.

use infill_core::time::{self, UnixMillis};
use infill_wire::{Result, UnmatchedOutput};

use super::{Row, Transaction, params};

/// A scheduler may report a new name for every file that it writes, so only the latest are kept.
const MOST_KEPT: i64 = 1000;

impl Transaction {
    /// The latest first. One that matched no asset has an empty `reason` and `fix`, since those depend on the
    /// project as it is now.
    pub async fn unmatched_outputs(&mut self) -> Result<Vec<UnmatchedOutput>> {
        let sql = "SELECT namespace, name, job, reason, fix, heard_at FROM unmatched_outputs ORDER BY heard_at DESC, name";
        let output = |row: &Row| {
            Ok(UnmatchedOutput {
                namespace: row.get(0)?,
                name: row.get(1)?,
                job: row.get(2)?,
                reason: row.get::<Option<String>>(3)?.unwrap_or_default(),
                fix: row.get::<Option<String>>(4)?.unwrap_or_default(),
                last_seen: time::format_utc(row.get::<UnixMillis>(5)?.seconds()),
            })
        };
        self.fetch(sql, params![]).await?.iter().map(output).collect()
    }

    /// No two of `outputs` may have the same namespace and name.
    pub async fn save_unmatched_outputs(
        &mut self,
        outputs: &[UnmatchedOutput],
        now: UnixMillis,
    ) -> Result<()> {
        if outputs.is_empty() {
            return Ok(());
        }
        let row = |UnmatchedOutput { namespace, name, job, reason, fix, .. }: &UnmatchedOutput| {
            let unless_empty = |text: &String| Some(text.clone()).filter(|text| !text.is_empty());
            params![namespace, name, job, unless_empty(reason), unless_empty(fix), now]
        };
        let replace = "ON CONFLICT (namespace, name) DO UPDATE SET
            job = excluded.job, reason = excluded.reason, fix = excluded.fix, heard_at = excluded.heard_at";
        self.insert("unmatched_outputs", replace, outputs.iter().map(row).collect()).await?;
        let drop_oldest = "DELETE FROM unmatched_outputs
            WHERE heard_at < (SELECT heard_at FROM unmatched_outputs ORDER BY heard_at DESC LIMIT 1 OFFSET $1)";
        self.execute(drop_oldest, params![MOST_KEPT - 1]).await.map(drop)
    }

    pub async fn forget_unmatched_output(&mut self, namespace: &str, name: &str) -> Result<()> {
        let sql = "DELETE FROM unmatched_outputs WHERE namespace = $1 AND name = $2";
        self.execute(sql, params![namespace, name]).await.map(drop)
    }
}
