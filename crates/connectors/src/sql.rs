//! Runs a file of statements in one transaction, with every value bound.

use std::collections::BTreeMap;

use infill_core::catalog::{ParamType, Piece, Sql, Statement, param_variable};
use infill_core::status::Outcome;
use infill_wire::words;
use serde_json::json;

use super::Job;
use super::database::{Access, Bound, Connection};
use super::run::{Built, Run};

impl Run<'_> {
    pub async fn sql(&mut self, sql: &Sql) -> Built {
        let begun = tokio::select! {
            biased;
            outcome = self.halted() => Err(outcome),
            begun = Connection::begin(&sql.database, Access::Write, self.secrets) => begun.map_err(|cause| self.fail(cause)),
        };
        let (mut connection, interrupter) = match begun {
            Ok(begun) => begun,
            Err(outcome) => return self.all_end(&outcome),
        };
        let done = tokio::select! {
            biased;
            outcome = self.halted() => Err(outcome),
            rows = self.statements(&mut connection, sql) => rows.map_err(|cause| self.fail(cause)),
        };
        // A commit is never interrupted, so that its outcome is known.
        let done = match done {
            Ok(_) if self.lease.is_lost() => Err(Outcome::Interrupted),
            Ok(rows) => connection
                .commit(self.secrets)
                .await
                .map(|()| rows)
                .map_err(|cause| self.fail(cause)),
            Err(outcome) => {
                match interrupter.interrupt(self.secrets).await {
                    Ok(()) => self.log.note("rolled back"),
                    Err(cause) => self.log.note(&format!(
                        "nothing is committed, but the query may go on for a while: {cause}"
                    )),
                }
                Err(outcome)
            }
        };
        connection.close().await;
        match done {
            Ok(rows) => self.results_of(
                &[json!({ "metadata": rows })],
                &Outcome::Materialized { data_version: None },
            ),
            Err(outcome) => self.all_end(&outcome),
        }
    }

    /// Returns the rows affected, in all and by each kind of statement.
    async fn statements(
        &self,
        connection: &mut Connection,
        sql: &Sql,
    ) -> Result<BTreeMap<&'static str, u64>, String> {
        let mut counts = BTreeMap::from([("rows_affected", 0)]);
        let variables = self.job.values();
        for Statement { line, verb, pieces } in &sql.statements {
            let (mut text, mut values) = (String::new(), Vec::new());
            for piece in pieces {
                match piece {
                    Piece::Sql(sql) => text += sql,
                    Piece::Bound(name) => {
                        values.push(bind(self.job, name, &variables[name]));
                        text += &connection.placeholder(values.len(), &values[values.len() - 1]);
                    }
                }
            }
            let (place, started) = (format!("{}:{line}", sql.file), std::time::Instant::now());
            let rows = connection
                .execute(&text, &values, self.secrets)
                .await
                .map_err(|cause| format!("{place}: {cause}"))?;
            // After any other statement SQLite repeats its last count, and PostgreSQL counts rows read.
            let kind = match verb.as_str() {
                "INSERT" | "REPLACE" => Some("rows_inserted"),
                "UPDATE" => Some("rows_updated"),
                "DELETE" => Some("rows_deleted"),
                "MERGE" => Some("rows_merged"),
                _ => None,
            };
            for name in kind.into_iter().flat_map(|kind| [kind, "rows_affected"]) {
                *counts.entry(name).or_default() += rows;
            }
            let rows = kind.map(|_| format!(", {}", words::count(rows, "row"))).unwrap_or_default();
            self.log.line(&format!(
                "{place}: {verb}{rows}, {}",
                words::duration(started.elapsed().as_secs_f64())
            ));
        }
        Ok(counts)
    }
}

fn bind(job: &Job, name: &str, value: &str) -> Bound {
    let param = job.spec.params.iter().find(|(param, _)| param_variable(param) == name);
    let kind = match (name, param.and_then(|(_, param)| param.kind)) {
        ("start" | "end" | "start_utc" | "end_utc", _) => "timestamptz",
        ("start_date" | "end_date", _) | (_, Some(ParamType::Date)) => "date",
        ("run_id" | "attempt" | "backfill_id", _) | (_, Some(ParamType::Integer)) => "bigint",
        (_, Some(ParamType::Number)) => "numeric",
        (_, Some(ParamType::Flag)) => "boolean",
        _ => "text",
    };
    Bound { text: (kind == "text" || !value.is_empty()).then(|| value.to_owned()), kind }
}
