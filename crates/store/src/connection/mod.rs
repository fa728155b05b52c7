//! Connections and transactions, behind an interface that names no database.
//!
//! The store has one write lock, which a write transaction holds from its start to its end. SQLite
//! takes it with `BEGIN IMMEDIATE`, and PostgreSQL with an advisory lock. A writer therefore sees
//! every earlier commit, and can read, decide and write with no other write in between. That is
//! what keeps two workers from claiming the same partition. Readers see a snapshot, and never wait.

mod lease;
mod postgres;
mod sqlite;
mod transaction;
mod values;

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use infill_wire::{Error, Result};
pub use lease::{LeaseRenewer, Renewal};
pub use transaction::Transaction;
pub(super) use values::params;
pub use values::{Row, SqlValue};

use self::postgres::Postgres;
use self::sqlite::Sqlite;

/// How long a write waits for another process to release the write lock.
const LOCK_WAIT: Duration = Duration::from_secs(15);

/// An open store. Clones share its connections.
#[derive(Clone)]
pub struct Store(Arc<SharedState>);

struct SharedState {
    backend: Backend,
    /// The store's name in messages. It never holds a password.
    name: String,
    /// When the store first answered after its latest failure. It is `None` until it has.
    in_contact_since: Mutex<Option<Instant>>,
    /// Whether it has its tables. Until then its file may rightly be empty.
    is_set_up: AtomicBool,
}

#[expect(clippy::large_enum_variant, reason = "there is one, behind an Arc")]
enum Backend {
    Sqlite(Sqlite),
    Postgres(Postgres),
}

/// Wakes a process when another one writes, sooner than polling would. A wake-up may be lost, so
/// the caller must poll as well.
pub enum ChangeListener {
    Postgres(postgres::Listener),
    Sqlite(sqlite::WalWatcher),
    None,
}

impl Store {
    /// Opens the store at `address`, which is a `postgres://` URL or the path of a SQLite file
    /// relative to `base`. The store is created and migrated as needed.
    pub async fn open(address: &str, base: &Path) -> Result<Self> {
        let store = Self::connect(address, base).await?;
        store.migrate().await?;
        store.0.is_set_up.store(true, Ordering::Relaxed);
        if let Backend::Sqlite(sqlite) = &store.0.backend {
            sqlite.note_set_up();
        }
        Ok(store)
    }

    /// Like [`Store::open`], but it neither creates nor migrates, and so the store may have the
    /// tables of any release. It is `None` if there is no store there yet.
    pub async fn open_as_it_is(address: &str, base: &Path) -> Result<Option<Self>> {
        if Self::file_at(address, base).is_some_and(|file| !file.exists()) {
            return Ok(None);
        }
        let store = Self::connect(address, base).await?;
        let applied = store.count_applied_migrations(&mut store.read().await?).await?;
        Ok((applied > 0).then_some(store))
    }

    /// The SQLite file that `address` names, unless it is a server's.
    pub fn file_at(address: &str, base: &Path) -> Option<std::path::PathBuf> {
        let path = without_sqlite_scheme(address.trim());
        (!path.contains("://")).then(|| base.join(path))
    }

    /// How many migrations opening it in the usual way would apply.
    pub async fn count_pending_migrations(&self) -> Result<usize> {
        let mut tx = self.read().await?;
        Ok(tx.dialect().migrations.len() - self.count_applied_migrations(&mut tx).await?)
    }

    async fn connect(address: &str, base: &Path) -> Result<Self> {
        let address = address.trim();
        let path = without_sqlite_scheme(address);
        let (name, backend) = match path.split_once("://") {
            None => Sqlite::open(&base.join(path))
                .map(|sqlite| (sqlite.name(), Backend::Sqlite(sqlite)))?,
            Some(("postgres" | "postgresql", _)) => Postgres::open(address)
                .map(|postgres| (postgres.name(), Backend::Postgres(postgres)))?,
            // Only the scheme is quoted, since the rest may hold a password.
            Some((scheme, _)) => {
                return Err(Error::invalid(format!(
                    "a store cannot be a {scheme}:// address; give a postgres:// URL or a file's path"
                )));
            }
        };
        let (in_contact_since, is_set_up) = Default::default();
        let store = Self(Arc::new(SharedState { backend, name, in_contact_since, is_set_up }));
        if let Some(postgres) = store.postgres() {
            postgres.try_connecting().await.map_err(|error| store.record_failure(&error))?;
        }
        Ok(store)
    }

    /// Fails for good once the store's file has been removed, replaced or emptied under this
    /// process.
    pub fn check_is_still_there(&self) -> Result<()> {
        match &self.0.backend {
            Backend::Sqlite(sqlite)
                if self.0.is_set_up.load(Ordering::Relaxed) && sqlite.is_gone() =>
            {
                Err(Error::system(format!(
                    "the store {} was removed, replaced or emptied while this process was using it; \
                     restore it if that was a mistake, and start infill again",
                    self.name()
                )))
            }
            _ => Ok(()),
        }
    }

    /// The store's name for messages, without any password.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// Whether processes on other machines may use it.
    pub fn is_remote(&self) -> bool {
        matches!(self.0.backend, Backend::Postgres(_))
    }

    /// Where this machine's workers keep their lease files and their runs' scratch files.
    pub fn lease_dir(&self) -> PathBuf {
        match &self.0.backend {
            Backend::Sqlite(sqlite) => sqlite.lease_dir(),
            Backend::Postgres(_) => {
                std::env::temp_dir().join(format!("infill-{}", rustix::process::getuid().as_raw()))
            }
        }
    }

    /// Begins a transaction that reads one consistent snapshot. It never waits for a writer.
    pub async fn read(&self) -> Result<Transaction> {
        self.check_is_still_there()?;
        let begun = match &self.0.backend {
            Backend::Sqlite(sqlite) => sqlite.read().await,
            Backend::Postgres(postgres) => postgres.read().await,
        };
        self.wrap_transaction(begun)
    }

    /// Begins a transaction that holds the store's write lock until it ends.
    pub async fn write(&self) -> Result<Transaction> {
        self.check_is_still_there()?;
        let begun = match &self.0.backend {
            Backend::Sqlite(sqlite) => sqlite.write().await,
            Backend::Postgres(postgres) => postgres.write().await,
        };
        self.wrap_transaction(begun)
    }

    pub fn change_listener(&self) -> ChangeListener {
        match &self.0.backend {
            Backend::Postgres(postgres) => ChangeListener::Postgres(postgres.listener()),
            Backend::Sqlite(sqlite) => {
                sqlite.watch_wal().map_or(ChangeListener::None, ChangeListener::Sqlite)
            }
        }
    }

    /// Starts a lease that expires by the database's clock. It is `None` for SQLite, where a
    /// worker's lease is a file on the same machine.
    pub async fn open_lease(&self, name: &str) -> Result<Option<LeaseRenewer>> {
        let Some(postgres) = self.postgres() else { return Ok(None) };
        postgres.open_lease(name).await.map(Some).map_err(|error| self.record_failure(&error))
    }

    /// Whether a remote store is out of reach, or has only just come back. An outage lets every
    /// lease expire, so each worker should get to hand in its results before it is taken for dead.
    pub fn may_be_recovering(&self) -> bool {
        self.is_remote()
            && self
                .in_contact_since()
                .is_none_or(|since| since.elapsed() < lease::GRACE_AFTER_OUTAGE)
    }

    /// The names of the workers' leases that have ended in a remote store. While the store may be recovering, those
    /// that have merely expired by its clock are left out.
    pub async fn expired_leases(&self) -> Result<Vec<String>> {
        let Some(postgres) = self.postgres() else { return Ok(Vec::new()) };
        let expired = postgres.expired_leases(!self.may_be_recovering()).await;
        expired.map_err(|error| self.record_failure(&error))
    }

    /// Writes a compact, consistent copy to `target`, which must be absent or empty.
    pub async fn copy_to_file(&self, target: &Path) -> Result<()> {
        match &self.0.backend {
            Backend::Sqlite(sqlite) => {
                sqlite.copy_to(target).await.map_err(|error| self.record_failure(&error))
            }
            Backend::Postgres(_) => {
                Err(Error::invalid("the store is in PostgreSQL; back it up with pg_dump"))
            }
        }
    }

    pub async fn close(&self) {
        match &self.0.backend {
            // Closing deletes the write-ahead log by its name, which may now be another store's.
            Backend::Sqlite(_) if self.check_is_still_there().is_err() => {
                std::mem::forget(self.clone())
            }
            Backend::Sqlite(sqlite) => sqlite.close().await,
            Backend::Postgres(postgres) => postgres.close().await,
        }
    }

    /// Switches SQLite to its write-ahead log. That changes the file, so it is done only once the
    /// file is known to be an infill store.
    pub(super) async fn enable_concurrent_writers(&self) -> Result<()> {
        match &self.0.backend {
            Backend::Sqlite(sqlite) => {
                sqlite.use_write_ahead_log().await.map_err(|error| self.record_failure(&error))
            }
            Backend::Postgres(_) => Ok(()),
        }
    }

    fn wrap_transaction(
        &self,
        begun: sqlx::Result<transaction::DriverTransaction>,
    ) -> Result<Transaction> {
        let inner = begun.map_err(|error| self.record_failure(&error))?;
        self.in_contact_since().get_or_insert_with(Instant::now);
        Ok(Transaction::new(inner, self.clone()))
    }

    fn in_contact_since(&self) -> MutexGuard<'_, Option<Instant>> {
        self.0.in_contact_since.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn postgres(&self) -> Option<&Postgres> {
        match &self.0.backend {
            Backend::Postgres(postgres) => Some(postgres),
            Backend::Sqlite(_) => None,
        }
    }

    /// Notes that contact was lost, and words the driver's error with its likely fix.
    fn record_failure(&self, error: &sqlx::Error) -> Error {
        *self.in_contact_since() = None;
        let problem = if self.is_remote() {
            postgres::describe_problem(error)
        } else {
            sqlite::describe_problem(error)
        };
        let cause = error
            .as_database_error()
            .map_or_else(|| error.to_string(), |cause| cause.message().to_owned());
        Error::system(format!("the store {} {problem} ({cause})", self.name()))
    }
}

fn without_sqlite_scheme(address: &str) -> &str {
    address.strip_prefix("sqlite://").or(address.strip_prefix("sqlite:")).unwrap_or(address)
}

impl ChangeListener {
    /// Waits until another process may have written. It never returns if the store cannot tell.
    pub async fn next(&mut self) {
        match self {
            Self::Postgres(listener) => listener.next().await,
            Self::Sqlite(watcher) => watcher.next().await,
            Self::None => std::future::pending().await,
        }
    }
}

const LOCKED_PROBLEM: &str = "is locked by another process; let that one finish, or end it";
const DISK_FULL_PROBLEM: &str = "cannot be written because the disk is full; free some space";
