//! A launched plan and its progress.

use std::collections::{BTreeMap, HashMap};

use infill_wire as wire;
use infill_wire::{BackfillId, BackfillState, Counts, Estimate, Pause, Result, Settings};
use serde::{Deserialize, Serialize};

use super::readiness::Readiness;
use super::{Entry, Part, Planned, Stage};
use crate::catalog::{AssetId, AssetSets, Direction, Graph};
use crate::partition::PartitionSet;
use crate::plan::{
    Batching, Load, {self},
};
use crate::status::Revision;
use crate::time;
use crate::time::UnixMillis;

/// Entries beyond those that a summary would need, before they are replaced by one.
const SPARE_ENTRIES: usize = 500;

/// What never changes after the launch.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Origin {
    pub assets: Vec<String>,
    pub partitions: String,
    pub params: BTreeMap<String, String>,
    pub ignore_upstream: bool,
    pub keep_downstream: bool,
    pub full_refresh: bool,
    /// The assets that its trial leaves out.
    pub untried: Vec<String>,
    pub created_by: String,
    pub created_at: UnixMillis,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Standing {
    pub settings: Settings,
    pub pause: Option<Pause>,
    pub counts: Counts,
    pub spend: f64,
    pub in_trial: bool,
    pub failures_in_a_row: u32,
    pub last_started_at: Option<UnixMillis>,
    /// When it was launched or last started a run. Among equals, the lowest goes next.
    pub last_turn: Revision,
    pub ended_at: Option<UnixMillis>,
    /// How many progress entries the store holds.
    pub entries: usize,
}

#[derive(Clone, Debug)]
pub struct Backfill {
    pub id: BackfillId,
    pub state: BackfillState,
    pub origin: Origin,
    pub standing: Standing,
    /// In dependency order as of the launch.
    pub parts: Vec<Part>,
    /// Present from the launch until it is first saved.
    pub launch: Option<Launched>,
    pub is_unsaved: bool,
    pub(super) part_by_asset: HashMap<AssetId, usize>,
    /// Pending, waiting for another attempt, or running.
    pub(super) unfinished: AssetSets,
    pub(super) readiness: Readiness,
}

#[derive(Clone, Debug)]
pub struct Launched {
    pub planned: Vec<Planned>,
    pub digest: String,
    pub request_hash: String,
    pub idempotency_key: Option<String>,
}

/// The progress that a backfill has made since it was last saved.
pub struct UnsavedProgress {
    /// An entry for each asset that has moved, with that asset's name.
    pub entries: Vec<(String, Entry)>,
    /// The entries describe every partition, and so replace all the earlier ones.
    pub is_summary: bool,
}

impl Backfill {
    pub fn new(
        graph: &Graph,
        id: BackfillId,
        state: BackfillState,
        origin: Origin,
        standing: Standing,
        mut parts: Vec<Part>,
    ) -> Self {
        parts.sort_by_cached_key(|part| origin.assets.iter().position(|name| *name == part.name));
        let attached =
            parts.iter().enumerate().filter_map(|(index, part)| Some((part.asset?, index)));
        let part_by_asset: HashMap<AssetId, usize> = attached.collect();
        let planned =
            part_by_asset.iter().map(|(asset, index)| (*asset, parts[*index].planned.clone()));
        let size = |asset: AssetId| parts[part_by_asset[&asset]].batching.size;
        for (asset, batching) in Batching::for_plan(graph, &planned.collect(), size) {
            parts[part_by_asset[&asset]].batching = batching;
        }
        Self {
            id,
            state,
            origin,
            standing,
            parts,
            launch: None,
            is_unsaved: false,
            part_by_asset,
            unfinished: AssetSets::default(),
            readiness: Readiness::default(),
        }
    }

    pub fn part_of(&self, asset: AssetId) -> Option<&Part> {
        self.part_by_asset.get(&asset).map(|index| &self.parts[*index])
    }

    pub fn part_named(&self, name: &str) -> Option<usize> {
        self.parts.iter().position(|part| part.name == name)
    }

    pub fn assets(&self) -> impl Iterator<Item = AssetId> {
        self.parts.iter().filter_map(|part| part.asset)
    }

    pub fn counts(&self) -> Counts {
        self.parts.iter().map(Part::counts).sum()
    }

    pub fn unfinished(&self) -> &AssetSets {
        &self.unfinished
    }

    /// The partitions at `stage` of the assets that the configuration still has.
    pub fn at(&self, stage: Stage) -> AssetSets {
        self.parts.iter().filter_map(|part| Some((part.asset?, part.at(stage).clone()))).collect()
    }

    pub fn summary(&self) -> wire::Backfill {
        let standing = Standing { counts: self.counts(), ..self.standing.clone() };
        standing.summary(Some(self.id), self.state, &self.origin)
    }

    /// For the partitions that have yet to start.
    pub fn estimate(&self, graph: &Graph) -> Estimate {
        let load = |part: &Part| {
            let queued = part.queued();
            let (partitions, runs) = (queued.len(), part.batching.count_runs(&queued));
            Some(Load { asset: part.asset?, partitions, runs, usage: part.best_usage() })
        };
        let loads: Vec<Load> = self.parts.iter().filter_map(load).collect();
        plan::estimate(graph, &loads, &self.standing.settings)
    }

    pub(super) fn assign(&mut self, part: usize, set: &PartitionSet, stage: Stage) {
        if !set.is_empty() {
            self.parts[part].unsaved.add(set);
            self.is_unsaved = true;
            self.follow(part, set, stage);
        }
    }

    pub(super) fn assign_all(&mut self, sets: &AssetSets, stage: Stage) {
        for (asset, set) in sets.iter() {
            self.assign(self.part_by_asset[&asset], set, stage);
        }
    }

    /// Blocks all queued work that depends on `holes`, and the holes themselves where queued.
    pub(super) fn block_from(&mut self, graph: &Graph, holes: AssetSets) {
        let queued = |asset: AssetId, set: &PartitionSet| match self.part_of(asset) {
            Some(part) => {
                set.intersection(self.unfinished.get(asset)).difference(part.at(Stage::Running))
            }
            None => PartitionSet::default(),
        };
        let reached =
            graph.spread(holes, Direction::Down, |edge, set| queued(edge.downstream, &set));
        self.assign_all(&reached.map(queued), Stage::Blocked);
    }

    /// Applies a change that is already in the store.
    pub fn replay(&mut self, asset: &str, entry: &Entry) -> Result<()> {
        let Some(part) = self.part_named(asset) else { return Ok(()) };
        for (stage, set) in self.parts[part].read_entry(entry)? {
            self.follow(part, &set, stage);
        }
        Ok(())
    }

    pub fn take_entries(&mut self) -> UnsavedProgress {
        let needed: usize = self.parts.iter().map(Part::span_count).sum();
        let is_summary = self.state.has_ended() || self.standing.entries > needed + SPARE_ENTRIES;
        if is_summary {
            self.standing.entries = 0;
            self.parts.iter_mut().for_each(|part| part.unsaved = part.planned.clone());
        }
        let entry = |part: &mut Part| Some((part.take_entry()?, part.name.clone()));
        let entries: Vec<_> =
            self.parts.iter_mut().filter_map(entry).map(|(it, name)| (name, it)).collect();
        self.standing.entries += entries.len();
        self.standing.counts = self.counts();
        UnsavedProgress { entries, is_summary }
    }
}

impl Standing {
    pub fn summary(
        self,
        id: Option<BackfillId>,
        state: BackfillState,
        origin: &Origin,
    ) -> wire::Backfill {
        wire::Backfill {
            id,
            state,
            counts: self.counts,
            assets: origin.assets.clone(),
            partitions: origin.partitions.clone(),
            params: origin.params.clone(),
            settings: self.settings,
            pause: self.pause,
            spend: self.spend,
            created_by: origin.created_by.clone(),
            created_at: time::utc(origin.created_at.seconds()),
            ended_at: self.ended_at.map(|at| time::utc(at.seconds())),
        }
    }
}
