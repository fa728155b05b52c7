//! Connections and transactions, behind an interface that names no database.

mod postgres;
mod sqlite;
mod tx;
mod values;

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use infill_wire::{Error, Result};
pub use postgres::{LeaseRenewer, Renewal};
pub use tx::Tx;
pub(super) use values::params;
pub use values::{Param, Row};

use self::postgres::Postgres;
use self::sqlite::Sqlite;

/// How long a write waits for another process's.
const LOCK_WAIT: Duration = Duration::from_secs(15);

#[derive(Clone)]
pub struct Store(Arc<Shared>);

struct Shared {
    backend: Backend,
    /// How messages name it. It never holds a password.
    name: String,
    /// The first success since the last failure.
    in_contact_since: Mutex<Option<Instant>>,
}

#[expect(clippy::large_enum_variant, reason = "there is one, behind an Arc")]
enum Backend {
    Sqlite(Sqlite),
    Postgres(Postgres),
}

/// Tells of other processes' writes sooner than polling would. A hint may be lost.
pub enum Hints {
    Postgres(postgres::Listener),
    Sqlite(sqlite::Writes),
    None,
}

impl Store {
    /// `address` is a `postgres://` URL, or the path of a SQLite file from `base`. The store is
    /// created and migrated as needed.
    pub async fn open(address: &str, base: &Path) -> Result<Self> {
        let address = address.trim();
        let path = address
            .strip_prefix("sqlite://")
            .or(address.strip_prefix("sqlite:"))
            .unwrap_or(address);
        let (name, backend) = match path.split_once("://") {
            None => Sqlite::open(&base.join(path)).map(|it| (it.name(), Backend::Sqlite(it)))?,
            Some(("postgres" | "postgresql", _)) => {
                Postgres::open(address).map(|it| (it.name(), Backend::Postgres(it)))?
            }
            // Only the scheme is quoted, since the rest may hold a password.
            Some((scheme, _)) => {
                return Err(Error::invalid(format!(
                    "a store cannot be a {scheme}:// address; give a postgres:// URL or a file's path"
                )));
            }
        };
        let store = Self(Arc::new(Shared { backend, name, in_contact_since: Mutex::default() }));
        if let Some(postgres) = store.postgres() {
            postgres.try_connecting().await.map_err(|error| store.failure(&error))?;
        }
        store.migrate().await?;
        Ok(store)
    }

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
            Backend::Sqlite(it) => it.lease_dir(),
            Backend::Postgres(_) => {
                std::env::temp_dir().join(format!("infill-{}", rustix::process::getuid().as_raw()))
            }
        }
    }

    /// One consistent snapshot. It never waits for a writer.
    pub async fn read(&self) -> Result<Tx> {
        let begun = match &self.0.backend {
            Backend::Sqlite(it) => it.read().await,
            Backend::Postgres(it) => it.read().await,
        };
        self.transaction(begun)
    }

    /// Holds the store's one write lock from its start.
    pub async fn write(&self) -> Result<Tx> {
        let begun = match &self.0.backend {
            Backend::Sqlite(it) => it.write().await,
            Backend::Postgres(it) => it.write().await,
        };
        self.transaction(begun)
    }

    pub fn hints(&self) -> Hints {
        match &self.0.backend {
            Backend::Postgres(it) => Hints::Postgres(it.listener()),
            Backend::Sqlite(it) => it.writes().map_or(Hints::None, Hints::Sqlite),
        }
    }

    /// Starts a lease that expires by the database's clock. A local store needs none.
    pub async fn open_lease(&self, name: &str) -> Result<Option<LeaseRenewer>> {
        let Some(postgres) = self.postgres() else { return Ok(None) };
        postgres.open_lease(name).await.map(Some).map_err(|error| self.failure(&error))
    }

    /// An outage ends every lease, and each worker should first get to hand in the results that it has.
    pub fn may_be_recovering(&self) -> bool {
        self.is_remote()
            && self
                .in_contact_since()
                .is_none_or(|since| since.elapsed() < postgres::AFTER_AN_OUTAGE)
    }

    /// The leases of workers that have run out by the database's clock.
    pub async fn expired_leases(&self) -> Result<Vec<String>> {
        match self.postgres().filter(|_| !self.may_be_recovering()) {
            Some(postgres) => postgres.expired_leases().await.map_err(|error| self.failure(&error)),
            None => Ok(Vec::new()),
        }
    }

    /// Writes a compact, consistent copy to `target`, which must be absent or empty.
    pub async fn copy_to_file(&self, target: &Path) -> Result<()> {
        match &self.0.backend {
            Backend::Sqlite(it) => it.copy_to(target).await.map_err(|error| self.failure(&error)),
            Backend::Postgres(_) => {
                Err(Error::invalid("the store is in PostgreSQL; back it up with pg_dump"))
            }
        }
    }

    pub async fn close(&self) {
        match &self.0.backend {
            Backend::Sqlite(it) => it.close().await,
            Backend::Postgres(it) => it.close().await,
        }
    }

    /// Done once the file is known to be a store.
    pub(super) async fn prepare_for_writers(&self) -> Result<()> {
        match &self.0.backend {
            Backend::Sqlite(it) => {
                it.use_write_ahead_log().await.map_err(|error| self.failure(&error))
            }
            Backend::Postgres(_) => Ok(()),
        }
    }

    fn transaction(&self, begun: sqlx::Result<tx::Inner>) -> Result<Tx> {
        let inner = begun.map_err(|error| self.failure(&error))?;
        self.in_contact_since().get_or_insert_with(Instant::now);
        Ok(Tx::new(inner, self.clone()))
    }

    fn in_contact_since(&self) -> MutexGuard<'_, Option<Instant>> {
        self.0.in_contact_since.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn postgres(&self) -> Option<&Postgres> {
        match &self.0.backend {
            Backend::Postgres(it) => Some(it),
            Backend::Sqlite(_) => None,
        }
    }

    fn failure(&self, error: &sqlx::Error) -> Error {
        *self.in_contact_since() = None;
        let problem =
            if self.is_remote() { postgres::problem(error) } else { sqlite::problem(error) };
        let cause = error
            .as_database_error()
            .map_or_else(|| error.to_string(), |it| it.message().to_owned());
        Error::system(format!("the store {} {problem} ({cause})", self.name()))
    }
}

impl Hints {
    /// Never returns for a store that gives none.
    pub async fn next(&mut self) {
        match self {
            Self::Postgres(listener) => listener.next().await,
            Self::Sqlite(writes) => writes.next().await,
            Self::None => std::future::pending().await,
        }
    }
}

const LOCKED: &str = "is locked by another process; let that one finish, or end it";
const FULL: &str = "cannot be written because the disk is full; free some space";
