//! A project as a validated graph of assets, and the mappings between their partitions.

mod builder;
mod choose;
mod command;
mod cycles;
pub mod dbt;
mod graph;
mod lineage_versions;
mod params;
mod placement;
mod sets;
mod spec;
pub mod template;

use std::collections::HashMap;
use std::sync::Arc;

pub use builder::*;
pub use choose::{Chosen, match_names};
pub use command::Command;
pub use cycles::{Flow, Loop, order};
pub use graph::{Direction, Graph};
use infill_wire::{Error, Result, words};
pub use params::{Param, ParamType, Params};
pub use placement::Placement;
pub use sets::AssetSets;
pub use spec::{
    AssetSpec, CodeFile, Dependency, Occasion, Offsets, ProjectSpec, Subscription, check_size,
};
pub use template::{Escape, Template, param_variable, render};

use crate::partition::{KeyAxis, Space};

/// An asset's place in dependency order. It means nothing outside one [`Catalog`].
pub type AssetId = usize;

/// The stored output of each asset's `keys_from`.
pub type KeyLists = HashMap<String, Arc<KeyAxis>>;

/// A configuration joined with its stored keys.
#[derive(Debug)]
pub struct Catalog {
    pub project: Arc<ProjectSpec>,
    pub assets: Vec<Asset>,
    edges: Vec<Edge>,
    ids: HashMap<String, AssetId>,
}

#[derive(Clone, Debug)]
pub struct Asset {
    pub spec: Arc<AssetSpec>,
    pub space: Arc<Space>,
    /// Equal in two processes only if they agree on its code and on that of all its inputs.
    pub lineage_version: String,
    inputs: Vec<usize>,
    outputs: Vec<usize>,
}

#[derive(Debug)]
pub struct Edge {
    pub upstream: AssetId,
    pub downstream: AssetId,
    pub offsets: Offsets,
    pub all_keys: bool,
    pub stales: bool,
}

impl Catalog {
    pub fn new(project: Arc<ProjectSpec>, key_lists: &KeyLists) -> Self {
        let asset = |spec: &Arc<AssetSpec>| {
            let keys = match &spec.keys_from {
                Some(_) => Some(key_lists.get(&spec.name).cloned().unwrap_or_default()),
                None => spec.keys.clone(),
            };
            let space = Arc::new(Space { time: spec.time.clone(), keys });
            Asset {
                spec: spec.clone(),
                space,
                lineage_version: String::new(),
                inputs: Vec::new(),
                outputs: Vec::new(),
            }
        };
        let mut assets: Vec<Asset> = project.specs.iter().map(asset).collect();
        let ids: HashMap<String, AssetId> =
            assets.iter().enumerate().map(|(id, asset)| (asset.spec.name.clone(), id)).collect();
        let mut edges = Vec::new();
        for (downstream, spec) in project.specs.iter().enumerate() {
            for input in &spec.depends_on {
                let upstream = ids[&input.asset];
                assets[downstream].inputs.push(edges.len());
                assets[upstream].outputs.push(edges.len());
                let (offsets, all_keys, stales) = (input.offsets, input.all_keys, input.stales);
                edges.push(Edge { upstream, downstream, offsets, all_keys, stales });
            }
        }
        let mut catalog = Self { project, assets, edges, ids };
        catalog.hash_lineages();
        catalog
    }

    pub fn id_of(&self, name: &str) -> Option<AssetId> {
        self.ids.get(name).copied()
    }

    pub fn find(&self, name: &str) -> Result<AssetId> {
        self.id_of(name)
            .ok_or_else(|| unknown_asset(name, self.assets.iter().map(|it| &*it.spec.name)))
    }

    pub fn inputs(&self, asset: AssetId) -> impl Iterator<Item = &Edge> {
        self.assets[asset].inputs.iter().map(|edge| &self.edges[*edge])
    }

    /// The inputs that have to be materialized first.
    pub fn needed_inputs(&self, asset: AssetId) -> impl Iterator<Item = &Edge> {
        self.inputs(asset).filter(|edge| !self.assets[edge.upstream].spec.never_blocks)
    }

    pub fn outputs(&self, asset: AssetId) -> impl Iterator<Item = &Edge> {
        self.assets[asset].outputs.iter().map(|edge| &self.edges[*edge])
    }

    pub fn edges(&self, asset: AssetId, direction: Direction) -> impl Iterator<Item = &Edge> {
        let edges = match direction {
            Direction::Up => &self.assets[asset].inputs,
            Direction::Down => &self.assets[asset].outputs,
        };
        edges.iter().map(|edge| &self.edges[*edge])
    }

    /// `assets` and all that lies in `direction` from them, in dependency order.
    pub fn lineage(&self, assets: &[AssetId], direction: Direction) -> Vec<AssetId> {
        let mut found = std::collections::BTreeSet::new();
        let mut next = assets.to_vec();
        while let Some(asset) = next.pop() {
            if found.insert(asset) {
                next.extend(self.edges(asset, direction).map(|edge| edge.towards(direction)));
            }
        }
        found.into_iter().collect()
    }
}

impl Edge {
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
