//! How a transaction on a user's PostgreSQL is begun, committed and interrupted.

use std::time::Duration;

use infill_core::postgres_url;
use sqlx::postgres::PgConnectOptions;
use sqlx::{ConnectOptions, Connection, PgConnection};

use super::transaction::Access;

/// Makes the server end the transaction of a worker that has frozen or died, and so free its locks.
/// The join skips the second setting before PostgreSQL 14, which lacks it.
const END_IF_ABANDONED: &str = "SELECT set_config(name, value, true) FROM pg_settings JOIN
    (VALUES ('idle_in_transaction_session_timeout', '10s'), ('client_connection_check_interval', '1s')) AS wanted (name, value) USING (name)";

/// Returns a row for as long as the server process is still in a transaction.
const TERMINATE: &str = "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE pid = $1 AND xact_start IS NOT NULL";
const TERMINATE_EVERY: Duration = Duration::from_millis(20);

/// A connection that is in a transaction.
pub struct PostgresSession {
    pub connection: PgConnection,
    /// Kept to open a second connection, since the first is busy when it has to be interrupted.
    options: Box<PgConnectOptions>,
    /// The server process that runs the transaction.
    backend_pid: i32,
}

/// The error does not quote `url`, which may hold a password.
pub fn connect_options(url: &str) -> Result<PgConnectOptions, String> {
    let url = postgres_url::for_driver(url, |name| std::env::var(name).ok())
        .map_err(|problem| format!("`database` {problem}"))?;
    let mut options: PgConnectOptions = url.url.parse().map_err(
        |_| "`database` cannot be read; percent-encode any special character in its password",
    )?;
    if url.trusts_only_system_roots {
        options = options.ssl_root_cert_from_pem(Vec::new());
    }
    // A pooler refuses a connection that starts with settings which it does not keep track of.
    Ok(options.application_name("infill sql").extra_float_digits(None).disable_statement_logging())
}

impl PostgresSession {
    pub async fn begin(options: PgConnectOptions, access: Access) -> sqlx::Result<Self> {
        let mut connection = options.connect().await?;
        let begin = if access == Access::Read { "BEGIN READ ONLY" } else { "BEGIN" };
        sqlx::raw_sql(begin).execute(&mut connection).await?;
        sqlx::raw_sql(END_IF_ABANDONED).execute(&mut connection).await?;
        // This is asked inside the transaction, since a pooler may pick another process for each one.
        let backend_pid = sqlx::query_scalar("SELECT pg_backend_pid()")
            .persistent(false)
            .fetch_one(&mut connection)
            .await?;
        Ok(Self { connection, options: options.into(), backend_pid })
    }

    pub async fn commit(&mut self) -> sqlx::Result<()> {
        sqlx::raw_sql("COMMIT").execute(&mut self.connection).await.map(drop)
    }

    /// Ends the transaction's server process, and returns once the transaction is gone.
    pub async fn terminate(&mut self) -> sqlx::Result<()> {
        let mut second_connection = self.options.connect().await?;
        loop {
            let terminate = sqlx::query(TERMINATE).bind(self.backend_pid);
            if terminate.fetch_optional(&mut second_connection).await?.is_none() {
                return second_connection.close().await;
            }
            tokio::time::sleep(TERMINATE_EVERY).await;
        }
    }
}
