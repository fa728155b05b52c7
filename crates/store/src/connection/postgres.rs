//! What is particular to PostgreSQL: its write lock, its notifications and leases by its clock.

use std::time::Duration;

use infill_wire::{Error, Result};
use sqlx::postgres::{PgConnectOptions, PgListener, PgPoolOptions};
use sqlx::{AssertSqlSafe, ConnectOptions, Connection, PgConnection, PgPool};
use tokio::sync::watch;
use tokio::time::{Instant, timeout};

use super::tx::{Dialect, Inner};
use super::{FULL, LOCK_WAIT, LOCKED};

pub const DIALECT: Dialect = Dialect {
    migrations: &[include_str!("../../migrations/postgres/0001_initial.sql")],
    list_tables: "SELECT tablename::text FROM pg_tables WHERE schemaname = current_schema()",
    now_millis: "(extract(epoch FROM clock_timestamp()) * 1000)::bigint",
    notify: "RETURNING pg_notify('infill', '')::text",
    placeholder: |number| format!("${number}"),
};

/// It is fair, leaves no dead rows, and is a lock of its own for each schema.
const TAKE_WRITE_LOCK: &str =
    "SELECT pg_advisory_xact_lock(hashtext('infill'), hashtext(current_schema()))";

/// A holder of the write lock that is silent for this long has frozen or lost its connection.
const SILENT_HOLDER: Duration = Duration::from_secs(8);

/// The server's own timeout misses a holder that froze in the middle of a message.
const END_SILENT_HOLDER: &str = "SELECT pg_terminate_backend(pid) FROM pg_locks JOIN pg_stat_activity USING (pid)
    WHERE locktype = 'advisory' AND granted AND classid = hashtext('infill')::oid AND datname = current_database()
      AND usename = current_user AND wait_event_type = 'Client' AND state_change < now() - $1 * interval '1 ms'";

const CONNECT_WAIT: Duration = Duration::from_secs(3);
pub const AFTER_AN_OUTAGE: Duration = Duration::from_secs(4);

pub struct Postgres {
    options: PgConnectOptions,
    pool: PgPool,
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
        // A connection that has lain idle may have been dropped, which a page should not be the one to find out.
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

    /// The pool would only say that it timed out, and not why.
    pub async fn try_connecting(&self) -> sqlx::Result<()> {
        within(CONNECT_WAIT * 3, self.options.connect()).await?.close().await
    }

    pub async fn read(&self) -> sqlx::Result<Inner> {
        within(LOCK_WAIT, self.pool.begin_with("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"))
            .await
            .map(Inner::Postgres)
    }

    /// Every statement after the lock sees all earlier commits, and no other write can come between.
    pub async fn write(&self) -> sqlx::Result<Inner> {
        let silence = SILENT_HOLDER.as_millis() as i64;
        let begin = format!(
            "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL idle_in_transaction_session_timeout = {silence}"
        );
        let mut tx = within(LOCK_WAIT, self.pool.begin_with(AssertSqlSafe(begin))).await?;
        let mut locked =
            Box::pin(within(LOCK_WAIT * 2, sqlx::query(TAKE_WRITE_LOCK).execute(&mut *tx)));
        match timeout(SILENT_HOLDER + Duration::from_secs(1), &mut locked).await {
            Ok(locked) => locked?,
            Err(_) => {
                within(
                    CONNECT_WAIT,
                    sqlx::query(END_SILENT_HOLDER).bind(silence).execute(&self.pool),
                )
                .await
                .ok();
                (&mut locked).await?
            }
        };
        drop(locked);
        Ok(Inner::Postgres(tx))
    }

    pub fn listener(&self) -> Listener {
        let (heard, hints) = watch::channel(());
        let pool = self.pool.clone();
        let task = tokio::spawn(async move {
            // Polling reports an outage, and covers for this meanwhile.
            while listen(&pool, &heard).await.is_err() {
                tokio::time::sleep(Duration::from_secs(1)).await;
            }
        });
        Listener { hints, task }
    }

    pub async fn open_lease(&self, name: &str) -> sqlx::Result<LeaseRenewer> {
        let sql = "WITH old AS (DELETE FROM leases WHERE expires_at < now() - interval '1 hour')
            INSERT INTO leases VALUES ($1, clock_timestamp() + $2 * interval '1 s')";
        let insert = sqlx::query(sql).bind(name).bind(LeaseRenewer::TERM.as_secs() as i64);
        within(LeaseRenewer::SLOWEST * 2, insert.execute(&self.pool)).await?;
        Ok(LeaseRenewer { name: name.to_owned(), options: self.options.clone(), connection: None })
    }

    pub async fn expired_leases(&self) -> sqlx::Result<Vec<String>> {
        let sql = "SELECT lease FROM workers
            WHERE NOT EXISTS (SELECT 1 FROM leases WHERE name = lease AND expires_at > clock_timestamp())";
        within(LOCK_WAIT, sqlx::query_scalar(sql).fetch_all(&self.pool)).await
    }

    pub async fn close(&self) {
        timeout(CONNECT_WAIT, self.pool.close()).await.ok();
    }
}

/// A connection that has gone silent would otherwise be waited on for ever.
pub async fn within<T>(
    limit: Duration,
    request: impl Future<Output = sqlx::Result<T>>,
) -> sqlx::Result<T> {
    timeout(limit, request)
        .await
        .unwrap_or_else(|_| Err(std::io::Error::from(std::io::ErrorKind::TimedOut).into()))
}

async fn listen(pool: &PgPool, heard: &watch::Sender<()>) -> sqlx::Result<()> {
    let mut listener = PgListener::connect_with(pool).await?;
    listener.listen("infill").await?;
    loop {
        listener.recv().await?;
        heard.send_replace(());
    }
}

pub struct Listener {
    hints: watch::Receiver<()>,
    task: tokio::task::JoinHandle<()>,
}

impl Listener {
    pub async fn next(&mut self) {
        if self.hints.changed().await.is_err() {
            std::future::pending().await
        }
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        self.task.abort();
    }
}

/// Keeps one lease from expiring, over a connection of its own and without the write lock.
pub struct LeaseRenewer {
    name: String,
    options: PgConnectOptions,
    connection: Option<PgConnection>,
}

#[derive(PartialEq)]
pub enum Renewal {
    Renewed,
    Unconfirmed,
    /// It can never be renewed again.
    Expired,
}

impl LeaseRenewer {
    /// How long a lease lasts after a renewal.
    pub const TERM: Duration = Duration::from_secs(18);
    /// A renewal that takes longer counts for nothing, since it may have been granted at its start.
    pub const SLOWEST: Duration = Duration::from_secs(2);

    pub async fn renew(&mut self) -> Renewal {
        let sql = "UPDATE leases SET expires_at = clock_timestamp() + $2 * interval '1 s'
            WHERE name = $1 AND expires_at > clock_timestamp()";
        let connected = match self.connection.take() {
            Some(connection) => Ok(connection),
            None => within(CONNECT_WAIT, self.options.connect()).await,
        };
        let Ok(mut connection) = connected else { return Renewal::Unconfirmed };
        let started = Instant::now();
        let renew = sqlx::query(sql).bind(&self.name).bind(Self::TERM.as_secs() as i64);
        let Ok(done) = within(Self::SLOWEST, renew.execute(&mut connection)).await else {
            return Renewal::Unconfirmed;
        };
        self.connection = Some(connection);
        match done.rows_affected() {
            0 => Renewal::Expired,
            _ if started.elapsed() > Self::SLOWEST => Renewal::Unconfirmed,
            _ => Renewal::Renewed,
        }
    }
}

pub fn problem(error: &sqlx::Error) -> &'static str {
    let unreachable = "cannot be reached; check that it is up, and its address";
    match (error, error.as_database_error().and_then(|it| it.code()).as_deref()) {
        (sqlx::Error::Tls(_), _) => {
            "cannot be reached over TLS; check `sslmode` and `sslrootcert` in its URL"
        }
        (sqlx::Error::Io(error), _) if error.kind() == std::io::ErrorKind::InvalidData => {
            "cannot be trusted; check `sslmode` and `sslrootcert` in its URL"
        }
        (sqlx::Error::Io(_) | sqlx::Error::PoolTimedOut, _) => unreachable,
        (_, Some("57P01" | "57P02" | "57P03" | "25P03")) => "has dropped the connection",
        (_, Some("55P03")) => LOCKED,
        (_, Some("53100")) => FULL,
        (_, Some("28P01" | "28000")) => "refused the sign-in; check the user and password",
        (_, Some("3D000" | "3F000")) => "is not there; create the database and its schema first",
        (_, Some("42501")) => "refused; its user must be allowed to create and write tables",
        _ => "failed",
    }
}
