//! Places the assets in columns, each to the right of all that it reads.

use std::collections::{BTreeMap, BTreeSet};

use infill_core::catalog::{AssetId, Catalog, Direction};
use infill_engine::Mirror;
use infill_engine::service::Service;
use infill_wire::{Result, words};

use super::data::{Arrow, AssetNode, LineageData};
use crate::components::wording::{by_status, status_phrase};
use crate::components::{Search, ToneCount};

const MOST_NODES: usize = 150;
const MOST_ARROWS: usize = 2000;

pub async fn load(service: &Service, search: &Search) -> Result<LineageData> {
    service.with_mirror(|mirror| lay_out(mirror, search)).await
}

/// Assets are numbered in dependency order, so the inputs of each are placed before it is.
fn lay_out(mirror: &Mirror, search: &Search) -> LineageData {
    let graph = mirror.scheduler.graph();
    let related = related_assets(&graph.catalog, search);
    let mut lineage = LineageData::default();
    if related.len() > MOST_NODES {
        let total = words::count(related.len() as u64, "asset");
        lineage.note =
            format!("The first {MOST_NODES} of {total}. Name one to see what it reads and feeds.");
    }
    let mut node_of: BTreeMap<AssetId, usize> = BTreeMap::new();
    let mut occupied: BTreeSet<(usize, usize)> = BTreeSet::new();
    for &id in related.iter().take(MOST_NODES) {
        // An asset goes beside its rightmost input, or in the first free row below that.
        let inputs = graph.catalog.inputs(id).filter_map(|edge| node_of.get(&edge.upstream));
        let rightmost = inputs.map(|&index| &lineage.nodes[index]).max_by_key(|node| node.column);
        let (column, mut row) = rightmost.map_or((0, 0), |node| (node.column + 1, node.row));
        while !occupied.insert((column, row)) {
            row += 1;
        }
        let counts = mirror.scheduler.statuses.counts(id, &graph.all_partitions(id));
        node_of.insert(id, lineage.nodes.len());
        lineage.nodes.push(AssetNode {
            name: graph.asset(id).spec.name.to_string(),
            note: status_phrase(&counts),
            counts: by_status(&counts)
                .map(|(status, count)| ToneCount { tone: status.into(), count })
                .into(),
            column,
            row,
        });
    }
    lineage.arrows = arrows(&graph.catalog, &node_of);
    lineage
}

/// The arrows between the assets that have a node. An asset that reads its own past gets none for that.
fn arrows(catalog: &Catalog, node_of: &BTreeMap<AssetId, usize>) -> Vec<Arrow> {
    let edges = node_of.keys().flat_map(|&id| catalog.inputs(id));
    let between_assets = edges.filter(|edge| edge.upstream != edge.downstream);
    let arrows = between_assets.filter_map(|edge| {
        Some(Arrow { from: *node_of.get(&edge.upstream)?, to: node_of[&edge.downstream] })
    });
    arrows.take(MOST_ARROWS).collect()
}

/// The asset that the search names exactly, or else all that it matches, with everything upstream and
/// downstream of them.
fn related_assets(catalog: &Catalog, search: &Search) -> BTreeSet<AssetId> {
    let matches = search.matcher();
    let found: Vec<AssetId> = match catalog.id_of(search.as_str()) {
        Some(id) => vec![id],
        None => {
            (0..catalog.assets.len()).filter(|&id| matches(&catalog.assets[id].spec.name)).collect()
        }
    };
    let around =
        [Direction::Up, Direction::Down].map(|direction| catalog.lineage(&found, direction));
    around.into_iter().flatten().chain(found).collect()
}
