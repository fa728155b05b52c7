//! Tracks which pending partitions are ready, which means that the backfill has finished with all
//! their inputs.
//!
//! It is worked out in full once. After that only the readers of what has just finished are looked
//! at, so the cost of a run does not grow with the size of its backfill.

use std::collections::BTreeMap;

use super::frontier::ReadySet;
use super::{Backfill, Phase};
use crate::catalog::{AssetId, AssetSets, Edge, Graph};
use crate::partition::PartitionSet;

const LAST_SPANS_TRIED: usize = 16;

/// One backfill's ready partitions. This is never stored, and can be dropped at any time.
#[derive(Clone, Debug, Default)]
pub(super) struct Readiness {
    /// The pending partitions with no unfinished input, as of the last update.
    /// An asset with none has no entry.
    pub ready: BTreeMap<AssetId, ReadySet>,
    /// The order that `ready` is kept in.
    newest_first: bool,
    /// The ready partitions that have not yet been checked for whether they can be skipped.
    pub newly_ready: AssetSets,
    /// Whether some of the work does not exist yet, because this clock is behind the one that
    /// planned it. Nothing starts until it has caught up.
    pub is_early: bool,
    /// If false, the next update starts from all the pending partitions.
    is_computed: bool,
    /// What has finished since the last update, so that its readers may be ready.
    finished: AssetSets,
    /// What has gone back to pending since the last update.
    requeued: AssetSets,
}

impl Readiness {
    pub fn ready_of(&self, asset: AssetId) -> &PartitionSet {
        static NOTHING: std::sync::LazyLock<PartitionSet> =
            std::sync::LazyLock::new(PartitionSet::default);
        self.ready.get(&asset).map_or(&NOTHING, ReadySet::partitions)
    }
}

/// Takes out of `readers` those that read any of `unfinished` along `edge`.
fn remove_waiting(
    graph: &Graph,
    edge: &Edge,
    readers: &mut PartitionSet,
    unfinished: &PartitionSet,
) {
    // A reader without keys may read 50,000, and is asked about after each. The last key is the last to be built, so it
    // usually settles the matter.
    if graph.asset(edge.downstream).space.keys.is_none() {
        let last_spans = unfinished.spans().rev().take(LAST_SPANS_TRIED).collect();
        readers.remove(&graph.downstream_of(edge, &last_spans));
    }
    readers.remove(&graph.readers_among(edge, readers, unfinished));
}

impl Backfill {
    /// Moves partitions to `phase` without noting that the store has to be told, and keeps
    /// `unfinished` and the readiness in step.
    pub(super) fn apply_phase(&mut self, work_index: usize, set: &PartitionSet, phase: Phase) {
        let work = &mut self.asset_work[work_index];
        let before = work.totals;
        work.assign(set, phase);
        self.totals.follow(before, work.totals);
        let Some(asset) = self.asset_work[work_index].asset else { return };
        if phase.is_unfinished() {
            if !set.difference(self.unfinished.get(asset)).is_empty() {
                // Finished work has been taken up again, so its readers may no longer be ready.
                self.forget_readiness();
                self.unfinished.add(asset, set);
            }
        } else {
            self.unfinished.remove(asset, set);
        }
        let readiness = &mut self.readiness;
        if readiness.is_computed {
            readiness.ready.entry(asset).and_modify(|ready| ready.remove(set));
            if readiness.ready_of(asset).is_empty() {
                readiness.ready.remove(&asset);
            }
            if phase == Phase::Pending {
                readiness.requeued.add(asset, set);
            } else if !phase.is_unfinished() {
                readiness.finished.add(asset, set);
            }
        }
    }

    pub(super) fn forget_readiness(&mut self) {
        self.readiness = Readiness::default();
    }

    /// Brings the ready partitions up to date with the phases.
    pub(super) fn update_readiness(&mut self, graph: &Graph) {
        let newest_first = self.progress.settings.newest_first;
        if self.readiness.newest_first != newest_first {
            self.readiness = Readiness { newest_first, ..Readiness::default() };
        }
        let mut candidates = std::mem::take(&mut self.readiness.requeued);
        if !self.readiness.is_computed {
            self.readiness.is_computed = true;
            self.readiness.is_early = self.is_early(graph);
            candidates = self.at(Phase::Pending);
        }
        for (asset, finished) in std::mem::take(&mut self.readiness.finished).iter() {
            for edge in
                graph.catalog.outputs(asset).filter(|edge| self.work_on(edge.downstream).is_some())
            {
                candidates.add(edge.downstream, &graph.downstream_of(edge, finished));
            }
        }
        let ready = candidates.map(|asset, set| {
            let mut ready = set
                .intersection(self.asset_work[self.work_index_by_asset[&asset]].at(Phase::Pending));
            for edge in graph.catalog.inputs(asset) {
                remove_waiting(graph, edge, &mut ready, self.unfinished.get(edge.upstream));
            }
            ready
        });
        for (asset, set) in ready.iter() {
            let none_yet = || ReadySet::new(&PartitionSet::default(), newest_first);
            self.readiness.ready.entry(asset).or_insert_with(none_yet).add(set);
        }
        self.readiness.newly_ready.add_all(&ready);
    }

    /// Whether some unfinished partition does not exist at the graph's present time.
    pub(super) fn is_early(&self, graph: &Graph) -> bool {
        self.unfinished
            .iter()
            .any(|(asset, set)| set.spans().any(|span| span.steps.end > graph.step_count(asset)))
    }
}
