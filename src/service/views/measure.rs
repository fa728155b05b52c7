//! Colours a grid by a number that each partition's last good build left, in place of its status.

use std::collections::{BTreeMap, BTreeSet};

use super::grid::Grid;
use crate::catalog::Asset;
use crate::partition::{Partition, PartitionSet, Span};
use crate::service::Service;
use crate::store::dashboard::BuildFigures;
use crate::wire::views::{AssetView, Link, Query, Reading, Spot};
use crate::wire::{Result, words};

/// Every partition in view is read from the store, on every update.
const MOST_PARTITIONS: usize = 50_000;
const MOST_KEYS: usize = 200;
const MOST_FIELDS: usize = 8;
const DURATION: &str = "duration";
const COST: &str = "cost";
/// Keeps a metadata field named `cost` apart from the cost.
const FIELD_PREFIX: &str = "metadata.";

/// Offers the measures that the asset has, and applies the chosen one. `built` need only cover the view.
pub async fn colour(
    service: &Service,
    asset: &Asset,
    built: &PartitionSet,
    query: &Query,
    mut grid: Grid,
    view: &mut AssetView,
) -> Result<()> {
    let chosen = query.get("colour");
    let mut tx = service.store().read().await?;
    let measures = offered(&tx.sample_builds(&asset.name).await?);
    let is_small = is_measurable(&grid);
    if !measures.is_empty() {
        view.measures.push(Link::new("status", &[("colour", "")]).current_if(chosen.is_empty()));
    }
    for measure in &measures {
        let link = Link::new(label(measure), &[("colour", measure)]);
        view.measures.push(link.current_if(measure == chosen).enabled_if(is_small));
    }

    if is_small && measures.iter().any(|measure| measure == chosen) {
        let mut means: Vec<(Spot, f64)> = Vec::new();
        for (cells, spots) in &grid.groups {
            let mut values: BTreeMap<(u32, u32), Option<f64>> = BTreeMap::new();
            for lane in cells.lanes.clone() {
                let steps = cells.steps[0].start..cells.steps[cells.steps.len() - 1].end;
                let (key, window) =
                    (asset.space.lane_name(lane), asset.space.span_window(&Span::new(lane, steps)));
                for build in tx.builds_within(&asset.name, key, window).await? {
                    let found =
                        asset.space.locate(key, build.window).filter(|span| span.len() == 1);
                    if let Some(Partition { step, .. }) =
                        found.map(|span| span.first()).filter(|it| built.contains(*it))
                    {
                        values.insert((step, lane), read(&build, chosen));
                    }
                }
            }
            for (steps, &spot) in cells.steps.iter().zip(spots) {
                let inside: Vec<f64> = values
                    .range((steps.start, 0)..(steps.end, 0))
                    .filter_map(|(_, value)| *value)
                    .collect();
                if !inside.is_empty() {
                    means.push((spot, inside.iter().sum::<f64>() / inside.len() as f64));
                }
            }
        }
        view.scale = shade(&mut grid, chosen, &means);
    }
    view.grid = grid.board;
    Ok(())
}

fn is_measurable(grid: &Grid) -> bool {
    let (mut keys, mut partitions) = (0, 0);
    for (cells, _) in &grid.groups {
        keys += cells.lanes.len();
        partitions +=
            cells.lanes.len() * cells.steps.iter().map(ExactSizeIterator::len).sum::<usize>();
    }
    keys <= MOST_KEYS && partitions <= MOST_PARTITIONS
}

fn offered(sample: &[BuildFigures]) -> Vec<String> {
    let entries = sample.iter().flat_map(|build| &build.metadata);
    let fields: BTreeSet<&String> =
        entries.filter(|(_, value)| value.is_number()).map(|(name, _)| name).collect();
    let fields = fields.into_iter().take(MOST_FIELDS).map(|name| format!("{FIELD_PREFIX}{name}"));
    let own = [DURATION, COST]
        .into_iter()
        .filter(|name| sample.iter().any(|build| read(build, name).is_some()));
    own.map(str::to_owned).chain(fields).collect()
}

fn label(measure: &str) -> &str {
    measure.strip_prefix(FIELD_PREFIX).unwrap_or(measure)
}

fn read(build: &BuildFigures, measure: &str) -> Option<f64> {
    match measure {
        DURATION => build.seconds,
        COST => build.cost,
        field => build.metadata.get(label(field))?.as_f64(),
    }
}

/// Gives each cell its level between the lowest and highest in view, and returns those two.
fn shade(grid: &mut Grid, measure: &str, means: &[(Spot, f64)]) -> Option<(String, String)> {
    let values = means.iter().map(|(_, mean)| *mean);
    let (lowest, highest) = (values.clone().reduce(f64::min)?, values.reduce(f64::max)?);
    let spell = |value: f64| match measure {
        DURATION => words::duration(value),
        _ if value.fract() == 0.0 => value.to_string(),
        _ => words::amount(value),
    };
    for &(spot, mean) in means {
        let share = if highest > lowest { (mean - lowest) / (highest - lowest) } else { 1.0 };
        let level = ((share * Reading::LEVELS as f64) as usize).min(Reading::LEVELS - 1);
        let readings = &mut grid.board.rows[spot.row].readings;
        readings.resize(grid.board.columns, None);
        readings[spot.column] = Some(Reading { level, text: spell(mean) });
    }
    grid.board.measure = Some(format!("mean {}", label(measure)));
    Some((spell(lowest), spell(highest)))
}
