//! Finds the planned partitions that are blocked.
//!
//! infill never builds on a hole, which is an input that is missing, failed or stale and that the
//! same backfill will not build. A final partition that is merely out of date is no hole.

use crate::catalog::{AssetId, AssetSets, Direction};
use crate::partition::PartitionSet;
use crate::status::Statuses;

/// The built partitions outside `work` that will be stale once it has run, if every build is a
/// change. It leaves out the final ones, whose staleness holds nothing up and goes no further.
pub(super) fn left_stale_by(
    statuses: &Statuses,
    work: &AssetSets,
    keep_downstream: bool,
) -> AssetSets {
    if keep_downstream {
        return AssetSets::default();
    }
    let unsealed = |asset: AssetId, set: &PartitionSet| {
        set.intersection(&statuses.of(asset).built).difference(statuses.sealed(asset))
    };
    statuses.spread_staleness(work.clone(), unsealed).difference(work)
}

/// The partitions of `set` that read a hole which is not among those that the backfill
/// `will_build`.
pub fn reading_holes(
    statuses: &Statuses,
    asset: AssetId,
    set: &PartitionSet,
    will_build: &AssetSets,
) -> PartitionSet {
    let graph = &statuses.graph;
    let mut readers = PartitionSet::default();
    for edge in graph.catalog.needed_inputs(asset) {
        let inputs = graph.upstream_of(edge, set).difference(will_build.get(edge.upstream));
        let holes = statuses.holes(edge.upstream, &inputs);
        readers.add(&graph.downstream_of(edge, &holes).intersection(set));
    }
    readers
}

/// The partitions of `planned` that cannot be built. Each reads a hole, an input that the plan
/// itself would leave stale, a window that has not closed yet, or another blocked partition.
pub fn blocked_in(statuses: &Statuses, planned: &AssetSets, keep_downstream: bool) -> AssetSets {
    let graph = &statuses.graph;
    let left_stale = left_stale_by(statuses, planned, keep_downstream);
    let blocked = planned.map(|asset, set| {
        let mut blocked = reading_holes(statuses, asset, set, planned);
        for edge in graph.catalog.needed_inputs(asset) {
            blocked.add(&graph.readers_among(edge, set, left_stale.get(edge.upstream)));
            if let Some((too_early, _)) = graph.reading_the_future(edge, set) {
                blocked.add(&too_early);
            }
        }
        blocked
    });
    graph.spread(blocked, Direction::Down, |edge, set| {
        set.intersection(planned.get(edge.downstream))
    })
}
