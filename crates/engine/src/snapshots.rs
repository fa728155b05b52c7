//! Loads assets through their snapshots, and makes new snapshots when loading has become slow.
//!
//! `status/snapshot.rs` in the core says what a snapshot is. None is needed for a right answer, so one that cannot be
//! saved is simply left to the next process.

use std::collections::HashMap;
use std::convert::Infallible;
use std::time::Duration;

use infill_core::catalog::{AssetId, Direction};
use infill_core::status::{FactMap, Snapshot, Statuses, StoredFacts};
use infill_store::Transaction;
use infill_wire::Result;

use crate::project::Project;

/// How often a long-lived process frees the facts that it has unpacked, and saves the snapshots that are due.
const UPKEEP_INTERVAL: Duration = Duration::from_secs(30);
/// A command that only reads should not wait long behind a writer for the sake of the next one.
const LONGEST_WAIT_FOR_THE_LOCK: Duration = Duration::from_secs(1);

/// Loads the facts and definitions of `wanted` and of everything upstream. The facts come from `kept_facts` where that
/// has them, and otherwise from the store.
pub(crate) async fn load_assets(
    tx: &mut Transaction,
    statuses: &mut Statuses,
    wanted: &[AssetId],
    mut kept_facts: HashMap<AssetId, StoredFacts>,
) -> Result<()> {
    let catalog = statuses.graph.catalog.clone();
    let mut assets = catalog.lineage(wanted, Direction::Up);
    assets.retain(|asset| !statuses.is_loaded(*asset));
    if assets.is_empty() {
        return Ok(());
    }
    let (with_snapshots, with_facts) =
        (tx.assets_with_snapshots().await?, tx.assets_with_facts().await?);
    let (mut loaded, mut snapshots) = (Vec::new(), Vec::new());
    for &asset in &assets {
        let name = &catalog.assets[asset].spec.name;
        let is_read = with_snapshots.contains(name) && !kept_facts.contains_key(&asset);
        let bytes = if is_read { tx.snapshot(name).await? } else { Vec::new() };
        if let Some(snapshot) = Snapshot::read(bytes, &statuses.graph, asset) {
            snapshots.push((asset, snapshot));
        } else if let Some(facts) = kept_facts.remove(&asset) {
            loaded.push((asset, facts));
        } else if with_facts.contains(name) {
            loaded.push((asset, StoredFacts::All(tx.facts_of(&catalog.assets[asset]).await?)));
        } else {
            loaded.push((asset, StoredFacts::All(FactMap::default())));
        }
    }
    let mut lags = Vec::new();
    for (asset, snapshot) in snapshots {
        let is_wanted = |other: AssetId| {
            other == asset || catalog.staling_inputs(asset).any(|edge| edge.upstream == other)
        };
        let changes = tx.facts_since(snapshot.revision, &catalog, is_wanted).await?;
        lags.push((asset, tx.count_facts_since(snapshot.revision).await?));
        loaded.push((asset, StoredFacts::Snapshot(snapshot.into(), changes)));
    }
    statuses.add_definitions(tx.definitions_of(&catalog, &assets).await?);
    statuses.load(loaded);
    // The later facts of other assets had to be passed over too.
    lags.into_iter().for_each(|(asset, facts)| statuses.add_to_backlog(asset, facts));
    Ok(())
}

impl Project {
    /// Saves the snapshots that are due, if the store can be written just now.
    pub async fn save_snapshots(&self) {
        let mut mirror = self.lock_mirror().await;
        if mirror.scheduler.statuses.assets_due_a_snapshot().is_empty() {
            return;
        }
        // Packing takes most of the time, so it is done before other processes have to wait.
        mirror.scheduler.statuses.pack_facts();
        drop(mirror);
        if let Err(error) = self.write_snapshots().await {
            tracing::debug!("no snapshot was saved: {error}");
        }
    }

    async fn write_snapshots(&self) -> Result<()> {
        let Ok(tx) = tokio::time::timeout(LONGEST_WAIT_FOR_THE_LOCK, self.store.write()).await
        else {
            return Ok(());
        };
        let mut locked = self.catch_up(tx?, self.lock_mirror().await).await?;
        let scheduler = &mut locked.mirror.scheduler;
        for asset in scheduler.statuses.assets_due_a_snapshot() {
            let bytes = scheduler.statuses.take_snapshot(asset, scheduler.revision);
            locked.tx.save_snapshot(&scheduler.graph().asset(asset).spec.name, &bytes).await?;
        }
        self.commit(locked).await.map(drop)
    }

    pub(crate) async fn keep_facts_packed(&self) -> Infallible {
        loop {
            tokio::time::sleep(UPKEEP_INTERVAL).await;
            self.lock_mirror().await.scheduler.statuses.pack_facts();
            Box::pin(self.save_snapshots()).await;
        }
    }
}
