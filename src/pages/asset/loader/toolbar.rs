//! The text and the links above an asset's grid.

use infill_core::catalog::{Asset, AssetId, Builder, Graph};
use infill_core::partition::{PartitionSet, PartitionSpace, Span, quote_key};
use infill_engine::Mirror;
use infill_wire::{Status, words};

use super::MOST_KEY_TABS;
use crate::address::Query;
use crate::components::wording::{asset_link, by_status};
use crate::components::{Link, Text};
use crate::pages::asset::data::KeyLayout;

const MOST_NEIGHBOURS_NAMED: usize = 8;
/// With more ranges than this, a link selects a status by a filter instead of listing its partitions.
const MOST_RANGES_IN_LINK: usize = 40;

/// How the asset is partitioned and built, and what it reads and feeds.
pub fn about(graph: &Graph, id: AssetId) -> Vec<Text> {
    let asset = graph.asset(id);
    let mut facts = vec![asset.space.describe()];
    facts.extend(asset.space.time.as_ref().map(|axis| axis.zone_name().to_owned()));
    facts.extend(how_it_is_built(asset).map(str::to_owned));
    let final_after = asset.spec.final_after.map(|after| words::duration(after.as_secs_f64()));
    facts.extend(final_after.map(|after| format!("final after {after}")));
    facts
        .extend((!asset.spec.was.is_empty()).then(|| format!("was {}", asset.spec.was.join(", "))));
    let inputs = graph.catalog.inputs(id).map(|edge| edge.upstream);
    let readers =
        graph.catalog.outputs(id).map(|edge| edge.downstream).filter(|&other| other != id);

    let mut about = vec![Text::plain(facts.join(" · "))];
    about.extend(name_neighbours(graph, id, " · reads ", inputs.collect()));
    about.extend(name_neighbours(graph, id, " · feeds ", readers.collect()));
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
        pieces.push(Text::plain(if index == 0 { verb } else { ", " }));
        pieces.push(if other == id {
            Text::plain("its own past")
        } else {
            asset_link(&graph.asset(other).spec.name)
        });
    }
    if neighbours.len() > MOST_NEIGHBOURS_NAMED {
        let rest = format!(" and {} more", neighbours.len() - MOST_NEIGHBOURS_NAMED);
        let lineage = Query::default().with(&[("q", &*graph.asset(id).spec.name)]).href("/lineage");
        pieces.push(Text::plain(rest).linked_to(lineage));
    }
    pieces
}

/// A link for each status that selects the partitions which have it, of the chosen key or of all.
pub fn status_links(mirror: &Mirror, id: AssetId, lane: Option<u32>) -> Vec<Link> {
    let (graph, state) = (mirror.scheduler.graph(), mirror.scheduler.statuses.of(id));
    let space = &graph.asset(id).space;
    let (counted, all_of_time) = match lane {
        Some(lane) => (
            Span::new(lane, 0..graph.step_count(id)).into(),
            format!("*|{}", quote_key(space.lane_name(lane))),
        ),
        None => (graph.all_partitions(id), "*".to_owned()),
    };
    // No status can have more ranges than these sets together, and this sum is quick to take.
    let sets = [&counted, &state.built, &state.stale, &state.failed];
    let can_list = sets.map(PartitionSet::span_count).iter().sum::<usize>() <= MOST_RANGES_IN_LINK;
    let link = |(status, count): (Status, u64)| {
        let (selection, only) = if can_list {
            // The launch panel would otherwise leave materialized partitions out.
            let only = if status == Status::Materialized { "all" } else { "" };
            (space.selection(&mirror.scheduler.statuses.with_status(id, status, &counted)), only)
        } else {
            (all_of_time.clone(), status.as_str())
        };
        Link::counting(status.into(), count, &[("p", &selection), ("only", only)])
            .enabled_if(count > 0)
    };
    by_status(&mirror.scheduler.statuses.counts(id, &counted)).map(link).into()
}

/// The tabs for the two layouts and for the keys. Of many keys, only the chosen one has a tab.
pub fn key_links(space: &PartitionSpace, chosen: Option<u32>, layout: KeyLayout) -> Vec<Link> {
    if space.keys.is_none() {
        return Vec::new();
    }
    let tab = |label: &str, key: &str, layout: &str| {
        Link::new(label, &[("key", key), ("layout", layout)])
    };
    let mut links = vec![
        tab("All keys", "", "calendar")
            .current_if(chosen.is_none() && layout == KeyLayout::Together),
        tab("Row per key", "", "keys").current_if(layout == KeyLayout::RowPerKey),
    ];
    let has_tab = |&lane: &u32| space.lane_count() <= MOST_KEY_TABS || chosen == Some(lane);
    for lane in (0..space.lane_count()).filter(has_tab) {
        let key = space.lane_name(lane);
        links.push(tab(&words::shorten(key, 40), key, "").current_if(chosen == Some(lane)));
    }
    links
}
