//! How a transaction on a user's SQLite file is begun, committed and interrupted.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use sqlx::sqlite::SqliteConnectOptions;
use sqlx::{ConnectOptions, SqliteConnection};

use super::transaction::Access;

/// SQLite cannot be interrupted while it waits for a lock, so it waits only this long at a time.
const BUSY_TIMEOUT: Duration = Duration::from_millis(250);
const PAUSE_AFTER_BUSY: Duration = Duration::from_millis(10);
const SQLITE_BUSY: &str = "5";
/// A commit is never interrupted, so it must give up by itself. These tries take about half a minute.
const COMMIT_TRIES: u32 = 120;
/// The wait to begin is ended by the caller, when its run is stopped or its scan times out.
const BEGIN_TRIES: u32 = u32::MAX;
const INSTRUCTIONS_BETWEEN_INTERRUPT_CHECKS: i32 = 10_000;

/// A connection that is in a transaction.
pub struct SqliteSession {
    pub connection: SqliteConnection,
    /// SQLite's progress handler reads this while a statement runs, and aborts the statement once set.
    is_interrupted: Arc<AtomicBool>,
}

impl SqliteSession {
    /// Returns once the transaction holds the lock that `access` needs.
    pub async fn begin(path: &Path, access: Access) -> sqlx::Result<Self> {
        // The driver turns foreign keys on, unlike SQLite itself. Deleting a partition's rows in order
        // to insert them again would then fail, or silently delete the rows that refer to them.
        let options = SqliteConnectOptions::new()
            .filename(path)
            .foreign_keys(false)
            .busy_timeout(BUSY_TIMEOUT)
            .disable_statement_logging()
            .create_if_missing(access == Access::Write)
            .read_only(access == Access::Read);
        let mut connection = options.connect().await?;
        let is_interrupted = Arc::new(AtomicBool::new(false));
        let flag = is_interrupted.clone();
        let may_go_on = move || !flag.load(Ordering::Relaxed);
        connection
            .lock_handle()
            .await?
            .set_progress_handler(INSTRUCTIONS_BETWEEN_INTERRUPT_CHECKS, may_go_on);
        let mut session = Self { connection, is_interrupted };
        match access {
            Access::Write => session.retry_while_busy("BEGIN IMMEDIATE", BEGIN_TRIES).await?,
            Access::Read => {
                // A plain BEGIN takes no lock until the first read.
                sqlx::raw_sql("BEGIN").execute(&mut session.connection).await?;
                session.retry_while_busy("SELECT count(*) FROM sqlite_schema", BEGIN_TRIES).await?;
            }
        }
        Ok(session)
    }

    pub async fn commit(&mut self) -> sqlx::Result<()> {
        self.retry_while_busy("COMMIT", COMMIT_TRIES).await
    }

    pub fn interrupt(&self) {
        self.is_interrupted.store(true, Ordering::Relaxed);
    }

    /// Runs `sql`, and tries again while another connection holds the lock that it needs.
    async fn retry_while_busy(&mut self, sql: &'static str, mut tries: u32) -> sqlx::Result<()> {
        loop {
            tries -= 1;
            match sqlx::raw_sql(sql).execute(&mut self.connection).await {
                Err(sqlx::Error::Database(error))
                    if tries > 0 && error.code().as_deref() == Some(SQLITE_BUSY) =>
                {
                    tokio::time::sleep(PAUSE_AFTER_BUSY).await
                }
                done => return done.map(drop),
            }
        }
    }
}
