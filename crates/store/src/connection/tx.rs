//! A transaction on either database. Its SQL is written once, with `$1` placeholders.

use std::time::Duration;

use futures_util::stream::BoxStream;
use futures_util::{StreamExt, TryStreamExt};
use infill_wire::Result;
use sqlx::AssertSqlSafe;

use super::postgres::within;
use super::{Param, Row, Store, postgres, sqlite};

const ROWS_PER_INSERT: usize = 128;

/// No statement takes this long unless its connection has gone silent.
const SILENCE: Duration = Duration::from_secs(120);

/// Rolls back unless it is committed.
pub struct Tx {
    inner: Inner,
    store: Store,
}

pub enum Inner {
    Sqlite(sqlx::Transaction<'static, sqlx::Sqlite>),
    Postgres(sqlx::Transaction<'static, sqlx::Postgres>),
}

/// The little SQL that differs.
pub struct Dialect {
    /// In order. A released migration is never edited.
    pub migrations: &'static [&'static str],
    pub list_tables: &'static str,
    pub now_millis: &'static str,
    /// Ends an `UPDATE`, to tell other processes of the commit.
    pub notify: &'static str,
    pub placeholder: fn(usize) -> String,
}

/// `sql` is always text from the store's own modules; every value is bound.
macro_rules! query {
    ($sql:expr, $params:expr) => {
        $params.into_iter().fold(sqlx::query(AssertSqlSafe($sql)), |query, param| match param {
            Param::Integer(value) => query.bind(value),
            Param::Real(value) => query.bind(value),
            Param::Text(value) => query.bind(value),
            Param::Bytes(value) => query.bind(value),
        })
    };
}

impl Tx {
    pub(super) fn new(inner: Inner, store: Store) -> Self {
        Self { inner, store }
    }

    pub(crate) fn dialect(&self) -> &'static Dialect {
        match self.inner {
            Inner::Sqlite(_) => &sqlite::DIALECT,
            Inner::Postgres(_) => &postgres::DIALECT,
        }
    }

    /// Returns how many rows it changed.
    pub(crate) async fn execute(&mut self, sql: &str, params: Vec<Param>) -> Result<u64> {
        let changed = match &mut self.inner {
            Inner::Sqlite(tx) => {
                query!(sql, params).execute(&mut **tx).await.map(|it| it.rows_affected())
            }
            Inner::Postgres(tx) => within(SILENCE, query!(sql, params).execute(&mut **tx))
                .await
                .map(|it| it.rows_affected()),
        };
        changed.map_err(|error| self.store.failure(&error))
    }

    /// Runs several statements.
    pub(crate) async fn script(&mut self, sql: &'static str) -> Result<()> {
        let done = match &mut self.inner {
            Inner::Sqlite(tx) => sqlx::raw_sql(sql).execute(&mut **tx).await.map(drop),
            Inner::Postgres(tx) => sqlx::raw_sql(sql).execute(&mut **tx).await.map(drop),
        };
        done.map_err(|error| self.store.failure(&error))
    }

    /// For results too large to hold.
    pub(crate) fn rows(&mut self, sql: &str, params: Vec<Param>) -> BoxStream<'_, Result<Row>> {
        let rows = match &mut self.inner {
            Inner::Sqlite(tx) => query!(sql, params).fetch(&mut **tx).map_ok(Row::Sqlite).boxed(),
            Inner::Postgres(tx) => {
                let rows = futures_util::stream::try_unfold(
                    query!(sql, params).fetch(&mut **tx),
                    async |mut rows| {
                        Ok(within(SILENCE, rows.try_next())
                            .await?
                            .map(|row| (Row::Postgres(row), rows)))
                    },
                );
                rows.boxed()
            }
        };
        let store = &self.store;
        rows.map_err(|error| store.failure(&error)).boxed()
    }

    pub(crate) async fn fetch(&mut self, sql: &str, params: Vec<Param>) -> Result<Vec<Row>> {
        self.rows(sql, params).try_collect().await
    }

    pub(crate) async fn fetch_first(
        &mut self,
        sql: &str,
        params: Vec<Param>,
    ) -> Result<Option<Row>> {
        Ok(self.fetch(sql, params).await?.into_iter().next())
    }

    pub(crate) async fn for_each(
        &mut self,
        sql: &str,
        params: Vec<Param>,
        mut visit: impl FnMut(Row) -> Result<()>,
    ) -> Result<()> {
        let mut rows = self.rows(sql, params);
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
        rows: Vec<Vec<Param>>,
    ) -> Result<()> {
        self.with_values(&format!("INSERT INTO {into}"), rows, on_conflict).await
    }

    /// Runs `{before} VALUES ... {after}` in the same way.
    pub(crate) async fn with_values(
        &mut self,
        before: &str,
        rows: Vec<Vec<Param>>,
        after: &str,
    ) -> Result<()> {
        let mut rows = rows.into_iter().peekable();
        while let Some(width) = rows.peek().map(Vec::len) {
            let params: Vec<Param> = rows.by_ref().take(ROWS_PER_INSERT).flatten().collect();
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
            Inner::Sqlite(tx) => tx.commit().await,
            Inner::Postgres(tx) => within(SILENCE, tx.commit()).await,
        };
        done.map_err(|error| self.store.failure(&error))
    }
}
