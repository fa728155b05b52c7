//! An asset's page.

use super::calendar::Calendar;
use super::grid::Grid;
use super::tally::{StatusTally, status_board};
use super::timeline::Scale;
use super::unit::shortest_seconds;
use super::wording::{asset_link, by_status, status_tone};
use super::{backfills, detail, measure, paging};
use crate::catalog::{AssetId, Builder, Graph};
use crate::engine::Mirror;
use crate::partition::{PartitionSet, Space, Span, quote};
use crate::service::Service;
use crate::wire::views::{AssetView, Board, Link, Query, Shape, Text};
use crate::wire::{Error, Result, Status, words};

/// With more keys than this, they are rows to search rather than tabs.
const MOST_KEY_TABS: u32 = 8;
const KEY_ROWS: usize = 40;
const TILES: usize = 120;
const MINIMAP_COLUMNS: i64 = 400;
const MOST_NEIGHBOURS: usize = 8;
/// With more ranges than this, a status is selected by a filter rather than spelled out.
const MOST_SPELLED_RANGES: usize = 40;
const MOST_RANGES_IN_ADDRESS: usize = 400;

pub async fn asset(service: &Service, name: &str, query: &Query) -> Result<AssetView> {
    let drawn = service.read(|mirror| -> Result<_> {
        let id = mirror.graph().catalog.find(name)?;
        let selected = selected(mirror, id, query);
        let (mut view, grid) = draw(mirror, id, query, &selected);
        view.detail = detail::summarise(mirror, id, &selected);
        let built = query.has("colour").then(|| mirror.statuses.of(id).built.clone());
        Ok((view, grid, mirror.graph().asset(id).clone(), built, selected))
    });
    let (mut view, grid, asset, built, selected) = drawn.await??;
    measure::colour(service, &asset, &built.unwrap_or_default(), query, grid, &mut view).await?;
    if selected.len() == 1 {
        view.detail = detail::explain(service, &asset, &asset.space.selection(&selected)).await?;
    }
    view.detail.target = detail::target(&asset.space, query, &selected);
    view.backfills = backfills::unfinished(service, Some(name)).await?;
    Ok(view)
}

/// What is left of the address's selection once another is taken out of it.
pub async fn deselect(
    service: &Service,
    name: &str,
    query: &Query,
    removed: &str,
) -> Result<String> {
    let remaining = service.read(|mirror| {
        let graph = mirror.graph();
        let id = graph.catalog.find(name)?;
        let mut set = selected(mirror, id, query);
        if !removed.is_empty() {
            set.remove(&select(graph, id, removed)?);
        }
        spell_selection(&graph.asset(id).space, &set, MOST_RANGES_IN_ADDRESS)
    });
    remaining.await?
}

fn select(graph: &Graph, asset: AssetId, text: &str) -> Result<PartitionSet> {
    Ok(graph.select(&[asset], text)?.sets.pop().unwrap_or_default().1)
}

/// A selection that cannot be read marks nothing here; the launch panel says what is wrong with it.
pub fn selected(mirror: &Mirror, asset: AssetId, query: &Query) -> PartitionSet {
    let graph = mirror.graph();
    if query.get("p").trim().is_empty() {
        return Some(graph.all(asset)).filter(|all| all.len() == 1).unwrap_or_default();
    }
    let named = select(graph, asset, query.get("p")).unwrap_or_default();
    match query.selected_status() {
        Some(status) => mirror.statuses.having(asset, status, &named),
        None => named,
    }
}

/// Lists `set` in the selection language, which has no word for a status.
pub fn spell_selection(space: &Space, set: &PartitionSet, most_ranges: usize) -> Result<String> {
    if set.span_count() > most_ranges {
        return Err(Error::invalid(
            "those partitions are too scattered to list; select a range instead",
        ));
    }
    Ok(space.selection(set))
}

fn draw(mirror: &Mirror, id: AssetId, query: &Query, selected: &PartitionSet) -> (AssetView, Grid) {
    let graph = mirror.graph();
    let (asset, len) = (graph.asset(id), graph.len(id));
    let (space, statuses) = (&*asset.space, StatusTally::new(mirror, id));
    let mut view = AssetView {
        about: about(graph, id),
        description: asset.description.clone().unwrap_or_default(),
        statuses: status_links(mirror, id, query),
        can_refresh_keys: asset.keys_from.is_some(),
        can_scan: asset.scan.is_some(),
        period: "Partitions".to_owned(),
        ..AssetView::default()
    };
    let mut grid = match &space.time {
        None => Grid::tiles(space, &page_of_keys(space, query, TILES, &mut view)),
        Some(_) if len == 0 || space.lanes() == 0 => Grid::tiles(space, &[]),
        Some(axis) => {
            let lane = chosen_lane(space, query);
            let by_key = match query.get("layout") {
                _ if lane.is_some() || space.keys.is_none() => false,
                "" => space.lanes() > MOST_KEY_TABS,
                layout => layout == "keys",
            };
            let calendar = Calendar::new(axis, len, query, by_key, selected);
            view.keys = key_links(space, lane, by_key);
            (view.period, view.units, view.zoom) =
                (calendar.title(), calendar.unit_links(), calendar.zoom_links());
            view.minimap = minimap(&calendar, space, len, lane, &statuses);
            match by_key {
                true => Grid::keys_by_time(
                    &calendar,
                    space,
                    &page_of_keys(space, query, KEY_ROWS, &mut view),
                ),
                false => Grid::calendar(&calendar, space, lane),
            }
        }
    };
    grid.count(&statuses, selected);
    (view, grid)
}

fn chosen_lane(space: &Space, query: &Query) -> Option<u32> {
    space.keys.as_ref().and(space.time.as_ref()).and_then(|_| space.lane_of(query.get("key")))
}

fn page_of_keys(space: &Space, query: &Query, size: usize, view: &mut AssetView) -> Vec<u32> {
    let matches = paging::search(query);
    let lanes: Vec<u32> =
        (0..space.lanes()).filter(|&lane| matches(space.lane_name(lane))).collect();
    let (shown, pager) = paging::numbered(query, lanes.len(), size, "key");
    (view.pager, view.has_key_search) = (pager, space.keys.is_some());
    lanes[shown].to_vec()
}

/// The asset's whole life, with the part in view outlined.
fn minimap(
    calendar: &Calendar,
    space: &Space,
    len: u32,
    lane: Option<u32>,
    statuses: &StatusTally,
) -> Board {
    let axis = calendar.axis;
    let scale = Scale::new(
        axis.zone(),
        Some(axis.window(0..len.into())),
        MINIMAP_COLUMNS,
        shortest_seconds(axis),
    );
    let mut cells = scale.cells(space, len);
    cells.lanes = lane.map_or(cells.lanes, |lane| lane..lane + 1);
    let in_view = cells.tally(&Span::new(cells.lanes.start, calendar.in_view.clone()).into());
    let rows = vec![scale.strip(space, statuses.of(&cells), &in_view)];
    Board { rows, ..scale.lay_out(status_board(Shape::Minimap)) }
}

fn key_links(space: &Space, current: Option<u32>, by_key: bool) -> Vec<Link> {
    if space.keys.is_none() {
        return Vec::new();
    }
    let tab = |label: &str, key: &str, layout: &str| {
        Link::new(label, &[("key", key), ("layout", layout)])
    };
    let listed =
        (0..space.lanes()).filter(|&lane| space.lanes() <= MOST_KEY_TABS || current == Some(lane));
    let keys = listed.map(|lane| (space.lane_name(lane), current == Some(lane)));
    let keys = keys
        .map(|(name, is_current)| tab(&words::shorten(name, 40), name, "").current_if(is_current));
    let together = tab("All keys", "", "calendar").current_if(current.is_none() && !by_key);
    [together, tab("Row per key", "", "keys").current_if(by_key)].into_iter().chain(keys).collect()
}

fn status_links(mirror: &Mirror, id: AssetId, query: &Query) -> Vec<Link> {
    let (graph, state) = (mirror.graph(), mirror.statuses.of(id));
    let space = &graph.asset(id).space;
    let (counted, everything) = match chosen_lane(space, query) {
        Some(lane) => (
            Span::new(lane, 0..graph.len(id)).into(),
            format!("*|{}", quote(space.lane_name(lane))),
        ),
        None => (graph.all(id), "*".to_owned()),
    };
    let ranges =
        [&counted, &state.built, &state.stale, &state.failed].map(PartitionSet::span_count);
    let can_spell = ranges.iter().sum::<usize>() <= MOST_SPELLED_RANGES;
    let link = |(status, count): (Status, u64)| {
        let (selection, only) = if can_spell {
            let only = if status == Status::Materialized { "all" } else { "" };
            (space.selection(&mirror.statuses.having(id, status, &counted)), only)
        } else {
            (everything.clone(), status.as_str())
        };
        Link::counting(status_tone(status), count, &[("p", &selection), ("only", only)])
            .enabled_if(count > 0)
    };
    by_status(&mirror.statuses.counts(id, &counted)).map(link).into()
}

fn about(graph: &Graph, id: AssetId) -> Vec<Text> {
    let asset = graph.asset(id);
    let mut facts = vec![asset.space.describe()];
    facts.extend(asset.space.time.as_ref().map(|axis| axis.zone_name().to_owned()));
    let how = match &asset.builder {
        None if asset.never_blocks => Some("a source that is taken to be there"),
        None if asset.scan.is_some() => Some("a source: it is scanned, never run"),
        None => Some("a source: it is marked, never run"),
        Some(Builder::Command(_)) => None,
        Some(Builder::Pipes(_)) => Some("a Pipes script"),
        Some(Builder::Kubernetes(_)) => Some("built on Kubernetes"),
        Some(Builder::Sql(_)) => Some("built by SQL"),
        Some(Builder::Dbt(_)) => Some("built by dbt"),
        Some(Builder::Airflow(_)) => Some("built by Airflow"),
        Some(Builder::Http(_)) => Some("built over HTTP"),
    };
    facts.extend(how.map(str::to_owned));
    let mut about = vec![Text::plain(facts.join(" · "))];
    let inputs: Vec<AssetId> = graph.catalog.inputs(id).map(|edge| edge.upstream).collect();
    let outputs =
        graph.catalog.outputs(id).map(|edge| edge.downstream).filter(|&other| other != id);
    for (verb, mut neighbours) in [(" · reads ", inputs), (" · feeds ", outputs.collect())] {
        neighbours.dedup();
        for (place, &other) in neighbours.iter().take(MOST_NEIGHBOURS).enumerate() {
            about.push(Text::plain(if place == 0 { verb } else { ", " }));
            about.push(if other == id {
                Text::plain("its own past")
            } else {
                asset_link(&graph.asset(other).name)
            });
        }
        if neighbours.len() > MOST_NEIGHBOURS {
            let rest = format!(" and {} more", neighbours.len() - MOST_NEIGHBOURS);
            about.push(
                Text::plain(rest)
                    .to(Query::default().with(&[("q", &*asset.name)]).href("/lineage")),
            );
        }
    }
    about
}
