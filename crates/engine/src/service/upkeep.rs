//! Looks after a project: refreshes key lists, prunes old runs, and copies or backs up the store.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use infill_core::catalog::Asset;
use infill_core::schedule::Actor;
use infill_core::time;
use infill_core::time::UnixMillis;
use infill_store::Store;
use infill_wire::{Error, KeyLifetime, KeyList, PruneResult, Result, words};

use super::Service;
use crate::clock::now_millis;
use crate::mirror::no_assets;

impl Service {
    /// The keys of each chosen asset that has any. With `refreshed_by`, their `keys_from` commands
    /// are run first, and one that fails leaves its `error` in the list.
    pub async fn key_lists(
        &self,
        patterns: &[String],
        refreshed_by: Option<&Actor>,
    ) -> Result<Vec<KeyList>> {
        let catalog = self.catalog().await?;
        if let Some(actor) = refreshed_by {
            for asset in catalog.choose_whole_assets(patterns)? {
                self.project.refresh_keys(&catalog.assets[asset].spec, actor).await?;
            }
        }
        let mirror = self.project.read(&no_assets).await?.mirror;
        let list = |asset: &Asset| {
            let stored =
                mirror.key_lists.get(&asset.spec.name).filter(|_| asset.spec.keys_from.is_some());
            let keys = asset.space.keys.as_ref()?;
            let lifetime_of = |(lane, key): (u32, &String)| {
                let [start, end] = keys
                    .lifetime(lane)?
                    .spelled()
                    .map(|end| Some(end).filter(|end| !end.is_empty()));
                Some((key.clone(), KeyLifetime { start, end }))
            };
            Some(KeyList {
                asset: asset.spec.name.clone(),
                keys: keys.names().to_vec(),
                axes: keys.axes().to_vec(),
                lifetimes: (0..).zip(keys.names()).filter_map(lifetime_of).collect(),
                refreshed_at: stored
                    .and_then(|stored| stored.refreshed_at)
                    .map(|at| time::format_utc(at.seconds())),
                error: stored.and_then(|stored| stored.error.clone()),
            })
        };
        let catalog = &mirror.scheduler.graph().catalog;
        Ok(catalog
            .choose_whole_assets(patterns)?
            .into_iter()
            .filter_map(|asset| list(&catalog.assets[asset]))
            .collect())
    }

    /// Removes the runs and logs that ended more than `older_than` ago, except those that explain a
    /// partition's present status.
    pub async fn prune(&self, older_than: Duration, actor: &Actor) -> Result<PruneResult> {
        let age = older_than.as_millis().try_into().unwrap_or(i64::MAX);
        let stages = self.drop_expired_stages(actor).await?;
        let pruned = PruneResult {
            stages,
            ..self.store().prune(UnixMillis(now_millis().0.saturating_sub(age))).await?
        };
        if pruned.runs + pruned.logs > 0 {
            let (runs, logs) = (words::count(pruned.runs, "run"), words::count(pruned.logs, "log"));
            let mut locked = self.project.write(&no_assets).await?;
            locked.mirror.scheduler.log_event(
                actor,
                "gc",
                None,
                format!("pruned {runs} and {logs}"),
            );
            self.project.commit(locked).await?;
        }
        Ok(pruned)
    }

    /// Copies the whole store into the empty one at `address`. Returns the number of rows in each
    /// table.
    pub async fn copy_store(&self, address: &str) -> Result<BTreeMap<String, u64>> {
        if !address.trim().starts_with("postgres") || self.store().is_remote() {
            return Err(Error::invalid(
                "a copy goes from the project's SQLite store to a postgres:// URL",
            ));
        }
        // An empty write records the leases that have ended, so that the copy has no runs of dead
        // workers.
        self.project.commit(self.project.write(&no_assets).await?).await?;
        let target = Store::open(address, Path::new(".")).await?;
        let copied = self.store().copy_into(&target).await;
        target.close().await;
        copied
    }

    /// Writes a copy of the store to the new file `target`, and returns its size in bytes. The file
    /// appears whole or not at all, and nothing is overwritten.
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
        let persist = || {
            draft.as_file().sync_all()?;
            Ok(draft.persist_noclobber(target)?.metadata()?.len())
        };
        persist()
            .map_err(|error: std::io::Error| Error::system(format!("cannot write {name}: {error}")))
    }
}
