//! Connections and transactions, behind an interface that names no database.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use futures_util::TryStreamExt;
use sqlx::sqlite::{
    SqliteArguments, SqliteConnectOptions, SqlitePoolOptions, SqliteRow, SqliteSynchronous,
};
use sqlx::{AssertSqlSafe, Row as _, Sqlite, SqlitePool};

use crate::wire::{Error, Result};

/// How long a write waits for another process's. A launch or mark of millions stays well inside it.
const LOCK_WAIT: Duration = Duration::from_secs(15);
const ROWS_PER_INSERT: usize = 128;

#[derive(Clone)]
pub struct Store {
    path: Arc<Path>,
    /// One connection, so that writers in this process queue here rather than poll the lock.
    writer: SqlitePool,
    readers: SqlitePool,
}

/// Rolls back unless it is committed.
pub struct Tx {
    inner: sqlx::Transaction<'static, Sqlite>,
    path: Arc<Path>,
}

pub struct Row(SqliteRow);

pub enum Param {
    Integer(Option<i64>),
    Real(Option<f64>),
    Text(Option<String>),
    Bytes(Vec<u8>),
}

macro_rules! params {
    ($($value:expr),* $(,)?) => { vec![$($crate::store::connection::Param::from($value)),*] };
}
pub(super) use params;

impl Store {
    /// Creates and migrates it as needed.
    pub async fn open(path: &Path) -> Result<Self> {
        let unusable = |error: std::io::Error| {
            Error::system(format!(
                "cannot open the store {}: {error}; check the path and its permissions",
                path.display()
            ))
        };
        if let Some(dir) = path.parent() {
            std::fs::create_dir_all(dir).map_err(unusable)?;
        }
        // Made here, because a later connection must never start afresh when the file has gone.
        if !path.exists() {
            std::fs::File::options().create(true).append(true).open(path).map_err(unusable)?;
        }
        let path: Arc<Path> = path.canonicalize().map_err(unusable)?.into();
        let options = SqliteConnectOptions::new()
            .filename(&path)
            .busy_timeout(LOCK_WAIT)
            .synchronous(SqliteSynchronous::Full)
            .row_buffer_size(1024)
            .pragma("journal_size_limit", "67108864");
        let pool = |size: u32| {
            let pool = SqlitePoolOptions::new().max_connections(size).test_before_acquire(false);
            pool.idle_timeout(None).max_lifetime(None).connect_lazy_with(options.clone())
        };
        let store = Self { writer: pool(1), readers: pool(4), path };
        std::fs::create_dir_all(store.lease_dir()).map_err(unusable)?;
        store.migrate().await?;
        Ok(store)
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Where workers keep their leases and their runs' scratch files.
    pub fn lease_dir(&self) -> PathBuf {
        self.path.with_added_extension("workers")
    }

    /// One consistent snapshot. It never waits for a writer.
    pub async fn read(&self) -> Result<Tx> {
        let inner = self.readers.begin().await.map_err(|error| failure(&self.path, &error))?;
        Ok(Tx { inner, path: self.path.clone() })
    }

    /// Holds the store's one write lock from its start.
    pub async fn write(&self) -> Result<Tx> {
        let begun = self.writer.begin_with("BEGIN IMMEDIATE").await;
        Ok(Tx {
            inner: begun.map_err(|error| failure(&self.path, &error))?,
            path: self.path.clone(),
        })
    }

    /// The mode is kept in the file. Changing it takes a lock that SQLite does not wait for.
    pub(super) async fn use_write_ahead_log(&self) -> Result<()> {
        let deadline = tokio::time::Instant::now() + LOCK_WAIT;
        loop {
            match sqlx::query("PRAGMA journal_mode = WAL").execute(&self.writer).await {
                Err(error)
                    if code(&error) == Some(BUSY) && tokio::time::Instant::now() < deadline =>
                {
                    tokio::time::sleep(Duration::from_millis(fastrand::u64(2..20))).await;
                }
                done => return done.map(drop).map_err(|error| failure(&self.path, &error)),
            }
        }
    }

    /// Writes a compact, consistent copy to `target`, which must be absent or empty.
    pub async fn copy_to(&self, target: &Path) -> Result<()> {
        let copy =
            sqlx::query("VACUUM INTO $1").bind(target.to_string_lossy()).execute(&self.readers);
        copy.await.map(drop).map_err(|error| failure(target, &error))
    }

    /// Folds the write-ahead log into the file if this is the last process to use it.
    pub async fn close(&self) {
        self.readers.close().await;
        self.writer.close().await;
    }
}

impl Tx {
    /// Returns how many rows it changed.
    pub(super) async fn execute(&mut self, sql: &str, params: Vec<Param>) -> Result<u64> {
        let done = query(sql, params).execute(&mut *self.inner).await;
        Ok(done.map_err(|error| failure(&self.path, &error))?.rows_affected())
    }

    pub(super) async fn fetch(&mut self, sql: &str, params: Vec<Param>) -> Result<Vec<Row>> {
        let rows = query(sql, params).fetch_all(&mut *self.inner).await;
        Ok(rows.map_err(|error| failure(&self.path, &error))?.into_iter().map(Row).collect())
    }

    pub(super) async fn fetch_first(
        &mut self,
        sql: &str,
        params: Vec<Param>,
    ) -> Result<Option<Row>> {
        Ok(self.fetch(sql, params).await?.into_iter().next())
    }

    /// For results too large to hold.
    pub(super) async fn for_each(
        &mut self,
        sql: &str,
        params: Vec<Param>,
        mut visit: impl FnMut(Row) -> Result<()>,
    ) -> Result<()> {
        let mut rows = query(sql, params).fetch(&mut *self.inner);
        while let Some(row) = rows.try_next().await.map_err(|error| failure(&self.path, &error))? {
            visit(Row(row))?;
        }
        Ok(())
    }

    /// Runs `INSERT INTO {into} VALUES ... {on_conflict}` with many rows to a statement.
    pub(super) async fn insert(
        &mut self,
        into: &str,
        on_conflict: &str,
        rows: Vec<Vec<Param>>,
    ) -> Result<()> {
        let mut rows = rows.into_iter().peekable();
        while let Some(first) = rows.peek() {
            let placeholders = format!("({})", vec!["?"; first.len()].join(","));
            let values = vec![placeholders; rows.len().min(ROWS_PER_INSERT)].join(",");
            let params = rows.by_ref().take(ROWS_PER_INSERT).flatten().collect();
            self.execute(&format!("INSERT INTO {into} VALUES {values} {on_conflict}"), params)
                .await?;
        }
        Ok(())
    }

    pub async fn commit(self) -> Result<()> {
        self.inner.commit().await.map_err(|error| failure(&self.path, &error))
    }
}

impl Row {
    pub fn get<T: for<'r> sqlx::Decode<'r, Sqlite>>(&self, column: usize) -> Result<T> {
        self.0.try_get_unchecked(column).map_err(super::damaged)
    }
}

/// `sql` is always text from this module's siblings; every value is bound.
fn query(sql: &str, params: Vec<Param>) -> sqlx::query::Query<'static, Sqlite, SqliteArguments> {
    params.into_iter().fold(sqlx::query(AssertSqlSafe(sql)), |query, param| match param {
        Param::Integer(value) => query.bind(value),
        Param::Real(value) => query.bind(value),
        Param::Text(value) => query.bind(value),
        Param::Bytes(value) => query.bind(value),
    })
}

macro_rules! param_from {
    ($($source:ty => |$value:ident| $param:expr;)*) => {
        $(impl From<$source> for Param {
            fn from($value: $source) -> Self {
                $param
            }
        })*
    };
}

param_from! {
    i64 => |value| Self::Integer(Some(value));
    u32 => |value| Self::Integer(Some(value.into()));
    u64 => |value| Self::Integer(Some(value.try_into().unwrap_or(i64::MAX)));
    Option<i64> => |value| Self::Integer(value);
    Option<f64> => |value| Self::Real(value);
    String => |value| Self::Text(Some(value));
    &str => |value| Self::Text(Some(value.to_owned()));
    &String => |value| Self::Text(Some(value.clone()));
    Option<String> => |value| Self::Text(value);
    Vec<u8> => |value| Self::Bytes(value);
}

const BUSY: i32 = 5;

/// SQLite's primary result code.
fn code(error: &sqlx::Error) -> Option<i32> {
    Some(error.as_database_error()?.code()?.parse::<i32>().ok()? & 0xFF)
}

fn failure(path: &Path, error: &sqlx::Error) -> Error {
    let locked = "is locked by another process; let that one finish, or end it";
    let problem = match code(error) {
        Some(BUSY | 6) => locked,
        None if matches!(error, sqlx::Error::PoolTimedOut) => locked,
        Some(13) => "cannot be written because the disk is full; free some space",
        Some(10) => "cannot be read or written; see whether the disk is full or failing",
        Some(3 | 8 | 14) => {
            "cannot be opened or written; check that it is there, and its permissions"
        }
        Some(11 | 26) => "is damaged, or is not a store; it is left as it is, so restore a backup",
        _ => "failed",
    };
    let cause =
        error.as_database_error().map_or_else(|| error.to_string(), |it| it.message().to_owned());
    Error::system(format!("the store {} {problem} ({cause})", path.display()))
}
