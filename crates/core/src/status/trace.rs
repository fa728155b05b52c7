//! Follows a stale partition back to what made it so, for `infill why` and the dashboard.

use infill_wire::Cause;
use jiff::civil::Date;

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
    /// It has a cause of its own, which is any but `upstream`.
    StaleByItself(Cause),
    /// It was rebuilt, was wiped or failed at this revision, after its reader began.
    Changed(Revision),
}

/// Why a partition is stale as `inputs`.
pub enum InputsChange {
    /// It was stale through this asset when an edit took that input away.
    Lost { input: String },
    /// It was stale through partitions of this asset that `keep` or `last` has put out of its reach.
    SlidAway { input: String },
    /// It read a key that the input no longer has.
    KeyGone { input: String, key: String },
    /// It was built without a key that has since come back with its old data.
    KeyReturned { input: String, key: String },
    /// It read rows of a key at a time for which the key no longer exists.
    LifetimeCut { input: String, key: String },
    /// It read a day that the input's calendar no longer has.
    DayGone { input: String, day: Date },
    /// It was built without a day that has since come back with its old data.
    DayReturned { input: String, day: Date },
    /// Its offsets count over a day that its own calendar has gained or lost.
    OffsetsMoved { input: String, day: Date },
}

impl Statuses {
    /// Returns `None` unless the partition is stale as `inputs`.
    pub fn inputs_change(&self, asset: AssetId, partition: Partition) -> Option<InputsChange> {
        let mut edges = self.graph.catalog.staling_inputs(asset);
        let changed =
            edges.find_map(|edge| self.changed_reads(edge, &partition.into()).into_iter().next());
        changed.map(|changed| changed.change).or_else(|| {
            let fact = self.fact(asset, partition);
            let note = self.assets[asset].current_links.lost_input(&fact)?;
            let input = note.link.asset.clone();
            let has_slid = self.graph.catalog.inputs(asset).any(|edge| {
                self.graph.asset(edge.upstream).spec.name == input
                    && self.graph.readable_steps(edge).start > 0
            });
            Some(if has_slid {
                InputsChange::SlidAway { input }
            } else {
                InputsChange::Lost { input }
            })
        })
    }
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
            let edges = self.graph.catalog.staling_inputs(asset);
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
                Some((*input, self.spreading_staleness(*input, set).oldest()?))
            })?;
            path.push((asset, partition));
        }
    }
}
