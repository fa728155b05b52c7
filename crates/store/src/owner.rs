//! Keeps a store to one project, by recording that project's name.

use infill_wire::{Error, Result};

use super::{Store, Transaction, params};

impl Store {
    /// Fails if the store belongs to another project. A store that has no owner yet is taken by the
    /// first project with a name that uses it.
    pub async fn check_owner(&self, project: Option<&str>) -> Result<()> {
        let mut owner = self.read().await?.owner().await?;
        if let (None, Some(project)) = (&owner, project) {
            let mut tx = self.write().await?;
            tx.execute("UPDATE counters SET project = $1 WHERE project IS NULL", params![project])
                .await?;
            owner = tx.owner().await?;
            tx.commit().await?;
        }
        self.refuse_other_owner(owner, project)
    }

    /// Like [`Self::check_owner`], but a store that has no owner is left without one.
    pub async fn check_owner_without_claiming(&self, project: Option<&str>) -> Result<()> {
        self.refuse_other_owner(self.read().await?.owner().await?, project)
    }

    fn refuse_other_owner(&self, owner: Option<String>, project: Option<&str>) -> Result<()> {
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

    /// Gives the store to `project`, whoever had it before.
    pub async fn set_owner(&self, project: Option<&str>) -> Result<()> {
        let mut tx = self.write().await?;
        tx.execute("UPDATE counters SET project = $1", params![project.map(str::to_owned)]).await?;
        tx.commit().await
    }
}

impl Transaction {
    pub(super) async fn owner(&mut self) -> Result<Option<String>> {
        self.fetch_first("SELECT project FROM counters", params![])
            .await?
            .map_or(Ok(None), |row| row.get(0))
    }
}
