//! Brings a store up to this release's schema.

use std::convert::Infallible;
use std::time::{Duration, Instant};

use infill_wire::{Error, Result};

use super::{Store, Transaction, params};

/// Most steps take less than this, and nothing is said of them.
const PROGRESS_INTERVAL: Duration = Duration::from_secs(2);

async fn report_progress(step: String) -> Infallible {
    let began = Instant::now();
    loop {
        tokio::time::sleep(PROGRESS_INTERVAL).await;
        let seconds = began.elapsed().as_secs();
        tracing::warn!(
            "upgrading the store: {step}, {seconds} s so far; stopping now would leave it as it was"
        );
    }
}

impl Store {
    /// Applies the migrations that the store lacks. Several processes may start at once, so each
    /// counts them again once it holds the write lock.
    pub(super) async fn migrate(&self) -> Result<()> {
        let mut tx = self.read().await?;
        let migrations = tx.dialect().migrations;
        let is_current = self.count_applied_migrations(&mut tx).await? == migrations.len();
        tx.commit().await?;
        // A restored backup has every migration, but is not yet in write-ahead mode.
        self.enable_concurrent_writers().await?;
        if is_current {
            return Ok(());
        }
        let mut tx = self.write().await?;
        let applied = self.count_applied_migrations(&mut tx).await?;
        tx.execute_script(
            "CREATE TABLE IF NOT EXISTS infill_migrations (version BIGINT PRIMARY KEY)",
        )
        .await?;
        for (version, migration) in (1_i64..).zip(migrations).skip(applied) {
            let step =
                format!("step {} of {}", version as usize - applied, migrations.len() - applied);
            tokio::select! {
                done = tx.execute_script(migration) => done?,
                never = report_progress(step) => match never {},
            }
            tx.execute("INSERT INTO infill_migrations VALUES ($1)", params![version]).await?;
        }
        tx.commit().await
    }

    /// Fails, before anything is changed, if the database is another program's or a newer infill's.
    pub(super) async fn count_applied_migrations(&self, tx: &mut Transaction) -> Result<usize> {
        let (name, dialect) = (self.name(), tx.dialect());
        let tables = tx.fetch(dialect.list_tables, params![]).await?;
        if tables.is_empty() {
            return Ok(0);
        }
        if !tables
            .iter()
            .any(|row| row.get::<String>(0).is_ok_and(|table| table == "infill_migrations"))
        {
            return Err(Error::system(format!(
                "{name} is some other program's database, and is left as it is; give infill a file, \
                 database or schema of its own"
            )));
        }
        let applied = tx.fetch("SELECT version FROM infill_migrations", params![]).await?.len();
        if applied > dialect.migrations.len() {
            return Err(Error::system(format!(
                "the store {name} was written by a newer infill, and is left as it is; upgrade infill"
            )));
        }
        Ok(applied)
    }
}
