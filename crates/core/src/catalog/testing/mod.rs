//! What the unit tests share: projects described as plain values, the runner of property tests, and a
//! partition-by-partition reading of a graph against which the range arithmetic is checked.

pub mod property;
pub mod random_projects;
pub mod shapes;

use super::{AssetId, AssetSets, Edge, Graph, TimeMapping};
use crate::partition::{Partition, PartitionSpace, Span, Window};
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
    let mut inputs = Vec::new();
    for edge in graph.catalog.inputs(reader.asset) {
        let upstream = &graph.asset(edge.upstream).space;
        for partition in naive_reads(graph, edge, reader.partition, upstream) {
            if is_within_reach(graph, edge, upstream.window(partition)) {
                let exists = partition.step < graph.step_count(edge.upstream);
                inputs.push(Input {
                    cell: Cell { asset: edge.upstream, partition },
                    stales: edge.stales,
                    exists,
                });
            }
        }
    }
    inputs
}

/// Whether `reader` has a window, and reads an input that has expired.
pub fn reads_the_expired(graph: &Graph, reader: Cell) -> bool {
    graph.asset(reader.asset).space.time.is_some()
        && graph.catalog.inputs(reader.asset).any(|edge| {
            let upstream = &graph.asset(edge.upstream).space;
            let reads = naive_reads(graph, edge, reader.partition, upstream);
            reads.into_iter().any(|input| !is_within_reach(graph, edge, upstream.window(input)))
        })
}

/// Whether neither `keep` nor `last` has taken this window of the input from its readers along `edge`.
pub fn is_within_reach(graph: &Graph, edge: &Edge, window: Window) -> bool {
    let Some(time) = &graph.asset(edge.upstream).space.time else { return true };
    let later_steps = (0..graph.step_count(edge.upstream))
        .filter(|step| time.boundary((*step).into()) >= window.end);
    time.keep_seconds.is_none_or(|keep| graph.now < window.end + keep)
        && edge.time.last.is_none_or(|last| later_steps.count() < last as usize)
}

/// The partitions of `upstream` whose windows and keys `reader` asks for along `edge`, whether they have
/// expired or are yet to come. `upstream` need not be the space that the graph has for the input.
pub fn naive_reads(
    graph: &Graph,
    edge: &Edge,
    reader: Partition,
    upstream: &PartitionSpace,
) -> Vec<Partition> {
    let downstream = &graph.asset(edge.downstream).space;
    // Windows are only compared if both assets have them. Otherwise all that exists is read.
    let time_axes = downstream.time.as_ref().zip(upstream.time.as_ref());
    let so_far = upstream.existing_steps(graph.now).end;
    let steps = time_axes.map_or(so_far, |(_, time)| {
        time.max_step_count().min(i64::from(so_far) + FUTURE_STEPS) as u32
    });
    let read = time_axes.map(|(time, _)| {
        let step = i64::from(reader.step);
        let TimeMapping { offsets, unit, is_to_date, .. } = &edge.time;
        let counted_in = unit.as_ref().unwrap_or(&time.calendar);
        let own = counted_in.floor(time.boundary(step));
        let end =
            if *is_to_date { time.end_of(step) } else { counted_in.end_of(own + offsets.last) };
        Window { start: counted_in.boundary(own + offsets.first), end }
    });
    let value_on = |space: &PartitionSpace, key: &str, axis: &String| {
        let place = space.named_axes().iter().position(|own| own == axis)?;
        key.split('|').nth(place).map(str::to_owned)
    };
    let is_read = |input: &Partition| {
        let (own, theirs) = (downstream.lane_name(reader.lane), upstream.lane_name(input.lane));
        let keys_match = if edge.all_keys || upstream.keys.is_none() || downstream.keys.is_none() {
            true
        } else if own == "y" && !edge.key_mapping.is_empty() {
            theirs == "x" || theirs.starts_with('z')
        } else if downstream.named_axes().is_empty() || upstream.named_axes().is_empty() {
            own == theirs
        } else {
            let agrees = |axis| {
                value_on(upstream, theirs, axis)
                    .is_none_or(|value| Some(value) == value_on(downstream, own, axis))
            };
            downstream.named_axes().iter().all(agrees)
        };
        let window = upstream.window(*input);
        keys_match && read.is_none_or(|read| window.start < read.end && read.start < window.end)
    };
    upstream.across_lanes(0..steps).partitions().filter(is_read).collect()
}
