//! Places the assets in columns, each to the right of all that it reads.

use std::collections::{BTreeMap, BTreeSet};

use super::paging;
use super::wording::{status_bar, status_phrase};
use crate::catalog::{AssetId, Catalog, Direction};
use crate::engine::Mirror;
use crate::service::Service;
use crate::wire::views::{Lineage, LineageNode, Query};
use crate::wire::{Result, words};

const MOST_NODES: usize = 150;
const MOST_EDGES: usize = 2000;

pub async fn lineage(service: &Service, query: &Query) -> Result<Lineage> {
    service.read(|mirror| draw(mirror, query)).await
}

fn draw(mirror: &Mirror, query: &Query) -> Lineage {
    let graph = mirror.graph();
    let related = related(&graph.catalog, query);
    let mut lineage = Lineage::default();
    if related.len() > MOST_NODES {
        let total = words::count(related.len() as u64, "asset");
        lineage.note =
            format!("The first {MOST_NODES} of {total}. Name one to see what it reads and feeds.");
    }
    let mut places: BTreeMap<AssetId, usize> = BTreeMap::new();
    let mut taken: BTreeSet<(usize, usize)> = BTreeSet::new();
    for &id in related.iter().take(MOST_NODES) {
        let inputs = graph.catalog.inputs(id).filter_map(|edge| places.get(&edge.upstream));
        let last_input = inputs.map(|&place| &lineage.nodes[place]).max_by_key(|node| node.column);
        let (column, level) = last_input.map_or((0, 0), |node| (node.column + 1, node.row));
        let row =
            (level..=level + MOST_NODES).find(|&row| taken.insert((column, row))).unwrap_or(level);
        let counts = mirror.statuses.counts(id, &graph.all(id));
        places.insert(id, lineage.nodes.len());
        lineage.nodes.push(LineageNode {
            name: graph.asset(id).name.to_string(),
            note: status_phrase(&counts),
            counts: status_bar(&counts),
            column,
            row,
        });
    }
    let edges = places.keys().flat_map(|&id| graph.catalog.inputs(id));
    let between = edges.filter(|edge| edge.upstream != edge.downstream);
    let placed =
        between.filter_map(|edge| Some((*places.get(&edge.upstream)?, places[&edge.downstream])));
    lineage.edges = placed.take(MOST_EDGES).collect();
    lineage
}

/// The assets that match the search, and everything upstream and downstream of them.
fn related(catalog: &Catalog, query: &Query) -> BTreeSet<AssetId> {
    let matches = paging::search(query);
    let found: Vec<AssetId> = match catalog.id_of(query.get("q")) {
        Some(id) => vec![id],
        None => (0..catalog.assets.len()).filter(|&id| matches(&catalog.assets[id].name)).collect(),
    };
    let around =
        [Direction::Up, Direction::Down].map(|direction| catalog.lineage(&found, direction));
    around.into_iter().flatten().chain(found).collect()
}
