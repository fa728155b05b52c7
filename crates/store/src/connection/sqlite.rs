//! The store in a SQLite file: its connections, its write-ahead log and the meaning of its errors.

use std::os::fd::OwnedFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use infill_wire::{Error, Result};
use sqlx::SqlitePool;
use sqlx::sqlite::{SqliteConnectOptions, SqlitePoolOptions, SqliteSynchronous};
use tokio::io::unix::AsyncFd;

use super::transaction::{Dialect, DriverTransaction};
use super::{DISK_FULL_PROBLEM, LOCK_WAIT, LOCKED_PROBLEM};

pub const DIALECT: Dialect = Dialect {
    migrations: &[
        include_str!("../../migrations/sqlite/0001_initial.sql"),
        include_str!("../../migrations/sqlite/0002_definitions.sql"),
        include_str!("../../migrations/sqlite/0003_outside_runs.sql"),
        include_str!("../../migrations/sqlite/0004_stages.sql"),
        include_str!("../../migrations/sqlite/0005_snapshots.sql"),
    ],
    list_tables: "SELECT name FROM sqlite_schema WHERE type = 'table'",
    now_millis: "CAST(unixepoch('subsec') * 1000 AS INTEGER)",
    notify: "",
    // SQLite looks up `$n` by name, which gets slower the more placeholders a statement has.
    placeholder: |_| "?".to_owned(),
};

// SQLite's primary result codes.
const PERM: i32 = 3;
const BUSY: i32 = 5;
const LOCKED: i32 = 6;
const READONLY: i32 = 8;
const IOERR: i32 = 10;
const CORRUPT: i32 = 11;
const FULL: i32 = 13;
const CANTOPEN: i32 = 14;
const NOTADB: i32 = 26;

/// The name of a file, kept with the workers' leases, which says that the store has been set up.
const SET_UP_MARKER: &str = "store-was-set-up";

/// The connections to one SQLite file.
pub struct Sqlite {
    path: PathBuf,
    /// The device and inode of the file that was opened.
    file_identity: (u64, u64),
    /// One connection, so that writers in this process queue here rather than poll the lock.
    writer: SqlitePool,
    readers: SqlitePool,
}

impl Sqlite {
    pub fn open(path: &Path) -> Result<Self> {
        let unusable = |error: std::io::Error| {
            Error::system(format!(
                "cannot open the store {}: {error}; check the path and its permissions",
                path.display()
            ))
        };
        if let Some(dir) = path.parent() {
            std::fs::create_dir_all(dir).map_err(unusable)?;
        }
        // The file is created here and not by the driver, because a later connection must fail, and
        // not start an empty store, if the file has been removed.
        if !path.exists() {
            std::fs::remove_file(set_up_marker(path)).ok();
            std::fs::File::options().create(true).append(true).open(path).map_err(unusable)?;
        }
        let path = path.canonicalize().map_err(unusable)?;
        // The marker is looked at first, because another process may be setting the store up now.
        let was_set_up = set_up_marker(&path).exists();
        let file = path.metadata().map_err(unusable)?;
        if was_set_up && file.len() == 0 {
            return Err(Error::system(format!(
                "the store {} was in use, and is now an empty file; restore a backup, or delete the \
                 file to start again with no history",
                path.display()
            )));
        }
        let options = SqliteConnectOptions::new()
            .filename(&path)
            .busy_timeout(LOCK_WAIT)
            .synchronous(SqliteSynchronous::Full)
            .row_buffer_size(1024)
            .pragma("journal_size_limit", "67108864");
        let pool = |size: u32, options: SqliteConnectOptions| {
            let pool = SqlitePoolOptions::new().max_connections(size).test_before_acquire(false);
            pool.idle_timeout(None).max_lifetime(None).connect_lazy_with(options)
        };
        let file_identity = (file.dev(), file.ino());
        // A reader's cache is emptied by every write, and the system has the same pages, so 256 KB is enough for each.
        let readers = pool(4, options.clone().pragma("cache_size", "-256"));
        let store = Self { writer: pool(1, options), readers, path, file_identity };
        std::fs::create_dir_all(store.lease_dir()).map_err(unusable)?;
        Ok(store)
    }

    pub fn name(&self) -> String {
        self.path.display().to_string()
    }

    pub fn lease_dir(&self) -> PathBuf {
        lease_dir(&self.path)
    }

    /// Notes that the store has its tables, so that an empty file can later be told from a new one.
    pub fn note_set_up(&self) {
        let marker = set_up_marker(&self.path);
        if !marker.exists() {
            // Without the marker only that check is lost, which is no reason to refuse the store.
            std::fs::write(marker, "").ok();
        }
    }

    /// Whether the file has been removed, replaced or emptied. SQLite itself would go on with the
    /// one that it has open, which no other process can see.
    pub fn is_gone(&self) -> bool {
        match self.path.metadata() {
            Ok(file) => (file.dev(), file.ino()) != self.file_identity || file.len() == 0,
            Err(error) => error.kind() == std::io::ErrorKind::NotFound,
        }
    }

    pub async fn read(&self) -> sqlx::Result<DriverTransaction> {
        self.readers.begin().await.map(DriverTransaction::Sqlite)
    }

    pub async fn write(&self) -> sqlx::Result<DriverTransaction> {
        self.writer.begin_with("BEGIN IMMEDIATE").await.map(DriverTransaction::Sqlite)
    }

    /// Starts to watch the write-ahead log, which is possible only on Linux. The log's file stays
    /// for as long as this process has the store open, so one watch is enough.
    #[cfg_attr(
        target_os = "linux",
        expect(unsafe_code, reason = "tokio has no safe way to watch this descriptor")
    )]
    pub fn watch_wal(&self) -> Option<WalWatcher> {
        #[cfg(target_os = "linux")]
        {
            use rustix::fs::inotify::{CreateFlags, WatchFlags, add_watch, init};
            let events = init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok()?;
            let mut log = self.path.clone().into_os_string();
            log.push("-wal");
            add_watch(&events, log, WatchFlags::MODIFY).ok()?;
            // SAFETY: an `OwnedFd` stays open, and the same, for as long as it lives.
            unsafe { AsyncFd::register(events) }.ok().map(WalWatcher)
        }
        #[cfg(not(target_os = "linux"))]
        None
    }

    /// Turns on the write-ahead log, a mode that is kept in the file. Changing it takes a lock that
    /// SQLite does not wait for, so this tries again after a random pause.
    pub async fn use_write_ahead_log(&self) -> sqlx::Result<()> {
        let deadline = tokio::time::Instant::now() + LOCK_WAIT;
        loop {
            match sqlx::query("PRAGMA journal_mode = WAL").execute(&self.writer).await {
                Err(error)
                    if primary_result_code(&error) == Some(BUSY)
                        && tokio::time::Instant::now() < deadline =>
                {
                    tokio::time::sleep(Duration::from_millis(fastrand::u64(2..20))).await;
                }
                done => return done.map(drop),
            }
        }
    }

    pub async fn copy_to(&self, target: &Path) -> sqlx::Result<()> {
        sqlx::query("VACUUM INTO $1")
            .bind(target.to_string_lossy())
            .execute(&self.readers)
            .await
            .map(drop)
    }

    /// Folds the write-ahead log into the file if this is the last process to use it.
    pub async fn close(&self) {
        self.readers.close().await;
        self.writer.close().await;
    }
}

fn lease_dir(store: &Path) -> PathBuf {
    store.with_added_extension("workers")
}

fn set_up_marker(store: &Path) -> PathBuf {
    lease_dir(store).join(SET_UP_MARKER)
}

/// Wakes when any process writes to the write-ahead log, which is a little before its commit can be
/// seen.
pub struct WalWatcher(AsyncFd<OwnedFd>);

impl WalWatcher {
    pub async fn next(&mut self) {
        let Ok(mut ready) = self.0.readable().await else { return std::future::pending().await };
        ready.clear_ready();
        while rustix::io::read(self.0.get_ref(), &mut [0; 1024]).is_ok() {}
    }
}

/// The low byte of SQLite's extended result code.
fn primary_result_code(error: &sqlx::Error) -> Option<i32> {
    Some(error.as_database_error()?.code()?.parse::<i32>().ok()? & 0xFF)
}

/// What went wrong and how to fix it, to follow the store's name in a message.
pub fn describe_problem(error: &sqlx::Error) -> &'static str {
    match primary_result_code(error) {
        Some(BUSY | LOCKED) => LOCKED_PROBLEM,
        None if matches!(error, sqlx::Error::PoolTimedOut) => LOCKED_PROBLEM,
        Some(FULL) => DISK_FULL_PROBLEM,
        Some(IOERR) => "cannot be read or written; see whether the disk is full or failing",
        Some(PERM | READONLY | CANTOPEN) => {
            "cannot be opened or written; check that it is there, and its permissions"
        }
        Some(CORRUPT | NOTADB) => {
            "is damaged, or is not a store; it is left as it is, so restore a backup"
        }
        _ => "failed",
    }
}
