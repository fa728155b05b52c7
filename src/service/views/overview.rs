//! Every asset on one time axis.

use std::collections::{BTreeMap, BTreeSet};

use jiff::tz::TimeZone;

use super::grain::{HOUR, spell};
use super::tally::{StatusTally, status_board};
use super::timeline::{Scale, extent, most_columns};
use super::unit::shortest_seconds;
use super::wording::{by_status, percent, status_phrase, status_tone};
use super::{backfills, paging};
use crate::catalog::{AssetId, Graph};
use crate::engine::Mirror;
use crate::partition::{PartitionSet, When, Window, clock};
use crate::service::Service;
use crate::wire::views::{Link, Overview, Query, Shape};
use crate::wire::{Result, Status, StatusCounts, words};

const ROWS: usize = 40;
const MOST_TAGS: usize = 12;
const ZOOM_FACTOR: i64 = 3;

pub async fn overview(service: &Service, query: &Query) -> Result<Overview> {
    let mut overview = service.read(|mirror| draw(mirror, query)).await?;
    overview.backfills = backfills::unfinished(service, None).await?;
    Ok(overview)
}

fn draw(mirror: &Mirror, query: &Query) -> Overview {
    let graph = mirror.graph();
    let (mut assets, totals) = matching(mirror, query);
    let wanted: Option<Status> = query.get("status").parse().ok();
    assets.retain(|(_, counts)| {
        wanted.is_none_or(|wanted| !by_status(counts).contains(&(wanted, 0)))
    });
    let (shown, pager) = paging::numbered(query, assets.len(), ROWS, "asset");
    let shown = &assets[shown];

    let zone = &graph.catalog.timezone;
    let axis = |(id, _): &(AssetId, StatusCounts)| {
        Some((graph.asset(*id).space.time.as_ref()?, graph.len(*id)))
    };
    let axes: Vec<_> = shown.iter().filter_map(axis).collect();
    let whole = extent(axes.iter().map(|(axis, len)| axis.window(0..(*len).into())));
    let window = whole.map(|whole| in_view(zone, whole, query));
    let shortest = axes.iter().map(|(axis, _)| shortest_seconds(axis)).min().unwrap_or(0);
    let scale = Scale::new(zone, window, most_columns(shown.len()), shortest);

    let selected = selected(graph, query).unwrap_or_default();
    let mut timeline = scale.lay_out(status_board(Shape::Timeline));
    for (id, counts) in shown {
        let asset = graph.asset(*id);
        let cells = scale.cells(&asset.space, graph.len(*id));
        let chosen = selected.get(id).map(|set| cells.tally(set)).unwrap_or_default();
        let mut row = scale.strip(&asset.space, StatusTally::new(mirror, *id).of(&cells), &chosen);
        row.label = asset.name.to_string();
        row.note = format!("{} · {}", asset.space.describe(), words::number(counts.total));
        row.trailer = percent(counts.materialized, counts.total);
        row.trailer_note = shortfall(counts);
        if asset.never_blocks && counts.missing == counts.total {
            row.note = "an untracked source".to_owned();
            (row.trailer, row.trailer_note) = Default::default();
        }
        timeline.rows.push(row);
    }

    let selected_window = |(&id, set): (&AssetId, &PartitionSet)| {
        let space = &graph.asset(id).space;
        Some(Window {
            start: space.window(set.oldest()?).start,
            end: space.window(set.newest()?).end,
        })
    };
    let focus = extent(selected.iter().take(1).filter_map(selected_window));
    let status_link = |(status, count): (Status, u64)| {
        let is_current = wanted == Some(status);
        let value = if is_current { "" } else { status.as_str() };
        Link::counting(status_tone(status), count, &[("status", value), ("page", "")])
            .current_if(is_current)
    };
    Overview {
        statuses: by_status(&totals).map(status_link).into(),
        tags: tag_links(graph, query.get("tag")),
        zoom: whole
            .zip(window)
            .map(|(whole, window)| zoom_links(zone, whole, window, focus))
            .unwrap_or_default(),
        period: scale.describe(),
        can_scan: graph.catalog.assets.iter().any(|asset| asset.scan.is_some()),
        timeline,
        pager,
        backfills: Vec::new(),
    }
}

/// The assets that the search and the tag let through, and their counts added up.
fn matching(mirror: &Mirror, query: &Query) -> (Vec<(AssetId, StatusCounts)>, StatusCounts) {
    let (matches, tag) = (paging::search(query), query.get("tag"));
    let (mut assets, mut totals) = (Vec::new(), StatusCounts::default());
    for (id, asset) in mirror.graph().catalog.assets.iter().enumerate() {
        if matches(&asset.name) && (tag.is_empty() || asset.tags.iter().any(|own| own == tag)) {
            let counts = mirror.statuses.counts(id, &mirror.graph().all(id));
            totals += counts;
            assets.push((id, counts));
        }
    }
    (assets, totals)
}

fn shortfall(counts: &StatusCounts) -> String {
    match counts.total - counts.materialized {
        0 => String::new(),
        _ => status_phrase(&StatusCounts { materialized: 0, ..*counts }),
    }
}

fn selected(graph: &Graph, query: &Query) -> Result<BTreeMap<AssetId, PartitionSet>> {
    let chosen = graph.catalog.choose(&[query.get("assets").to_owned()])?;
    Ok(graph.select(&chosen.assets, query.get("p"))?.sets.into_iter().collect())
}

fn tag_links(graph: &Graph, current: &str) -> Vec<Link> {
    let tags: BTreeSet<&String> =
        graph.catalog.assets.iter().flat_map(|asset| &asset.tags).collect();
    let listed =
        tags.into_iter().enumerate().filter(|(place, tag)| *place < MOST_TAGS || *tag == current);
    let link = |(_, tag): (usize, &String)| {
        let value = if tag == current { "" } else { tag };
        Link::new(format!("#{tag}"), &[("tag", value), ("page", "")]).current_if(tag == current)
    };
    listed.map(link).collect()
}

fn in_view(zone: &TimeZone, whole: Window, query: &Query) -> Window {
    let instant = |field: &str| When::parse(query.get(field)).ok().map(|when| when.instant(zone));
    let start = instant("from").unwrap_or(whole.start).max(whole.start);
    let end = instant("to").unwrap_or(whole.end).min(whole.end);
    if start < end { Window { start, end } } else { whole }
}

fn zoom_links(zone: &TimeZone, whole: Window, window: Window, focus: Option<Window>) -> Vec<Link> {
    let middle = |window: Window| window.start.midpoint(window.end);
    let length = window.end - window.start;
    let link = |label: &str, symbol: char, centre: i64, length: i64| {
        let start = (centre - length / 2).min(whole.end - length).max(whole.start);
        let name = |instant: i64| match instant {
            _ if instant <= whole.start || instant >= whole.end => String::new(),
            _ if length > 10 * clock::DAY => spell(zone, instant, "%Y-%m-%d"),
            _ => clock::utc(instant),
        };
        Link::new(label, &[("from", &name(start)), ("to", &name(start + length))])
            .with_symbol(symbol)
    };
    let closer = focus.map(middle).filter(|centre| (window.start..window.end).contains(centre));
    vec![
        link("Earlier", '[', window.start, length).enabled_if(window.start > whole.start),
        link("Later", ']', window.end, length).enabled_if(window.end < whole.end),
        link("Zoom out", '-', middle(window), length * ZOOM_FACTOR + clock::DAY.min(length))
            .enabled_if(window != whole),
        link("Zoom in", '+', closer.unwrap_or(middle(window)), length / ZOOM_FACTOR)
            .enabled_if(length > HOUR),
    ]
}
