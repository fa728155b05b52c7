//! Chooses the assets of the graph, and says of each what is wrong with it.

use std::collections::{BTreeMap, BTreeSet};

use infill_core::catalog::{AssetId, AssetSets, Catalog, Direction};
use infill_core::status::{Root, Statuses};
use infill_engine::Mirror;
use infill_engine::service::Service;
use infill_wire::{ProblemKind, Result, words};

use super::data::{Arrow, AssetNode, LineageData};
use super::layout::Layout;
use crate::components::wording::{by_status, health_phrase};
use crate::components::{Search, Tone, ToneCount};

const MOST_NODES: usize = 150;

/// The partitions that failures hold up, and for each asset the names of those that failed.
#[derive(Default)]
struct HeldUp<'a> {
    partitions: AssetSets,
    culprits: BTreeMap<AssetId, Vec<&'a str>>,
}

pub async fn load(service: &Service, search: &Search) -> Result<LineageData> {
    service.with_mirror(|mirror| draw(mirror, search)).await
}

fn draw(mirror: &Mirror, search: &Search) -> LineageData {
    let (statuses, catalog) = (&mirror.scheduler.statuses, &mirror.scheduler.graph().catalog);
    let searched = catalog.id_of(search.as_str().trim());
    let found = searched.map_or_else(|| search.assets(catalog), |id| vec![id]);
    let related = with_lineage(catalog, &found);
    let mut shown: Vec<AssetId> = searched
        .into_iter()
        .chain(related.iter().copied().filter(|id| Some(*id) != searched))
        .take(MOST_NODES)
        .collect();
    shown.sort_unstable();

    let node_of = |id: AssetId| shown.binary_search(&id).ok();
    // An asset that reads its own past gets no arrow for that.
    let edges = shown
        .iter()
        .flat_map(|&id| catalog.inputs(id))
        .filter(|edge| edge.upstream != edge.downstream);
    let pairs: BTreeSet<(usize, usize)> =
        edges.filter_map(|edge| node_of(edge.upstream).zip(node_of(edge.downstream))).collect();
    let layout = Layout::new(shown.len(), &pairs.iter().copied().collect::<Vec<_>>());

    let held_up = held_up(statuses, &shown);
    let place = |(index, &id): (usize, &AssetId)| {
        let (left, top) = layout.corner(index);
        AssetNode { index, left, top, ..node(statuses, id, &held_up) }
    };
    let nodes: Vec<AssetNode> = shown.iter().enumerate().map(place).collect();
    let arrow = |(from, to): (usize, usize)| Arrow {
        from,
        to,
        path: layout.path(from, to),
        carries_failure: nodes[from].trouble.is_some() && held_up.culprits.contains_key(&shown[to]),
    };
    let (width, height) = layout.size();
    let total = words::count(related.len() as u64, "asset");
    let note = (related.len() > MOST_NODES).then(|| {
        format!("The first {MOST_NODES} of {total}. Name one to see what it reads and feeds.")
    });
    LineageData {
        note: note.unwrap_or_default(),
        width,
        height,
        arrows: pairs.into_iter().map(arrow).collect(),
        nodes,
        searched: searched
            .or(found.first().copied().filter(|_| found.len() == 1 && !search.is_empty()))
            .and_then(node_of),
    }
}

fn with_lineage(catalog: &Catalog, assets: &[AssetId]) -> BTreeSet<AssetId> {
    let around =
        [Direction::Up, Direction::Down].map(|direction| catalog.lineage(assets, direction));
    around.into_iter().flatten().chain(assets.iter().copied()).collect()
}

fn held_up<'a>(statuses: &'a Statuses, assets: &[AssetId]) -> HeldUp<'a> {
    let mut held_up = HeldUp::default();
    for &asset in assets.iter().filter(|asset| !statuses.of(**asset).failed.is_empty()) {
        let failure = Root {
            kind: ProblemKind::Failed,
            asset,
            partitions: statuses.of(asset).failed.clone(),
        };
        let partitions = statuses.held_up_by(&failure);
        for reader in partitions.assets() {
            held_up
                .culprits
                .entry(reader)
                .or_default()
                .push(&statuses.graph.asset(asset).spec.name);
        }
        held_up.partitions.add_all(&partitions);
    }
    held_up
}

fn node(statuses: &Statuses, id: AssetId, held_up: &HeldUp) -> AssetNode {
    let counts = statuses.counts(id, &statuses.graph.all_partitions(id));
    let (trouble, note) = match held_up.culprits.get(&id) {
        _ if counts.failed > 0 => (Some(Tone::Failed), health_phrase(&counts)),
        Some(culprits) => {
            let count = words::number(held_up.partitions.get(id).len());
            (Some(Tone::Blocked), format!("{count} held up by {}", culprits.join(", ")))
        }
        None => (None, health_phrase(&counts)),
    };
    AssetNode {
        name: statuses.graph.asset(id).spec.name.clone(),
        note,
        trouble,
        counts: by_status(&counts)
            .map(|(status, count)| ToneCount { tone: status.into(), count })
            .into(),
        ..AssetNode::default()
    }
}
