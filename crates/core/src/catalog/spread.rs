//! Walks the graph from some partitions to all that they lead to, such as all that a change makes
//! stale or all the inputs that a plan needs.
//!
//! The walk moves whole sets. It keeps a frontier of the partitions whose edges it has yet to
//! follow, and always takes the asset that comes first in its direction. So an asset outside a loop
//! is visited once, after everything that leads to it.
//!
//! An asset whose partitions each read the one before is a chain, and would need a visit for every
//! step. So the walk tries 1 step ahead, then the next 2, 4, 8 and so on, until part of a stride is
//! refused. Say that it has found step 0, and step 6 is refused: it takes `1..2` and `2..4`, tries
//! `4..8`, keeps `4..6` and stops. Step 7 is not reached, because the only way to it is through 6.
//! A chain of a million steps takes twenty strides.

use super::{AssetId, AssetSets, Direction, Edge, Graph};
use crate::partition::{PartitionSet, Span};

impl Graph {
    /// Returns `seeds` and all that can be reached from them in `direction`.
    ///
    /// `admit` is offered partitions at the far end of an edge, and returns those that the walk may
    /// enter. It must judge each partition on its own, because along a chain it is also offered
    /// some that the walk will turn out not to reach.
    pub fn spread(
        &self,
        seeds: AssetSets,
        direction: Direction,
        admit: impl Fn(&Edge, PartitionSet) -> PartitionSet,
    ) -> AssetSets {
        let mut reached = seeds.clone();
        let mut frontier = seeds;
        while let Some((asset, set)) = frontier.pop(direction) {
            for edge in self.catalog.edges(asset, direction) {
                let target = edge.towards(direction);
                let admit_new =
                    |set: PartitionSet| admit(edge, set.difference(reached.get(target)));
                let mut found = admit_new(self.follow(edge, direction, &set));
                if edge.is_chain() {
                    found = self.run_along_chain(target, found, direction, admit_new);
                }
                reached.add(target, &found);
                frontier.add(target, &found);
            }
        }
        reached
    }

    /// Extends each span of `found` along a chain, in strides that double, up to the first
    /// partition that is refused or already found.
    fn run_along_chain(
        &self,
        asset: AssetId,
        mut found: PartitionSet,
        direction: Direction,
        admit: impl Fn(PartitionSet) -> PartitionSet,
    ) -> PartitionSet {
        for Span { lane, mut steps } in found.spans().collect::<Vec<_>>() {
            let existing = self.asset(asset).space.span_in(lane, &self.existing_steps(asset)).steps;
            for stride in (0..32).map(|power| 1_u32 << power) {
                let ahead = match direction {
                    Direction::Down => {
                        steps.end..steps.end.saturating_add(stride).min(existing.end)
                    }
                    Direction::Up => {
                        steps.start.saturating_sub(stride).max(existing.start)..steps.start
                    }
                };
                if ahead.is_empty() {
                    break;
                }
                let ahead = Span::new(lane, ahead);
                let nearest =
                    if direction == Direction::Down { ahead.first() } else { ahead.last() };
                let admitted = admit(PartitionSet::from(ahead.clone()).difference(&found));
                let Some(gained) = admitted.span_at(nearest) else { break };
                steps = steps.start.min(gained.steps.start)..steps.end.max(gained.steps.end);
                if gained != ahead {
                    break;
                }
            }
            found.insert(Span::new(lane, steps));
        }
        found
    }
}
