//! Brings a store up to this release's schema, and keeps it to one project.

use infill_wire::{Error, Result};

use super::{Store, Tx, params};

impl Store {
    /// Safe when several processes start at once, since each looks again under the write lock.
    pub(super) async fn migrate(&self) -> Result<()> {
        let mut tx = self.read().await?;
        let migrations = tx.dialect().migrations;
        let is_current = self.applied(&mut tx).await? == migrations.len();
        tx.commit().await?;
        // A restored backup is current, but still needs this.
        self.prepare_for_writers().await?;
        if is_current {
            return Ok(());
        }
        let mut tx = self.write().await?;
        let applied = self.applied(&mut tx).await?;
        tx.script("CREATE TABLE IF NOT EXISTS infill_migrations (version BIGINT PRIMARY KEY)")
            .await?;
        for (version, migration) in (1_i64..).zip(migrations).skip(applied) {
            tx.script(migration).await?;
            tx.execute("INSERT INTO infill_migrations VALUES ($1)", params![version]).await?;
        }
        tx.commit().await
    }

    async fn applied(&self, tx: &mut Tx) -> Result<usize> {
        let (name, dialect) = (self.name(), tx.dialect());
        let tables = tx.fetch(dialect.list_tables, params![]).await?;
        if tables.is_empty() {
            return Ok(0);
        }
        if !tables.iter().any(|row| row.get::<String>(0).is_ok_and(|it| it == "infill_migrations"))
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

    /// Refuses another project's store. One that has no project yet takes the first that has a name.
    pub async fn check_owner(&self, project: Option<&str>) -> Result<()> {
        let mut owner = self.read().await?.owner().await?;
        if let (None, Some(project)) = (&owner, project) {
            let mut tx = self.write().await?;
            tx.execute("UPDATE counters SET project = $1 WHERE project IS NULL", params![project])
                .await?;
            owner = tx.owner().await?;
            tx.commit().await?;
        }
        match owner.filter(|owner| Some(&**owner) != project) {
            None => Ok(()),
            Some(owner) => Err(Error::invalid(format!(
                "the store {} belongs to the project `{owner}`, and this is {}; give this project a \
                 store of its own or, if it was renamed, run `infill store adopt`",
                self.name(),
                project.map_or("one without a `name`".to_owned(), |name| format!("`{name}`"))
            ))),
        }
    }

    pub async fn set_owner(&self, project: Option<&str>) -> Result<()> {
        let mut tx = self.write().await?;
        tx.execute("UPDATE counters SET project = $1", params![project.map(str::to_owned)]).await?;
        tx.commit().await
    }
}

impl Tx {
    pub(super) async fn owner(&mut self) -> Result<Option<String>> {
        self.fetch_first("SELECT project FROM counters", params![])
            .await?
            .map_or(Ok(None), |row| row.get(0))
    }
}
