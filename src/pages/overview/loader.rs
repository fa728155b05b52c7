//! Draws one page of assets on a time axis that they share.

use std::collections::{BTreeMap, BTreeSet};

use infill_core::catalog::{AssetId, Graph};
use infill_core::partition::{PartitionSet, TypedTime, Window};
use infill_core::time;
use infill_core::time::UnixSeconds;
use infill_engine::Mirror;
use infill_engine::service::Service;
use infill_wire::{Result, Status, StatusCounts, words};
use jiff::tz::TimeZone;

use super::data::{OverviewData, OverviewParams};
use crate::components::grid::loader::{
    HOUR, StatusCounter, TimelineAxis, enclosing_window, format_instant, most_columns,
    shortest_partition_seconds, status_grid, window_of,
};
use crate::components::grid::{GridRow, GridShape, TIMELINE_ZOOM_FACTOR};
use crate::components::wording::{by_status, percent, status_phrase};
use crate::components::{Link, backfill_list, pager};

const ASSETS_PER_PAGE: usize = 40;
const MOST_TAGS: usize = 12;
const MOST_WARNINGS: usize = 3;

/// An asset that the search and the tag let through.
struct ListedAsset {
    id: AssetId,
    counts: StatusCounts,
}

pub async fn load(service: &Service, params: &OverviewParams) -> Result<OverviewData> {
    let mut overview = service.with_mirror(|mirror| draw(mirror, params)).await?;
    overview.unfinished_backfills = backfill_list::loader::unfinished(service, None).await?;
    Ok(overview)
}

fn draw(mirror: &Mirror, params: &OverviewParams) -> OverviewData {
    let graph = mirror.scheduler.graph();
    let mut assets = matching_assets(mirror, params);
    // The totals are taken before the filter by status, which is chosen by a click on one of them.
    let statuses = status_links(&assets, params.status);
    if let Some(wanted) = params.status {
        assets.retain(|asset| !by_status(&asset.counts).contains(&(wanted, 0)));
    }
    let (shown, pager) =
        pager::loader::numbered(params.page, assets.len(), ASSETS_PER_PAGE, "asset");
    let shown = &assets[shown];

    let zone = &graph.catalog.project.timezone;
    let time_axes = shown.iter().filter_map(|asset| {
        Some((graph.asset(asset.id).space.time.as_ref()?, graph.step_count(asset.id)))
    });
    let all_time =
        enclosing_window(time_axes.clone().map(|(axis, steps)| axis.window(0..steps.into())));
    let in_view = all_time.map(|all_time| window_in_view(zone, all_time, params));
    let shortest = time_axes.map(|(axis, _)| shortest_partition_seconds(axis)).min().unwrap_or(0);
    let axis = TimelineAxis::new(zone, in_view, most_columns(shown.len()), shortest);

    // A selection that cannot be read marks nothing here. The launch panel says what is wrong with it.
    let selected = selected_partitions(graph, params).unwrap_or_default();
    let mut timeline = axis.add_columns(status_grid(GridShape::Timeline));
    timeline.rows =
        shown.iter().map(|asset| strip(mirror, &axis, asset, selected.get(&asset.id))).collect();

    let first_selected = selected.iter().take(1);
    let focus = enclosing_window(
        first_selected.filter_map(|(&id, set)| window_of(&graph.asset(id).space, set)),
    );
    let zoom = all_time.zip(in_view).map(|(all, in_view)| zoom_links(zone, all, in_view, focus));
    let warnings = shown.iter().filter_map(|asset| graph.warning_about(asset.id));
    OverviewData {
        warnings: warnings.take(MOST_WARNINGS).map(|warning| format!("{warning}.")).collect(),
        statuses,
        tags: tag_links(graph, &params.tag),
        zoom: zoom.unwrap_or_default(),
        period: axis.describe(),
        can_scan: graph.catalog.assets.iter().any(|asset| asset.spec.scan.is_some()),
        timeline,
        pager,
        unfinished_backfills: Vec::new(),
    }
}

fn matching_assets(mirror: &Mirror, params: &OverviewParams) -> Vec<ListedAsset> {
    let (graph, matches) = (mirror.scheduler.graph(), params.search.matcher());
    let mut listed = Vec::new();
    for (id, asset) in graph.catalog.assets.iter().enumerate() {
        if matches(&asset.spec.name)
            && (params.tag.is_empty() || asset.spec.tags.contains(&params.tag))
        {
            listed.push(ListedAsset {
                id,
                counts: mirror.scheduler.statuses.counts(id, &graph.all_partitions(id)),
            });
        }
    }
    listed
}

fn selected_partitions(
    graph: &Graph,
    params: &OverviewParams,
) -> Result<BTreeMap<AssetId, PartitionSet>> {
    let chosen = graph.catalog.choose(std::slice::from_ref(&params.selected_assets))?;
    Ok(graph.select(&chosen.assets, &params.selection)?.sets.into_iter().collect())
}

/// One asset's row of the timeline.
fn strip(
    mirror: &Mirror,
    axis: &TimelineAxis,
    ListedAsset { id, counts }: &ListedAsset,
    selected: Option<&PartitionSet>,
) -> GridRow {
    let asset = mirror.scheduler.graph().asset(*id);
    let cells = axis.cell_ranges(&asset.space, mirror.scheduler.graph().step_count(*id));
    let selected = selected.map(|set| cells.count(set)).unwrap_or_default();
    let mut row =
        axis.strip(&asset.space, StatusCounter::new(mirror, *id).count(&cells), &selected);
    row.label = asset.spec.name.to_string();
    if asset.spec.never_blocks && counts.missing == counts.total {
        row.note = "an untracked source".to_owned();
        return row;
    }
    row.note = format!("{} · {}", asset.space.describe(), words::number(counts.total));
    row.trailer = percent(counts.materialized, counts.total);
    if counts.materialized < counts.total {
        row.trailer_note = status_phrase(&StatusCounts { materialized: 0, ..*counts });
    }
    row
}

/// A link for each status, with its total over `assets`. That of the current one lifts the filter.
fn status_links(assets: &[ListedAsset], current: Option<Status>) -> Vec<Link> {
    let mut totals = StatusCounts::default();
    for asset in assets {
        totals += asset.counts;
    }
    let link = |(status, count): (Status, u64)| {
        let is_current = current == Some(status);
        let value = if is_current { "" } else { status.as_str() };
        Link::counting(status.into(), count, &[("status", value), ("page", "")])
            .current_if(is_current)
    };
    by_status(&totals).map(link).into()
}

/// A link for each of the first few tags, and for the current one, whose link lifts the filter.
fn tag_links(graph: &Graph, current: &str) -> Vec<Link> {
    let tags: BTreeSet<&String> =
        graph.catalog.assets.iter().flat_map(|asset| &asset.spec.tags).collect();
    let listed =
        tags.into_iter().enumerate().filter(|(index, tag)| *index < MOST_TAGS || *tag == current);
    let link = |(_, tag): (usize, &String)| {
        let value = if tag == current { "" } else { tag };
        Link::new(format!("#{tag}"), &[("tag", value), ("page", "")]).current_if(tag == current)
    };
    listed.map(link).collect()
}

/// The part of `all_time` that the address asks for, or all of it if that part would be empty.
fn window_in_view(zone: &TimeZone, all_time: Window, params: &OverviewParams) -> Window {
    let instant = |text: &str| TypedTime::parse(text).ok().map(|when| when.instant(zone));
    let start = instant(&params.from).unwrap_or(all_time.start).max(all_time.start);
    let end = instant(&params.to).unwrap_or(all_time.end).min(all_time.end);
    if start < end { Window { start, end } } else { all_time }
}

/// Panning moves by half of what is in view. Zooming in centres on `focus` if its middle is in view.
fn zoom_links(
    zone: &TimeZone,
    all_time: Window,
    in_view: Window,
    focus: Option<Window>,
) -> Vec<Link> {
    let link = |label: &str, shortcut: char, centre: UnixSeconds, length: i64| {
        let start = (centre - length / 2).min(all_time.end - length).max(all_time.start);
        let field_value = |instant: UnixSeconds| {
            if instant <= all_time.start || instant >= all_time.end {
                // With no value, the view goes on following that end as time passes.
                String::new()
            } else if length > 10 * time::SECONDS_PER_DAY {
                format_instant(zone, instant, "%Y-%m-%d")
            } else {
                time::format_utc(instant)
            }
        };
        Link::new(label, &[("from", &field_value(start)), ("to", &field_value(start + length))])
            .with_shortcut(shortcut)
    };
    let middle = |window: Window| UnixSeconds(window.start.0.midpoint(window.end.0));
    let (length, factor) = (in_view.end - in_view.start, TIMELINE_ZOOM_FACTOR as i64);
    let focus = focus.map(middle).filter(|centre| (in_view.start..in_view.end).contains(centre));
    // The extra day makes up for what rounding to dates took off when zooming in.
    let wider = length * factor + time::SECONDS_PER_DAY.min(length);
    vec![
        link("Earlier", '[', in_view.start, length).enabled_if(in_view.start > all_time.start),
        link("Later", ']', in_view.end, length).enabled_if(in_view.end < all_time.end),
        link("Zoom out", '-', middle(in_view), wider).enabled_if(in_view != all_time),
        link("Zoom in", '+', focus.unwrap_or(middle(in_view)), length / factor)
            .enabled_if(length > HOUR),
    ]
}
