//! Never build on a hole: which planned partitions lack a sound input.

use crate::catalog::{AssetId, AssetSets, Direction};
use crate::partition::PartitionSet;
use crate::status::Statuses;

/// The built partitions outside `work` that are stale once it has changed their inputs.
pub(super) fn left_stale_by(
    statuses: &Statuses,
    work: &AssetSets,
    keep_downstream: bool,
) -> AssetSets {
    if keep_downstream {
        return AssetSets::default();
    }
    let built = |asset: AssetId, set: &PartitionSet| set.intersection(&statuses.of(asset).built);
    statuses.spread_staleness(work.clone(), built).difference(work)
}

/// The partitions of `set` that read one which is not materialized and not `coming`.
pub fn reading_holes(
    statuses: &Statuses,
    asset: AssetId,
    set: &PartitionSet,
    coming: &AssetSets,
) -> PartitionSet {
    let graph = &statuses.graph;
    let mut readers = PartitionSet::default();
    for edge in graph.catalog.needed_inputs(asset) {
        let inputs = graph.upstream_of(edge, set).difference(coming.get(edge.upstream));
        let holes = statuses.unsound(edge.upstream, &inputs);
        readers.add(&graph.downstream_of(edge, &holes).intersection(set));
    }
    readers
}

/// The partitions of `planned` that cannot be built, with all in it that depends on them.
pub fn blocked_in(statuses: &Statuses, planned: &AssetSets, keep_downstream: bool) -> AssetSets {
    let graph = &statuses.graph;
    let left_stale = left_stale_by(statuses, planned, keep_downstream);
    let blocked = planned.map(|asset, set| {
        let mut blocked = reading_holes(statuses, asset, set, planned);
        for edge in graph.catalog.needed_inputs(asset) {
            blocked.add(&graph.reading(edge, set, left_stale.get(edge.upstream)));
            if let Some((early, _)) = graph.reading_the_future(edge, set) {
                blocked.add(&early);
            }
        }
        blocked
    });
    graph.spread(blocked, Direction::Down, |edge, set| {
        set.intersection(planned.get(edge.downstream))
    })
}
