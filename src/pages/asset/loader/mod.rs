//! Fills in an asset's page.
//!
//! It finds the selected partitions (`selection`), decides how much a cell stands for (`zoom_level`)
//! and which time is in view (`viewport`), places the cells (`layout`) and counts them. If the cells
//! are coloured by a number, that is then read from the store (`measure`).

mod layout;
mod measure;
pub mod selection;
mod toolbar;
mod viewport;
mod zoom_level;

use infill_core::catalog::AssetId;
use infill_core::partition::{PartitionSet, PartitionSpace, Span};
use infill_engine::Mirror;
use infill_engine::service::Service;
use infill_wire::{Result, Role};

use self::layout::GridLayout;
use self::viewport::Viewport;
use super::data::{AssetData, AssetParams, KeyLayout};
use super::selection_card;
use crate::components::grid::loader::{
    StatusCounter, TimelineAxis, shortest_partition_seconds, status_grid,
};
use crate::components::grid::{Grid, GridShape};
use crate::components::{backfill_list, pager};

/// With more keys than this, the default is a row for each key, and the keys get no tabs.
const MOST_KEY_TABS: u32 = 8;
const KEY_ROWS_PER_PAGE: usize = 40;
const TILES_PER_PAGE: usize = 120;
const MINIMAP_COLUMNS: i64 = 400;

pub async fn load(
    service: &Service,
    name: &str,
    params: &AssetParams,
    role: Role,
) -> Result<AssetData> {
    // The mirror is locked meanwhile, so whatever needs the store is left until afterwards.
    let drawn = service.with_mirror(|mirror| -> Result<_> {
        let id = mirror.scheduler.graph().catalog.find(name)?;
        // A selection that cannot be read marks nothing here. The launch panel says what is wrong.
        let selected = selection::resolve(mirror, id, &params.selection).unwrap_or_default();
        let (mut page, layout) = draw(mirror, id, params, &selected);
        page.selection_card = selection_card::loader::summarise(mirror, id, &selected);
        let built =
            (!params.measure.is_empty()).then(|| mirror.scheduler.statuses.of(id).built.clone());
        Ok((
            page,
            layout,
            mirror.scheduler.graph().asset(id).clone(),
            built.unwrap_or_default(),
            selected,
        ))
    });
    let (mut page, mut layout, asset, built, selected) = drawn.await??;

    let colouring = measure::colour(service, &asset, &built, &params.measure, &mut layout).await?;
    (page.measures, page.colour_scale, page.grid) = (colouring.links, colouring.scale, layout.grid);
    if selected.len() == 1 {
        let summary = page.selection_card;
        page.selection_card =
            selection_card::loader::explain(service, &asset, &selected, summary, role).await?;
    }
    page.selection_card.target =
        selection_card::loader::target(&asset.space, &params.selection, &selected);
    page.unfinished_backfills = backfill_list::loader::unfinished(service, Some(name)).await?;
    Ok(page)
}

/// Fills in all that the mirror alone can tell. The grid is returned apart, still to be coloured.
fn draw(
    mirror: &Mirror,
    id: AssetId,
    params: &AssetParams,
    selected: &PartitionSet,
) -> (AssetData, GridLayout) {
    let graph = mirror.scheduler.graph();
    let (asset, step_count) = (graph.asset(id), graph.step_count(id));
    let (space, counter) = (&*asset.space, StatusCounter::new(mirror, id));
    let lane = chosen_lane(space, params);
    let mut page = AssetData {
        about: toolbar::about(graph, id),
        description: asset.spec.description.clone().unwrap_or_default(),
        warning: graph.warning_about(id).map(|warning| format!("{warning}.")).unwrap_or_default(),
        statuses: toolbar::status_links(mirror, id, lane),
        can_refresh_keys: asset.spec.keys_from.is_some(),
        can_scan: asset.spec.scan.is_some(),
        period: "Partitions".to_owned(),
        ..AssetData::default()
    };
    let mut layout = match &space.time {
        None => GridLayout::tiles(space, &page_of_keys(space, params, TILES_PER_PAGE, &mut page)),
        Some(_) if step_count == 0 || space.lane_count() == 0 => GridLayout::tiles(space, &[]),
        Some(axis) => {
            let key_layout = key_layout(space, lane, params);
            let viewport = Viewport::new(axis, step_count, params, key_layout, selected);
            page.keys = toolbar::key_links(space, lane, key_layout);
            page.period = viewport.title();
            page.zoom_levels = viewport.level_links();
            page.zoom = viewport.zoom_links();
            page.minimap = minimap(&viewport, space, step_count, lane, &counter);
            match key_layout {
                KeyLayout::Together => GridLayout::calendar(&viewport, space, lane),
                KeyLayout::RowPerKey => {
                    let lanes = page_of_keys(space, params, KEY_ROWS_PER_PAGE, &mut page);
                    GridLayout::row_per_key(&viewport, space, &lanes)
                }
            }
        }
    };
    layout.count(&counter, selected);
    (page, layout)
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
    let rows = vec![axis.strip(space, counter.count(&cells), &in_view)];
    Grid { rows, ..axis.add_columns(status_grid(GridShape::Minimap)) }
}
