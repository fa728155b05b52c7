//! Follows a stale partition back to what made it so.

use infill_wire::Cause;

use super::{Revision, Statuses};
use crate::catalog::AssetId;
use crate::partition::{Partition, PartitionSet};

pub struct Trace {
    /// From the partition asked about to the root. Each is stale because of the next.
    pub path: Vec<(AssetId, Partition)>,
    /// What is true of the last.
    pub root: Root,
}

#[derive(Debug, PartialEq)]
pub enum Root {
    /// Interrupted, marked, or built by other code.
    Flawed(Cause),
    /// Something happened to it at this revision, after its reader began.
    Changed(Revision),
}

impl Statuses {
    /// `None` unless the partition is stale.
    pub fn trace(&self, mut asset: AssetId, mut partition: Partition) -> Option<Trace> {
        let mut path = vec![(asset, partition)];
        loop {
            let cause = self.cause(asset, partition)?;
            if cause != Cause::Upstream {
                return Some(Trace { path, root: Root::Flawed(cause) });
            }
            let reader = self.fact(asset, partition);
            let edges = self.graph.catalog.inputs(asset).filter(|edge| edge.stales);
            let inputs: Vec<(AssetId, PartitionSet)> = edges
                .map(|edge| (edge.upstream, self.graph.upstream_of(edge, &partition.into())))
                .collect();
            for (input, set) in
                inputs.iter().filter(|_| self.assets[asset].outdated.contains(partition))
            {
                let mut facts = self.assets[*input].facts.within(set);
                if let Some((span, at)) =
                    facts.find_map(|(span, it)| Some((span, it.outdates(&reader)?)))
                {
                    path.push((*input, span.first()));
                    return Some(Trace { path, root: Root::Changed(at) });
                }
            }
            (asset, partition) = inputs.iter().find_map(|(input, set)| {
                Some((*input, set.intersection(&self.assets[*input].stale).oldest()?))
            })?;
            path.push((asset, partition));
        }
    }
}
