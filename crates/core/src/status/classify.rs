//! What a partition's own fact says of its status, before any input is looked at.

use infill_wire::Cause;

use super::{AssetState, Fact};
use crate::catalog::{AssetId, AssetSpec, Graph};
use crate::partition::{PartitionSet, Span};

impl AssetState {
    /// The first cause of staleness that lies in a built partition's own fact, if there is one.
    pub(super) fn own_cause(
        &self,
        fact: &Fact,
        spec: &AssetSpec,
        is_closed: bool,
    ) -> Option<Cause> {
        let setbacks = fact.setbacks();
        if setbacks.interrupted.is_some() {
            Some(Cause::Interrupted)
        } else if setbacks.marked_stale.is_some() {
            Some(Cause::Marked)
        } else if !self.has_current_code(fact, spec) {
            Some(Cause::Code)
        } else if self.current_links.lost_input(fact).is_some() {
            Some(Cause::Inputs)
        } else {
            (setbacks.doubts.is_partial && is_closed).then_some(Cause::Partial)
        }
    }

    pub(super) fn has_current_code(&self, fact: &Fact, spec: &AssetSpec) -> bool {
        fact.definition.is_some_and(|id| self.definitions.has_current_code(id, spec))
    }

    /// Puts each partition of `set` into the sets that its own fact calls for.
    pub(super) fn classify(&mut self, graph: &Graph, asset: AssetId, set: &PartitionSet) {
        let spec = &graph.asset(asset).spec;
        let (closed_end, may_have_final) =
            (graph.closed_steps(asset).end, graph.may_have_final(asset));
        let (mut found, mut whole) = (Classes::default(), PartitionSet::default());
        for (span, fact) in self.facts.within(set) {
            let setbacks = fact.setbacks();
            self.latest_outdating_event =
                self.latest_outdating_event.max(fact.latest_outdating_event());
            if setbacks.blind_reads.as_ref().is_some_and(|reads| reads.is_open()) {
                found.has_open_blind_reads.insert(span.clone());
            }
            if fact.vanished().is_some() {
                found.vanished.insert(span.clone());
            }
            if setbacks.failed.is_some() {
                found.failed.insert(span);
                continue;
            }
            if !fact.is_built() {
                continue;
            }
            let before = |end: u32| Span::new(span.lane, span.steps.start..span.steps.end.min(end));
            if self.own_cause(fact, spec, false).is_some() {
                found.stale_by_itself.insert(span.clone());
                if !self.has_current_code(fact, spec) {
                    found.built_by_other_code.insert(span.clone());
                }
            } else if setbacks.doubts.is_partial {
                found.stale_by_itself.insert(before(closed_end));
            }
            let is_hole = setbacks.interrupted.is_some()
                || setbacks.marked_stale.is_some()
                || setbacks.doubts.is_partial;
            if may_have_final && !is_hole {
                whole.insert(span.clone());
            }
            if setbacks.doubts.left_nothing {
                found.left_nothing.insert(span.clone());
            }
            if fact.is_empty() {
                found.empty.insert(span.clone());
            }
            found.built.insert(span);
        }
        for (derived, found) in [
            (&mut self.built, found.built),
            (&mut self.failed, found.failed),
            (&mut self.stale_by_itself, found.stale_by_itself),
            (&mut self.built_by_other_code, found.built_by_other_code),
            (&mut self.has_open_blind_reads, found.has_open_blind_reads),
            (&mut self.vanished, found.vanished),
            (&mut self.sealed, graph.final_among(asset, &whole)),
            (&mut self.empty, found.empty),
            (&mut self.left_nothing, found.left_nothing),
        ] {
            derived.remove(set);
            derived.add(&found);
        }
    }
}

/// What one call of [`AssetState::classify`] has found for each set of the same name.
#[derive(Default)]
struct Classes {
    built: PartitionSet,
    failed: PartitionSet,
    stale_by_itself: PartitionSet,
    built_by_other_code: PartitionSet,
    has_open_blind_reads: PartitionSet,
    vanished: PartitionSet,
    empty: PartitionSet,
    left_nothing: PartitionSet,
}
