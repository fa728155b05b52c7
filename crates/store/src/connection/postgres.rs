//! The store in PostgreSQL: its connections, its write lock, its notifications and its errors.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use infill_core::postgres_url;
use infill_wire::{Error, Result};
use sqlx::postgres::{PgConnectOptions, PgListener, PgPoolOptions};
use sqlx::{AssertSqlSafe, ConnectOptions, Connection, Executor, PgPool};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, watch};
use tokio::time::timeout;

use super::transaction::{Dialect, DriverTransaction};
use super::{DISK_FULL_PROBLEM, LOCK_WAIT, LOCKED_PROBLEM};

pub const DIALECT: Dialect = Dialect {
    migrations: &[
        include_str!("../../migrations/postgres/0001_initial.sql"),
        include_str!("../../migrations/postgres/0002_definitions.sql"),
        include_str!("../../migrations/postgres/0003_outside_runs.sql"),
        include_str!("../../migrations/postgres/0004_stages.sql"),
        include_str!("../../migrations/postgres/0005_snapshots.sql"),
    ],
    list_tables: "SELECT tablename::text FROM pg_tables WHERE schemaname = current_schema()",
    now_millis: "(extract(epoch FROM clock_timestamp()) * 1000)::bigint",
    notify: "RETURNING pg_notify('infill', '')::text",
    placeholder: |number| format!("${number}"),
};

/// The write lock is an advisory lock, because that is granted in order of asking, leaves no dead
/// rows behind, and can be separate for each schema. The query gives whether the session is read-only.
const TAKE_WRITE_LOCK: &str = "SELECT current_setting('transaction_read_only') = 'on'
    FROM pg_advisory_xact_lock(hashtext('infill'), hashtext(current_schema()))";

/// After a failover, a process that only reads has no other way to leave the old primary.
const CONNECTION_LIFETIME: Duration = Duration::from_secs(60);

/// A spare connection is closed once it has been idle for this long.
const SPARE_IDLE_TIME: Duration = Duration::from_secs(1);
/// The usual connection is free a moment after its last transaction, unless that left it stuck.
const USUAL_CONNECTION_WAIT: Duration = Duration::from_millis(250);

/// A holder of the write lock that is silent for this long has frozen or lost its connection.
const SILENT_HOLDER_TIMEOUT: Duration = Duration::from_secs(8);

/// Disconnects a silent holder of the write lock. The server's own idle timeout misses one that
/// froze in the middle of a message.
const END_SILENT_HOLDER: &str = "SELECT pg_terminate_backend(pid) FROM pg_locks JOIN pg_stat_activity USING (pid)
    WHERE locktype = 'advisory' AND granted AND classid = hashtext('infill')::oid AND datname = current_database()
      AND usename = current_user AND wait_event_type = 'Client' AND state_change < now() - $1 * interval '1 ms'";

pub(super) const CONNECT_WAIT: Duration = Duration::from_secs(3);

/// The connections to one PostgreSQL database.
///
/// A pooler in session mode has few to share among all processes. So transactions that follow one
/// another use the same one, where a single pool would open more while that one was being returned.
pub struct Postgres {
    /// The URL as it was given, with any password.
    pub(super) address: String,
    pub(super) options: PgConnectOptions,
    /// Holds one connection.
    usual: PgPool,
    /// Its one permit is held by the transaction that has the usual connection.
    usual_permit: Arc<Semaphore>,
    /// For the listener, and for what is needed while the usual connection is taken.
    pub(super) spare: PgPool,
    /// When a connection was last found read-only. The pool drops all that are older.
    found_read_only_at: Arc<Mutex<Option<Instant>>>,
}

/// A transaction, and the permit for the usual connection if it has that.
type Begun = (sqlx::Transaction<'static, sqlx::Postgres>, Option<OwnedSemaphorePermit>);

impl Postgres {
    pub fn open(address: &str) -> Result<Self> {
        let url = postgres_url::for_driver(address, |name| std::env::var(name).ok())
            .map_err(|problem| Error::invalid(format!("the store's URL {problem}")))?;
        let mut options: PgConnectOptions = url.url.parse().map_err(|_| {
            Error::invalid(
                "the store's URL cannot be read; write postgres://USER:PASSWORD@HOST:5432/DATABASE?sslmode=verify-full, \
                 with any special character in the password percent-encoded",
            )
        })?;
        if url.trusts_only_system_roots {
            options = options.ssl_root_cert_from_pem(Vec::new());
        }
        // A pooler refuses a connection that starts with settings which it does not keep track of.
        let options = options
            .application_name(&format!("infill {}", std::process::id()))
            .extra_float_digits(None)
            .disable_statement_logging();
        let pool = PgPoolOptions::new()
            .max_lifetime(CONNECTION_LIFETIME)
            .test_before_acquire(false)
            .acquire_timeout(CONNECT_WAIT)
            .after_connect(|connection, _| {
                let sql = format!("SET lock_timeout = {}", LOCK_WAIT.as_millis());
                Box::pin(async move { connection.execute(AssertSqlSafe(sql)).await.map(drop) })
            });
        let found_read_only_at = Arc::<Mutex<Option<Instant>>>::default();
        let found_at = found_read_only_at.clone();
        let pool = pool.before_acquire(move |connection, state| {
            let found_at = *found_at.lock().unwrap_or_else(PoisonError::into_inner);
            let may_be_read_only = found_at.is_some_and(|found_at| state.age >= found_at.elapsed());
            // A connection that has lain idle may have been dropped. It is tested here, so that a
            // user's request does not fail on it.
            Box::pin(async move {
                Ok(!may_be_read_only
                    && (state.idle_for < Duration::from_secs(1) || connection.ping().await.is_ok()))
            })
        });
        Ok(Self {
            usual: pool.clone().max_connections(1).connect_lazy_with(options.clone()),
            usual_permit: Arc::new(Semaphore::new(1)),
            spare: pool
                .max_connections(5)
                .idle_timeout(SPARE_IDLE_TIME)
                .connect_lazy_with(options.clone()),
            address: address.to_owned(),
            options,
            found_read_only_at,
        })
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
        let (tx, permit) = self.begin("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY").await?;
        Ok(DriverTransaction::Postgres(tx, permit))
    }

    pub(super) async fn begin(&self, statement: &str) -> sqlx::Result<Begun> {
        let begin_on = |pool: &PgPool| {
            let (pool, statement) = (pool.clone(), AssertSqlSafe(statement.to_owned()));
            with_timeout(LOCK_WAIT, async move { pool.begin_with(statement).await })
        };
        if let Ok(permit) = self.usual_permit.clone().try_acquire_owned() {
            let is_being_returned = self.usual.size() as usize > self.usual.num_idle();
            let wait = if is_being_returned { USUAL_CONNECTION_WAIT } else { LOCK_WAIT * 2 };
            if let Ok(tx) = timeout(wait, begin_on(&self.usual)).await {
                return Ok((tx?, Some(permit)));
            }
        }
        Ok((begin_on(&self.spare).await?, None))
    }

    /// Begins a transaction that holds the write lock.
    ///
    /// A failover can leave the old primary up and read-only, with the pool's connections to it intact.
    /// They are then dropped, since a new one reaches whichever server has the address now.
    pub async fn write(&self) -> sqlx::Result<DriverTransaction> {
        let (mut begun, is_read_only) = self.lock().await?;
        if is_read_only {
            begun.0.rollback().await.ok();
            drop(begun.1);
            *self.found_read_only_at.lock().unwrap_or_else(PoisonError::into_inner) =
                Some(Instant::now());
            (begun, _) = self.lock().await?;
        }
        Ok(DriverTransaction::Postgres(begun.0, begun.1))
    }

    /// Begins a transaction, takes the write lock, and says whether the session is read-only. If
    /// the wait is so long that the holder may have frozen, this disconnects a silent holder and
    /// goes on waiting.
    ///
    /// The isolation is `READ COMMITTED`, so that statements after the lock see the commits that
    /// were made while waiting for it.
    async fn lock(&self) -> sqlx::Result<(Begun, bool)> {
        let silence = SILENT_HOLDER_TIMEOUT.as_millis() as i64;
        let begin = format!(
            "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL idle_in_transaction_session_timeout = {silence}"
        );
        let (mut tx, permit) = self.begin(&begin).await?;
        let mut locked = Box::pin(with_timeout(
            LOCK_WAIT * 2,
            sqlx::query_scalar(TAKE_WRITE_LOCK).fetch_one(&mut *tx),
        ));
        let is_read_only =
            match timeout(SILENT_HOLDER_TIMEOUT + Duration::from_secs(1), &mut locked).await {
                Ok(locked) => locked?,
                Err(_) => {
                    with_timeout(
                        CONNECT_WAIT,
                        sqlx::query(END_SILENT_HOLDER).bind(silence).execute(&self.spare),
                    )
                    .await
                    .ok();
                    (&mut locked).await?
                }
            };
        drop(locked);
        Ok(((tx, permit), is_read_only))
    }

    /// Starts a task that listens for the notification which each save sends.
    pub fn listener(&self) -> Listener {
        let (sender, notifications) = watch::channel(());
        let pool = self.spare.clone();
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
        timeout(CONNECT_WAIT, async { tokio::join!(self.usual.close(), self.spare.close()) })
            .await
            .ok();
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
        (sqlx::Error::Io(_), _) => unreachable,
        (sqlx::Error::PoolTimedOut, _) => {
            "cannot be reached; check that it is up, and its address, and that a pooler before it has room"
        }
        (_, Some("57P01" | "57P02" | "57P03" | "25P03")) => "has dropped the connection",
        (_, Some("55P03")) => LOCKED_PROBLEM,
        (_, Some("25006")) => "is read-only; give the address of the primary",
        (_, Some("53100")) => DISK_FULL_PROBLEM,
        (_, Some("28P01" | "28000")) => "refused the sign-in; check the user and password",
        (_, Some("3D000" | "3F000")) => "is not there; create the database and its schema first",
        (_, Some("42501")) => "refused; its user must be allowed to create and write tables",
        _ => "failed",
    }
}
