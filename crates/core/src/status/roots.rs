//! Finds the root causes of all that is stale, failed or held up, where `trace` follows one partition.
//!
//! A partition that is stale only because its input is stale is a symptom, and is never a root.
//! Neither is a final partition that is whole, since it is meant to stay as it is, nor one that has
//! simply not been built yet.

use std::collections::BTreeMap;

use infill_wire::{Cause, ProblemKind};

use super::Statuses;
use crate::catalog::{AssetId, AssetSets, Direction, Edge};
use crate::partition::PartitionSet;

/// The partitions of one asset that are wrong in one way.
#[derive(Clone, Debug)]
pub struct Root {
    pub kind: ProblemKind,
    pub asset: AssetId,
    pub partitions: PartitionSet,
}

type RootsByKind = BTreeMap<(ProblemKind, AssetId), PartitionSet>;

impl Statuses {
    /// Every root, in order of kind and then of dependency. What is `being_built` is left out, and
    /// so is an input whose only fault is to have outdated such partitions. Every asset must be
    /// loaded.
    pub fn roots(&self, being_built: &AssetSets) -> Vec<Root> {
        let mut found = RootsByKind::new();
        for asset in 0..self.assets.len() {
            let unattended = |set: &PartitionSet| set.difference(being_built.get(asset));
            let state = &self.assets[asset];
            add(&mut found, ProblemKind::Failed, asset, &unattended(&state.failed));
            let stale = |set: &PartitionSet| unattended(set).difference(&state.sealed);
            self.add_own_causes(&mut found, asset, &stale(&state.stale_by_itself));
            let by_reads = stale(&state.stale_by_reads).difference(&state.stale_by_itself);
            add(&mut found, ProblemKind::Inputs, asset, &by_reads);
            self.add_outdating_inputs(&mut found, asset, &stale(&state.outdated_by_input));
            add(&mut found, ProblemKind::Missing, asset, &self.unlanded(asset));
        }
        let root = |((kind, asset), partitions)| Root { kind, asset, partitions };
        found.into_iter().map(root).collect()
    }

    /// The other partitions that are stale, or cannot be built, because of `root`.
    pub fn held_up_by(&self, root: &Root) -> AssetSets {
        let seeds = AssetSets::one(root.asset, root.partitions.clone());
        let reached = match root.kind {
            ProblemKind::Failed | ProblemKind::Missing => {
                let holes = |edge: &Edge, set| self.holes(edge.downstream, &set);
                self.graph.spread(seeds.clone(), Direction::Down, holes)
            }
            _ => self
                .spread_staleness(seeds.clone(), |asset, set| self.spreading_staleness(asset, set)),
        };
        reached.difference(&seeds)
    }

    fn add_own_causes(&self, found: &mut RootsByKind, asset: AssetId, stale: &PartitionSet) {
        let (state, spec) = (&self.assets[asset], &self.graph.asset(asset).spec);
        for (span, fact) in state.facts.within(stale) {
            // A partial build is among the stale only if its window has closed.
            let kind = match state.own_cause(fact, spec, true) {
                Some(Cause::Interrupted) => ProblemKind::Interrupted,
                Some(Cause::Marked) => ProblemKind::Marked,
                Some(Cause::Code) => ProblemKind::Code,
                Some(Cause::Inputs) => ProblemKind::Inputs,
                Some(Cause::Partial) => ProblemKind::Partial,
                Some(Cause::Upstream) | None => continue,
            };
            found.entry((kind, asset)).or_default().insert(span);
        }
    }

    /// Adds the inputs that changed, or went missing, after the `outdated` partitions of `asset` had
    /// read them. An input that failed is a root already.
    fn add_outdating_inputs(
        &self,
        found: &mut RootsByKind,
        asset: AssetId,
        outdated: &PartitionSet,
    ) {
        for edge in self.graph.catalog.staling_inputs(asset).filter(|_| !outdated.is_empty()) {
            let upstream = &self.assets[edge.upstream];
            let mut outdating = PartitionSet::default();
            for (span, reader) in self.assets[asset].facts.within(outdated) {
                if reader.began < upstream.latest_outdating_event {
                    let inputs = self.graph.upstream_of(edge, &span.into());
                    let newer = upstream
                        .facts
                        .within(&inputs)
                        .filter(|(_, input)| input.outdates(reader).is_some());
                    newer.for_each(|(span, _)| outdating.insert(span));
                }
            }
            add(
                found,
                ProblemKind::Changed,
                edge.upstream,
                &outdating.intersection(&upstream.built),
            );
            let gone = outdating.difference(&upstream.built).difference(&upstream.failed);
            add(found, ProblemKind::Missing, edge.upstream, &gone);
        }
    }

    /// The partitions of a source that have closed and have no data, and that a reader waits for.
    fn unlanded(&self, asset: AssetId) -> PartitionSet {
        let (graph, mut awaited) = (&self.graph, PartitionSet::default());
        let source = graph.asset(asset);
        if !source.spec.is_source() || source.spec.never_blocks {
            return awaited;
        }
        let closed = source.space.across_lanes(graph.closed_steps(asset));
        let missing = closed.difference(&self.assets[asset].built);
        for edge in graph.catalog.outputs(asset) {
            let waiting = self.holes(edge.downstream, &graph.downstream_of(edge, &missing));
            awaited.add(&graph.upstream_of(edge, &waiting).intersection(&missing));
        }
        awaited
    }
}

fn add(found: &mut RootsByKind, kind: ProblemKind, asset: AssetId, partitions: &PartitionSet) {
    if !partitions.is_empty() {
        found.entry((kind, asset)).or_default().add(partitions);
    }
}
