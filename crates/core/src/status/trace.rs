//! Follows a stale partition back to what made it so, for `infill why` and the dashboard.

use infill_wire::Cause;

use super::{Revision, Statuses};
use crate::catalog::AssetId;
use crate::partition::{Partition, PartitionSet};

/// One chain of causes behind a stale partition. There may be others.
pub struct StalenessTrace {
    /// From the partition that was asked about to the one where the trouble began. Each is stale
    /// because of the next.
    pub path: Vec<(AssetId, Partition)>,
    /// What happened to the last partition of the path.
    pub root: RootCause,
}

/// Why the last partition of a trace makes the others stale.
#[derive(Debug, PartialEq)]
pub enum RootCause {
    /// It was interrupted, marked stale, or built by other code.
    StaleByItself(Cause),
    /// It was rebuilt, was wiped or failed at this revision, after its reader began.
    Changed(Revision),
}

impl Statuses {
    /// Walks upstream through stale inputs until it finds a root cause. Returns `None` unless the
    /// partition is stale.
    pub fn trace(&self, mut asset: AssetId, mut partition: Partition) -> Option<StalenessTrace> {
        let mut path = vec![(asset, partition)];
        loop {
            let cause = self.cause(asset, partition)?;
            if cause != Cause::Upstream {
                return Some(StalenessTrace { path, root: RootCause::StaleByItself(cause) });
            }
            let reader = self.fact(asset, partition);
            let edges = self.graph.catalog.inputs(asset).filter(|edge| edge.stales);
            let inputs: Vec<(AssetId, PartitionSet)> = edges
                .map(|edge| (edge.upstream, self.graph.upstream_of(edge, &partition.into())))
                .collect();
            if self.assets[asset].outdated_by_input.contains(partition) {
                for (input, set) in &inputs {
                    let mut facts = self.assets[*input].facts.within(set);
                    let outdating =
                        facts.find_map(|(span, fact)| Some((span, fact.outdates(&reader)?)));
                    if let Some((span, revision)) = outdating {
                        path.push((*input, span.first()));
                        return Some(StalenessTrace { path, root: RootCause::Changed(revision) });
                    }
                }
            }
            // Its staleness is inherited, so the walk goes on from a stale input.
            (asset, partition) = inputs.iter().find_map(|(input, set)| {
                Some((*input, set.intersection(&self.assets[*input].stale).oldest()?))
            })?;
            path.push((asset, partition));
        }
    }
}
