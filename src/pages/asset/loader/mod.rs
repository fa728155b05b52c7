//! Fills in an asset's page.
//!
//! It decides how much a cell stands for (`zoom_level`) and which time is in view (`viewport`), and
//! places the cells (`layout`) and counts them. The numbers that colour the cells (`measure`) or size
//! the bars of the chart (`chart`, `outliers`) are then read from the store.

mod chart;
mod layout;
mod measure;
mod outliers;
mod toolbar;
mod viewport;
mod zoom_level;

use infill_core::catalog::AssetId;
use infill_core::partition::{PartitionSet, PartitionSpace, Span};
use infill_engine::Mirror;
use infill_engine::service::Service;
use infill_wire::Result;

use self::layout::GridLayout;
use self::viewport::Viewport;
use super::data::{AssetData, AssetParams, KeyLayout};

use crate::components::grid::loader::{
    StatusCounter, TimelineAxis, shortest_partition_seconds, status_grid,
};
use crate::components::grid::{Grid, GridShape};
use crate::components::wording::full_sentence;
use crate::components::{backfill_list, pager, scan, selection};

/// With more keys than this, the default is a row for each key, and the keys get no tabs.
const MOST_KEY_TABS: u32 = 8;
const KEY_ROWS_PER_PAGE: usize = 40;
const TILES_PER_PAGE: usize = 120;
const MINIMAP_COLUMNS: i64 = 400;

/// What the mirror alone can tell of the page. The grids are apart, still to be given their numbers.
struct Drawing {
    page: AssetData,
    grid: GridLayout,
    /// Only an asset with a time axis has a chart.
    chart: Option<GridLayout>,
}

pub async fn load(service: &Service, name: &str, params: &AssetParams) -> Result<AssetData> {
    // The mirror is locked meanwhile, so whatever needs the store is left until afterwards.
    let drawn = service.with_mirror(|mirror| -> Result<_> {
        let (graph, statuses) = (mirror.scheduler.graph(), &mirror.scheduler.statuses);
        let id = graph.catalog.find(name)?;
        let drawing =
            draw(mirror, id, params, &selection::loader::drawn(mirror, id, &params.selection));
        let layouts = [&drawing.grid].into_iter().chain(&drawing.chart);
        let built =
            statuses.of(id).built.intersection(&layouts.flat_map(GridLayout::spans).collect());
        Ok((drawing, graph.asset(id).clone(), built))
    });
    let (Drawing { mut page, mut grid, chart }, asset, built) = drawn.await??;

    let mut figures = measure::Figures::open(service, &asset, &built).await?;
    page.measures =
        figures.links("colour", &params.measure, Some("status"), grid.size().is_readable());
    page.colour_scale = figures.colour(&params.measure, &mut grid).await?;
    page.grid = grid.grid;
    if let Some(layout) = chart {
        page.chart = chart::load(&mut figures, &asset.space, &params.charted, layout).await?;
    }
    drop(figures);

    if asset.spec.scan.is_some() {
        let failures =
            service.scan_failures().await?.into_iter().filter(|failure| failure.asset == name);
        page.warnings.extend(
            failures.map(|failure| format!("These statuses may be out of date. {}", failure.error)),
        );
    }
    page.scan = scan::loader::preview(&params.scan_digest);
    page.unfinished_backfills = backfill_list::loader::unfinished(service, Some(name)).await?;
    Ok(page)
}

fn draw(mirror: &Mirror, id: AssetId, params: &AssetParams, selected: &PartitionSet) -> Drawing {
    let graph = mirror.scheduler.graph();
    let (asset, step_count) = (graph.asset(id), graph.step_count(id));
    let (space, counter) = (&*asset.space, StatusCounter::new(mirror, id));
    let lane = chosen_lane(space, params);
    let mut page = AssetData {
        traits: toolbar::traits(asset),
        about: toolbar::about(graph, id),
        warnings: graph.warning_about(id).iter().map(|warning| full_sentence(warning)).collect(),
        statuses: toolbar::status_links(mirror, id, lane),
        can_refresh_keys: asset.spec.keys_from.is_some(),
        can_scan: asset.spec.scan.is_some(),
        period: "Partitions".to_owned(),
        ..AssetData::default()
    };
    let mut chart = None;
    let mut grid = match &space.time {
        None => GridLayout::tiles(space, &page_of_keys(space, params, TILES_PER_PAGE, &mut page)),
        Some(_) if step_count == 0 || space.lane_count() == 0 => GridLayout::tiles(space, &[]),
        Some(axis) => {
            let key_layout = key_layout(space, lane, params);
            let viewport = Viewport::new(axis, step_count, params, key_layout, selected);
            page.keys = toolbar::key_links(space, lane, key_layout);
            page.period = viewport.title();
            page.zoom_levels = viewport.level_links();
            page.zoom = viewport.zoom_links();
            if viewport.in_view != (0..step_count) {
                page.minimap = minimap(&viewport, space, step_count, lane, &counter);
            }
            chart = Some(GridLayout::chart(&viewport, space, lane));
            match key_layout {
                KeyLayout::Together => GridLayout::calendar(&viewport, space, lane),
                KeyLayout::RowPerKey => {
                    let lanes = page_of_keys(space, params, KEY_ROWS_PER_PAGE, &mut page);
                    GridLayout::row_per_key(&viewport, space, &lanes)
                }
            }
        }
    };
    grid.grid.hides_keys = grid.grid.shape == GridShape::Matrix && !params.search.is_empty();
    for layout in [&mut grid].into_iter().chain(&mut chart) {
        layout.count(&counter, selected);
        layout.grid.rows.iter_mut().for_each(|row| row.asset.clone_from(&asset.spec.name));
    }
    Drawing { page, grid, chart }
}

/// The lane of the one key to show. Only an asset that has both keys and a time axis has that choice.
fn chosen_lane(space: &PartitionSpace, params: &AssetParams) -> Option<u32> {
    if space.keys.is_some() && space.time.is_some() { space.lane_of(&params.key) } else { None }
}

fn key_layout(space: &PartitionSpace, lane: Option<u32>, params: &AssetParams) -> KeyLayout {
    if lane.is_some() || space.keys.is_none() {
        return KeyLayout::Together;
    }
    let has_many_keys = space.lane_count() > MOST_KEY_TABS;
    params.key_layout.unwrap_or(if has_many_keys {
        KeyLayout::RowPerKey
    } else {
        KeyLayout::Together
    })
}

/// The lanes of one page of the keys that match the search. It gives `page` the pager and the search box.
fn page_of_keys(
    space: &PartitionSpace,
    params: &AssetParams,
    page_size: usize,
    page: &mut AssetData,
) -> Vec<u32> {
    let matches = params.search.matcher();
    let lanes: Vec<u32> =
        (0..space.lane_count()).filter(|&lane| matches(space.lane_name(lane))).collect();
    let (shown, pager) = pager::loader::numbered(params.page, lanes.len(), page_size, "key");
    (page.pager, page.has_key_search) = (pager, space.keys.is_some());
    lanes[shown].to_vec()
}

/// The asset's whole life as one strip, on which the part in view is drawn as if it were selected.
fn minimap(
    viewport: &Viewport,
    space: &PartitionSpace,
    step_count: u32,
    lane: Option<u32>,
    counter: &StatusCounter,
) -> Grid {
    let time = viewport.axis;
    let whole_life = time.window(0..step_count.into());
    let shortest = shortest_partition_seconds(time);
    let axis = TimelineAxis::new(time.zone(), Some(whole_life), MINIMAP_COLUMNS, shortest);
    let mut cells = axis.cell_ranges(space, step_count);
    if let Some(lane) = lane {
        cells.lanes = lane..lane + 1;
    }
    let in_view = cells.count(&Span::new(cells.lanes.start, viewport.in_view.clone()).into());
    let rows = vec![axis.strip(space, &cells, counter.count(&cells), &in_view)];
    Grid { rows, ..axis.add_columns(status_grid(GridShape::Minimap)) }
}
