//! Says where each partition's data lies and which data it reads, in terms that outlast an edit.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use super::steps::possible_keys;
use crate::catalog::Graph;
use crate::catalog::testing::shapes::{AssetShape, TimeShape};
use crate::catalog::testing::{Cell, all_cells, is_within_reach, naive_reads};
use crate::partition::{KeyAxis, Lifetime, Partition, PartitionSpace, Window};
use crate::time::UnixSeconds;

/// Numbers the place that an asset writes to. A rename with `was` keeps it.
pub type Table = usize;

/// The place of one partition's data.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Location {
    pub table: Table,
    /// Empty for an asset without keys.
    pub key: &'static str,
    pub start: i64,
    pub end: i64,
}

/// The project as it is today.
#[derive(Default)]
pub struct Layout {
    pub locations: BTreeMap<Cell, Location>,
    pub cells: BTreeMap<Location, Cell>,
    /// What each partition would read if its inputs had every key on every day. Only the inputs whose
    /// changes make it stale are here.
    pub possible_inputs: BTreeMap<Location, Vec<Location>>,
    /// For each table, the tables that it reads.
    pub input_shapes: BTreeMap<Table, InputShapes>,
}

/// The assets that one reads, which say what keys and days they have.
pub type InputShapes = BTreeMap<Table, Rc<AssetShape>>;

impl Location {
    pub fn window(self) -> Window {
        Window { start: UnixSeconds(self.start), end: UnixSeconds(self.end) }
    }
}

/// The partitions that `shape` would have with every key on every day.
fn unconfined(shape: &AssetShape, space: &PartitionSpace) -> PartitionSpace {
    let mut keys = KeyAxis::with_axes(space.named_axes());
    for key in possible_keys(shape) {
        keys.push(&key.split('|').collect::<Vec<_>>(), Lifetime::default()).unwrap();
    }
    let time = shape.time.clone().map(|time| TimeShape { days: None, ..time }.axis());
    PartitionSpace::new(time, space.keys.is_some().then(|| Arc::new(keys)))
}

impl Layout {
    /// `graph` is the graph of `assets`, and `tables` has an entry for the name of each.
    pub fn new(assets: &[AssetShape], graph: &Graph, tables: &BTreeMap<String, Table>) -> Self {
        let shape_of = |name: &String| {
            Rc::new(assets.iter().find(|shape| shape.name == *name).unwrap().clone())
        };
        let shapes: Vec<Rc<AssetShape>> =
            graph.catalog.assets.iter().map(|asset| shape_of(&asset.spec.name)).collect();
        let locate = |shape: &AssetShape, space: &PartitionSpace, partition: Partition| {
            let (name, window) = (space.lane_name(partition.lane), space.window(partition));
            let key = possible_keys(shape).into_iter().find(|key| *key == name).unwrap_or_default();
            Location { table: tables[&shape.name], key, start: window.start.0, end: window.end.0 }
        };
        let unconfined: Vec<PartitionSpace> = shapes
            .iter()
            .zip(&graph.catalog.assets)
            .map(|(shape, asset)| unconfined(shape, &asset.space))
            .collect();

        let mut layout = Self::default();
        for cell in all_cells(graph) {
            let reader =
                locate(&shapes[cell.asset], &graph.asset(cell.asset).space, cell.partition);
            layout.locations.insert(cell, reader);
            layout.cells.insert(reader, cell);
            let inputs = layout.possible_inputs.entry(reader).or_default();
            for edge in graph.catalog.staling_inputs(cell.asset) {
                let space = &unconfined[edge.upstream];
                let is_there = |input: &Partition| {
                    space.exists(*input, graph.now)
                        && is_within_reach(graph, edge, space.window(*input))
                };
                let read =
                    naive_reads(graph, edge, cell.partition, space).into_iter().filter(is_there);
                inputs.extend(read.map(|input| locate(&shapes[edge.upstream], space, input)));
            }
        }
        for (reader, shape) in shapes.iter().enumerate() {
            let inputs =
                graph.catalog.staling_inputs(reader).map(|edge| shapes[edge.upstream].clone());
            layout.input_shapes.insert(
                tables[&shape.name],
                inputs.map(|input| (tables[&input.name], input)).collect(),
            );
        }
        layout
    }

    /// `cells`, each after those of them that it reads.
    pub fn in_order_of_reading(&self, cells: &[Cell]) -> Vec<Cell> {
        let (mut waiting, mut ordered) = (cells.to_vec(), Vec::new());
        while !waiting.is_empty() {
            let is_ready = |cell: &Cell| {
                self.inputs(self.locations[cell])
                    .all(|input| !waiting.contains(&self.cells[&input]))
            };
            ordered.push(waiting.remove(waiting.iter().position(is_ready).unwrap()));
        }
        ordered
    }

    /// What the partition at `reader` reads today.
    pub fn inputs(&self, reader: Location) -> impl Iterator<Item = Location> {
        self.possible_inputs[&reader].iter().copied().filter(|input| self.cells.contains_key(input))
    }
}
