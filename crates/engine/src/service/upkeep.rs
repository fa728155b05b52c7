//! Key lists, pruning and backups.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use infill_core::catalog::Asset;
use infill_core::schedule::Actor;
use infill_core::time;
use infill_core::time::UnixMillis;
use infill_store::Store;
use infill_wire::{Error, KeyList, Pruned, Result, words};

use super::{Service, no_assets};

impl Service {
    /// The key axes of the chosen assets. A refresh that fails leaves its `error` in the list.
    pub async fn keys(
        &self,
        patterns: &[String],
        refreshed_by: Option<&Actor>,
    ) -> Result<Vec<KeyList>> {
        let catalog = self.catalog().await?;
        if let Some(by) = refreshed_by {
            for asset in catalog.choose_whole(patterns)? {
                self.project.refresh_keys(&catalog.assets[asset].spec, by).await?;
            }
        }
        let mirror = self.project.read(&no_assets).await?.mirror;
        let list = |asset: &Asset| {
            let stored =
                mirror.key_lists.get(&asset.spec.name).filter(|_| asset.spec.keys_from.is_some());
            Some(KeyList {
                asset: asset.spec.name.clone(),
                keys: asset.space.keys.as_ref()?.names().to_vec(),
                refreshed_at: stored
                    .and_then(|it| it.refreshed_at)
                    .map(|at| time::utc(at.seconds())),
                error: stored.and_then(|it| it.error.clone()),
            })
        };
        let catalog = &mirror.board.graph().catalog;
        Ok(catalog
            .choose_whole(patterns)?
            .into_iter()
            .filter_map(|asset| list(&catalog.assets[asset]))
            .collect())
    }

    pub async fn prune(&self, older_than: Duration, by: &Actor) -> Result<Pruned> {
        let age = older_than.as_millis().try_into().unwrap_or(i64::MAX);
        let pruned = self
            .store()
            .prune(UnixMillis(crate::clock::now_millis().0.saturating_sub(age)))
            .await?;
        if pruned != Pruned::default() {
            let (runs, logs) = (words::count(pruned.runs, "run"), words::count(pruned.logs, "log"));
            let mut session = self.project.write(&no_assets).await?;
            session.mirror.board.log_event(by, "gc", None, format!("pruned {runs} and {logs}"));
            self.project.commit(session).await?;
        }
        Ok(pruned)
    }

    /// Copies the store, whole, into the empty one at `address`. Returns the rows in each table.
    pub async fn copy_store(&self, address: &str) -> Result<BTreeMap<String, u64>> {
        if !address.trim().starts_with("postgres") || self.store().is_remote() {
            return Err(Error::invalid(
                "a copy goes from the project's SQLite store to a postgres:// URL",
            ));
        }
        // Settles the runs of workers that are gone.
        self.project.commit(self.project.write(&no_assets).await?).await?;
        let target = Store::open(address, Path::new(".")).await?;
        let copied = self.store().copy_into(&target).await;
        target.close().await;
        copied
    }

    /// `target` appears whole or not at all, and nothing is overwritten. Returns its size.
    pub async fn back_up(&self, target: &Path) -> Result<u64> {
        let name = target.display();
        if target.exists() {
            return Err(Error::invalid(format!("{name} exists already; name a new file")));
        }
        let dir =
            target.parent().filter(|dir| !dir.as_os_str().is_empty()).unwrap_or(Path::new("."));
        let draft = tempfile::NamedTempFile::new_in(dir).map_err(|error| {
            Error::invalid(format!(
                "cannot write {name}: {}; check that its folder exists and is yours",
                error.kind()
            ))
        })?;
        self.store().copy_to_file(draft.path()).await?;
        let keep = || {
            draft.as_file().sync_all()?;
            Ok(draft.persist_noclobber(target)?.metadata()?.len())
        };
        keep()
            .map_err(|error: std::io::Error| Error::system(format!("cannot write {name}: {error}")))
    }
}
