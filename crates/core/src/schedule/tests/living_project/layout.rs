//! Says where each partition's data lies and which data it reads, in terms that outlast an edit.

use std::collections::BTreeMap;

use super::steps::ALL_KEYS;
use crate::catalog::Graph;
use crate::catalog::testing::shapes::{AssetShape, try_graph};
use crate::catalog::testing::{Cell, all_cells, naive_inputs};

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
    /// What each partition would read if its inputs had every key. Only the inputs whose changes make
    /// it stale are here.
    pub possible_inputs: BTreeMap<Location, Vec<Location>>,
    /// For each table, the keys of each table that it reads.
    pub input_keys: BTreeMap<Table, InputKeys>,
}

pub type InputKeys = BTreeMap<Table, Vec<&'static str>>;

impl Layout {
    /// `graph` is the graph of `assets`, and `tables` has an entry for the name of each.
    pub fn new(assets: &[AssetShape], graph: &Graph, tables: &BTreeMap<String, Table>) -> Self {
        let locate = |graph: &Graph, Cell { asset, partition }: Cell| {
            let asset = graph.asset(asset);
            let (name, window) =
                (asset.space.lane_name(partition.lane), asset.space.window(partition));
            let key = ALL_KEYS.into_iter().find(|key| *key == name).unwrap_or_default();
            Location {
                table: tables[&asset.spec.name],
                key,
                start: window.start.0,
                end: window.end.0,
            }
        };
        let mut layout = Self::default();
        for cell in all_cells(graph) {
            layout.locations.insert(cell, locate(graph, cell));
            layout.cells.insert(locate(graph, cell), cell);
        }

        let mut with_all_keys = assets.to_vec();
        for asset in with_all_keys.iter_mut().filter(|asset| !asset.keys.is_empty()) {
            asset.keys = ALL_KEYS.to_vec();
        }
        let full_graph = try_graph(&with_all_keys, graph.now).unwrap();
        for cell in all_cells(&full_graph) {
            let reader = locate(&full_graph, cell);
            if layout.cells.contains_key(&reader) {
                let inputs = naive_inputs(&full_graph, cell).into_iter();
                let inputs = inputs.filter(|input| input.exists && input.stales);
                let inputs = inputs.map(|input| locate(&full_graph, input.cell)).collect();
                layout.possible_inputs.insert(reader, inputs);
            }
        }

        for reader in assets {
            let is_read = |input: &&AssetShape| {
                reader.depends_on.iter().any(|read| read.stales && read.asset == input.name)
            };
            let keys = assets
                .iter()
                .filter(is_read)
                .map(|input| (tables[&input.name], input.keys.clone()));
            layout.input_keys.insert(tables[&reader.name], keys.collect());
        }
        layout
    }

    /// What the partition at `reader` reads today.
    pub fn inputs(&self, reader: Location) -> impl Iterator<Item = Location> {
        self.possible_inputs[&reader].iter().copied().filter(|input| self.cells.contains_key(input))
    }
}
