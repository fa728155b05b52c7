//! Workers' leases in PostgreSQL. Workers may be on different machines, so a lease expires by the
//! database's clock, and a worker that is alive keeps renewing its own.

use std::time::Duration;

use sqlx::postgres::PgConnectOptions;
use sqlx::{ConnectOptions, PgConnection};
use tokio::time::Instant;

use super::LOCK_WAIT;
use super::postgres::{CONNECT_WAIT, Postgres, with_timeout};

/// How long after an outage no lease is reported as expired.
pub const GRACE_AFTER_OUTAGE: Duration = Duration::from_secs(4);

impl Postgres {
    /// Adds a lease, and clears away those that expired long ago.
    pub async fn open_lease(&self, name: &str) -> sqlx::Result<LeaseRenewer> {
        let sql = "WITH old AS (DELETE FROM leases WHERE expires_at < now() - interval '1 hour'
                AND name NOT IN (SELECT lease FROM workers))
            INSERT INTO leases VALUES ($1, clock_timestamp() + $2 * interval '1 s')";
        let insert = sqlx::query(sql).bind(name).bind(LeaseRenewer::TERM.as_secs() as i64);
        with_timeout(LeaseRenewer::RENEWAL_TIMEOUT * 2, insert.execute(&self.spare)).await?;
        Ok(LeaseRenewer {
            name: name.to_owned(),
            store_address: self.address.clone(),
            options: self.options.clone(),
            connection: None,
        })
    }

    /// The workers' leases that their reapers have ended, and if `trusts_the_clock` those that have expired too.
    pub async fn expired_leases(&self, trusts_the_clock: bool) -> sqlx::Result<Vec<String>> {
        let sql = "SELECT lease FROM workers LEFT JOIN leases ON name = lease
            WHERE expires_at = '-infinity' OR ($1 AND (expires_at > clock_timestamp()) IS NOT TRUE)";
        let (mut tx, _permit) = self.begin("BEGIN READ ONLY").await?;
        with_timeout(LOCK_WAIT, sqlx::query_scalar(sql).bind(trusts_the_clock).fetch_all(&mut *tx))
            .await
    }
}

/// Keeps one lease from expiring. It has a connection of its own and does not take the write lock,
/// so a busy store cannot delay it.
pub struct LeaseRenewer {
    pub store_address: String,
    name: String,
    options: PgConnectOptions,
    connection: Option<PgConnection>,
}

/// The result of one attempt to renew a lease.
#[derive(PartialEq)]
pub enum Renewal {
    Renewed,
    /// The database did not answer in time, so the lease may or may not have been renewed.
    Unconfirmed,
    /// The lease had already expired, and can never be renewed again.
    Expired,
}

impl LeaseRenewer {
    /// How long a lease lasts after a renewal.
    pub const TERM: Duration = Duration::from_secs(18);
    /// The longest that a renewal may take and still count. The database may have granted a slower
    /// one at its very start, so the lease could end sooner than the worker would expect.
    pub const RENEWAL_TIMEOUT: Duration = Duration::from_secs(2);

    /// Ends a lease before its term, if the store can be reached. All that ran under it must be gone.
    pub async fn end_lease(store_address: &str, name: &str) {
        let Ok(postgres) = Postgres::open(store_address) else { return };
        let Ok(mut connection) = with_timeout(CONNECT_WAIT, postgres.options.connect()).await
        else {
            return;
        };
        let end =
            sqlx::query("UPDATE leases SET expires_at = '-infinity' WHERE name = $1").bind(name);
        with_timeout(Self::RENEWAL_TIMEOUT, end.execute(&mut connection)).await.ok();
    }

    pub async fn renew(&mut self) -> Renewal {
        let sql = "UPDATE leases SET expires_at = clock_timestamp() + $2 * interval '1 s'
            WHERE name = $1 AND expires_at > clock_timestamp()";
        let connected = match self.connection.take() {
            Some(connection) => Ok(connection),
            None => with_timeout(CONNECT_WAIT, self.options.connect()).await,
        };
        let Ok(mut connection) = connected else { return Renewal::Unconfirmed };
        let started = Instant::now();
        let renew = sqlx::query(sql).bind(&self.name).bind(Self::TERM.as_secs() as i64);
        let Ok(done) = with_timeout(Self::RENEWAL_TIMEOUT, renew.execute(&mut connection)).await
        else {
            return Renewal::Unconfirmed;
        };
        self.connection = Some(connection);
        match done.rows_affected() {
            0 => Renewal::Expired,
            _ if started.elapsed() > Self::RENEWAL_TIMEOUT => Renewal::Unconfirmed,
            _ => Renewal::Renewed,
        }
    }
}
