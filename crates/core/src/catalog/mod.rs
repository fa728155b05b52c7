//! A project as a validated graph of assets, and the mappings between their partitions.
//!
//! It comes in three layers, each of which adds something that changes more often:
//!
//! - A [`ProjectSpec`] is what the configuration says.
//! - A [`Catalog`] adds the keys that `keys_from` commands have printed, and links the assets.
//! - A [`Graph`] adds the present time, which decides which partitions exist.

mod builder;
mod choose;
mod code;
mod command;
mod cycles;
mod dataset;
pub mod dbt;
mod follow;
mod graph;
mod key_mapping;
mod lineage_versions;
mod ordering;
mod outline;
mod params;
mod placement;
mod refusals;
mod remote;
mod scan;
mod sets;
mod spec;
mod spread;
mod sql;
pub mod template;
mod time_filters;
mod time_mapping;
mod writes;

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

pub use builder::{Builder, Kubernetes, Pipes, canonical_json};
pub use choose::{ChosenAssets, match_names};
pub use code::{Code, CodePart, LegacyVersion, ListedPart, VERSION_BYTES};
pub use command::Command;
pub use cycles::{AssetLoop, LoopFlow};
pub use dataset::{Dataset, PickedSteps, Picks};
pub use follow::Direction;
pub(crate) use follow::{narrow, widen};
pub use graph::Graph;
use infill_wire::{Error, Result, words};
pub use key_mapping::KeyMapping;
pub(crate) use key_mapping::{KeyJoin, shared_axes};
pub use ordering::dependency_order;
pub use outline::Outline;
pub use params::{ParamSpec, ParamType, Params};
pub use placement::Placement;
pub use remote::{Airflow, Http, HttpRequest, Login, PollSettings, RemoteState};
pub use scan::{Bucket, Cloud, Scan, ScanMethod};
pub use sets::AssetSets;
pub use spec::{
    AssetSpec, CodeFile, Dependency, KeysFrom, ProjectSpec, Subscription, WebhookEvent,
};
pub use sql::{Database, Sql, Statement, StatementPiece};
pub use template::{Escape, Template, TemplateScope, param_variable, render};
pub use time_mapping::{Offsets, TimeMapping};
pub use writes::{PartitionColumns, StageCommands, Target, Writes};

use crate::partition::{KeyAxis, PartitionSpace};

/// An asset's place in dependency order. It means nothing outside one [`Catalog`].
pub type AssetId = usize;

/// The keys that each asset's `keys_from` command last printed, by the asset's name.
pub type KeyLists = HashMap<String, Arc<KeyAxis>>;

/// The assets of a project with their axes complete, and the edges between them.
#[derive(Debug)]
pub struct Catalog {
    pub project: Arc<ProjectSpec>,
    /// In dependency order, and indexed by [`AssetId`].
    pub assets: Vec<Asset>,
    edges: Vec<Edge>,
    ids: HashMap<String, AssetId>,
}

/// An asset's configuration, with all that a [`Catalog`] works out about it.
#[derive(Clone, Debug)]
pub struct Asset {
    pub spec: Arc<AssetSpec>,
    pub space: Arc<PartitionSpace>,
    /// A hash that is equal in two processes only if they agree on the code of this asset and of
    /// everything upstream of it.
    pub lineage_version: String,
    /// An asset whose `keys_from` has never succeeded: this one, or one upstream of it.
    unlisted_keys: Option<AssetId>,
    /// The edges along which it reads, as indexes into the catalog's edges.
    inputs: Vec<usize>,
    /// The edges along which it is read, as indexes into the catalog's edges.
    outputs: Vec<usize>,
}

/// A [`Dependency`] with both ends resolved: `downstream` reads `upstream`, which may be itself.
#[derive(Debug)]
pub struct Edge {
    pub upstream: AssetId,
    pub downstream: AssetId,
    pub time: TimeMapping,
    /// Each key reads every key of the input, and not just the one with the same name.
    pub all_keys: bool,
    pub key_mapping: KeyMapping,
    /// Which of today's keys each key reads.
    keys: KeyJoin,
    /// A change to the input makes its readers stale.
    pub stales: bool,
}

impl Catalog {
    /// Links the assets of `project`. An asset whose `keys_from` has no entry in `key_lists` has no
    /// keys, and so no partitions yet.
    pub fn new(project: Arc<ProjectSpec>, key_lists: &KeyLists) -> Self {
        let unlinked_asset = |spec: &Arc<AssetSpec>| {
            let keys = match &spec.keys_from {
                // A list with other axes is from before an edit, and would be misread.
                Some(KeysFrom { axes, .. }) => {
                    let listed = key_lists.get(&spec.name).filter(|keys| keys.axes() == axes);
                    Some(listed.cloned().unwrap_or_else(|| Arc::new(KeyAxis::with_axes(axes))))
                }
                None => spec.keys.clone(),
            };
            let space = Arc::new(PartitionSpace::new(spec.time.clone(), keys));
            Asset {
                spec: spec.clone(),
                space,
                lineage_version: String::new(),
                unlisted_keys: None,
                inputs: Vec::new(),
                outputs: Vec::new(),
            }
        };
        let mut assets: Vec<Asset> = project.specs.iter().map(unlinked_asset).collect();
        let ids: HashMap<String, AssetId> =
            assets.iter().enumerate().map(|(id, asset)| (asset.spec.name.clone(), id)).collect();
        let mut edges = Vec::new();
        for (downstream, spec) in project.specs.iter().enumerate() {
            for input in &spec.depends_on {
                let upstream = ids[&input.asset];
                assets[downstream].inputs.push(edges.len());
                assets[upstream].outputs.push(edges.len());
                let Dependency { time, all_keys, key_mapping, stales, .. } = input.clone();
                let keys = KeyJoin::new(
                    &key_mapping,
                    all_keys,
                    &assets[downstream].space,
                    &assets[upstream].space,
                );
                edges.push(Edge {
                    upstream,
                    downstream,
                    time,
                    all_keys,
                    key_mapping,
                    keys,
                    stales,
                });
            }
        }
        let mut catalog = Self { project, assets, edges, ids };
        let lineages = catalog.hash_lineages(|spec| (&spec.name, spec.version.clone()));
        for (asset, lineage) in catalog.assets.iter_mut().zip(lineages) {
            asset.lineage_version = lineage;
        }
        catalog.note_unlisted_keys();
        catalog
    }

    /// A listing with no keys is never stored, so an asset that has none has never been listed.
    fn note_unlisted_keys(&mut self) {
        for id in 0..self.assets.len() {
            let asset = &self.assets[id];
            if asset.spec.keys_from.is_some() && asset.space.lane_count() == 0 {
                for reader in self.lineage(&[id], Direction::Down) {
                    self.assets[reader].unlisted_keys = Some(id);
                }
            }
        }
    }

    pub fn id_of(&self, name: &str) -> Option<AssetId> {
        self.ids.get(name).copied()
    }

    /// Like [`Catalog::id_of`], but an unknown name is an error that suggests a known one.
    pub fn find(&self, name: &str) -> Result<AssetId> {
        self.id_of(name)
            .ok_or_else(|| unknown_asset(name, self.assets.iter().map(|asset| &*asset.spec.name)))
    }

    /// The edges along which `asset` reads.
    pub fn inputs(&self, asset: AssetId) -> impl Iterator<Item = &Edge> {
        self.assets[asset].inputs.iter().map(|edge| &self.edges[*edge])
    }

    /// The edges along which staleness reaches `asset`.
    pub fn staling_inputs(&self, asset: AssetId) -> impl Iterator<Item = &Edge> {
        self.inputs(asset).filter(|edge| edge.stales)
    }

    /// The edges to those inputs that have to be materialized before `asset` can be built.
    pub fn needed_inputs(&self, asset: AssetId) -> impl Iterator<Item = &Edge> {
        self.inputs(asset).filter(|edge| !self.assets[edge.upstream].spec.never_blocks)
    }

    /// The edges along which `asset` is read.
    pub fn outputs(&self, asset: AssetId) -> impl Iterator<Item = &Edge> {
        self.assets[asset].outputs.iter().map(|edge| &self.edges[*edge])
    }

    /// The edges along which a change to `asset` makes its readers stale.
    pub fn staling_outputs(&self, asset: AssetId) -> impl Iterator<Item = &Edge> {
        self.outputs(asset).filter(|edge| edge.stales)
    }

    /// The edges that lead from `asset` in `direction`.
    pub fn edges(&self, asset: AssetId, direction: Direction) -> impl Iterator<Item = &Edge> {
        let edges = match direction {
            Direction::Up => &self.assets[asset].inputs,
            Direction::Down => &self.assets[asset].outputs,
        };
        edges.iter().map(|edge| &self.edges[*edge])
    }

    /// `assets` and all that lies in `direction` from them, in dependency order.
    pub fn lineage(&self, assets: &[AssetId], direction: Direction) -> Vec<AssetId> {
        let mut found = BTreeSet::new();
        let mut to_visit = assets.to_vec();
        while let Some(asset) = to_visit.pop() {
            if found.insert(asset) {
                to_visit.extend(self.edges(asset, direction).map(|edge| edge.towards(direction)));
            }
        }
        found.into_iter().collect()
    }
}

impl Edge {
    /// Whether each partition reads the one before it in its own lane.
    pub fn is_chain(&self) -> bool {
        self.upstream == self.downstream
            && self.time.reads_previous_step()
            && self.key_mapping.is_empty()
    }

    /// The end from which a walk in `direction` sets out.
    pub fn away_from(&self, direction: Direction) -> AssetId {
        match direction {
            Direction::Up => self.downstream,
            Direction::Down => self.upstream,
        }
    }

    /// The end at which a walk in `direction` arrives.
    pub fn towards(&self, direction: Direction) -> AssetId {
        match direction {
            Direction::Up => self.upstream,
            Direction::Down => self.downstream,
        }
    }
}

fn unknown_asset<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> Error {
    let hint = crate::text::suggest(name, known);
    Error::not_found(format!("there is no asset `{}`; {hint}", words::shorten(name, 80)))
}

#[cfg(test)]
pub mod testing;
#[cfg(test)]
mod tests;
