//! A launched plan, and its progress.
//!
//! The store keeps progress as a log of entries, each of which assigns a stage to some partitions.
//! Another process catches up by replaying the entries that it has not seen. Since an entry assigns
//! a stage and does not describe a step, the log can be replaced by a summary at any time.

use std::collections::{BTreeMap, HashMap};

use infill_wire as wire;
use infill_wire::{BackfillId, BackfillState, Counts, Estimate, Pause, Result, Settings};
use serde::{Deserialize, Serialize};

use super::readiness::Readiness;
use super::{Entry, Part, Planned, Stage};
use crate::catalog::{AssetId, AssetSets, Direction, Graph};
use crate::partition::PartitionSet;
use crate::plan::{self, Batching, Workload};
use crate::status::Revision;
use crate::time::{self, UnixMillis};

/// The log of progress is replaced by a summary once it has this many more entries than the summary
/// would have spans.
const SPARE_ENTRIES: usize = 500;

/// What was asked for at the launch, and by whom. It is stored as JSON, and never changes.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
// RENAME: LaunchRecord
pub struct Origin {
    /// The planned assets, in dependency order.
    pub assets: Vec<String>,
    /// The selection, as it was typed.
    pub partitions: String,
    /// The parameters that the request set, without the assets' defaults.
    pub params: BTreeMap<String, String>,
    pub ignore_upstream: bool,
    pub keep_downstream: bool,
    pub full_refresh: bool,
    /// The assets that its trial leaves out.
    #[serde(rename = "untried")]
    pub left_out_of_trial: Vec<String>,
    pub created_by: String,
    pub created_at: UnixMillis,
}

/// The state of a backfill as a whole, which changes as it runs. It is stored as JSON.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
// RENAME: BackfillProgress
pub struct Standing {
    pub settings: Settings,
    /// Why it is paused, for as long as it is.
    pub pause: Option<Pause>,
    /// The counts as of the last save, so that a list of backfills need not replay any log.
    /// [`Backfill::counts`] has the present ones.
    pub counts: Counts,
    /// What its runs have cost so far.
    pub spend: f64,
    /// Whether only its trial's partitions may start. The resume after the trial clears this.
    pub in_trial: bool,
    pub failures_in_a_row: u32,
    /// When it last started a run, which its rate limit counts from.
    pub last_started_at: Option<UnixMillis>,
    /// When it was launched or last started a run. Of backfills that are otherwise equal, the one
    /// with the earliest gets the next free slot.
    pub last_turn: Revision,
    pub ended_at: Option<UnixMillis>,
    /// How many progress entries the store holds.
    pub entries: usize,
}

/// A launched plan, with the stage that each of its partitions has reached.
#[derive(Clone, Debug)]
pub struct Backfill {
    pub id: BackfillId,
    pub state: BackfillState,
    // RENAME: launch_record
    pub origin: Origin,
    // RENAME: progress
    pub standing: Standing,
    /// The work on each asset, in dependency order as of the launch. A `work_index` is a position
    /// in this list.
    // RENAME: asset_work
    pub parts: Vec<Part>,
    /// What the store needs to create the backfill. It is present from the launch until the first
    /// save.
    // RENAME: unsaved_launch
    pub launch: Option<Launched>,
    /// Whether it has changed since it was last saved.
    pub is_unsaved: bool,
    /// Has only the assets whose work the configuration still matches.
    pub(super) work_index_by_asset: HashMap<AssetId, usize>,
    /// The partitions that are pending, waiting for another attempt, or running.
    pub(super) unfinished: AssetSets,
    pub(super) readiness: Readiness,
}

/// What is written once, when a backfill is first saved.
#[derive(Clone, Debug)]
// RENAME: UnsavedLaunch
pub struct Launched {
    /// The plan for each asset, in the order of the backfill's work.
    pub planned: Vec<Planned>,
    pub digest: String,
    /// Tells a repeat of the request that launched it from a different one.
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
    /// Puts a backfill together, at its launch or from the store. No partition has a stage yet.
    pub fn new(
        graph: &Graph,
        id: BackfillId,
        state: BackfillState,
        origin: Origin,
        standing: Standing,
        mut parts: Vec<Part>,
    ) -> Self {
        parts.sort_by_cached_key(|work| origin.assets.iter().position(|name| *name == work.name));
        let in_catalog =
            parts.iter().enumerate().filter_map(|(index, work)| Some((work.asset?, index)));
        let work_index_by_asset: HashMap<AssetId, usize> = in_catalog.collect();
        // The cuts between runs are not stored, since they follow from the plan.
        let planned = work_index_by_asset
            .iter()
            .map(|(asset, index)| (*asset, parts[*index].planned.clone()));
        let size = |asset: AssetId| parts[work_index_by_asset[&asset]].batching.size;
        for (asset, batching) in Batching::for_plan(graph, &planned.collect(), size) {
            parts[work_index_by_asset[&asset]].batching = batching;
        }
        Self {
            id,
            state,
            origin,
            standing,
            parts,
            launch: None,
            is_unsaved: false,
            work_index_by_asset,
            unfinished: AssetSets::default(),
            readiness: Readiness::default(),
        }
    }

    /// The work on an asset, if there is any and the configuration still matches it.
    // RENAME: work_on
    pub fn part_of(&self, asset: AssetId) -> Option<&Part> {
        self.work_index_by_asset.get(&asset).map(|index| &self.parts[*index])
    }

    /// The index of the work on the asset with this name, whether or not the configuration has it.
    // RENAME: work_index_of
    pub fn part_named(&self, name: &str) -> Option<usize> {
        self.parts.iter().position(|work| work.name == name)
    }

    /// The assets whose work the configuration still matches.
    pub fn assets(&self) -> impl Iterator<Item = AssetId> {
        self.parts.iter().filter_map(|work| work.asset)
    }

    /// How many partitions are at each stage, over all its assets.
    pub fn counts(&self) -> Counts {
        self.parts.iter().map(Part::counts).sum()
    }

    /// The partitions that are pending, waiting for another attempt, or running.
    pub fn unfinished(&self) -> &AssetSets {
        &self.unfinished
    }

    /// The partitions at `stage` of the assets that the configuration still has.
    pub fn at(&self, stage: Stage) -> AssetSets {
        self.parts.iter().filter_map(|work| Some((work.asset?, work.at(stage).clone()))).collect()
    }

    /// The backfill as the API shows it.
    pub fn summary(&self) -> wire::Backfill {
        let standing = Standing { counts: self.counts(), ..self.standing.clone() };
        standing.summary(Some(self.id), self.state, &self.origin)
    }

    /// The time and cost of the partitions that have yet to start.
    pub fn estimate(&self, graph: &Graph) -> Estimate {
        let workload = |work: &Part| {
            let queued = work.queued();
            let (partitions, runs) = (queued.len(), work.batching.count_runs(&queued));
            Some(Workload {
                asset: work.asset?,
                partitions,
                runs,
                usage: work.usage_for_estimates(),
            })
        };
        let workloads: Vec<Workload> = self.parts.iter().filter_map(workload).collect();
        plan::estimate(graph, &workloads, &self.standing.settings)
    }

    /// Moves partitions of one asset to `stage`, and notes that the store has to be told.
    pub(super) fn assign(&mut self, work_index: usize, set: &PartitionSet, stage: Stage) {
        if !set.is_empty() {
            self.parts[work_index].unsaved.add(set);
            self.is_unsaved = true;
            self.apply_stage(work_index, set, stage);
        }
    }

    pub(super) fn assign_all(&mut self, sets: &AssetSets, stage: Stage) {
        for (asset, set) in sets.iter() {
            self.assign(self.work_index_by_asset[&asset], set, stage);
        }
    }

    /// Blocks all queued work that depends on `holes`, and those of the holes that are queued
    /// themselves. Running partitions are left to finish.
    pub(super) fn block_with_dependants(&mut self, graph: &Graph, holes: AssetSets) {
        let queued = |asset: AssetId, set: &PartitionSet| match self.part_of(asset) {
            Some(work) => {
                set.intersection(self.unfinished.get(asset)).difference(work.at(Stage::Running))
            }
            None => PartitionSet::default(),
        };
        let reached =
            graph.spread(holes, Direction::Down, |edge, set| queued(edge.downstream, &set));
        self.assign_all(&reached.map(queued), Stage::Blocked);
    }

    /// Applies an entry of the log that is already in the store.
    pub fn replay(&mut self, asset: &str, entry: &Entry) -> Result<()> {
        let Some(work_index) = self.part_named(asset) else { return Ok(()) };
        for (stage, set) in self.parts[work_index].read_entry(entry)? {
            self.apply_stage(work_index, &set, stage);
        }
        Ok(())
    }

    /// Hands over the entries to append to the log, or a summary to replace it if the backfill has
    /// ended or the log has grown long. The caller must save them.
    // RENAME: take_unsaved_progress
    pub fn take_entries(&mut self) -> UnsavedProgress {
        let needed: usize = self.parts.iter().map(Part::span_count).sum();
        let is_summary = self.state.has_ended() || self.standing.entries > needed + SPARE_ENTRIES;
        if is_summary {
            self.standing.entries = 0;
            self.parts.iter_mut().for_each(|work| work.unsaved = work.planned.clone());
        }
        let entry = |work: &mut Part| work.take_entry().map(|entry| (work.name.clone(), entry));
        let entries: Vec<_> = self.parts.iter_mut().filter_map(entry).collect();
        self.standing.entries += entries.len();
        self.standing.counts = self.counts();
        UnsavedProgress { entries, is_summary }
    }
}

impl Standing {
    /// The backfill as the API shows it, with the counts as of the last save.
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
