//! Which pending partitions have no unfinished input, kept up to date as others finish.

use super::{Backfill, Stage};
use crate::catalog::{AssetSets, Graph};
use crate::partition::PartitionSet;

#[derive(Clone, Debug, Default)]
pub(super) struct Readiness {
    pub ready: AssetSets,
    /// Ready, and not yet looked at for whether they can be skipped.
    pub unjudged: AssetSets,
    /// The clock is behind the one that planned this, and some of its partitions do not exist.
    pub is_early: bool,
    is_known: bool,
    finished: AssetSets,
    requeued: AssetSets,
}

impl Backfill {
    /// Moves partitions to `stage` in memory alone.
    pub(super) fn follow(&mut self, part: usize, set: &PartitionSet, stage: Stage) {
        self.parts[part].assign(set, stage);
        let Some(asset) = self.parts[part].asset else { return };
        if stage.is_unfinished() {
            if !set.difference(self.unfinished.get(asset)).is_empty() {
                self.forget_readiness();
                self.unfinished.add(asset, set);
            }
        } else {
            self.unfinished.remove(asset, set);
        }
        let readiness = &mut self.readiness;
        if readiness.is_known {
            readiness.ready.remove(asset, set);
            if stage == Stage::Pending {
                readiness.requeued.add(asset, set);
            } else if !stage.is_unfinished() {
                readiness.finished.add(asset, set);
            }
        }
    }

    pub(super) fn forget_readiness(&mut self) {
        self.readiness = Readiness::default();
    }

    pub(super) fn update_readiness(&mut self, graph: &Graph) {
        let mut candidates = std::mem::take(&mut self.readiness.requeued);
        if !self.readiness.is_known {
            self.readiness.is_known = true;
            self.readiness.is_early = self.is_early(graph);
            candidates = self.at(Stage::Pending);
        }
        for (asset, finished) in std::mem::take(&mut self.readiness.finished).iter() {
            for edge in
                graph.catalog.outputs(asset).filter(|edge| self.part_of(edge.downstream).is_some())
            {
                candidates.add(edge.downstream, &graph.downstream_of(edge, finished));
            }
        }
        let ready = candidates.map(|asset, set| {
            let mut ready =
                set.intersection(self.parts[self.part_by_asset[&asset]].at(Stage::Pending));
            for edge in graph.catalog.inputs(asset) {
                ready.remove(&graph.reading(edge, &ready, self.unfinished.get(edge.upstream)));
            }
            ready
        });
        self.readiness.ready.add_all(&ready);
        self.readiness.unjudged.add_all(&ready);
    }

    pub(super) fn is_early(&self, graph: &Graph) -> bool {
        self.unfinished
            .iter()
            .any(|(asset, set)| set.spans().any(|span| span.steps.end > graph.len(asset)))
    }
}
