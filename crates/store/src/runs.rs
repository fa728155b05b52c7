//! Runs and their results for each partition.

use std::collections::BTreeMap;

use infill_core::partition::StoredSpan;
use infill_core::schedule::{Claim, EndedRun};
use infill_core::status::Outcome;
use infill_wire::{Error, Result, Run, RunState};

use super::connection::Param;
use super::{Row, Tx, params, parsed, to_json};

const COLUMNS: &str =
    "id, backfill_id, asset, key, window_start, window_end, first_key, last_key, partitions,
    attempt, code_version, worker_id, began, started_at, state, millis, error, cost, remote";

const END: &str = "ON CONFLICT (id) DO UPDATE SET
    worker_id = excluded.worker_id,
    state = excluded.state, millis = excluded.millis, error = excluded.error, cost = excluded.cost";

/// Bounds the work behind a backfill's list of failures.
const LATEST_FAILURES: i64 = 20_000;

pub struct Failure {
    pub asset: String,
    pub window: StoredSpan,
    pub error: String,
    pub run: i64,
}

impl Tx {
    pub async fn running_runs(&mut self) -> Result<BTreeMap<i64, Claim>> {
        let rows = self
            .fetch(&format!("SELECT {COLUMNS} FROM runs WHERE state = 'running'"), params![])
            .await?;
        rows.iter().map(|row| read_claim(row).map(|claim| (claim.id, claim))).collect()
    }

    pub async fn run(&mut self, id: i64) -> Result<Run> {
        let row = self
            .fetch_first(&format!("SELECT {COLUMNS} FROM runs WHERE id = $1"), params![id])
            .await?;
        read_run(&row.ok_or_else(|| {
            Error::not_found(format!(
                "there is no run {id}; `infill runs BACKFILL` lists those that gc has left"
            ))
        })?)
    }

    /// Newest first.
    pub async fn runs(
        &mut self,
        backfill: i64,
        before: Option<i64>,
        limit: u32,
    ) -> Result<Vec<Run>> {
        let sql = format!(
            "SELECT {COLUMNS} FROM runs WHERE backfill_id = $1 AND id < $2 ORDER BY id DESC LIMIT $3"
        );
        let rows = self.fetch(&sql, params![backfill, before.unwrap_or(i64::MAX), limit]).await?;
        rows.iter().map(read_run).collect()
    }

    /// Newest first, and including attempts that a later one has made good.
    pub async fn failures(&mut self, backfill: i64) -> Result<Vec<Failure>> {
        let sql = "SELECT results.asset, results.key, results.window_start, results.window_end, results.error, run_id
            FROM results CROSS JOIN runs
            WHERE outcome = 'failed' AND runs.id = run_id AND backfill_id = $1 ORDER BY run_id DESC LIMIT $2";
        let failure = |row: &Row| {
            let window = StoredSpan(row.get(1)?, row.get(2)?, row.get(3)?);
            Ok(Failure { asset: row.get(0)?, window, error: row.get(4)?, run: row.get(5)? })
        };
        self.fetch(sql, params![backfill, LATEST_FAILURES]).await?.iter().map(failure).collect()
    }

    pub(super) async fn save_runs(&mut self, started: &[Claim], ended: &[EndedRun]) -> Result<()> {
        // A run that changed more than once is written as it ended up.
        let mut runs = BTreeMap::new();
        let mut results = Vec::new();
        for claim in started {
            runs.insert(claim.id, run_row(claim, RunState::Running, None, None, None));
        }
        for EndedRun { claim, revision, state, report, windows } in ended {
            runs.insert(
                claim.id,
                run_row(
                    claim,
                    *state,
                    Some(report.millis as i64),
                    report.error.clone(),
                    report.cost,
                ),
            );
            for (window, result) in windows.iter().zip(&report.partitions) {
                let (outcome, error, data_version) = match &result.outcome {
                    Outcome::Materialized { data_version } => {
                        ("materialized", None, data_version.clone())
                    }
                    Outcome::Failed { error } => ("failed", Some(error.clone()), None),
                    Outcome::Interrupted => ("interrupted", report.error.clone(), None),
                };
                let cost = result.cost.or(report.cost.map(|cost| cost / windows.len() as f64));
                let metadata = (!result.metadata.is_empty()).then(|| to_json(&result.metadata));
                results.push(params![
                    &claim.asset,
                    &claim.window.0,
                    window.start,
                    window.end,
                    *revision,
                    claim.id,
                    outcome,
                    error,
                    data_version,
                    cost,
                    metadata
                ]);
            }
        }
        self.insert(&format!("runs ({COLUMNS})"), END, runs.into_values().collect()).await?;
        self.insert("results", "", results).await
    }
}

fn run_row(
    claim: &Claim,
    state: RunState,
    millis: Option<i64>,
    error: Option<String>,
    cost: Option<f64>,
) -> Vec<Param> {
    let StoredSpan(key, start, end) = &claim.window;
    params![
        claim.id,
        claim.backfill,
        &claim.asset,
        key,
        *start,
        *end,
        &claim.first_key,
        &claim.last_key,
        claim.partitions,
        claim.attempt,
        &claim.version,
        claim.worker,
        claim.began,
        claim.started_at,
        state.as_str(),
        millis,
        error,
        cost,
        claim.remote.clone()
    ]
}

fn read_claim(row: &Row) -> Result<Claim> {
    Ok(Claim {
        id: row.get(0)?,
        backfill: row.get(1)?,
        asset: row.get(2)?,
        window: StoredSpan(row.get(3)?, row.get(4)?, row.get(5)?),
        first_key: row.get(6)?,
        last_key: row.get(7)?,
        partitions: row.get(8)?,
        attempt: row.get(9)?,
        version: row.get(10)?,
        worker: row.get(11)?,
        began: row.get(12)?,
        started_at: row.get(13)?,
        remote: row.get(18)?,
    })
}

fn read_run(row: &Row) -> Result<Run> {
    Ok(Run {
        state: parsed(row, 14)?,
        seconds: row.get::<Option<i64>>(15)?.map(|millis| millis as f64 / 1000.0),
        error: row.get(16)?,
        cost: row.get(17)?,
        ..Run::from(&read_claim(row)?)
    })
}
