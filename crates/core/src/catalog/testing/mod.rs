//! What the unit tests share: projects described as plain values, the runner of property tests, and a
//! partition-by-partition reading of a graph against which the range arithmetic is checked.

pub mod property;
pub mod random_projects;
pub mod shapes;

use super::{AssetId, AssetSets, Graph, TimeMapping};
use crate::partition::{Partition, Span};
use crate::time::UnixSeconds;

/// How far past an input's last existing step [`naive_inputs`] looks. No generated offset reaches
/// further.
const FUTURE_STEPS: i64 = 30;

/// One partition of one asset.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Cell {
    pub asset: AssetId,
    pub partition: Partition,
}

impl Cell {
    pub fn is_in(self, sets: &AssetSets) -> bool {
        sets.get(self.asset).contains(self.partition)
    }

    /// The asset's name and the partition's key, for the message of a failed assertion.
    pub fn describe(self, graph: &Graph) -> String {
        let asset = graph.asset(self.asset);
        format!("{} {}", asset.spec.name, asset.space.key(self.partition))
    }
}

/// Reads an RFC 3339 timestamp.
pub fn instant(text: &str) -> UnixSeconds {
    text.parse::<jiff::Timestamp>().unwrap().into()
}

/// Every partition that exists in `graph`.
pub fn all_cells(graph: &Graph) -> Vec<Cell> {
    cells_of(
        &(0..graph.catalog.assets.len())
            .map(|asset| (asset, graph.all_partitions(asset)))
            .collect(),
    )
}

pub fn cells_of(sets: &AssetSets) -> Vec<Cell> {
    sets.iter()
        .flat_map(|(asset, set)| set.partitions().map(move |partition| Cell { asset, partition }))
        .collect()
}

pub fn sets_of(cells: impl IntoIterator<Item = Cell>) -> AssetSets {
    cells.into_iter().map(|cell| (cell.asset, Span::from(cell.partition).into())).collect()
}

/// A partition that another one reads.
pub struct Input {
    pub cell: Cell,
    /// Whether a change to it makes the reader stale.
    pub stales: bool,
    /// False if its window has not closed yet.
    pub exists: bool,
}

/// Finds what `reader` reads by comparing it with every partition of each upstream asset, one pair of
/// windows and keys at a time. It shares no range arithmetic with [`Graph::follow`].
pub fn naive_inputs(graph: &Graph, reader: Cell) -> Vec<Input> {
    let downstream = &graph.asset(reader.asset).space;
    let mut inputs = Vec::new();
    for edge in graph.catalog.inputs(reader.asset) {
        let upstream = &graph.asset(edge.upstream).space;
        let existing_steps = graph.step_count(edge.upstream);
        // Windows are only compared if both assets have them. Otherwise all that exists is read.
        let time_axes = downstream.time.as_ref().zip(upstream.time.as_ref());
        let steps = time_axes.map_or(existing_steps, |(_, upstream_time)| {
            upstream_time.max_step_count().min(i64::from(existing_steps) + FUTURE_STEPS) as u32
        });
        for partition in upstream.across_lanes(0..steps).partitions() {
            let windows_overlap = time_axes.is_none_or(|(reader_time, _)| {
                let step = i64::from(reader.partition.step);
                let TimeMapping { offsets, unit, is_to_date } = &edge.time;
                let counted_in = unit.as_ref().unwrap_or(&reader_time.calendar);
                let own = counted_in.floor(reader_time.boundary(step));
                let start = counted_in.boundary(own + offsets.first);
                let end = if *is_to_date {
                    reader_time.boundary(step + 1)
                } else {
                    counted_in.boundary(own + offsets.last + 1)
                };
                let window = upstream.window(partition);
                window.start < end && start < window.end
            });
            let keys_match = edge.all_keys
                || upstream.keys.is_none()
                || downstream.keys.is_none()
                || match (
                    downstream.lane_name(reader.partition.lane),
                    upstream.lane_name(partition.lane),
                ) {
                    ("y", theirs) if !edge.key_mapping.is_empty() => theirs != "y",
                    (own, theirs) => own == theirs,
                };
            if windows_overlap && keys_match {
                inputs.push(Input {
                    cell: Cell { asset: edge.upstream, partition },
                    stales: edge.stales,
                    exists: partition.step < existing_steps,
                });
            }
        }
    }
    inputs
}
