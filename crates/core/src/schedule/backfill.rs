//! A launched plan, and its progress.
//!
//! The store keeps progress as a log of entries, each of which assigns a phase to some partitions.
//! Another process catches up by replaying the entries that it has not seen. Since an entry assigns
//! a phase and does not describe a step, the log can be replaced by a summary at any time.

use std::collections::{BTreeMap, HashMap};

use infill_wire as wire;
use infill_wire::{BackfillId, BackfillState, Counts, Estimate, Pause, Result, Settings};
use serde::{Deserialize, Serialize};

use super::readiness::Readiness;
use super::{AssetWork, Phase, ProgressEntry, StoredAssetPlan};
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
pub struct LaunchRecord {
    /// The planned assets, in dependency order.
    pub assets: Vec<String>,
    /// The selection, as it was typed.
    pub partitions: String,
    /// The parameters that the request set, without the assets' defaults.
    pub params: BTreeMap<String, String>,
    #[serde(flatten)]
    pub options: wire::LaunchOptions,
    /// The assets that its trial leaves out.
    #[serde(rename = "untried")]
    pub left_out_of_trial: Vec<String>,
    pub created_by: String,
    pub created_at: UnixMillis,
}

/// The state of a backfill as a whole, which changes as it runs. It is stored as JSON.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct BackfillProgress {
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
    /// Absent unless it builds aside.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stage: Option<super::StageRecord>,
}

/// A launched plan, with the phase that each of its partitions has reached.
#[derive(Clone, Debug)]
pub struct Backfill {
    pub id: BackfillId,
    pub state: BackfillState,
    pub launch_record: LaunchRecord,
    pub progress: BackfillProgress,
    /// The work on each asset, in dependency order as of the launch. A `work_index` is a position
    /// in this list.
    pub asset_work: Vec<AssetWork>,
    /// What the store needs to create the backfill. It is present from the launch until the first
    /// save.
    pub unsaved_launch: Option<UnsavedLaunch>,
    /// Whether it has changed since it was last saved.
    pub is_unsaved: bool,
    /// Has only the assets whose work the configuration still matches.
    pub(super) work_index_by_asset: HashMap<AssetId, usize>,
    /// The partitions that are pending, waiting for another attempt, or running.
    pub(super) unfinished: AssetSets,
    pub(super) readiness: Readiness,
    work_index_by_name: HashMap<String, usize>,
    /// The sum over its assets, which is kept because it is needed after every run.
    pub(super) totals: super::asset_work::PhaseTotals,
}

/// What is written once, when a backfill is first saved.
#[derive(Clone, Debug)]
pub struct UnsavedLaunch {
    /// The plan for each asset, in the order of the backfill's work.
    pub planned: Vec<StoredAssetPlan>,
    pub digest: String,
    /// Tells a repeat of the request that launched it from a different one.
    pub request_hash: String,
    pub idempotency_key: Option<String>,
}

/// The progress that a backfill has made since it was last saved.
pub struct UnsavedProgress {
    /// An entry for each asset that has moved, with that asset's name.
    pub entries: Vec<(String, ProgressEntry)>,
    /// The entries describe every partition, and so replace all the earlier ones.
    pub is_summary: bool,
}

impl Backfill {
    /// Puts a backfill together, at its launch or from the store. No partition has a phase yet.
    pub fn new(
        graph: &Graph,
        id: BackfillId,
        state: BackfillState,
        launch_record: LaunchRecord,
        progress: BackfillProgress,
        mut asset_work: Vec<AssetWork>,
    ) -> Self {
        asset_work.sort_by_cached_key(|work| {
            launch_record.assets.iter().position(|name| *name == work.name)
        });
        let in_catalog =
            asset_work.iter().enumerate().filter_map(|(index, work)| Some((work.asset?, index)));
        let work_index_by_asset: HashMap<AssetId, usize> = in_catalog.collect();
        // The cuts between runs are not stored, since they follow from the plan.
        let planned = work_index_by_asset
            .iter()
            .map(|(asset, index)| (*asset, asset_work[*index].planned.clone()));
        let size = |asset: AssetId| asset_work[work_index_by_asset[&asset]].batching.size;
        for (asset, batching) in Batching::for_plan(graph, &planned.collect(), size) {
            asset_work[work_index_by_asset[&asset]].batching = batching;
        }
        Self {
            id,
            state,
            launch_record,
            progress,
            work_index_by_name: asset_work.iter().map(|work| work.name.clone()).zip(0..).collect(),
            totals: Default::default(),
            asset_work,
            unsaved_launch: None,
            is_unsaved: false,
            work_index_by_asset,
            unfinished: AssetSets::default(),
            readiness: Readiness::default(),
        }
    }

    /// The work on an asset, if there is any and the configuration still matches it.
    pub fn work_on(&self, asset: AssetId) -> Option<&AssetWork> {
        self.work_index_by_asset.get(&asset).map(|index| &self.asset_work[*index])
    }

    /// The index of the work on the asset with this name, whether or not the configuration has it.
    pub fn work_index_of(&self, name: &str) -> Option<usize> {
        self.work_index_by_name.get(name).copied()
    }

    /// The assets whose work the configuration still matches.
    pub fn assets(&self) -> impl Iterator<Item = AssetId> {
        self.asset_work.iter().filter_map(|work| work.asset)
    }

    /// How many partitions are at each phase, over all its assets.
    pub fn counts(&self) -> Counts {
        self.totals.counts()
    }

    /// The partitions that are pending, waiting for another attempt, or running.
    pub fn unfinished(&self) -> &AssetSets {
        &self.unfinished
    }

    /// The partitions at `phase` of the assets that the configuration still has.
    pub fn at(&self, phase: Phase) -> AssetSets {
        self.asset_work
            .iter()
            .filter_map(|work| Some((work.asset?, work.at(phase).clone())))
            .collect()
    }

    /// The backfill as the API shows it.
    pub fn summary(&self) -> wire::Backfill {
        let progress = BackfillProgress { counts: self.counts(), ..self.progress.clone() };
        progress.summary(Some(self.id), self.state, &self.launch_record)
    }

    /// The time and cost of the partitions that have yet to start, if `settings` are the only limit.
    pub(super) fn estimate_under(&self, graph: &Graph, settings: &Settings) -> Estimate {
        let workload = |work: &AssetWork| {
            let queued = work.queued();
            let (partitions, runs) = (queued.len(), work.batching.count_runs(&queued));
            Some(Workload {
                asset: work.asset?,
                partitions,
                runs,
                usage: work.usage_for_estimates(),
            })
        };
        let workloads: Vec<Workload> = self.asset_work.iter().filter_map(workload).collect();
        plan::estimate(graph, &workloads, settings)
    }

    /// Moves partitions of one asset to `phase`, and notes that the store has to be told.
    pub(super) fn assign(&mut self, work_index: usize, set: &PartitionSet, phase: Phase) {
        if !set.is_empty() {
            self.asset_work[work_index].unsaved.add(set);
            self.is_unsaved = true;
            self.apply_phase(work_index, set, phase);
        }
    }

    pub(super) fn assign_all(&mut self, sets: &AssetSets, phase: Phase) {
        for (asset, set) in sets.iter() {
            self.assign(self.work_index_by_asset[&asset], set, phase);
        }
    }

    /// Blocks all queued work that depends on `holes`, and those of the holes that are queued
    /// themselves. Running partitions are left to finish.
    pub(super) fn block_with_dependants(&mut self, graph: &Graph, holes: AssetSets) {
        let queued = |asset: AssetId, set: &PartitionSet| match self.work_on(asset) {
            Some(work) => {
                set.intersection(self.unfinished.get(asset)).difference(work.at(Phase::Running))
            }
            None => PartitionSet::default(),
        };
        let reached =
            graph.spread(holes, Direction::Down, |edge, set| queued(edge.downstream, &set));
        self.assign_all(&reached.map(queued), Phase::Blocked);
    }

    /// Applies an entry of the log that is already in the store.
    pub fn replay(&mut self, asset: &str, entry: &ProgressEntry) -> Result<()> {
        let Some(work_index) = self.work_index_of(asset) else { return Ok(()) };
        for (phase, set) in self.asset_work[work_index].read_entry(entry)? {
            self.apply_phase(work_index, &set, phase);
        }
        Ok(())
    }

    /// Hands over the entries to append to the log, or a summary to replace it if the backfill has
    /// ended or the log has grown long. The caller must save them.
    pub fn take_unsaved_progress(&mut self) -> UnsavedProgress {
        let has_more_than = |needed: usize| self.progress.entries > needed + SPARE_ENTRIES;
        // Each asset needs a span at least, and the first test spares counting them after every run.
        let is_summary = self.state.has_ended()
            || (has_more_than(self.asset_work.len())
                && has_more_than(self.asset_work.iter().map(AssetWork::span_count).sum()));
        if is_summary {
            self.progress.entries = 0;
            self.asset_work.iter_mut().for_each(|work| work.unsaved = work.planned.clone());
        }
        let entry =
            |work: &mut AssetWork| work.take_entry().map(|entry| (work.name.clone(), entry));
        let entries: Vec<_> = self
            .asset_work
            .iter_mut()
            .filter(|work| !work.unsaved.is_empty())
            .filter_map(entry)
            .collect();
        self.progress.entries += entries.len();
        self.progress.counts = self.counts();
        UnsavedProgress { entries, is_summary }
    }
}

impl BackfillProgress {
    /// The backfill as the API shows it, with the counts as of the last save.
    pub fn summary(
        self,
        id: Option<BackfillId>,
        state: BackfillState,
        launch_record: &LaunchRecord,
    ) -> wire::Backfill {
        wire::Backfill {
            id,
            state,
            counts: self.counts,
            assets: launch_record.assets.clone(),
            partitions: launch_record.partitions.clone(),
            params: launch_record.params.clone(),
            options: launch_record.options.clone(),
            settings: self.settings,
            pause: self.pause,
            stage: self.stage.as_ref().map(super::StageRecord::status),
            spend: self.spend,
            created_by: launch_record.created_by.clone(),
            created_at: time::format_utc(launch_record.created_at.seconds()),
            ended_at: self.ended_at.map(|at| time::format_utc(at.seconds())),
        }
    }
}
