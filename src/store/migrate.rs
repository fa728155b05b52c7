//! Brings a store up to this release's schema.

use super::{Store, Tx, params};
use crate::wire::{Error, Result};

/// In order. A released migration is never edited.
const MIGRATIONS: &[&str] = &[include_str!("../../migrations/sqlite/0001_initial.sql")];

impl Store {
    /// Safe when several processes start at once, since each looks again under the write lock.
    pub(super) async fn migrate(&self) -> Result<()> {
        let mut tx = self.read().await?;
        let is_current = self.applied(&mut tx).await? == MIGRATIONS.len();
        tx.commit().await?;
        // A restored backup is current, but comes without the write-ahead log.
        self.use_write_ahead_log().await?;
        if is_current {
            return Ok(());
        }
        let mut tx = self.write().await?;
        let applied = self.applied(&mut tx).await?;
        tx.execute(
            "CREATE TABLE IF NOT EXISTS infill_migrations (version INTEGER PRIMARY KEY)",
            params![],
        )
        .await?;
        for (version, migration) in (1_i64..).zip(MIGRATIONS).skip(applied) {
            tx.execute(migration, params![]).await?;
            tx.execute("INSERT INTO infill_migrations VALUES ($1)", params![version]).await?;
        }
        tx.commit().await
    }

    async fn applied(&self, tx: &mut Tx) -> Result<usize> {
        let path = self.path().display();
        let tables =
            tx.fetch("SELECT name FROM sqlite_schema WHERE type = 'table'", params![]).await?;
        if tables.is_empty() {
            return Ok(0);
        }
        if !tables
            .iter()
            .any(|row| row.get::<String>(0).is_ok_and(|name| name == "infill_migrations"))
        {
            return Err(Error::system(format!(
                "{path} is some other program's database, and is left as it is; give infill a file of its own"
            )));
        }
        let applied = tx.fetch("SELECT version FROM infill_migrations", params![]).await?.len();
        if applied > MIGRATIONS.len() {
            return Err(Error::system(format!(
                "the store {path} was written by a newer infill, and is left as it is; upgrade infill"
            )));
        }
        Ok(applied)
    }
}
