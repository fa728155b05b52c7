//! Tracks which pending partitions are ready, which means that the backfill has finished with all
//! their inputs.
//!
//! It is worked out in full once. After that only the readers of what has just finished are looked
//! at, so the cost of a run does not grow with the size of its backfill.

use super::{Backfill, Phase};
use crate::catalog::{AssetSets, Graph};
use crate::partition::PartitionSet;

/// One backfill's ready partitions. This is never stored, and can be dropped at any time.
#[derive(Clone, Debug, Default)]
pub(super) struct Readiness {
    /// The pending partitions with no unfinished input, as of the last update.
    pub ready: AssetSets,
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

impl Backfill {
    /// Moves partitions to `phase` without noting that the store has to be told, and keeps
    /// `unfinished` and the readiness in step.
    pub(super) fn apply_phase(&mut self, work_index: usize, set: &PartitionSet, phase: Phase) {
        self.asset_work[work_index].assign(set, phase);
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
            readiness.ready.remove(asset, set);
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
                ready.remove(&graph.readers_among(
                    edge,
                    &ready,
                    self.unfinished.get(edge.upstream),
                ));
            }
            ready
        });
        self.readiness.ready.add_all(&ready);
        self.readiness.newly_ready.add_all(&ready);
    }

    /// Whether some unfinished partition does not exist at the graph's present time.
    pub(super) fn is_early(&self, graph: &Graph) -> bool {
        self.unfinished
            .iter()
            .any(|(asset, set)| set.spans().any(|span| span.steps.end > graph.step_count(asset)))
    }
}
