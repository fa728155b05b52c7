//! A process's copy of the store, caught up by revision.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use infill_core::catalog::{AssetId, Catalog, Direction, Graph, KeyLists, ProjectSpec};
use infill_core::partition::{KeyAxis, PartitionMap};
use infill_core::schedule::Board;
use infill_core::status::{Fact, Revision};
use infill_core::time::UnixSeconds;
use infill_store::{StoredKeys, Tx};
use infill_wire::Result;

/// Names the assets whose facts a caller is about to use. Their inputs are loaded with them.
pub type Needs<'a> = &'a (dyn Fn(&Board) -> Result<Vec<AssetId>> + Sync);

pub struct Mirror {
    pub board: Board,
    pub key_lists: BTreeMap<String, StoredKeys>,
    /// Moves whenever anything that a page could show has changed.
    pub generation: u64,
    has_new_keys: bool,
    /// The revision that it matches. `None` while it is between two, or before the first.
    synced_to: Option<Revision>,
}

impl Mirror {
    pub fn new(project: Arc<ProjectSpec>, now: UnixSeconds) -> Self {
        let graph = Graph::new(Arc::new(Catalog::new(project, &KeyLists::new())), now);
        Self {
            board: Board::new(graph),
            key_lists: BTreeMap::new(),
            generation: 0,
            has_new_keys: false,
            synced_to: None,
        }
    }

    pub fn has_unsaved_changes(&self) -> bool {
        self.synced_to != Some(self.board.revision)
            || self.board.backfills.values().any(|backfill| backfill.is_unsaved)
    }

    /// Commits `tx` with all that has changed here. If that fails, the next catch-up starts afresh.
    pub async fn commit(&mut self, mut tx: Tx) -> Result<()> {
        // These go straight to the store, past the facts held here.
        let has_strays = !self.board.changes.stray_results.is_empty();
        if self.has_unsaved_changes() {
            tx.save(&mut self.board).await?;
            self.generation += 1;
        }
        tx.commit().await?;
        self.synced_to = (!has_strays).then_some(self.board.revision);
        self.board.backfills.retain(|_, backfill| !backfill.state.has_ended());
        Ok(())
    }

    pub async fn catch_up(
        &mut self,
        tx: &mut Tx,
        project: &Arc<ProjectSpec>,
        now: UnixSeconds,
    ) -> Result<()> {
        let counters = tx.counters().await?;
        let is_intact = !self.has_unsaved_changes() && self.board.revision <= counters.revision;
        let since = self.synced_to.take().filter(|_| is_intact);
        self.board.backfills.retain(|_, backfill| !backfill.state.has_ended());
        let mut must_rebuild = std::mem::take(&mut self.has_new_keys)
            || !Arc::ptr_eq(project, &self.board.graph().catalog.project);
        match since {
            None => {
                *self = Self { generation: self.generation, ..Self::new(project.clone(), now) };
                self.key_lists =
                    tx.key_lists_since(Revision::EMPTY_STORE).await?.into_iter().collect();
                must_rebuild = true;
            }
            Some(since) if since < counters.revision => {
                let key_lists = tx.key_lists_since(since).await?;
                must_rebuild |= !key_lists.is_empty();
                self.key_lists.extend(key_lists);
                self.follow(tx, since).await?;
            }
            Some(_) => {}
        }
        if must_rebuild {
            self.rebuild(tx, project.clone(), now).await?;
        }
        let has_moved = since != Some(counters.revision);
        if has_moved || must_rebuild {
            self.board.runs = tx.running_runs().await?;
            self.board.workers = tx.workers().await?;
        }
        if self.board.set_now(now) || has_moved || must_rebuild {
            self.generation += 1;
        }
        (self.board.revision, self.board.last_run) = (counters.revision, counters.last_run);
        (self.board.last_backfill, self.board.clock) = (counters.last_backfill, counters.clock);
        self.synced_to = Some(counters.revision);
        Ok(())
    }

    /// The next catch-up joins it to the catalog.
    pub fn put_key_list(&mut self, asset: &str, list: StoredKeys) {
        self.key_lists.insert(asset.to_owned(), list);
        self.has_new_keys = true;
    }

    /// `tx` must see the revision that this has caught up to.
    pub async fn load(&mut self, tx: &mut Tx, needs: Needs<'_>) -> Result<()> {
        self.load_assets(tx, &self.unloaded(needs)?, HashMap::new()).await
    }

    pub fn unloaded(&self, needs: Needs<'_>) -> Result<Vec<AssetId>> {
        let mut wanted = needs(&self.board)?;
        wanted.retain(|asset| !self.board.statuses.is_loaded(*asset));
        Ok(wanted)
    }

    async fn follow(&mut self, tx: &mut Tx, since: Revision) -> Result<()> {
        if (0..self.board.graph().catalog.assets.len())
            .any(|asset| self.board.statuses.is_loaded(asset))
        {
            let changes = tx.facts_since(since, &self.board.statuses).await?;
            self.board.statuses.apply(&changes);
        }
        for (id, state, standing) in tx.backfills_since(since).await? {
            if state.has_ended() {
                self.board.backfills.remove(&id);
            } else if let Some(backfill) = self.board.backfills.get_mut(&id) {
                (backfill.state, backfill.standing) = (state, standing);
                tx.catch_up_parts(backfill, since).await?;
            } else {
                let backfill = tx.backfill(self.board.graph(), id).await?;
                self.board.backfills.insert(id, backfill);
            }
        }
        Ok(())
    }

    /// Moves to a new catalog. Facts are read again only for assets whose partitions have changed.
    async fn rebuild(
        &mut self,
        tx: &mut Tx,
        project: Arc<ProjectSpec>,
        now: UnixSeconds,
    ) -> Result<()> {
        let mut key_lists = KeyLists::new();
        for (asset, list) in &self.key_lists {
            key_lists.insert(
                asset.clone(),
                Arc::new(KeyAxis::from_names(list.keys.iter().map(String::as_str))?),
            );
        }
        let catalog = Arc::new(Catalog::new(project, &key_lists));
        let old = std::mem::replace(&mut self.board, Board::new(Graph::new(catalog.clone(), now)));
        let old_catalog = old.graph().catalog.clone();
        let mut kept = HashMap::new();
        for (id, facts) in old.statuses.into_facts() {
            let before = &old_catalog.assets[id];
            if let Some(id) = catalog
                .id_of(&before.spec.name)
                .filter(|id| catalog.assets[*id].space == before.space)
            {
                kept.insert(id, facts);
            }
        }
        let wanted: Vec<AssetId> = kept.keys().copied().collect();
        self.load_assets(tx, &wanted, kept).await?;
        for id in tx.open_backfills().await? {
            let backfill = tx.backfill(self.board.graph(), id).await?;
            self.board.backfills.insert(id, backfill);
        }
        Ok(())
    }

    async fn load_assets(
        &mut self,
        tx: &mut Tx,
        wanted: &[AssetId],
        mut at_hand: HashMap<AssetId, PartitionMap<Fact>>,
    ) -> Result<()> {
        let catalog = self.board.graph().catalog.clone();
        let mut loaded = Vec::new();
        for asset in catalog.lineage(wanted, Direction::Up) {
            if !self.board.statuses.is_loaded(asset) {
                let facts = match at_hand.remove(&asset) {
                    Some(facts) => facts,
                    None => tx.facts_of(&catalog.assets[asset]).await?,
                };
                loaded.push((asset, facts));
            }
        }
        self.board.statuses.load(loaded);
        Ok(())
    }
}
