//! The store in PostgreSQL: its connections, its write lock, its notifications and its errors.

use std::time::Duration;

use infill_wire::{Error, Result};
use sqlx::postgres::{PgConnectOptions, PgListener, PgPoolOptions};
use sqlx::{AssertSqlSafe, ConnectOptions, Connection, PgPool};
use tokio::sync::watch;
use tokio::time::timeout;

use super::transaction::{Dialect, DriverTransaction};
use super::{DISK_FULL_PROBLEM, LOCK_WAIT, LOCKED_PROBLEM};

pub const DIALECT: Dialect = Dialect {
    migrations: &[
        include_str!("../../migrations/postgres/0001_initial.sql"),
        include_str!("../../migrations/postgres/0002_definitions.sql"),
    ],
    list_tables: "SELECT tablename::text FROM pg_tables WHERE schemaname = current_schema()",
    now_millis: "(extract(epoch FROM clock_timestamp()) * 1000)::bigint",
    notify: "RETURNING pg_notify('infill', '')::text",
    placeholder: |number| format!("${number}"),
};

/// The write lock is an advisory lock, because that is granted in order of asking, leaves no dead
/// rows behind, and can be separate for each schema.
const TAKE_WRITE_LOCK: &str =
    "SELECT pg_advisory_xact_lock(hashtext('infill'), hashtext(current_schema()))";

/// A holder of the write lock that is silent for this long has frozen or lost its connection.
const SILENT_HOLDER_TIMEOUT: Duration = Duration::from_secs(8);

/// Disconnects a silent holder of the write lock. The server's own idle timeout misses one that
/// froze in the middle of a message.
const END_SILENT_HOLDER: &str = "SELECT pg_terminate_backend(pid) FROM pg_locks JOIN pg_stat_activity USING (pid)
    WHERE locktype = 'advisory' AND granted AND classid = hashtext('infill')::oid AND datname = current_database()
      AND usename = current_user AND wait_event_type = 'Client' AND state_change < now() - $1 * interval '1 ms'";

pub(super) const CONNECT_WAIT: Duration = Duration::from_secs(3);

/// The connections to one PostgreSQL database.
pub struct Postgres {
    pub(super) options: PgConnectOptions,
    pub(super) pool: PgPool,
}

impl Postgres {
    pub fn open(url: &str) -> Result<Self> {
        let options: PgConnectOptions = url.parse().map_err(|_| {
            Error::invalid(
                "the store's URL cannot be read; write postgres://USER:PASSWORD@HOST:5432/DATABASE?sslmode=verify-full, \
                 with any special character in the password percent-encoded",
            )
        })?;
        let millis = |duration: Duration| duration.as_millis().to_string();
        let options = options
            .application_name(&format!("infill {}", std::process::id()))
            .options([("lock_timeout", millis(LOCK_WAIT))])
            .disable_statement_logging();
        let pool = PgPoolOptions::new()
            .max_connections(6)
            .test_before_acquire(false)
            .acquire_timeout(CONNECT_WAIT);
        // A connection that has lain idle may have been dropped. It is tested here, so that a
        // user's request does not fail on it.
        let pool = pool.before_acquire(|connection, state| {
            Box::pin(async move {
                Ok(state.idle_for < Duration::from_secs(1) || connection.ping().await.is_ok())
            })
        });
        Ok(Self { pool: pool.connect_lazy_with(options.clone()), options })
    }

    pub fn name(&self) -> String {
        let (host, port) = (self.options.get_host(), self.options.get_port());
        format!(
            "postgres://{host}:{port}/{}",
            self.options.get_database().unwrap_or(self.options.get_username())
        )
    }

    /// Connects once without the pool, which on failure would say only that it timed out, and not
    /// why.
    pub async fn try_connecting(&self) -> sqlx::Result<()> {
        with_timeout(CONNECT_WAIT * 3, self.options.connect()).await?.close().await
    }

    pub async fn read(&self) -> sqlx::Result<DriverTransaction> {
        with_timeout(
            LOCK_WAIT,
            self.pool.begin_with("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"),
        )
        .await
        .map(DriverTransaction::Postgres)
    }

    /// Begins a transaction and takes the write lock. If the wait is so long that the holder may
    /// have frozen, this disconnects a silent holder and goes on waiting.
    ///
    /// The isolation is `READ COMMITTED`, so that statements after the lock see the commits that
    /// were made while waiting for it.
    pub async fn write(&self) -> sqlx::Result<DriverTransaction> {
        let silence = SILENT_HOLDER_TIMEOUT.as_millis() as i64;
        let begin = format!(
            "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL idle_in_transaction_session_timeout = {silence}"
        );
        let mut tx = with_timeout(LOCK_WAIT, self.pool.begin_with(AssertSqlSafe(begin))).await?;
        let mut locked =
            Box::pin(with_timeout(LOCK_WAIT * 2, sqlx::query(TAKE_WRITE_LOCK).execute(&mut *tx)));
        match timeout(SILENT_HOLDER_TIMEOUT + Duration::from_secs(1), &mut locked).await {
            Ok(locked) => locked?,
            Err(_) => {
                with_timeout(
                    CONNECT_WAIT,
                    sqlx::query(END_SILENT_HOLDER).bind(silence).execute(&self.pool),
                )
                .await
                .ok();
                (&mut locked).await?
            }
        };
        drop(locked);
        Ok(DriverTransaction::Postgres(tx))
    }

    /// Starts a task that listens for the notification which each save sends.
    pub fn listener(&self) -> Listener {
        let (sender, notifications) = watch::channel(());
        let pool = self.pool.clone();
        let task = tokio::spawn(async move {
            // An error is not reported here. Callers also poll, which reports an outage and finds
            // any change that was missed.
            while listen(&pool, &sender).await.is_err() {
                tokio::time::sleep(Duration::from_secs(1)).await;
            }
        });
        Listener { notifications, task }
    }

    pub async fn close(&self) {
        timeout(CONNECT_WAIT, self.pool.close()).await.ok();
    }
}

/// Fails `request` once `limit` has passed. A connection that has gone silent would otherwise be
/// waited on for ever.
pub async fn with_timeout<T>(
    limit: Duration,
    request: impl Future<Output = sqlx::Result<T>>,
) -> sqlx::Result<T> {
    timeout(limit, request)
        .await
        .unwrap_or_else(|_| Err(std::io::Error::from(std::io::ErrorKind::TimedOut).into()))
}

async fn listen(pool: &PgPool, sender: &watch::Sender<()>) -> sqlx::Result<()> {
    let mut listener = PgListener::connect_with(pool).await?;
    listener.listen("infill").await?;
    loop {
        listener.recv().await?;
        sender.send_replace(());
    }
}

/// Wakes when another process commits a save. Dropping it stops its task.
pub struct Listener {
    notifications: watch::Receiver<()>,
    task: tokio::task::JoinHandle<()>,
}

impl Listener {
    pub async fn next(&mut self) {
        if self.notifications.changed().await.is_err() {
            std::future::pending().await
        }
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        self.task.abort();
    }
}

/// What went wrong and how to fix it, to follow the store's name in a message. The codes are
/// PostgreSQL's SQLSTATEs.
pub fn describe_problem(error: &sqlx::Error) -> &'static str {
    let unreachable = "cannot be reached; check that it is up, and its address";
    match (error, error.as_database_error().and_then(|cause| cause.code()).as_deref()) {
        (sqlx::Error::Tls(_), _) => {
            "cannot be reached over TLS; check `sslmode` and `sslrootcert` in its URL"
        }
        (sqlx::Error::Io(error), _) if error.kind() == std::io::ErrorKind::InvalidData => {
            "cannot be trusted; check `sslmode` and `sslrootcert` in its URL"
        }
        (sqlx::Error::Io(_) | sqlx::Error::PoolTimedOut, _) => unreachable,
        (_, Some("57P01" | "57P02" | "57P03" | "25P03")) => "has dropped the connection",
        (_, Some("55P03")) => LOCKED_PROBLEM,
        (_, Some("53100")) => DISK_FULL_PROBLEM,
        (_, Some("28P01" | "28000")) => "refused the sign-in; check the user and password",
        (_, Some("3D000" | "3F000")) => "is not there; create the database and its schema first",
        (_, Some("42501")) => "refused; its user must be allowed to create and write tables",
        _ => "failed",
    }
}
