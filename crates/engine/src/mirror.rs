//! The mirror: the copy of the store that each process keeps in memory.
//!
//! It holds the open backfills, the runs in flight and the workers. It holds the facts of only
//! those assets that a caller has needed, because reading them can take seconds where there is no snapshot.
//!
//! Every change to the store takes the next revision, and the rows that it writes carry that
//! number. So to catch up, the mirror compares its own revision with the store's, and does one of
//! three things:
//!
//! - If they are equal, it reads nothing more.
//! - If the store is ahead, it reads and applies only the rows with a higher revision.
//! - If the mirror cannot be trusted, it is emptied and read afresh. That is so at the start, after
//!   a write or a catch-up that failed halfway, when the store has gone back to an earlier
//!   revision, and when its rows have been rewritten in place, as by a rename.
//!
//! Apart from that, a new configuration or key list changes which assets and partitions exist. The
//! mirror then builds a new graph, and keeps the facts of the assets whose partitions are the same.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use infill_core::catalog::{AssetId, Catalog, Graph, KeyLists, Outline, ProjectSpec};
use infill_core::partition::KeyAxis;
use infill_core::schedule::SchedulerState;
use infill_core::status::Revision;
use infill_core::time::UnixSeconds;
use infill_store::{StoredKeys, Transaction};
use infill_wire::Result;

use crate::snapshots::load_assets;

/// Names the assets whose facts a caller is about to use. The facts of everything upstream of them
/// are loaded too. It is a function because asset ids are known only once the mirror has caught up.
pub(crate) type NeededAssets<'a> = &'a (dyn Fn(&SchedulerState) -> Result<Vec<AssetId>> + Sync);

/// For a caller that uses no facts.
pub(crate) fn no_assets(_: &SchedulerState) -> Result<Vec<AssetId>> {
    Ok(Vec::new())
}

/// A process's copy of the store.
pub struct Mirror {
    /// The graph, the statuses, and every open backfill, run and worker.
    pub scheduler: SchedulerState,
    /// What each asset's `keys_from` command last listed, by the asset's name.
    pub(crate) key_lists: BTreeMap<String, StoredKeys>,
    /// Rises whenever anything that a page could show has changed. Unlike the revision, it also
    /// counts edits of the configuration and partitions that time has brought.
    pub(crate) change_count: u64,
    /// The hash of the outline of this process's project.
    pub(crate) outline_hash: String,
    /// The hash of the outline that the store has; see `edits.rs`.
    pub(crate) stored_outline_hash: Option<String>,
    /// The hash of the last outline that this process has seen the store agree with.
    pub(crate) last_recorded_outline: String,
    /// Whether this process has stored a key list that the graph does not include yet.
    has_new_keys: bool,
    /// The revision of the store that the mirror matches. It is `None` before the first catch-up,
    /// in the middle of one, and whenever the mirror must be read afresh.
    synced_to: Option<Revision>,
}

impl Mirror {
    /// An empty mirror, which its first catch-up fills.
    pub(crate) fn new(project: Arc<ProjectSpec>, now: UnixSeconds) -> Self {
        Self::empty(Graph::new(Arc::new(Catalog::new(project, &KeyLists::new())), now))
    }

    fn empty(graph: Graph) -> Self {
        Self {
            scheduler: SchedulerState::new(graph),
            key_lists: BTreeMap::new(),
            change_count: 0,
            outline_hash: String::new(),
            stored_outline_hash: None,
            last_recorded_outline: String::new(),
            has_new_keys: false,
            synced_to: None,
        }
    }

    /// Whether the store's facts were last written under another project than this process's.
    pub(crate) fn differs_from_stored_outline(&self) -> bool {
        self.stored_outline_hash.as_ref() != Some(&self.outline_hash)
    }

    /// Whether this process's project has been edited since the store last agreed with it. A store in
    /// which nothing has happened need not be told.
    pub(crate) fn has_unrecorded_edit(&self) -> bool {
        self.last_recorded_outline != self.outline_hash
            && self.scheduler.revision > Revision::EMPTY_STORE
    }

    /// Makes the next catch-up read the store afresh.
    pub(crate) fn distrust(&mut self) {
        self.synced_to = None;
    }

    fn has_unsaved_changes(&self) -> bool {
        self.synced_to != Some(self.scheduler.revision)
            || self.scheduler.backfills.values().any(|backfill| backfill.is_unsaved)
    }

    /// Commits `tx` with all that has changed here. If that fails, the next catch-up starts afresh.
    pub(crate) async fn commit(&mut self, mut tx: Transaction) -> Result<()> {
        // Results for partitions whose facts are not in memory go straight to the store. The mirror
        // has then missed part of its own write, so it must be read afresh.
        let has_stray_results = !self.scheduler.changes.unloaded_results.is_empty();
        if self.has_unsaved_changes() {
            tx.save(&mut self.scheduler).await?;
            self.change_count += 1;
        }
        tx.commit().await?;
        self.synced_to = (!has_stray_results).then_some(self.scheduler.revision);
        self.forget_ended_backfills();
        Ok(())
    }

    /// Brings the mirror to the revision that `tx` sees, the configuration `project` and the
    /// instant `now`.
    pub(crate) async fn catch_up(
        &mut self,
        tx: &mut Transaction,
        project: &Arc<ProjectSpec>,
        now: UnixSeconds,
    ) -> Result<()> {
        let counters = tx.counters().await?;
        let is_intact = !self.has_unsaved_changes()
            && (counters.rewritten..=counters.revision).contains(&self.scheduler.revision);
        // `synced_to` stays empty until the end, so that a catch-up which fails halfway is not
        // trusted.
        let since = self.synced_to.take().filter(|_| is_intact);
        self.forget_ended_backfills();
        let mut must_rebuild = std::mem::take(&mut self.has_new_keys)
            || !Arc::ptr_eq(project, &self.scheduler.graph().catalog.project);
        match since {
            None => {
                *self = Self {
                    change_count: self.change_count,
                    last_recorded_outline: std::mem::take(&mut self.last_recorded_outline),
                    ..Self::empty(self.scheduler.graph().clone())
                };
                self.key_lists =
                    tx.key_lists_since(Revision::EMPTY_STORE).await?.into_iter().collect();
                must_rebuild = true;
            }
            Some(since) if since < counters.revision => {
                let key_lists = tx.key_lists_since(since).await?;
                must_rebuild |= !key_lists.is_empty();
                self.key_lists.extend(key_lists);
                self.apply_changes_since(tx, since).await?;
            }
            Some(_) => {}
        }
        if must_rebuild {
            self.rebuild_graph(tx, project.clone(), now).await?;
        }
        let has_new_revision = since != Some(counters.revision);
        if has_new_revision || must_rebuild {
            self.scheduler.runs = tx.running_runs().await?;
            self.scheduler.outside_runs = tx.holding_outside_runs().await?;
            self.scheduler.workers = tx.workers().await?;
        }
        let slid_at = self.scheduler.graph().slid_at;
        if self.scheduler.set_now(now) || has_new_revision || must_rebuild {
            self.change_count += 1;
        }
        if must_rebuild || slid_at != self.scheduler.graph().slid_at {
            self.outline_hash = Outline::of(self.scheduler.graph()).as_text().hash;
        }
        (self.scheduler.revision, self.scheduler.last_run) = (counters.revision, counters.last_run);
        (self.scheduler.last_backfill, self.scheduler.clock) =
            (counters.last_backfill, counters.clock);
        self.scheduler.written_at = counters.written_at;
        self.stored_outline_hash = counters.outline;
        if !self.differs_from_stored_outline() {
            self.last_recorded_outline.clone_from(&self.outline_hash);
        }
        self.synced_to = Some(counters.revision);
        Ok(())
    }

    /// Takes in a key list that this process is storing. The next catch-up adds its keys to the
    /// graph.
    pub(crate) fn put_key_list(&mut self, asset: &str, list: StoredKeys) {
        self.key_lists.insert(asset.to_owned(), list);
        self.has_new_keys = true;
    }

    /// Loads the facts that `needs` names. `tx` must see the revision that the mirror has caught up
    /// to.
    pub(crate) async fn load_facts(
        &mut self,
        tx: &mut Transaction,
        needs: NeededAssets<'_>,
    ) -> Result<()> {
        let wanted = self.unloaded_assets(needs)?;
        load_assets(tx, &mut self.scheduler.statuses, &wanted, HashMap::new()).await
    }

    /// The assets that `needs` names and whose facts are not in memory.
    pub(crate) fn unloaded_assets(&self, needs: NeededAssets<'_>) -> Result<Vec<AssetId>> {
        let mut wanted = needs(&self.scheduler)?;
        wanted.retain(|asset| !self.scheduler.statuses.is_loaded(*asset));
        Ok(wanted)
    }

    /// An ended backfill is in the mirror only for the write that ends or retries it.
    fn forget_ended_backfills(&mut self) {
        self.scheduler.backfills.retain(|_, backfill| !backfill.state.has_ended());
    }

    /// Applies the changes to loaded facts and to backfills that were made after the revision
    /// `since`.
    async fn apply_changes_since(&mut self, tx: &mut Transaction, since: Revision) -> Result<()> {
        let mut assets = 0..self.scheduler.graph().catalog.assets.len();
        if assets.any(|asset| self.scheduler.statuses.is_loaded(asset)) {
            let definitions = tx.definitions_since(since, &self.scheduler.statuses).await?;
            self.scheduler.statuses.add_definitions(definitions);
            let statuses = &self.scheduler.statuses;
            let changes = tx
                .facts_since(since, &statuses.graph.catalog, |asset| statuses.is_loaded(asset))
                .await?;
            self.scheduler.statuses.apply(&changes);
        }
        for (id, state, progress) in tx.backfills_since(since).await? {
            if state.has_ended() {
                self.scheduler.backfills.remove(&id);
            } else if let Some(backfill) = self.scheduler.backfills.get_mut(&id) {
                (backfill.state, backfill.progress) = (state, progress);
                tx.catch_up_asset_work(backfill, since).await?;
            } else {
                let backfill = tx.load_backfill(self.scheduler.graph(), id).await?;
                self.scheduler.backfills.insert(id, backfill);
            }
        }
        Ok(())
    }

    /// Moves to a new catalog. Facts are read again only for the assets whose partitions have
    /// changed.
    async fn rebuild_graph(
        &mut self,
        tx: &mut Transaction,
        project: Arc<ProjectSpec>,
        now: UnixSeconds,
    ) -> Result<()> {
        let mut catalog = self.scheduler.graph().catalog.clone();
        if !Arc::ptr_eq(&catalog.project, &project)
            || project.specs.iter().any(|spec| spec.keys_from.is_some())
        {
            catalog = Arc::new(catalog_with_keys(project, &self.key_lists)?);
        }
        let old = std::mem::replace(
            &mut self.scheduler,
            SchedulerState::new(Graph::new(catalog.clone(), now)),
        );
        let old_catalog = old.graph().catalog.clone();
        let mut kept_facts = HashMap::new();
        for (id, facts) in old.statuses.into_facts() {
            let old_asset = &old_catalog.assets[id];
            if let Some(id) = catalog
                .id_of(&old_asset.spec.name)
                .filter(|id| catalog.assets[*id].space == old_asset.space)
            {
                kept_facts.insert(id, facts);
            }
        }
        let wanted: Vec<AssetId> = kept_facts.keys().copied().collect();
        load_assets(tx, &mut self.scheduler.statuses, &wanted, kept_facts).await?;
        for id in tx.open_backfill_ids().await? {
            let backfill = tx.load_backfill(self.scheduler.graph(), id).await?;
            self.scheduler.backfills.insert(id, backfill);
        }
        Ok(())
    }
}

/// The catalog of `project`, with the keys that the store has for each `keys_from`.
pub(crate) fn catalog_with_keys(
    project: Arc<ProjectSpec>,
    stored: &BTreeMap<String, StoredKeys>,
) -> Result<Catalog> {
    let mut key_lists = KeyLists::new();
    for (asset, list) in stored {
        let keys = KeyAxis::from_stored_lines(list.lines.iter().map(String::as_str))?;
        key_lists.insert(asset.clone(), Arc::new(keys));
    }
    Ok(Catalog::new(project, &key_lists))
}
