//! What a worker tells the others of itself: the work that it takes, and the code that it has.

use std::collections::BTreeMap;

use infill_core::catalog::{AssetId, Catalog};
use infill_core::schedule::{Board, Worker};
use infill_wire::{Error, Result, WorkerId};

use super::WorkerOptions;

impl WorkerOptions {
    /// Refuses a name that matches nothing, which would leave the worker idle for ever.
    pub(super) fn check(&self, catalog: &Catalog) -> Result<()> {
        catalog.choose_whole(&self.assets).map_err(|error| error.at("--assets"))?;
        match self.pools.iter().find(|pool| !catalog.project.pools.contains_key(*pool)) {
            None => Ok(()),
            Some(pool) => {
                let hint = infill_core::text::suggest(
                    pool,
                    catalog.project.pools.keys().map(String::as_str),
                );
                Err(Error::invalid(format!("--pools: there is no pool `{pool}`; {hint}")))
            }
        }
    }

    /// A pattern that an edit has left with no match is passed over.
    fn assets_taken(&self, catalog: &Catalog) -> Vec<AssetId> {
        let mut assets = match self.assets.is_empty() {
            true => (0..catalog.assets.len()).collect(),
            false => self
                .assets
                .chunks(1)
                .flat_map(|it| catalog.choose_whole(it).unwrap_or_default())
                .collect::<Vec<_>>(),
        };
        let is_in_pools = |pool: &Option<String>| {
            self.pools.is_empty() || pool.as_ref().is_some_and(|it| self.pools.contains(it))
        };
        assets.retain(|id| {
            !catalog.assets[*id].spec.is_source() && is_in_pools(&catalog.assets[*id].spec.pool)
        });
        assets
    }

    /// Keeps the worker's row true, and returns its id.
    pub(super) fn introduce(&self, board: &mut Board, lease: &str, is_draining: bool) -> WorkerId {
        let catalog = &board.graph().catalog;
        let taken = self.assets_taken(catalog).into_iter().map(|id| &catalog.assets[id]);
        let versions: BTreeMap<String, String> =
            taken.map(|it| (it.spec.name.clone(), it.lineage_version.clone())).collect();
        let known = board.workers.iter().find(|worker| worker.lease == lease);
        let me = Worker {
            // Revisions are never used twice, so neither is an id.
            id: known.map_or(WorkerId(board.revision.next().number()), |known| known.id),
            lease: lease.to_owned(),
            host: rustix::system::uname().nodename().to_string_lossy().into_owned(),
            pid: std::process::id(),
            slots: if is_draining { 0 } else { self.slots },
            only_backfill: self.only_backfill,
            versions,
            misfits: board
                .backfills
                .values()
                .filter(|it| it.misfit().is_some())
                .map(|it| it.id)
                .collect(),
            started_at: known.map_or(board.clock, |known| known.started_at),
        };
        let id = me.id;
        if known != Some(&me) {
            board.put_worker(me);
        }
        id
    }
}
