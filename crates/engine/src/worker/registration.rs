//! A worker's row in the store, which tells other processes what work it takes and what code it
//! has.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use infill_core::catalog::{AssetId, Catalog};
use infill_core::schedule::{SchedulerState, Worker};
use infill_core::text::suggest;
use infill_wire::{EXCLUSION_PREFIX, Error, Result, WorkerId, split_patterns};

use super::{WorkerLoop, WorkerOptions, WorkerOrder};

/// The lineage versions of the assets that a worker takes, which change only with its catalog.
pub(super) struct CodeOffered {
    catalog: Arc<Catalog>,
    versions: Arc<BTreeMap<String, String>>,
}

/// The row of this process under a new lease. It takes no runs.
pub(crate) fn new_row(scheduler: &SchedulerState, lease: &str) -> Worker {
    Worker {
        // A new worker takes the next revision as its id, because no revision is used twice.
        id: WorkerId(scheduler.revision.next().number()),
        lease: lease.to_owned(),
        host: rustix::system::uname().nodename().to_string_lossy().into_owned(),
        pid: std::process::id(),
        started_at: scheduler.clock,
        ..Worker::default()
    }
}

impl WorkerOptions {
    /// Refuses an asset pattern or a pool that matches nothing, which would leave the worker idle
    /// for ever.
    pub(super) fn check_names(&self, catalog: &Catalog) -> Result<()> {
        catalog.choose_whole_assets(&self.assets).map_err(|error| error.at("--assets"))?;
        match self.pools.iter().find(|pool| !catalog.project.pools.contains_key(*pool)) {
            None => Ok(()),
            Some(pool) => {
                let hint = suggest(pool, catalog.project.pools.keys().map(String::as_str));
                Err(Error::invalid(format!("--pools: there is no pool `{pool}`; {hint}")))
            }
        }
    }

    /// The assets that this worker builds. Each pattern is matched by itself, so that one which an
    /// edit has left with no match is skipped and the others still apply.
    fn assets_taken(&self, catalog: &Catalog) -> Vec<AssetId> {
        let matching = |patterns: &[&str]| -> BTreeSet<AssetId> {
            let chosen = |pattern: &&str| catalog.choose_whole_assets(&[(*pattern).to_owned()]);
            patterns.iter().flat_map(chosen).flatten().collect()
        };
        let (mut included, mut excluded) = (Vec::new(), Vec::new());
        for pattern in split_patterns(&self.assets) {
            match pattern.strip_prefix(EXCLUSION_PREFIX) {
                Some(pattern) => excluded.push(pattern),
                None => included.push(pattern),
            }
        }
        let mut assets: Vec<AssetId> = if included.is_empty() {
            (0..catalog.assets.len()).collect()
        } else {
            matching(&included).into_iter().collect()
        };
        let excluded = matching(&excluded);
        assets.retain(|id| !excluded.contains(id));
        let is_in_pools = |pool: &Option<String>| {
            self.pools.is_empty() || pool.as_ref().is_some_and(|pool| self.pools.contains(pool))
        };
        assets.retain(|id| {
            !catalog.assets[*id].spec.is_source() && is_in_pools(&catalog.assets[*id].spec.pool)
        });
        assets
    }
}

impl WorkerLoop {
    /// Adds the worker's row, or updates it if anything in it has changed, and returns the worker's
    /// id. A worker that is ordered to end offers no slots, so the scheduler gives it no more runs.
    pub(super) fn register(
        &mut self,
        scheduler: &mut SchedulerState,
        order: WorkerOrder,
    ) -> WorkerId {
        let (catalog, options, lease) =
            (&scheduler.graph().catalog, &self.options, &*self.lease.name);
        self.code_offered.take_if(|offered| !Arc::ptr_eq(&offered.catalog, catalog));
        let offered = self.code_offered.get_or_insert_with(|| {
            let taken = options.assets_taken(catalog).into_iter().map(|id| &catalog.assets[id]);
            let versions = taken
                .map(|asset| (asset.spec.name.clone(), asset.lineage_version.clone()))
                .collect();
            CodeOffered { catalog: catalog.clone(), versions: Arc::new(versions) }
        });
        let stored = scheduler.workers.iter().find(|worker| worker.lease == lease);
        let row = Worker {
            slots: if order > WorkerOrder::Work { 0 } else { options.slots },
            only_backfill: options.only_backfill,
            lineage_versions: offered.versions.clone(),
            unmatched_backfills: scheduler
                .backfills
                .values()
                .filter(|backfill| backfill.unmatched_work().is_some())
                .map(|backfill| backfill.id)
                .collect(),
            ..stored.cloned().unwrap_or_else(|| new_row(scheduler, lease))
        };
        let id = row.id;
        if stored != Some(&row) {
            scheduler.put_worker(row);
        }
        id
    }
}
