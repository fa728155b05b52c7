//! Reads a request's assets and selection, and finds the dependants that a `+` asks for by name.
//!
//! Usually `--downstream` adds the readers of what the plan builds. Two kinds of asset need more:
//!
//! - One that is never built, or whose build changes no rows, stands for its readers. That is a
//!   source, an excluded asset or a dbt view.
//! - One without time passes the selection's range on to the first dependants that have time. So
//!   `stg_orders+ -p 2024-W05` means that week of them, and not all their history.

use std::collections::BTreeSet;

use infill_wire::{Request, Result, Status};

use crate::catalog::dbt::ModelKind;
use crate::catalog::{AssetId, AssetSets, ChosenAssets, Direction, Edge, Graph};
use crate::partition::PartitionSet;
use crate::status::Statuses;

/// Where a plan starts from, and how far in time it may go from there.
pub(super) struct Reach {
    /// What the selection picks, whatever its status.
    pub selected: AssetSets,
    /// The readers that a source, an excluded asset or a view stands for, whatever their status.
    pub readers: AssetSets,
    /// The assets without time that pass the range on. It is empty if there is no range to pass.
    pub passing_the_range: BTreeSet<AssetId>,
    /// What the selection picks of the chosen assets, and of the readers of those that pass it on.
    in_range: AssetSets,
    /// One for each range that was cut to the partitions that exist.
    pub warnings: Vec<String>,
}

impl Reach {
    pub fn new(statuses: &Statuses, chosen: &ChosenAssets, request: &Request) -> Result<Self> {
        let graph = &statuses.graph;
        let (passing_the_range, targets) = follow_range(graph, chosen, &request.partitions);
        let selection = graph.select(&Vec::from_iter(targets), &request.partitions)?;
        let in_range: AssetSets = selection.sets.into_iter().collect();
        let selected = chosen.assets.iter().map(|asset| (*asset, in_range.get(*asset).clone()));
        let mut reach = Self {
            selected: selected.collect(),
            readers: AssetSets::default(),
            passing_the_range,
            in_range,
            warnings: selection.warnings,
        };
        if chosen.downstream {
            reach.readers = reach.find_readers(statuses, chosen);
            reach.selected.add_all(&reach.range_of_dependants(graph));
        }
        Ok(reach)
    }

    /// Those of `readers` that a plan may reach along `edge`.
    pub fn limit(&self, graph: &Graph, edge: &Edge, readers: PartitionSet) -> PartitionSet {
        if self.passing_the_range.contains(&edge.upstream) && has_time(graph, edge.downstream) {
            readers.intersection(self.in_range.get(edge.downstream))
        } else {
            readers
        }
    }

    /// The partitions within the range of the first dependants that have time.
    fn range_of_dependants(&self, graph: &Graph) -> AssetSets {
        let keep = |is_kept: bool, set: &PartitionSet| {
            if is_kept { set.clone() } else { PartitionSet::default() }
        };
        let passes = |asset: AssetId| self.passing_the_range.contains(&asset);
        let seeds = self.selected.map(|asset, set| keep(passes(asset), set));
        let reached = graph.spread(seeds, Direction::Down, |edge, set| {
            self.limit(graph, edge, keep(passes(edge.upstream), &set))
        });
        reached.map(|asset, set| keep(!passes(asset), set))
    }

    /// A reader that was itself chosen is left out, because the selection has said which of its
    /// partitions are meant.
    fn find_readers(&self, statuses: &Statuses, chosen: &ChosenAssets) -> AssetSets {
        let (graph, mut readers) = (&statuses.graph, AssetSets::default());
        for (asset, set) in self.selected.iter() {
            let spec = &graph.asset(asset).spec;
            let is_view = spec.dbt_model().is_some_and(|model| model.kind == ModelKind::View);
            let read = if is_view || (spec.never_blocks && spec.scan.is_none()) {
                set.clone()
            } else if spec.never_blocks {
                // Rows that are gone are a change too, and their readers need not wait for them.
                let state = statuses.of(asset);
                set.intersection(&state.built.union(&state.vanished))
            } else if spec.is_source() || chosen.excluded.contains(&asset) {
                statuses.with_status(asset, Status::Materialized, set)
            } else {
                continue;
            };
            for edge in graph.catalog.outputs(asset).filter(|edge| edge.stales || is_view) {
                if chosen.assets.binary_search(&edge.downstream).is_err() {
                    let reached = graph.downstream_of(edge, &read);
                    readers.add(edge.downstream, &self.limit(graph, edge, reached));
                }
            }
        }
        readers
    }
}

pub(super) fn has_time(graph: &Graph, asset: AssetId) -> bool {
    graph.asset(asset).spec.time.is_some()
}

/// The assets to which `selection` applies: the chosen ones, and those to which they pass its range.
pub fn assets_selected_from(graph: &Graph, chosen: &ChosenAssets, selection: &str) -> Vec<AssetId> {
    follow_range(graph, chosen, selection).1.difference(&chosen.excluded).copied().collect()
}

/// Walks down from the chosen assets without time, as far as the first that have it. Returns the
/// assets without time that it passed, and then the chosen assets with those at which it stopped.
fn follow_range(
    graph: &Graph,
    chosen: &ChosenAssets,
    selection: &str,
) -> (BTreeSet<AssetId>, BTreeSet<AssetId>) {
    let has_range = chosen.downstream && graph.is_by_time(&chosen.assets, selection);
    let (mut timeless, mut targets) = (BTreeSet::new(), BTreeSet::from_iter(chosen.assets.clone()));
    let mut to_visit = if has_range { chosen.assets.clone() } else { Vec::new() };
    while let Some(asset) = to_visit.pop() {
        if has_time(graph, asset) {
            targets.insert(asset);
        } else if timeless.insert(asset) {
            to_visit.extend(graph.catalog.outputs(asset).map(|edge| edge.downstream));
        }
    }
    (timeless, targets)
}
