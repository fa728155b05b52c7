//! Builds by running a file of SQL statements in one transaction, on a user's PostgreSQL or SQLite.
//!
//! Every value is bound as a parameter, so that no key or parameter can become SQL.

mod diagnose;
mod postgres;
mod scan;
mod sqlite;
pub mod stage;
mod transaction;

use std::collections::BTreeMap;
use std::io;
use std::time::Instant;

use infill_core::catalog::{Database, ParamType, Sql, Statement, StatementPiece, param_variable};
use infill_core::partition::Partition;
use infill_core::schedule::Comparison;
use infill_core::status::PartitionOutcome;
use infill_wire::words;
use serde_json::json;

pub use self::diagnose::{database_name, diagnose_database, diagnose_table};
pub use self::scan::scan_with_query;
use self::stage::Workspace;
use self::transaction::{Access, BoundValue, UserTransaction};
use crate::connector::{BuildResult, Connector};
use crate::context::{RunContext, SUCCESS};
use crate::{Job, LogBuffer};

/// The rows affected in all and by each kind of statement, under their names in the metadata.
type RowCounts = BTreeMap<&'static str, u64>;

impl Connector for Sql {
    async fn build(&self, context: &RunContext<'_>) -> io::Result<BuildResult> {
        // A staged run on SQLite works in a file of its own, and only reads the live one.
        let is_in_scratch =
            context.job.stage.is_some() && matches!(self.database, Database::Sqlite(_));
        let scratch = is_in_scratch
            .then(|| tempfile::tempdir_in(context.supervisor.scratch_dir()))
            .transpose()?;
        let in_scratch =
            scratch.as_ref().map(|scratch| Database::Sqlite(scratch.path().join("work.db")));
        Ok(
            match run_transaction(context, self, in_scratch.as_ref().unwrap_or(&self.database))
                .await
            {
                Ok(Executed { counts, comparisons }) => {
                    let mut result =
                        context.result_from_lines(&[json!({ "metadata": counts })], &SUCCESS);
                    for (report, (_, comparison)) in result.partitions.iter_mut().zip(comparisons) {
                        report.comparison = Some(comparison.into());
                    }
                    result
                }
                Err(outcome) => context.result_for_all(&outcome),
            },
        )
    }
}

/// What the statements of a run have done.
struct Executed {
    counts: RowCounts,
    /// One for each partition of a staged run.
    comparisons: Vec<(Partition, Comparison)>,
}

/// The error is the outcome of a run that did not commit.
async fn run_transaction(
    context: &RunContext<'_>,
    sql: &Sql,
    database: &Database,
) -> Result<Executed, PartitionOutcome> {
    let begin = UserTransaction::begin(database, Access::Write, context.secrets);
    let mut transaction = unless_stopped(context, begin).await?;
    let executed = unless_stopped(context, run_statements(context, &mut transaction, sql)).await;
    let result = match executed {
        // Another worker may be building these partitions by now.
        Ok(_) if context.stop.is_lease_lost() => Err(PartitionOutcome::Interrupted),
        // A commit is never interrupted, so that its outcome is known.
        Ok(executed) => match transaction.commit().await {
            Ok(()) => Ok(executed),
            Err(error) => Err(context.log_failure(error)),
        },
        Err(outcome) => {
            roll_back(&mut transaction, context.log).await;
            Err(outcome)
        }
    };
    transaction.close().await;
    result
}

/// Waits for `step`. If it fails, or a stop comes due first, the error is the run's outcome.
async fn unless_stopped<T>(
    context: &RunContext<'_>,
    step: impl Future<Output = Result<T, String>>,
) -> Result<T, PartitionOutcome> {
    tokio::select! {
        biased;
        cause = context.stop.due() => Err(context.log_stop(cause)),
        result = step => result.map_err(|error| context.log_failure(error)),
    }
}

async fn roll_back(transaction: &mut UserTransaction<'_>, log: &LogBuffer) {
    match transaction.interrupt().await {
        Ok(()) => log.note("rolled back"),
        Err(cause) => {
            log.note(&format!("nothing is committed, but the query may go on for a while: {cause}"))
        }
    }
}

/// Runs each statement in turn, and logs a line for it.
async fn run_statements(
    context: &RunContext<'_>,
    transaction: &mut UserTransaction<'_>,
    sql: &Sql,
) -> Result<Executed, String> {
    let mut workspace = match &context.job.stage {
        Some(stage) => Some(Box::pin(Workspace::open(transaction, context.job, stage, sql)).await?),
        None => None,
    };
    let mut counts = RowCounts::from([("rows_affected", 0)]);
    let variables = context.job.variables_without_files();
    for Statement { line, verb, pieces } in &sql.statements {
        let (mut text, mut values) = (String::new(), Vec::new());
        for piece in pieces {
            match piece {
                StatementPiece::Sql(fragment) => text += fragment,
                StatementPiece::Bound(name) => {
                    let value = bind(context.job, name, &variables[name]);
                    text += &transaction.placeholder(values.len() + 1, &value);
                    values.push(value);
                }
            }
        }
        let (place, started) = (format!("{}:{line}", sql.file), Instant::now());
        let executed = match &mut workspace {
            Some(workspace) => Box::pin(workspace.execute(transaction, verb, &text, &values)).await,
            None => transaction.execute(&text, &values).await,
        };
        let rows = executed.map_err(|cause| format!("{place}: {cause}"))?;
        let mut summary = format!("{place}: {verb}");
        if let Some(count_name) = row_count_name(verb) {
            for name in [count_name, "rows_affected"] {
                *counts.entry(name).or_default() += rows;
            }
            summary += &format!(", {}", words::count(rows, "row"));
        }
        let duration = words::duration(started.elapsed().as_secs_f64());
        context.log.line(&format!("{summary}, {duration}"));
    }
    let comparisons = match workspace {
        Some(workspace) => Box::pin(workspace.finish(transaction))
            .await
            .map_err(|cause| format!("{}: {cause}", sql.file))?,
        None => Vec::new(),
    };
    Ok(Executed { counts, comparisons })
}

/// The name under which a statement's rows are counted, if it is one that changes rows. After any
/// other statement the count means nothing: SQLite repeats its last, and PostgreSQL counts rows read.
fn row_count_name(verb: &str) -> Option<&'static str> {
    match verb {
        "INSERT" | "REPLACE" => Some("rows_inserted"),
        "UPDATE" => Some("rows_updated"),
        "DELETE" => Some("rows_deleted"),
        "MERGE" => Some("rows_merged"),
        _ => None,
    }
}

/// Gives the template variable `name` its SQL type. An empty value is null, unless its type is text.
fn bind(job: &Job, name: &str, value: &str) -> BoundValue {
    let param = job.spec.params.iter().find(|(param_name, _)| param_variable(param_name) == name);
    let sql_type = match (name, param.and_then(|(_, param)| param.kind)) {
        ("start" | "end" | "start_utc" | "end_utc", _) => "timestamptz",
        ("start_date" | "end_date", _) | (_, Some(ParamType::Date)) => "date",
        ("run_id" | "attempt" | "backfill_id", _) | (_, Some(ParamType::Integer)) => "bigint",
        (_, Some(ParamType::Number)) => "numeric",
        (_, Some(ParamType::Flag)) => "boolean",
        _ => "text",
    };
    let text = (sql_type == "text" || !value.is_empty()).then(|| value.to_owned());
    BoundValue { text, sql_type }
}
