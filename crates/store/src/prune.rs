//! Removes old history. It never touches facts, so it never changes a status.

use infill_core::time::UnixMillis;
use infill_wire::{Pruned, Result};

use super::{Store, params};

/// Keeps each transaction short, so that workers are not held up.
const RUNS_AT_ONCE: i64 = 2000;

/// The ended runs of ended backfills among the ids `($1, $2]` that ended before `$3`.
const OLD_RUNS: &str = "SELECT runs.* FROM runs JOIN backfills ON backfills.id = backfill_id
    WHERE runs.id > $1 AND runs.id <= $2 AND started_at + millis <= $3
      AND backfills.state IN ('succeeded', 'failed', 'cancelled')";

/// The results of the run called `pruned`, each with the present facts of its partition.
const ITS_RESULTS: &str =
    "results JOIN facts ON facts.asset = results.asset AND facts.key = results.key
      AND facts.window_start = results.window_start AND facts.window_end = results.window_end
    WHERE results.asset = pruned.asset AND results.key = pruned.key AND run_id = pruned.id
      AND results.window_start BETWEEN pruned.window_start AND pruned.window_end";

impl Store {
    /// Keeps what explains the present: each partition's last good build and last change, and the
    /// result and log of a failure that still stands.
    pub async fn prune(&self, ended_before: UnixMillis) -> Result<Pruned> {
        let logs = format!(
            "DELETE FROM logs WHERE run_id IN (SELECT id FROM ({OLD_RUNS}) AS pruned
                WHERE NOT EXISTS (SELECT 1 FROM {ITS_RESULTS} AND results.revision = facts.failed))
            RETURNING run_id"
        );
        let results = format!(
            "DELETE FROM results WHERE (asset, key, window_start, window_end, revision) IN (
                SELECT results.asset, results.key, results.window_start, results.window_end, results.revision
                FROM ({OLD_RUNS}) AS pruned CROSS JOIN {ITS_RESULTS}
                AND results.revision NOT IN (facts.built, facts.changed, facts.failed))"
        );
        let runs = format!(
            "DELETE FROM runs WHERE id IN (SELECT id FROM ({OLD_RUNS}) AS pruned
                WHERE NOT EXISTS (SELECT 1 FROM {ITS_RESULTS}))"
        );
        let mut pruned = Pruned::default();
        let last_run = self.read().await?.counters().await?.last_run;
        for after in (0..last_run.0).step_by(RUNS_AT_ONCE as usize) {
            let range = || params![after, after + RUNS_AT_ONCE, ended_before];
            let mut tx = self.write().await?;
            let chunks = tx.fetch(&logs, range()).await?;
            let logged = chunks
                .iter()
                .map(|row| row.get(0))
                .collect::<Result<std::collections::HashSet<i64>>>()?;
            pruned.logs += logged.len() as u64;
            tx.execute(&results, range()).await?;
            pruned.runs += tx.execute(&runs, range()).await?;
            tx.commit().await?;
        }
        Ok(pruned)
    }
}
