//! One transaction on a user's own database, which can be interrupted in the middle of a statement.

use std::time::Duration;

use futures_util::TryStreamExt;
use infill_config::Secrets;
use infill_core::catalog::Database;
use infill_wire::words;
use sqlx::postgres::PgDatabaseError;
use sqlx::{AssertSqlSafe, Connection as _, Row};
use tokio::time::timeout;

use super::postgres::{self, PostgresSession};
use super::sqlite::SqliteSession;

/// How long it may take to connect to PostgreSQL, to interrupt a statement, or to close a connection.
const CONNECTION_TIMEOUT: Duration = Duration::from_secs(15);
const LOCK_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_ERROR_CHARS: usize = 1000;

/// An open transaction, with a connection of its own. Dropping it before the commit rolls it back.
///
/// Its methods' errors are ready to show: what the database said has been masked and shortened.
pub struct UserTransaction<'a> {
    session: Session,
    secrets: &'a Secrets,
}

enum Session {
    Postgres(PostgresSession),
    Sqlite(SqliteSession),
}

/// Whether a transaction may change the database. A scan only reads.
#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    Read,
    Write,
}

/// A value for one of a statement's placeholders.
pub struct BoundValue {
    /// Every value is sent as text. `None` is SQL's null.
    pub text: Option<String>,
    /// The PostgreSQL type that the text is cast to.
    pub sql_type: &'static str,
}

impl<'a> UserTransaction<'a> {
    pub async fn begin(
        database: &Database,
        access: Access,
        secrets: &'a Secrets,
    ) -> Result<Self, String> {
        let session = match database {
            Database::Unset => {
                return Err("`database` is empty on this machine; set its variable".to_owned());
            }
            Database::Postgres(url) => {
                let options = postgres::connect_options(url)?;
                let server = format!("{}:{}", options.get_host(), options.get_port());
                let cannot_use =
                    |cause: &str| format!("cannot use PostgreSQL at {server}: {cause}");
                let begun = timeout(CONNECTION_TIMEOUT, PostgresSession::begin(options, access))
                    .await
                    .map_err(|_| cannot_use("it did not answer"))?;
                Session::Postgres(begun.map_err(|error| cannot_use(&describe(&error, secrets)))?)
            }
            Database::Sqlite(path) => {
                Session::Sqlite(SqliteSession::begin(path, access).await.map_err(|error| {
                    format!("cannot use {}: {}", path.display(), describe(&error, secrets))
                })?)
            }
        };
        Ok(Self { session, secrets })
    }

    /// Like [`Self::begin`], for a step that no run's timeout or cancel would end. It gives up on a lock that does not come.
    pub async fn begin_briefly(
        database: &Database,
        access: Access,
        secrets: &'a Secrets,
    ) -> Result<Self, String> {
        let wait =
            if matches!(database, Database::Sqlite(_)) { LOCK_TIMEOUT } else { Duration::MAX };
        let begun = timeout(wait, Self::begin(database, access, secrets)).await;
        begun.map_err(|_| {
            "another writer is holding the database's lock; try again once it has ended".to_owned()
        })?
    }

    pub fn is_sqlite(&self) -> bool {
        matches!(self.session, Session::Sqlite(_))
    }

    /// Runs statements that have no placeholders, and returns all their rows with each column as text.
    pub async fn rows(&mut self, sql: &str) -> Result<Vec<Vec<Option<String>>>, String> {
        let mut rows = Vec::new();
        let keep = |row| {
            rows.push(row);
            Ok(())
        };
        self.for_each_row(sql, keep).await.map(|()| rows)
    }

    pub async fn run(&mut self, sql: &str) -> Result<(), String> {
        if sql.is_empty() { Ok(()) } else { self.rows(sql).await.map(drop) }
    }

    /// The first column of the first row.
    pub async fn value(&mut self, sql: &str) -> Result<Option<String>, String> {
        Ok(self.rows(sql).await?.into_iter().next().and_then(|row| row.into_iter().next()?))
    }

    /// Sets PostgreSQL's search path until the end of the transaction.
    pub async fn set_search_path(&mut self, path: &str) -> Result<(), String> {
        self.run(&format!(
            "SELECT set_config('search_path', {}, true)",
            crate::stage::quote_text(path)
        ))
        .await
    }

    /// Whether a name, as it is written in SQL, leads to a table or a view.
    pub async fn has_table(&mut self, name: &str) -> Result<bool, String> {
        if self.is_sqlite() {
            // On SQLite a statement that fails leaves its transaction as it was.
            return Ok(self.run(&format!("SELECT 1 FROM {name} LIMIT 0")).await.is_ok());
        }
        Ok(self
            .value(&format!("SELECT to_regclass({})", crate::stage::quote_text(name)))
            .await?
            .is_some())
    }

    /// The SQL that stands for `value` in a statement, whose values are numbered from 1.
    pub fn placeholder(&self, number: usize, value: &BoundValue) -> String {
        match (&self.session, value.sql_type) {
            (Session::Postgres(_), sql_type) => format!("(${number}::text::{sql_type})"),
            // SQLite turns text into a number when it is used in arithmetic.
            (Session::Sqlite(_), "bigint" | "numeric") => format!("(?{number} + 0)"),
            (Session::Sqlite(_), "boolean") => format!("(?{number} = 'true')"),
            (Session::Sqlite(_), _) => format!("?{number}"),
        }
    }

    /// Runs one statement, and returns how many rows it affected.
    pub async fn execute(&mut self, sql: &str, values: &[BoundValue]) -> Result<u64, String> {
        // This is a macro because sqlx has separate types for each database.
        macro_rules! execute_on {
            ($session:expr) => {{
                let mut query = sqlx::query(AssertSqlSafe(sql)).persistent(false);
                for value in values {
                    query = query.bind(value.text.clone());
                }
                query.execute(&mut $session.connection).await.map(|done| done.rows_affected())
            }};
        }
        let rows = match &mut self.session {
            Session::Postgres(session) => execute_on!(session),
            Session::Sqlite(session) => execute_on!(session),
        };
        rows.map_err(|error| describe(&error, self.secrets))
    }

    /// Runs a query, and hands `visit` each row with its columns as text. A null is `None`.
    pub async fn for_each_row(
        &mut self,
        sql: &str,
        mut visit: impl FnMut(Vec<Option<String>>) -> Result<(), String>,
    ) -> Result<(), String> {
        let secrets = self.secrets;
        let describe = |error: sqlx::Error| describe(&error, secrets);
        macro_rules! visit_rows_of {
            ($session:expr) => {{
                let mut rows = sqlx::raw_sql(AssertSqlSafe(sql)).fetch(&mut $session.connection);
                while let Some(row) = rows.try_next().await.map_err(describe)? {
                    let columns = (0..row.len()).map(|column| row.try_get_unchecked(column));
                    visit(columns.collect::<sqlx::Result<_>>().map_err(describe)?)?;
                }
            }};
        }
        match &mut self.session {
            Session::Postgres(session) => visit_rows_of!(session),
            Session::Sqlite(session) => visit_rows_of!(session),
        }
        Ok(())
    }

    pub async fn commit(&mut self) -> Result<(), String> {
        let committed = match &mut self.session {
            Session::Postgres(session) => session.commit().await,
            Session::Sqlite(session) => session.commit().await,
        };
        committed.map_err(|error| format!("the commit failed: {}", describe(&error, self.secrets)))
    }

    /// Ends whatever statement the database is still running. Dropping a statement's future does not
    /// do that. Afterwards the transaction can only be closed.
    pub async fn interrupt(&mut self) -> Result<(), String> {
        match &mut self.session {
            Session::Postgres(session) => timeout(CONNECTION_TIMEOUT, session.terminate())
                .await
                .map_err(|_| "it did not stop in time".to_owned())?
                .map_err(|error| describe(&error, self.secrets)),
            Session::Sqlite(session) => {
                session.interrupt();
                Ok(())
            }
        }
    }

    /// Closes the connection. Unlike a drop, this waits until SQLite has rolled back whatever was not
    /// committed and has let go of its lock.
    pub async fn close(self) {
        let close = async {
            match self.session {
                Session::Postgres(session) => session.connection.close().await,
                Session::Sqlite(session) => session.connection.close().await,
            }
        };
        timeout(CONNECTION_TIMEOUT, close).await.ok();
    }
}

/// The one place where a database's error becomes text. It may quote a statement's values, so it is
/// masked here, before shortening could cut a secret in two.
fn describe(error: &sqlx::Error, secrets: &Secrets) -> String {
    let Some(error) = error.as_database_error() else { return error.to_string() };
    let postgres_error = error.try_downcast_ref::<PgDatabaseError>();
    let text = match postgres_error.and_then(|error| error.detail().or(error.hint())) {
        Some(detail) => format!("{} ({detail})", error.message()),
        None => error.message().to_owned(),
    };
    words::shorten(&secrets.mask(&text), MAX_ERROR_CHARS)
}
