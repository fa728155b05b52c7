//! A connection to a user's own database, with one transaction that another task can interrupt.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use futures_util::TryStreamExt;
use infill_config::Secrets;
use infill_core::catalog::Database;
use sqlx::postgres::{PgConnectOptions, PgDatabaseError};
use sqlx::sqlite::SqliteConnectOptions;
use sqlx::{AssertSqlSafe, ConnectOptions, Connection as _, PgConnection, Row, SqliteConnection};

const CONNECT_WAIT: Duration = Duration::from_secs(15);
/// SQLite cannot be interrupted while it waits for a lock, so it waits this long at a time.
const LOCK_WAIT: Duration = Duration::from_millis(250);
const STEPS_BETWEEN_LOOKS: i32 = 10_000;

/// The server ends the transaction of a worker that has frozen or died, and frees its locks. The
/// second setting is absent before PostgreSQL 14.
const SELF_DEFENCE: &str = "SELECT set_config(name, value, true) FROM pg_settings JOIN
    (VALUES ('idle_in_transaction_session_timeout', '10s'), ('client_connection_check_interval', '1s')) AS wanted (name, value) USING (name)";

pub enum Connection {
    Postgres(PgConnection),
    Sqlite(SqliteConnection),
}

pub enum Interrupter {
    Postgres(Box<PgConnectOptions>, i32),
    Sqlite(Arc<AtomicBool>),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    Read,
    Write,
}

/// A value, and the PostgreSQL type that it is cast to.
pub struct Bound {
    pub text: Option<String>,
    pub kind: &'static str,
}

impl Connection {
    /// Dropping it before the commit rolls back.
    pub async fn begin(
        database: &Database,
        access: Access,
        secrets: &Secrets,
    ) -> Result<(Self, Interrupter), String> {
        match database {
            Database::Unset => {
                Err("`database` is empty on this machine; set its variable".to_owned())
            }
            Database::Postgres(url) => {
                let options: PgConnectOptions = url.parse().map_err(|_| "`database` cannot be read; percent-encode any special character in its password")?;
                let name = format!("{}:{}", options.get_host(), options.get_port());
                let options = options.application_name("infill sql").disable_statement_logging();
                let begun =
                    tokio::time::timeout(CONNECT_WAIT, begin_postgres(options, access)).await;
                let begun = begun
                    .map_err(|_| "it did not answer".to_owned())
                    .and_then(|it| it.map_err(|error| describe(&error, secrets)));
                begun.map_err(|cause| format!("cannot use PostgreSQL at {name}: {cause}"))
            }
            Database::Sqlite(path) => {
                let options = SqliteConnectOptions::new()
                    .filename(path)
                    .busy_timeout(LOCK_WAIT)
                    .disable_statement_logging();
                let begun = begin_sqlite(
                    options
                        .create_if_missing(access == Access::Write)
                        .read_only(access == Access::Read),
                    access,
                )
                .await;
                begun.map_err(|error| {
                    format!("cannot use {}: {}", path.display(), describe(&error, secrets))
                })
            }
        }
    }

    /// Where the value with this number, from 1, goes in a statement.
    pub fn placeholder(&self, number: usize, bound: &Bound) -> String {
        match (self, bound.kind) {
            (Self::Postgres(_), kind) => format!("(${number}::text::{kind})"),
            // Arithmetic makes it a number.
            (Self::Sqlite(_), "bigint" | "numeric") => format!("(?{number} + 0)"),
            (Self::Sqlite(_), "boolean") => format!("(?{number} = 'true')"),
            (Self::Sqlite(_), _) => format!("?{number}"),
        }
    }

    /// Returns the rows affected.
    pub async fn execute(
        &mut self,
        sql: &str,
        values: &[Bound],
        secrets: &Secrets,
    ) -> Result<u64, String> {
        macro_rules! execute {
            ($connection:expr) => {{
                let query = sqlx::query(AssertSqlSafe(sql)).persistent(false);
                let query =
                    values.iter().fold(query, |query, value| query.bind(value.text.clone()));
                query.execute($connection).await.map(|done| done.rows_affected())
            }};
        }
        match self {
            Self::Postgres(connection) => execute!(connection),
            Self::Sqlite(connection) => execute!(connection),
        }
        .map_err(|error| describe(&error, secrets))
    }

    /// Hands `visit` each row with its columns as text. A null is `None`.
    pub async fn for_each_row(
        &mut self,
        sql: &str,
        mut visit: impl FnMut(Vec<Option<String>>) -> Result<(), String>,
        secrets: &Secrets,
    ) -> Result<(), String> {
        macro_rules! visit_rows {
            ($connection:expr) => {{
                let mut rows = sqlx::raw_sql(AssertSqlSafe(sql)).fetch($connection);
                while let Some(row) =
                    rows.try_next().await.map_err(|error| describe(&error, secrets))?
                {
                    let columns = (0..row.len()).map(|column| row.try_get_unchecked(column));
                    visit(
                        columns
                            .collect::<sqlx::Result<_>>()
                            .map_err(|error| describe(&error, secrets))?,
                    )?;
                }
            }};
        }
        match self {
            Self::Postgres(connection) => visit_rows!(connection),
            Self::Sqlite(connection) => visit_rows!(connection),
        }
        Ok(())
    }

    pub async fn commit(&mut self, secrets: &Secrets) -> Result<(), String> {
        match self {
            Self::Postgres(connection) => {
                sqlx::raw_sql("COMMIT").execute(connection).await.map(drop)
            }
            Self::Sqlite(connection) => past_locks(connection, "COMMIT", 120).await,
        }
        .map_err(|error| format!("the commit failed: {}", describe(&error, secrets)))
    }

    /// SQLite has rolled back and let go of its lock when this returns.
    pub async fn close(self) {
        let close = async {
            match self {
                Self::Postgres(connection) => connection.close().await,
                Self::Sqlite(connection) => connection.close().await,
            }
        };
        tokio::time::timeout(CONNECT_WAIT, close).await.ok();
    }
}

impl Interrupter {
    /// Ends the transaction and whatever statement is running in it.
    pub async fn interrupt(self, secrets: &Secrets) -> Result<(), String> {
        let (options, process) = match self {
            Self::Postgres(options, process) => (options, process),
            Self::Sqlite(flag) => {
                flag.store(true, Ordering::Relaxed);
                return Ok(());
            }
        };
        let end = async {
            let mut connection = options.connect().await?;
            let sql = "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE pid = $1 AND xact_start IS NOT NULL";
            while sqlx::query(sql).bind(process).fetch_optional(&mut connection).await?.is_some() {
                tokio::time::sleep(Duration::from_millis(20)).await;
            }
            connection.close().await
        };
        let ended = tokio::time::timeout(CONNECT_WAIT, end)
            .await
            .map_err(|_| "it did not stop in time".to_owned())?;
        ended.map_err(|error| describe(&error, secrets))
    }
}

async fn begin_postgres(
    options: PgConnectOptions,
    access: Access,
) -> sqlx::Result<(Connection, Interrupter)> {
    let mut connection = options.connect().await?;
    sqlx::raw_sql(if access == Access::Read { "BEGIN READ ONLY" } else { "BEGIN" })
        .execute(&mut connection)
        .await?;
    sqlx::raw_sql(SELF_DEFENCE).execute(&mut connection).await?;
    // Inside the transaction, since a pooler may pick another server process for each.
    let process = sqlx::query_scalar("SELECT pg_backend_pid()")
        .persistent(false)
        .fetch_one(&mut connection)
        .await?;
    Ok((Connection::Postgres(connection), Interrupter::Postgres(options.into(), process)))
}

async fn begin_sqlite(
    options: SqliteConnectOptions,
    access: Access,
) -> sqlx::Result<(Connection, Interrupter)> {
    let mut connection = options.connect().await?;
    let flag = Arc::new(AtomicBool::new(false));
    let is_interrupted = flag.clone();
    connection
        .lock_handle()
        .await?
        .set_progress_handler(STEPS_BETWEEN_LOOKS, move || !is_interrupted.load(Ordering::Relaxed));
    match access {
        Access::Write => past_locks(&mut connection, "BEGIN IMMEDIATE", u32::MAX).await?,
        Access::Read => {
            sqlx::raw_sql("BEGIN").execute(&mut connection).await?;
            past_locks(&mut connection, "SELECT count(*) FROM sqlite_schema", u32::MAX).await?;
        }
    }
    Ok((Connection::Sqlite(connection), Interrupter::Sqlite(flag)))
}

async fn past_locks(
    connection: &mut SqliteConnection,
    sql: &'static str,
    mut tries: u32,
) -> sqlx::Result<()> {
    loop {
        tries -= 1;
        match sqlx::raw_sql(sql).execute(&mut *connection).await {
            Err(sqlx::Error::Database(error))
                if tries > 0 && error.code().as_deref() == Some("5") =>
            {
                tokio::time::sleep(LOCK_WAIT / 25).await
            }
            done => return done.map(drop),
        }
    }
}

fn describe(error: &sqlx::Error, secrets: &Secrets) -> String {
    let Some(error) = error.as_database_error() else { return error.to_string() };
    let more = error.try_downcast_ref::<PgDatabaseError>().and_then(|it| it.detail().or(it.hint()));
    let text =
        more.map_or(error.message().to_owned(), |more| format!("{} ({more})", error.message()));
    infill_wire::words::shorten(&secrets.hide(&text), 1000)
}
