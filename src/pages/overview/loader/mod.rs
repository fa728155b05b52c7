//! Draws one page of assets on a time axis that they share.

mod listing;
mod time_in_view;

use infill_core::catalog::AssetSets;
use infill_core::partition::PartitionSet;
use infill_engine::Mirror;
use infill_engine::service::Service;
use infill_wire::{Result, Role};

use self::listing::ListedAsset;
use super::attention;
use super::data::{OverviewData, OverviewParams};
use crate::components::grid::loader::{
    StatusCounter, TimelineAxis, enclosing_window, most_columns, shortest_partition_seconds,
    status_grid, window_of,
};
use crate::components::grid::{GridRow, GridShape};
use crate::components::wording::{by_status, full_sentence, health_phrase, percent};
use crate::components::{backfill_list, pager, scan, selection};

const ASSETS_PER_PAGE: usize = 40;
const MOST_WARNINGS: usize = 3;

pub async fn load(service: &Service, params: &OverviewParams, role: Role) -> Result<OverviewData> {
    Ok(OverviewData {
        attention: attention::loader::load(service, params.shows_all_causes, role).await?,
        unfinished_backfills: backfill_list::loader::unfinished(service, None).await?,
        scan: scan::loader::preview(&params.scan_digest),
        ..service.with_mirror(|mirror| draw(mirror, params)).await?
    })
}

fn draw(mirror: &Mirror, params: &OverviewParams) -> OverviewData {
    let graph = mirror.scheduler.graph();
    let mut assets = listing::matching_assets(mirror, params);
    // These come before the filter by status, which is chosen by a click on one of the totals.
    let statuses = listing::status_links(&assets, params.status);
    let repair_all = listing::repair_link(&graph.catalog, &assets, params);
    if let Some(wanted) = params.status {
        assets.retain(|asset| !by_status(&asset.counts).contains(&(wanted, 0)));
    }
    let (shown, pager) =
        pager::loader::numbered(params.page, assets.len(), ASSETS_PER_PAGE, "asset");
    let shown = &assets[shown];

    let zone = &graph.catalog.project.timezone;
    let time_axes = shown.iter().filter_map(|asset| {
        Some((graph.asset(asset.id).space.time.as_ref()?, graph.existing_steps(asset.id)))
    });
    let all_time = enclosing_window(
        time_axes.clone().map(|(axis, steps)| axis.window(steps.start.into()..steps.end.into())),
    );
    let in_view = all_time.map(|all_time| time_in_view::window_in_view(zone, all_time, params));
    let shortest = time_axes.map(|(axis, _)| shortest_partition_seconds(axis)).min().unwrap_or(0);
    let axis = TimelineAxis::new(zone, in_view, most_columns(shown.len()), shortest);

    // A selection that cannot be read marks nothing here. The inspector says what is wrong with it.
    let selected = selected_partitions(mirror, params).unwrap_or_default();
    let mut timeline = axis.add_columns(status_grid(GridShape::Timeline));
    for group in shown.chunk_by(|one, next| one.group == next.group) {
        let title = Some(group[0].group).filter(|title| !title.is_empty());
        timeline.rows.extend(title.map(|title| GridRow {
            label: title.to_owned(),
            is_group: true,
            ..GridRow::default()
        }));
        timeline
            .rows
            .extend(group.iter().map(|asset| strip(mirror, &axis, asset, selected.get(asset.id))));
    }

    let focus = selected.iter().next().and_then(|(id, set)| window_of(&graph.asset(id).space, set));
    let zoom = all_time
        .zip(in_view)
        .map(|(all, in_view)| time_in_view::zoom_links(zone, all, in_view, focus));
    let warnings = shown.iter().filter_map(|asset| graph.warning_about(asset.id));
    OverviewData {
        warnings: warnings.take(MOST_WARNINGS).map(|warning| full_sentence(&warning)).collect(),
        statuses,
        repair_all,
        tags: listing::tag_links(&graph.catalog, &params.tag),
        ranges: all_time
            .map(|all| time_in_view::range_links(zone, all, params))
            .unwrap_or_default(),
        zoom: zoom.unwrap_or_default(),
        period: axis.describe(),
        can_scan: graph.catalog.assets.iter().any(|asset| asset.spec.scan.is_some()),
        timeline,
        pager,
        ..OverviewData::default()
    }
}

fn selected_partitions(mirror: &Mirror, params: &OverviewParams) -> Result<AssetSets> {
    let chosen =
        mirror.scheduler.graph().catalog.choose(std::slice::from_ref(&params.selected_assets))?;
    Ok(selection::loader::resolve(mirror, &chosen.assets, &params.selection)?.selected)
}

/// One asset's row of the timeline.
fn strip(
    mirror: &Mirror,
    axis: &TimelineAxis,
    ListedAsset { id, counts, .. }: &ListedAsset,
    selected: &PartitionSet,
) -> GridRow {
    let asset = mirror.scheduler.graph().asset(*id);
    let cells = axis.cell_ranges(&asset.space, mirror.scheduler.graph().existing_steps(*id));
    let is_untracked = asset.spec.never_blocks && counts.missing == counts.total;
    GridRow {
        label: asset.spec.name.clone(),
        asset: asset.spec.name.clone(),
        trailer: if is_untracked {
            String::new()
        } else {
            percent(counts.materialized, counts.total)
        },
        trailer_note: if is_untracked {
            "Untracked source".to_owned()
        } else {
            health_phrase(counts)
        },
        ..axis.strip(
            &asset.space,
            &cells,
            StatusCounter::new(mirror, *id).count(&cells),
            &cells.count(selected),
        )
    }
}
