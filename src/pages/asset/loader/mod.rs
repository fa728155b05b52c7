//! Fills in an asset's page.
//!
//! It decides how much a cell stands for (`zoom_level`) and what is in view (`keys`, `viewport`), and
//! places the cells (`layout`) and counts them. The numbers that colour the cells (`measure`) or size
//! the bars of the chart (`chart`, `outliers`) are then read from the store.

mod chart;
mod keys;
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

use self::keys::{KeyGroup, KeysInView};
use self::layout::GridLayout;
use self::viewport::Viewport;
use super::data::{AssetData, AssetParams, KeyLayout};

use crate::components::grid::loader::{
    StatusCounter, TimelineAxis, shortest_partition_seconds, status_grid,
};
use crate::components::grid::{Grid, GridShape};
use crate::components::wording::full_sentence;
use crate::components::{backfill_list, pager, scan, selection};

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
    let asset = graph.asset(id);
    let (space, counter) = (&*asset.space, StatusCounter::new(mirror, id));
    let keys = KeysInView::new(space, params);
    let lives =
        keys.all.lanes.iter().map(|lane| space.span_in(*lane, &graph.existing_steps(id)).steps);
    let existing = lives
        .filter(|steps| !steps.is_empty())
        .reduce(|all, one| all.start.min(one.start)..all.end.max(one.end));
    let mut page = AssetData {
        traits: toolbar::traits(asset),
        about: toolbar::about(graph, id),
        warnings: graph.warning_about(id).iter().map(|warning| full_sentence(warning)).collect(),
        statuses: toolbar::status_links(mirror, id, &keys.all),
        keys: keys.links(),
        axis_filters: keys.filters(),
        can_refresh_keys: asset.spec.keys_from.is_some(),
        can_scan: asset.spec.scan.is_some(),
        period: "Partitions".to_owned(),
        ..AssetData::default()
    };
    let mut chart = None;
    let mut grid = match (&space.time, existing) {
        (None, _) => tiles(space, &keys, params, &mut page),
        (Some(_), None) => GridLayout::tiles(space, &[]),
        (Some(axis), Some(existing)) => {
            let viewport = Viewport::new(axis, existing, params, keys.layout, selected);
            page.period = viewport.title();
            page.zoom_levels = viewport.level_links();
            page.zoom = viewport.zoom_links();
            if viewport.in_view != viewport.existing {
                page.minimap = minimap(&viewport, space, &keys.all, &counter);
            }
            chart = Some(GridLayout::chart(&viewport, &keys.all));
            match keys.layout {
                KeyLayout::Together => GridLayout::calendar(&viewport, &keys.all),
                KeyLayout::RowPerKey => {
                    let rows = keys.rows();
                    let (shown, pager) = pager::loader::numbered(
                        params.page,
                        rows.len(),
                        KEY_ROWS_PER_PAGE,
                        keys.row_noun(),
                    );
                    (page.pager, page.has_key_search) = (pager, space.named_axes().is_empty());
                    GridLayout::row_per_key(&viewport, &rows[shown])
                }
            }
        }
    };
    let is_filtered = !params.search.is_empty() || !keys.all.key.is_empty();
    grid.grid.hides_keys = grid.grid.shape == GridShape::Matrix && is_filtered;
    for layout in [&mut grid].into_iter().chain(&mut chart) {
        layout.count(&counter, selected);
        layout.grid.rows.iter_mut().for_each(|row| row.asset.clone_from(&asset.spec.name));
    }
    Drawing { page, grid, chart }
}

/// One page of the keys of an asset without time. It gives `page` the pager and the search box.
fn tiles(
    space: &PartitionSpace,
    keys: &KeysInView,
    params: &AssetParams,
    page: &mut AssetData,
) -> GridLayout {
    let is_by_axis = keys.has_row_axis();
    let with_block = |(index, row): (usize, KeyGroup)| {
        row.lanes.into_iter().map(move |lane| (if is_by_axis { index } else { 0 }, lane))
    };
    let lanes: Vec<(usize, u32)> =
        keys.rows().into_iter().enumerate().flat_map(with_block).collect();
    let (shown, pager) = pager::loader::numbered(params.page, lanes.len(), TILES_PER_PAGE, "key");
    (page.pager, page.has_key_search) =
        (pager, space.keys.is_some() && space.named_axes().is_empty());
    let blocks = lanes[shown].chunk_by(|one, next| one.0 == next.0);
    GridLayout::tiles(
        space,
        &blocks.map(|block| block.iter().map(|(_, lane)| *lane).collect()).collect::<Vec<_>>(),
    )
}

/// The asset's whole life as one strip, on which the part in view is drawn as if it were selected.
fn minimap(
    viewport: &Viewport,
    space: &PartitionSpace,
    keys: &KeyGroup,
    counter: &StatusCounter,
) -> Grid {
    let time = viewport.axis;
    let whole_life = time.window(viewport.existing.start.into()..viewport.existing.end.into());
    let shortest = shortest_partition_seconds(time);
    let axis = TimelineAxis::new(time.zone(), Some(whole_life), MINIMAP_COLUMNS, shortest);
    let mut cells = axis.cell_ranges(space, viewport.existing.clone());
    cells.lanes.clone_from(&keys.lanes);
    let in_view = cells.count(&Span::new(keys.lanes[0], viewport.in_view.clone()).into());
    let rows = vec![axis.strip(space, &cells, counter.count(&cells), &in_view)];
    Grid { rows, ..axis.add_columns(status_grid(GridShape::Minimap)) }
}
