//! Keeps what the store would keep, by names, keys and windows, and follows an edit through the same
//! steps as `edits.rs` in the engine.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::catalog::{Asset, AssetId, Direction, Graph, Outline};
use crate::partition::{Partition, Window};
use crate::schedule::Claim;
use crate::schedule::tests::staged_builds::StagedBuilds;
use crate::status::{
    Fact, FactChange, FactMap, NewDefinition, Revision, ScanRecord, ScanRecords, Setbacks,
    Snapshot, Statuses, StoredDefinitions, StoredFacts,
};
use crate::text::KeptTexts;
use crate::time::UnixSeconds;

/// A key, and the two ends of a window.
type StoredPartition = (String, UnixSeconds, UnixSeconds);

/// Rows by the name of their asset.
type Rows<T> = BTreeMap<String, BTreeMap<StoredPartition, T>>;

#[derive(Default)]
pub struct Store {
    facts: Rows<Fact>,
    /// Counts the saves, as the store's revision does.
    pub last_save: Revision,
    saved_at: Rows<Revision>,
    pub snapshots: BTreeMap<String, Vec<u8>>,
    sightings: Rows<ScanRecord>,
    pub definitions: Vec<NewDefinition>,
    pub staged_builds: StagedBuilds,
    key_lists: KeptTexts,
    outline: Outline,
    earlier_outline: Outline,
    written_since_edit: BTreeSet<String>,
    is_rewritten: bool,
}

fn stored(asset: &Asset, partition: Partition) -> StoredPartition {
    let Window { start, end } = asset.space.window(partition);
    (asset.space.lane_name(partition.lane).to_owned(), start, end)
}

/// The rows that are exactly one of the asset's partitions.
fn rows_of<'a, T>(rows: &'a Rows<T>, asset: &'a Asset) -> impl Iterator<Item = (Partition, &'a T)> {
    rows.get(&asset.spec.name).into_iter().flatten().filter_map(|((key, start, end), value)| {
        let span = asset.space.locate(key, Window { start: *start, end: *end })?;
        (span.len() == 1).then(|| (span.first(), value))
    })
}

fn with_input_renamed<T: Serialize + DeserializeOwned>(value: &T, old: &str, new: &str) -> T {
    let [old, new] = [old, new].map(|name| format!("\"asset\":\"{name}\""));
    serde_json::from_str(&serde_json::to_string(value).unwrap().replace(&old, &new)).unwrap()
}

impl Store {
    pub fn save_facts(&mut self, graph: &Graph, changes: Vec<FactChange>) {
        self.last_save = self.last_save.next();
        for FactChange { asset, span, fact } in changes {
            let asset = graph.asset(asset);
            let saved_at = self.saved_at.entry(asset.spec.name.clone()).or_default();
            saved_at.extend(
                span.partitions().map(|partition| (stored(asset, partition), self.last_save)),
            );
            self.written_since_edit.insert(asset.spec.name.clone());
            let rows = self.facts.entry(asset.spec.name.clone()).or_default();
            rows.extend(
                span.partitions().map(|partition| (stored(asset, partition), fact.clone())),
            );
        }
    }

    pub fn sightings(&self, asset: &Asset) -> ScanRecords {
        rows_of(&self.sightings, asset).map(|(partition, record)| (partition, *record)).collect()
    }

    pub fn set_sighting(&mut self, asset: &Asset, partition: Partition, seen: Option<ScanRecord>) {
        let rows = self.sightings.entry(asset.spec.name.clone()).or_default();
        match seen {
            Some(record) => rows.insert(stored(asset, partition), record),
            None => rows.remove(&stored(asset, partition)),
        };
    }

    /// The statuses of every asset of `graph`, worked out afresh.
    pub fn load(&self, graph: &Graph) -> Statuses {
        self.load_assets(graph, &(0..graph.catalog.assets.len()).collect::<Vec<_>>())
    }

    /// The snapshot of an asset with all that has been saved since, if it has one that fits.
    pub fn snapshot_of(&self, graph: &Graph, asset: AssetId) -> Option<StoredFacts> {
        let snapshot = Snapshot::read(
            self.snapshots.get(&graph.asset(asset).spec.name)?.clone(),
            graph,
            asset,
        )?;
        let mut changes = Vec::new();
        for id in graph.catalog.staling_inputs(asset).map(|edge| edge.upstream).chain([asset]) {
            let asset = graph.asset(id);
            for (partition, _) in
                rows_of(&self.saved_at, asset).filter(|(_, at)| **at > snapshot.revision)
            {
                let fact = self.facts[&asset.spec.name][&stored(asset, partition)].clone();
                changes.push(FactChange { asset: id, span: partition.into(), fact });
            }
        }
        Some(StoredFacts::Snapshot(snapshot.into(), changes))
    }

    fn load_assets(&self, graph: &Graph, assets: &[AssetId]) -> Statuses {
        self.load_with(graph, assets, |_| None)
    }

    /// Reads all the facts of each asset for which `shortcut` has nothing.
    pub fn load_with(
        &self,
        graph: &Graph,
        assets: &[AssetId],
        shortcut: impl Fn(AssetId) -> Option<StoredFacts>,
    ) -> Statuses {
        let definitions = self.definitions.iter().filter_map(|new| {
            Some((graph.catalog.id_of(&new.asset)?, new.id, new.definition.clone()))
        });
        let mut statuses = Statuses::new(graph.clone());
        let key_lists = self.key_lists.clone();
        statuses
            .add_definitions(StoredDefinitions { definitions: definitions.collect(), key_lists });
        let facts_of = |asset: AssetId| {
            let mut facts = FactMap::default();
            for (partition, fact) in rows_of(&self.facts, graph.asset(asset)) {
                facts.insert(&partition.into(), fact.clone());
            }
            (asset, shortcut(asset).unwrap_or(StoredFacts::All(facts)))
        };
        statuses
            .load(graph.catalog.lineage(assets, Direction::Up).into_iter().map(facts_of).collect());
        statuses
    }

    /// Whether an edit has changed any fact since this was last asked.
    pub fn has_been_rewritten(&mut self) -> bool {
        std::mem::take(&mut self.is_rewritten)
    }

    /// Nothing may be stored under the `new` name yet.
    pub fn rename(&mut self, old: &str, new: &str) {
        self.earlier_outline = self.outline.clone();
        self.outline.rename(old, new);
        self.snapshots.clear();
        self.saved_at.clear();
        let facts = self.facts.remove(old).unwrap_or_default();
        self.facts.insert(new.to_owned(), facts);
        let sightings = self.sightings.remove(old).unwrap_or_default();
        self.sightings.insert(new.to_owned(), sightings);
        for stored in &mut self.definitions {
            stored.definition = with_input_renamed(&stored.definition, old, new);
            if stored.asset == old {
                new.clone_into(&mut stored.asset);
            }
        }
        for fact in self.facts.values_mut().flat_map(BTreeMap::values_mut) {
            let doubts = with_input_renamed(&fact.setbacks().doubts, old, new);
            fact.setbacks = Setbacks { doubts, ..fact.setbacks().clone() }.into();
        }
    }

    /// Notes what the edit that leads to `after` would hide, and takes that as the project. Returns
    /// whether the edit changes nothing, or only undoes the last one before anything came of that.
    pub fn record_edit(&mut self, after: &Graph, runs: &[Claim]) -> bool {
        let (outline, mut is_undo) = (Outline::of(after), false);
        if outline == self.outline {
            return true;
        }
        if !self.outline.keeps_its_shape_in(&outline) {
            let before = self.outline.to_graph(&self.key_lists, after.now).unwrap();
            let has_notes = |name: &str| {
                let mut facts = self.facts.get(name).into_iter().flat_map(BTreeMap::values);
                facts.any(|fact| !fact.setbacks().doubts.lost_inputs.is_empty())
            };
            let mut exposed = before.assets_exposed_to_edit(after, has_notes);
            if outline == self.earlier_outline && !exposed.is_empty() {
                exposed = before
                    .still_exposed_at_undo(&exposed, |name| self.written_since_edit.contains(name));
                is_undo = exposed.is_empty();
            }
            let runs = runs.iter().filter_map(|claim| claim.at_edit(&before));
            let runs: Vec<_> = runs.chain(self.staged_builds.at_edit(&before)).collect();
            let changes = self.load_assets(&before, &exposed).note_lost_inputs(after, &runs);
            self.is_rewritten |= !changes.is_empty();
            self.save_facts(&before, changes);
        }
        for asset in self.outline.assets_with_new_inputs(&after.catalog) {
            let name = &after.asset(asset).spec.name;
            for stored in self.definitions.iter_mut().filter(|stored| stored.asset == *name) {
                if stored.definition.add_new_inputs(&after.catalog, asset) {
                    self.snapshots.clear();
                }
            }
        }
        for keys in after.catalog.assets.iter().filter_map(|asset| asset.space.keys.as_ref()) {
            self.key_lists.insert(keys.as_text().hash.clone(), keys.as_text().text.clone());
        }
        for names in self.outline.dependencies_declared_in(&outline) {
            let assets = names.map(|name| after.catalog.find(name).unwrap());
            let latest =
                self.facts.values().flat_map(BTreeMap::values).filter_map(|fact| fact.built).max();
            let statuses = self.load_assets(after, &assets);
            let changes = statuses.doubt_order_of_builds(
                assets,
                &statuses.of(assets[1]).built,
                latest.unwrap_or_default(),
            );
            self.save_facts(after, changes);
        }
        self.earlier_outline = std::mem::replace(&mut self.outline, outline);
        self.written_since_edit.clear();
        is_undo
    }
}
