//! Reads and writes runs, and the result of each run for each of its partitions.

use std::collections::BTreeMap;
use std::ops::Range;

use infill_core::catalog::Placement;
use infill_core::partition::{StoredSpan, Window};
use infill_core::schedule::{Backfill, Claim, EndedRun, RunReport};
use infill_core::status::{Content, DefinitionId, PartitionOutcome};
use infill_core::time::UnixMillis;
use infill_wire::{BackfillId, Error, Result, Run, RunId, RunState, WorkerId};

use super::connection::SqlValue;
use super::{Row, Transaction, params, parse_column, to_json};

const COLUMNS: &str =
    "id, backfill_id, asset, key, window_start, window_end, first_key, last_key, partitions,
    attempt, code_version, worker_id, began, started_at, state, millis, error, cost, remote,
    definition, began_as_of, claimed_as";

/// The columns that change after a run has started: when it is adopted, and when it ends.
const ON_CONFLICT_UPDATE_RUN: &str = "ON CONFLICT (id) DO UPDATE SET
    worker_id = excluded.worker_id,
    state = excluded.state, millis = excluded.millis, error = excluded.error, cost = excluded.cost";

/// Bounds the work behind a backfill's list of failures.
const MAX_FAILURES_READ: i64 = 20_000;

/// The `worker_id` of a remote run whose worker has gone, and that waits for another to adopt it.
const NO_WORKER: WorkerId = WorkerId(0);

/// The `remote` column of work behind a web API. No Kubernetes namespace can have this name.
const WEB_PLACEMENT: &str = "web:";

/// One failed attempt at one partition.
pub struct FailedAttempt {
    pub asset: String,
    pub window: StoredSpan,
    pub error: String,
    pub run: RunId,
}

impl Transaction {
    /// The claims of all runs that have not ended.
    pub async fn running_runs(&mut self) -> Result<BTreeMap<RunId, Claim>> {
        let rows = self
            .fetch(&format!("SELECT {COLUMNS} FROM runs WHERE state = 'running'"), params![])
            .await?;
        rows.iter().map(|row| read_claim(row).map(|claim| (claim.id, claim))).collect()
    }

    pub async fn run(&mut self, id: RunId) -> Result<Run> {
        let row = self
            .fetch_first(&format!("SELECT {COLUMNS} FROM runs WHERE id = $1"), params![id])
            .await?;
        read_run(&row.ok_or_else(|| {
            Error::not_found(format!(
                "there is no run {id}; `infill runs BACKFILL` lists those that gc has left"
            ))
        })?)
    }

    /// The claim of a run, whether or not it has ended.
    pub async fn claim_of(&mut self, id: RunId) -> Result<Option<Claim>> {
        let row = self
            .fetch_first(&format!("SELECT {COLUMNS} FROM runs WHERE id = $1"), params![id])
            .await?;
        row.as_ref().map(read_claim).transpose()
    }

    /// Whether a run that has ended was at work on `partition` at any time in `during`.
    pub async fn had_run_on(
        &mut self,
        asset: &str,
        StoredSpan { key, window }: StoredSpan,
        during: Range<UnixMillis>,
    ) -> Result<bool> {
        let sql = "SELECT 1 FROM results JOIN runs ON runs.id = run_id
            WHERE results.asset = $1 AND results.key = $2 AND results.window_start = $3 AND results.window_end = $4
              AND started_at + millis >= $5 AND started_at <= $6";
        let params = params![asset, key, window.start, window.end, during.start, during.end];
        Ok(self.fetch_first(sql, params).await?.is_some())
    }

    /// Up to `limit` runs of a backfill with ids below `before`, newest first.
    pub async fn runs(
        &mut self,
        backfill: BackfillId,
        before: Option<RunId>,
        limit: u32,
    ) -> Result<Vec<Run>> {
        let sql = format!(
            "SELECT {COLUMNS} FROM runs WHERE backfill_id = $1 AND id < $2 ORDER BY id DESC LIMIT $3"
        );
        let rows =
            self.fetch(&sql, params![backfill, before.unwrap_or(RunId(i64::MAX)), limit]).await?;
        rows.iter().map(read_run).collect()
    }

    /// A backfill's latest failed attempts, newest first, including those whose retry succeeded.
    pub async fn failed_attempts(&mut self, backfill: &Backfill) -> Result<Vec<FailedAttempt>> {
        let outcome = failed_outcome(backfill.is_staged());
        let sql = &format!("SELECT results.asset, results.key, results.window_start, results.window_end, results.error, run_id
            FROM results CROSS JOIN runs WHERE outcome = '{outcome}' AND runs.id = run_id AND backfill_id = $1
            ORDER BY run_id DESC LIMIT $2");
        let failure = |row: &Row| {
            let window = read_span(row, 1)?;
            Ok(FailedAttempt { asset: row.get(0)?, window, error: row.get(4)?, run: row.get(5)? })
        };
        self.fetch(sql, params![backfill.id, MAX_FAILURES_READ])
            .await?
            .iter()
            .map(failure)
            .collect()
    }

    /// A backfill's latest run in which a partition failed that the backfill has not tried again.
    pub async fn latest_failed_run(
        &mut self,
        backfill: BackfillId,
        is_staged: bool,
    ) -> Result<Option<RunId>> {
        let outcome = failed_outcome(is_staged);
        let sql = &format!("SELECT run_id FROM results CROSS JOIN runs
            WHERE outcome = '{outcome}' AND runs.id = run_id AND backfill_id = $1 AND NOT EXISTS (
                SELECT 1 FROM results AS later CROSS JOIN runs AS later_run
                WHERE (later.asset, later.key, later.window_start, later.window_end)
                    = (results.asset, results.key, results.window_start, results.window_end)
                  AND later.revision > results.revision AND later_run.id = later.run_id AND later_run.backfill_id = $1)
            ORDER BY run_id DESC LIMIT 1");
        self.fetch_first(sql, params![backfill]).await?.map(|row| row.get(0)).transpose()
    }

    pub(super) async fn save_runs(&mut self, started: &[Claim], ended: &[EndedRun]) -> Result<()> {
        // A run that both started and ended since the last save is written once, as it ended.
        let mut runs = BTreeMap::new();
        for claim in started {
            runs.insert(claim.id, run_row(claim, RunState::Running, None));
        }
        for EndedRun { claim, state, report, .. } in ended {
            runs.insert(claim.id, run_row(claim, *state, Some(report)));
        }
        let results = ended.iter().flat_map(result_rows).collect();
        self.insert(
            &format!("runs ({COLUMNS})"),
            ON_CONFLICT_UPDATE_RUN,
            runs.into_values().collect(),
        )
        .await?;
        self.insert("results", "", results).await
    }
}

fn failed_outcome(is_staged: bool) -> &'static str {
    if is_staged { "failed in a stage" } else { "failed" }
}

/// A row of `results` for each partition of the run.
fn result_rows(run: &EndedRun) -> impl Iterator<Item = Vec<SqlValue>> {
    let EndedRun { claim, revision, report, windows, is_staged, .. } = run;
    windows.iter().zip(&report.partitions).map(move |(window, result)| {
        let (error, data_version) = match &result.outcome {
            PartitionOutcome::Materialized { content: Content::Empty, .. } => (None, None),
            PartitionOutcome::Materialized { data_version, .. } => (None, data_version.clone()),
            PartitionOutcome::Failed { error } => (Some(error.clone()), None),
            PartitionOutcome::Interrupted => (report.error.clone(), None),
        };
        // A partition that reported no cost of its own takes an even share of the run's.
        let cost = result.cost.or(report.cost.map(|cost| cost / windows.len() as f64));
        let metadata = (!result.metadata.is_empty()).then(|| to_json(&result.metadata));
        params![
            &claim.asset,
            &claim.window.key,
            window.start,
            window.end,
            *revision,
            claim.id,
            if *is_staged {
                result.outcome.in_history_of_stage()
            } else {
                result.outcome.in_history()
            },
            error,
            data_version,
            cost,
            metadata
        ]
    })
}

/// A row of `runs`, in the order of [`COLUMNS`]. A run has a `report` once it has ended.
fn run_row(claim: &Claim, state: RunState, report: Option<&RunReport>) -> Vec<SqlValue> {
    let StoredSpan { key, window } = &claim.window;
    params![
        claim.id,
        claim.backfill,
        &claim.asset,
        key,
        window.start,
        window.end,
        &claim.first_key,
        &claim.last_key,
        claim.partitions,
        claim.attempt,
        &claim.version,
        claim.worker.unwrap_or(NO_WORKER),
        claim.began,
        claim.started_at,
        state.as_str(),
        report.map(|report| report.millis as i64),
        report.and_then(|report| report.error.clone()),
        report.and_then(|report| report.cost),
        stored_placement(&claim.placement),
        claim.definition,
        claim.began_at,
        claim.claimed_as.clone()
    ]
}

/// The `remote` column is null for local work, and otherwise [`WEB_PLACEMENT`] or a Job's
/// namespace, which is empty for the worker's own.
fn stored_placement(placement: &Placement) -> Option<String> {
    match placement {
        Placement::Local => None,
        Placement::Web => Some(WEB_PLACEMENT.to_owned()),
        Placement::Kubernetes { namespace } => Some(namespace.clone().unwrap_or_default()),
    }
}

fn read_placement(remote: Option<String>) -> Placement {
    match remote.as_deref() {
        None => Placement::Local,
        Some(WEB_PLACEMENT) => Placement::Web,
        Some("") => Placement::Kubernetes { namespace: None },
        Some(_) => Placement::Kubernetes { namespace: remote },
    }
}

/// Reads a key, a start and an end from three columns, the first of which is `column`.
fn read_span(row: &Row, column: usize) -> Result<StoredSpan> {
    let window = Window { start: row.get(column + 1)?, end: row.get(column + 2)? };
    Ok(StoredSpan { key: row.get(column)?, window })
}

/// Reads a row that was selected with [`COLUMNS`].
fn read_claim(row: &Row) -> Result<Claim> {
    let version: String = row.get(10)?;
    let definition: Option<DefinitionId> = row.get(19)?;
    Ok(Claim {
        id: row.get(0)?,
        backfill: row.get(1)?,
        asset: row.get(2)?,
        window: read_span(row, 3)?,
        first_key: row.get(6)?,
        last_key: row.get(7)?,
        partitions: row.get(8)?,
        attempt: row.get(9)?,
        definition: definition.unwrap_or_else(|| DefinitionId::legacy(&version)),
        version,
        began_at: row.get(20)?,
        claimed_as: row.get(21)?,
        worker: Some(row.get(11)?).filter(|worker| *worker != NO_WORKER),
        began: row.get(12)?,
        started_at: row.get(13)?,
        placement: read_placement(row.get(18)?),
    })
}

fn read_run(row: &Row) -> Result<Run> {
    Ok(Run {
        state: parse_column(row, 14)?,
        seconds: row.get::<Option<i64>>(15)?.map(|millis| millis as f64 / 1000.0),
        error: row.get(16)?,
        cost: row.get(17)?,
        ..Run::from(&read_claim(row)?)
    })
}
