//! The text and the links above an asset's grid.

use infill_core::catalog::{Asset, AssetId, Builder, Graph};
use infill_core::partition::PartitionSet;
use infill_engine::Mirror;
use infill_wire::{Status, words};

use super::keys::KeyGroup;
use crate::address::paths;
use crate::components::selection::Selection;
use crate::components::wording::{asset_link, by_status};
use crate::components::{Link, Text, capitalised};

const MOST_NEIGHBOURS_NAMED: usize = 8;
/// With more ranges than this, a link selects a status by a filter instead of listing its partitions.
const MOST_RANGES_IN_LINK: usize = 40;

/// How the asset is partitioned and built.
pub fn traits(asset: &Asset) -> Vec<String> {
    let mut facts = vec![asset.space.describe()];
    facts.extend(asset.space.time.as_ref().map(|axis| axis.zone_name().to_owned()));
    facts.extend(how_it_is_built(asset).map(str::to_owned));
    let final_after = asset.spec.final_after.map(|after| words::duration(after.as_secs_f64()));
    facts.extend(final_after.map(|after| format!("final after {after}")));
    let keep = asset.space.time.as_ref().and_then(|axis| axis.keep_seconds);
    facts.extend(keep.map(|keep| format!("kept for {}", words::duration(keep as f64))));
    facts
        .extend((!asset.spec.was.is_empty()).then(|| format!("was {}", asset.spec.was.join(", "))));
    facts.iter().map(|fact| capitalised(fact)).collect()
}

/// The asset's description, and what it reads and feeds.
pub fn about(graph: &Graph, id: AssetId) -> Vec<Text> {
    let inputs = graph.catalog.inputs(id).map(|edge| edge.upstream);
    let readers =
        graph.catalog.outputs(id).map(|edge| edge.downstream).filter(|&other| other != id);

    let description =
        graph.asset(id).spec.description.iter().map(|text| text.trim().trim_end_matches('.'));
    let mut about: Vec<Text> = description.map(|text| Text::plain(format!("{text}. "))).collect();
    about.extend(name_neighbours(graph, id, "Reads ", inputs.collect()));
    about.extend(name_neighbours(graph, id, "Feeds ", readers.collect()));
    about
}

/// A plain command is the usual way to build, and goes without saying.
fn how_it_is_built(asset: &Asset) -> Option<&'static str> {
    match &asset.spec.builder {
        None if asset.spec.never_blocks => Some("a source that is taken to be there"),
        None if asset.spec.scan.is_some() => Some("a source: it is scanned, never run"),
        None => Some("a source: it is marked, never run"),
        Some(Builder::Command(_)) => None,
        Some(Builder::Pipes(_)) => Some("a Pipes script"),
        Some(Builder::Kubernetes(_)) => Some("built on Kubernetes"),
        Some(Builder::Sql(_)) => Some("built by SQL"),
        Some(Builder::Dbt(_)) => Some("built by dbt"),
        Some(Builder::Airflow(_)) => Some("built by Airflow"),
        Some(Builder::Http(_)) => Some("built over HTTP"),
    }
}

/// `verb` and then a link to each of the first few `neighbours`, or nothing if there are none.
fn name_neighbours(
    graph: &Graph,
    id: AssetId,
    verb: &str,
    mut neighbours: Vec<AssetId>,
) -> Vec<Text> {
    neighbours.dedup();
    let mut pieces = Vec::new();
    for (index, &other) in neighbours.iter().take(MOST_NEIGHBOURS_NAMED).enumerate() {
        pieces.push(Text::plain(match index {
            0 => verb,
            _ if index + 1 == neighbours.len() => " and ",
            _ => ", ",
        }));
        pieces.push(if other == id {
            Text::plain("its own past")
        } else {
            asset_link(&graph.asset(other).spec.name)
        });
    }
    if neighbours.len() > MOST_NEIGHBOURS_NAMED {
        let rest = format!(" and {} more", neighbours.len() - MOST_NEIGHBOURS_NAMED);
        pieces.push(Text::plain(rest).linked_to(paths::lineage(&graph.asset(id).spec.name)));
    }
    pieces.extend(neighbours.first().map(|_| Text::plain(". ")));
    pieces
}

/// A link for each status that selects the partitions which have it, among the keys in view.
pub fn status_links(mirror: &Mirror, id: AssetId, keys: &KeyGroup) -> Vec<Link> {
    let (graph, state) = (mirror.scheduler.graph(), mirror.scheduler.statuses.of(id));
    let space = &graph.asset(id).space;
    let steps = graph.existing_steps(id);
    let counted: PartitionSet =
        keys.lanes.iter().map(|lane| space.span_in(*lane, &steps)).collect();
    let all_of_time = if keys.key.is_empty() { "*".to_owned() } else { format!("*|{}", keys.key) };
    // No status can have more ranges than these sets together, and this sum is quick to take.
    let sets = [&counted, &state.built, &state.stale, &state.failed];
    let can_list = sets.map(PartitionSet::span_count).iter().sum::<usize>() <= MOST_RANGES_IN_LINK;
    let link = |(status, count): (Status, u64)| {
        // A list goes on meaning the same partitions while a backfill changes their status.
        let (selection, only) = if can_list && status != Status::Materialized {
            (space.selection(&mirror.scheduler.statuses.with_status(id, status, &counted)), "")
        } else {
            (all_of_time.clone(), status.as_str())
        };
        let changes = [Selection::replacing(&selection), vec![("only", only)]].concat();
        Link::counting(status.into(), count, &changes).enabled_if(count > 0)
    };
    by_status(&mirror.scheduler.statuses.counts(id, &counted)).map(link).into()
}
