//! Removes old runs, results and logs. It never touches facts, so it never changes a status.

use infill_core::time::UnixMillis;
use infill_wire::{PruneResult, Result};

use super::{Store, params};

/// Keeps each transaction short, so that workers are not held up.
const RUNS_PER_TRANSACTION: i64 = 2000;

/// The runs with ids above `$1` and up to `$2` that had ended by `$3`, and whose backfill has
/// ended.
const OLD_RUNS: &str = "SELECT runs.* FROM runs JOIN backfills ON backfills.id = backfill_id
    WHERE runs.id > $1 AND runs.id <= $2 AND started_at + millis <= $3
      AND backfills.state IN ('succeeded', 'failed', 'cancelled') AND drop_stage_at IS NULL";

/// The results of the run that the enclosing query calls `pruned`, each joined with the current
/// fact of its partition.
const RESULTS_OF_PRUNED_RUN: &str =
    "results JOIN facts ON facts.asset = results.asset AND facts.key = results.key
      AND facts.window_start = results.window_start AND facts.window_end = results.window_end
    WHERE results.asset = pruned.asset AND results.key = pruned.key AND run_id = pruned.id
      AND results.window_start BETWEEN pruned.window_start AND pruned.window_end";

/// Like [`OLD_RUNS`], for the outside runs that hold nothing and were last heard of by `$3`.
const OLD_OUTSIDE_RUNS: &str =
    "SELECT id FROM outside_runs WHERE id > $1 AND id <= $2 AND is_holding = 0 AND heard_at <= $3";

/// The current facts of the partitions that a row of `outside_results` covers.
const FACTS_OF_OUTSIDE_RESULT: &str =
    "facts WHERE facts.asset = outside_results.asset AND facts.key = outside_results.key
      AND facts.window_start BETWEEN outside_results.window_start AND outside_results.window_end";

/// The statements that delete the logs, the results and the runs in a range of ids.
type Deletions = [String; 3];

fn deletions_of_outside_runs() -> Deletions {
    [
        format!(
            "DELETE FROM logs WHERE run_id IN ({OLD_OUTSIDE_RUNS} AND NOT EXISTS (
                SELECT 1 FROM outside_results WHERE run_id = outside_runs.id
                AND EXISTS (SELECT 1 FROM {FACTS_OF_OUTSIDE_RESULT} AND outside_results.revision = facts.failed)))
            RETURNING run_id"
        ),
        format!(
            "DELETE FROM outside_results WHERE run_id IN ({OLD_OUTSIDE_RUNS}) AND NOT EXISTS (
                SELECT 1 FROM {FACTS_OF_OUTSIDE_RESULT}
                AND outside_results.revision IN (facts.built, facts.changed, facts.failed, facts.interrupted))"
        ),
        format!(
            "DELETE FROM outside_runs WHERE id IN ({OLD_OUTSIDE_RUNS})
                AND NOT EXISTS (SELECT 1 FROM outside_results WHERE run_id = outside_runs.id)"
        ),
    ]
}

impl Store {
    /// Removes the history of runs that ended before the given time. It keeps what explains the
    /// present: each partition's last good build and last change, and the result and log of a
    /// failure that still stands.
    pub async fn prune(&self, ended_before: UnixMillis) -> Result<PruneResult> {
        let delete_logs = format!(
            "DELETE FROM logs WHERE run_id IN (SELECT id FROM ({OLD_RUNS}) AS pruned
                WHERE NOT EXISTS (SELECT 1 FROM {RESULTS_OF_PRUNED_RUN} AND results.revision = facts.failed))
            RETURNING run_id"
        );
        let delete_results = format!(
            "DELETE FROM results WHERE (asset, key, window_start, window_end, revision) IN (
                SELECT results.asset, results.key, results.window_start, results.window_end, results.revision
                FROM ({OLD_RUNS}) AS pruned CROSS JOIN {RESULTS_OF_PRUNED_RUN}
                AND results.revision NOT IN (facts.built, facts.changed, facts.failed))"
        );
        let delete_runs = format!(
            "DELETE FROM runs WHERE id IN (SELECT id FROM ({OLD_RUNS}) AS pruned
                WHERE NOT EXISTS (SELECT 1 FROM {RESULTS_OF_PRUNED_RUN}))"
        );
        let deletions = [[delete_logs, delete_results, delete_runs], deletions_of_outside_runs()];
        let remember_imports = format!(
            "INSERT INTO pruned_imports SELECT COALESCE(alias, identity) FROM outside_runs
             WHERE id IN ({OLD_OUTSIDE_RUNS}) AND COALESCE(alias, identity) LIKE 'dbt%' ON CONFLICT DO NOTHING"
        );
        let mut pruned = PruneResult::default();
        let last_run = self.read().await?.counters().await?.last_run;
        for after in (0..last_run.0).step_by(RUNS_PER_TRANSACTION as usize) {
            let range = || params![after, after + RUNS_PER_TRANSACTION, ended_before];
            let mut tx = self.write().await?;
            tx.execute(&remember_imports, range()).await?;
            for [delete_logs, delete_results, delete_runs] in &deletions {
                let chunks = tx.fetch(delete_logs, range()).await?;
                let runs_with_logs = chunks
                    .iter()
                    .map(|row| row.get(0))
                    .collect::<Result<std::collections::HashSet<i64>>>()?;
                pruned.logs += runs_with_logs.len() as u64;
                tx.execute(delete_results, range()).await?;
                pruned.runs += tx.execute(delete_runs, range()).await?;
            }
            tx.commit().await?;
        }
        let mut tx = self.write().await?;
        tx.thin_moments(ended_before).await?;
        let forget_diffs = "DELETE FROM staged_builds WHERE NOT EXISTS (SELECT 1 FROM runs WHERE runs.id = run_id)";
        tx.execute(forget_diffs, params![]).await?;
        tx.execute("DELETE FROM unmatched_outputs WHERE heard_at <= $1", params![ended_before])
            .await?;
        tx.commit().await?;
        Ok(pruned)
    }
}
