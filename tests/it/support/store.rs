//! Reaches into a project's store behind infill's back, to read its bytes or to use its write lock.

use std::process::Command;
use std::time::Duration;

use rustix::process::Signal;
use sqlx::sqlite::SqliteConnectOptions;
use sqlx::{ConnectOptions, Connection, SqliteConnection};
use tokio::runtime::Runtime;

use super::{Process, Project, until};
use crate::servers::postgres::Postgres;
use crate::servers::programs::output_of;

/// The moment at which [`Project::freeze_at`] stops a worker.
#[derive(Clone, Copy, PartialEq)]
pub enum FreezeAt {
    /// It holds the store's write lock or is queued for it, and so holds up every other writer.
    AWrite,
    /// Other processes can go on writing.
    Rest,
}

/// Holds the write lock of a SQLite store until it is dropped.
pub struct StoreLock {
    runtime: Runtime,
    /// Only `drop` takes it out.
    connection: Option<SqliteConnection>,
}

/// Takes the write lock of a SQLite store, unless another process holds it.
pub fn try_lock_store(project: &Project) -> Option<StoreLock> {
    let runtime = Runtime::new().unwrap();
    let options = SqliteConnectOptions::new()
        .filename(project.path(".infill/store.db"))
        .busy_timeout(Duration::from_millis(100));
    let mut connection = runtime.block_on(options.connect()).unwrap();
    runtime.block_on(sqlx::query("BEGIN IMMEDIATE").execute(&mut connection)).ok()?;
    Some(StoreLock { runtime, connection: Some(connection) })
}

impl Drop for StoreLock {
    fn drop(&mut self) {
        self.runtime.block_on(self.connection.take().unwrap().close()).unwrap();
    }
}

impl Project {
    /// The server of a project that was made by [`Self::on_postgres`].
    pub fn postgres(&self) -> &Postgres {
        self.postgres.as_ref().expect("the project's store is on PostgreSQL")
    }

    /// Every byte of the store as text, in which to search for what must never be stored.
    pub fn stored(&self) -> String {
        if let Some(server) = &self.postgres {
            return output_of(Command::new("pg_dump").arg(server.url()));
        }
        let bytes = ["", "-wal"].map(|suffix| {
            std::fs::read(self.path(&format!(".infill/store.db{suffix}"))).unwrap_or_default()
        });
        String::from_utf8_lossy(&bytes.concat()).into_owned()
    }

    /// Runs one statement on the store behind infill's back, and returns the first value of its answer.
    pub fn query_store(&self, sql: &str) -> String {
        let script = "import sqlite3, sys\n\
            for row in sqlite3.connect('.infill/store.db', isolation_level=None).execute(sys.argv[1]): print(row[0])";
        let answer = match &self.postgres {
            Some(server) => server.query(sql),
            None => output_of(self.program("python3").args(["-c", script, sql])),
        };
        answer.trim().to_owned()
    }

    /// Stops a worker with SIGSTOP, and lets it go on and stops it again until that has caught it
    /// at the wanted moment. SIGCONT wakes it.
    #[track_caller]
    pub fn freeze_at(&self, worker: &Process, wanted: FreezeAt) {
        until("the worker is frozen at the right moment", || {
            worker.signal(Signal::STOP);
            // A signal takes effect only when each thread next runs. Until then the worker can
            // still take or release the lock.
            until("every thread of the worker has stopped", || worker.is_stopped());
            let caught = if self.is_writing(worker) { FreezeAt::AWrite } else { FreezeAt::Rest };
            if caught != wanted {
                worker.signal(Signal::CONT);
            }
            caught == wanted
        });
    }

    /// SQLite cannot say who holds its lock, so there `worker` must be the only writer.
    fn is_writing(&self, worker: &Process) -> bool {
        let Some(server) = &self.postgres else { return try_lock_store(self).is_none() };
        let locks = server.query(&format!(
            "SELECT count(*) FROM pg_locks JOIN pg_stat_activity USING (pid)
             WHERE locktype = 'advisory' AND application_name = 'infill {}'",
            worker.pid()
        ));
        locks != "0"
    }
}
