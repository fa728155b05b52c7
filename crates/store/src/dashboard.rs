//! Reads that only the dashboard needs. Each is bounded by a limit or by an index range.

use infill_core::partition::Window;
use infill_core::time::UnixMillis;
use infill_wire::{BackfillId, Metadata, Result};

use super::{Row, Transaction, params};

/// The time, cost and metadata of one successful build of a partition.
pub struct BuildFigures {
    pub window: Window,
    /// The partition's even share of its run's time.
    pub seconds: Option<f64>,
    pub cost: Option<f64>,
    pub metadata: Metadata,
}

impl Transaction {
    /// A few builds of an asset's last partitions, which show what kinds of figures it has.
    pub async fn sample_builds(&mut self, asset: &str) -> Result<Vec<BuildFigures>> {
        let sql = "SELECT r.window_start, r.window_end, runs.millis, runs.partitions, r.cost, runs.cost, r.metadata
                   FROM results r LEFT JOIN runs ON runs.id = r.run_id
                   WHERE r.asset = $1 AND r.outcome IN ('materialized', 'empty')
                   ORDER BY r.key DESC, r.window_start DESC LIMIT 20";
        self.fetch(sql, params![asset]).await?.iter().map(build_figures).collect()
    }

    /// The successful builds of one key's partitions that start in `window`, either end included.
    /// Each partition's builds come oldest first.
    pub async fn builds_within(
        &mut self,
        asset: &str,
        key: &str,
        window: Window,
    ) -> Result<Vec<BuildFigures>> {
        let sql = "SELECT r.window_start, r.window_end, runs.millis, runs.partitions, r.cost, runs.cost, r.metadata
                   FROM results r LEFT JOIN runs ON runs.id = r.run_id
                   WHERE r.asset = $1 AND r.key = $2 AND r.window_start BETWEEN $3 AND $4
                     AND r.outcome IN ('materialized', 'empty')
                   ORDER BY r.window_start, r.window_end, r.revision";
        let rows = self.fetch(sql, params![asset, key, window.start, window.end]).await?;
        rows.iter().map(build_figures).collect()
    }

    /// When each of a backfill's latest successful runs ended, and how many partitions it built.
    pub async fn latest_successes(
        &mut self,
        backfill: BackfillId,
    ) -> Result<Vec<(UnixMillis, u64)>> {
        let sql = "SELECT started_at + COALESCE(millis, 0), partitions FROM runs
                   WHERE backfill_id = $1 AND state = 'succeeded' ORDER BY id DESC LIMIT 1000";
        let rows = self.fetch(sql, params![backfill]).await?;
        rows.iter().map(|row| Ok((row.get(0)?, row.get::<i64>(1)?.unsigned_abs()))).collect()
    }
}

fn build_figures(row: &Row) -> Result<BuildFigures> {
    let partitions = row.get::<Option<i64>>(3)?.unwrap_or(1) as f64;
    let share_of_run = row.get::<Option<f64>>(5)?.map(|cost| cost / partitions);
    let metadata = row.get::<Option<String>>(6)?.and_then(|json| serde_json::from_str(&json).ok());
    Ok(BuildFigures {
        window: Window { start: row.get(0)?, end: row.get(1)? },
        seconds: row.get::<Option<i64>>(2)?.map(|millis| millis as f64 / 1000.0 / partitions),
        cost: row.get::<Option<f64>>(4)?.or(share_of_run),
        metadata: metadata.unwrap_or_default(),
    })
}
