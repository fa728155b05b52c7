//! A transaction on either database. Its SQL is written once, with `$1` placeholders.

use std::time::Duration;

use futures_util::stream::BoxStream;
use futures_util::{StreamExt, TryStreamExt};
use infill_wire::Result;
use sqlx::AssertSqlSafe;

use super::postgres::with_timeout;
use super::{Row, SqlValue, Store, postgres, sqlite};

/// Keeps the parameters of one statement well under each database's limit.
const ROWS_PER_INSERT: usize = 128;

/// No statement takes this long on PostgreSQL unless its connection has gone silent.
const STATEMENT_TIMEOUT: Duration = Duration::from_secs(120);

/// A transaction, through which every query is made. It rolls back unless it is committed.
pub struct Transaction {
    inner: DriverTransaction,
    store: Store,
}

/// The transaction of whichever database the store is in.
pub enum DriverTransaction {
    Sqlite(sqlx::Transaction<'static, sqlx::Sqlite>),
    /// The permit is there if it has the process's usual connection.
    Postgres(
        sqlx::Transaction<'static, sqlx::Postgres>,
        #[expect(dead_code, reason = "it is held until the transaction ends")]
        Option<tokio::sync::OwnedSemaphorePermit>,
    ),
}

/// The few pieces of SQL that differ between the databases.
pub struct Dialect {
    /// The scripts that make the schema, oldest first. A released one is never edited.
    pub migrations: &'static [&'static str],
    /// A query for the name of each table in the schema.
    pub list_tables: &'static str,
    /// An expression for the database's clock, in Unix milliseconds.
    pub now_millis: &'static str,
    /// A clause to end an `UPDATE` with, which tells other processes of the commit.
    pub notify: &'static str,
    /// Writes the placeholder with this number, counted from 1.
    pub placeholder: fn(usize) -> String,
}

/// Makes a query with its values bound. Asserting that `sql` is safe is sound, because it is always
/// text from this crate's own modules, and no value is ever written into it.
macro_rules! query {
    ($sql:expr, $params:expr) => {
        $params.into_iter().fold(sqlx::query(AssertSqlSafe($sql)), |query, param| match param {
            SqlValue::Integer(value) => query.bind(value),
            SqlValue::Real(value) => query.bind(value),
            SqlValue::Text(value) => query.bind(value),
            SqlValue::Bytes(value) => query.bind(value),
        })
    };
}

impl Transaction {
    pub(super) fn new(inner: DriverTransaction, store: Store) -> Self {
        Self { inner, store }
    }

    pub(crate) fn dialect(&self) -> &'static Dialect {
        match self.inner {
            DriverTransaction::Sqlite(_) => &sqlite::DIALECT,
            DriverTransaction::Postgres(..) => &postgres::DIALECT,
        }
    }

    /// Runs one statement, and returns how many rows it changed.
    pub(crate) async fn execute(&mut self, sql: &str, params: Vec<SqlValue>) -> Result<u64> {
        let changed = match &mut self.inner {
            DriverTransaction::Sqlite(tx) => {
                query!(sql, params).execute(&mut **tx).await.map(|result| result.rows_affected())
            }
            DriverTransaction::Postgres(tx, _) => {
                with_timeout(STATEMENT_TIMEOUT, query!(sql, params).execute(&mut **tx))
                    .await
                    .map(|result| result.rows_affected())
            }
        };
        changed.map_err(|error| self.store.record_failure(&error))
    }

    /// Runs several statements, which take no parameters.
    pub(crate) async fn execute_script(&mut self, sql: &'static str) -> Result<()> {
        let done = match &mut self.inner {
            DriverTransaction::Sqlite(tx) => sqlx::raw_sql(sql).execute(&mut **tx).await.map(drop),
            DriverTransaction::Postgres(tx, _) => {
                sqlx::raw_sql(sql).execute(&mut **tx).await.map(drop)
            }
        };
        done.map_err(|error| self.store.record_failure(&error))
    }

    /// Yields the rows one at a time, for a result that may be too large to hold.
    pub(crate) fn stream_rows(
        &mut self,
        sql: &str,
        params: Vec<SqlValue>,
    ) -> BoxStream<'_, Result<Row>> {
        let rows = match &mut self.inner {
            DriverTransaction::Sqlite(tx) => {
                query!(sql, params).fetch(&mut **tx).map_ok(Row::Sqlite).boxed()
            }
            DriverTransaction::Postgres(tx, _) => {
                let rows = futures_util::stream::try_unfold(
                    query!(sql, params).fetch(&mut **tx),
                    async |mut rows| {
                        Ok(with_timeout(STATEMENT_TIMEOUT, rows.try_next())
                            .await?
                            .map(|row| (Row::Postgres(row), rows)))
                    },
                );
                rows.boxed()
            }
        };
        let store = &self.store;
        rows.map_err(|error| store.record_failure(&error)).boxed()
    }

    pub(crate) async fn fetch(&mut self, sql: &str, params: Vec<SqlValue>) -> Result<Vec<Row>> {
        self.stream_rows(sql, params).try_collect().await
    }

    pub(crate) async fn fetch_first(
        &mut self,
        sql: &str,
        params: Vec<SqlValue>,
    ) -> Result<Option<Row>> {
        Ok(self.fetch(sql, params).await?.into_iter().next())
    }

    /// Passes each row to `visit` as it arrives.
    pub(crate) async fn for_each(
        &mut self,
        sql: &str,
        params: Vec<SqlValue>,
        mut visit: impl FnMut(Row) -> Result<()>,
    ) -> Result<()> {
        let mut rows = self.stream_rows(sql, params);
        while let Some(row) = rows.try_next().await? {
            visit(row)?;
        }
        Ok(())
    }

    /// Runs `INSERT INTO {into} VALUES ... {on_conflict}` with many rows to a statement.
    pub(crate) async fn insert(
        &mut self,
        into: &str,
        on_conflict: &str,
        rows: Vec<Vec<SqlValue>>,
    ) -> Result<()> {
        self.execute_with_values(&format!("INSERT INTO {into}"), rows, on_conflict).await
    }

    /// Runs `{before} VALUES ... {after}` for each batch of `rows`, and nothing if there are none.
    pub(crate) async fn execute_with_values(
        &mut self,
        before: &str,
        rows: Vec<Vec<SqlValue>>,
        after: &str,
    ) -> Result<()> {
        let mut rows = rows.into_iter().peekable();
        while let Some(width) = rows.peek().map(Vec::len) {
            let params: Vec<SqlValue> = rows.by_ref().take(ROWS_PER_INSERT).flatten().collect();
            let placeholders: Vec<String> =
                (1..=params.len()).map(self.dialect().placeholder).collect();
            let values: Vec<String> = placeholders.chunks(width).map(|row| row.join(",")).collect();
            self.execute(&format!("{before} VALUES ({}) {after}", values.join("),(")), params)
                .await?;
        }
        Ok(())
    }

    pub async fn commit(self) -> Result<()> {
        let done = match self.inner {
            DriverTransaction::Sqlite(tx) => tx.commit().await,
            DriverTransaction::Postgres(tx, _) => {
                with_timeout(STATEMENT_TIMEOUT, tx.commit()).await
            }
        };
        done.map_err(|error| self.store.record_failure(&error))
    }
}
