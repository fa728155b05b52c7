//! Colours a grid by a *measure* in place of status. A measure is a number that each partition's last
//! good build left: its duration, its cost, or a numeric field of its metadata.

use std::collections::{BTreeMap, BTreeSet};

use infill_core::catalog::Asset;
use infill_core::partition::{PartitionSet, Span};
use infill_engine::service::Service;
use infill_store::Transaction;
use infill_store::dashboard::BuildFigures;
use infill_wire::{Result, words};

use super::layout::{CellGroup, GridLayout};
use crate::components::Link;
use crate::components::grid::{CellPosition, Grid, MeasuredValue};
use crate::pages::asset::data::ColourScale;

// Every partition in view is read from the store on every update, with a query for each key.
const MOST_PARTITIONS: usize = 50_000;
const MOST_KEYS: usize = 200;

const MOST_METADATA_FIELDS: usize = 8;
const DURATION: &str = "duration";
const COST: &str = "cost";
/// Keeps a metadata field that is named `cost` apart from the cost.
const METADATA_PREFIX: &str = "metadata.";

/// What the page shows of the measures, besides the cells' colours.
pub struct Colouring {
    /// The links that choose among the measures that the asset has.
    pub links: Vec<Link>,
    /// Present if the cells were coloured.
    pub scale: Option<ColourScale>,
}

/// The mean of a measure over the partitions of one cell.
struct CellMean {
    cell: CellPosition,
    mean: f64,
}

/// Colours the grid by the measure `chosen`, if the asset has it and the grid is small enough. Only
/// the partitions in `built` count, since the store also keeps the builds of those marked missing.
pub async fn colour(
    service: &Service,
    asset: &Asset,
    built: &PartitionSet,
    chosen: &str,
    layout: &mut GridLayout,
) -> Result<Colouring> {
    let mut tx = service.store().read().await?;
    let measures = offered(&tx.sample_builds(&asset.spec.name).await?);
    let is_small = is_small_enough(layout);
    let mut colouring = Colouring { links: links(&measures, chosen, is_small), scale: None };
    if is_small && measures.iter().any(|measure| measure == chosen) {
        let mut means = Vec::new();
        for group in &layout.groups {
            means.extend(cell_means(&mut tx, asset, built, chosen, group).await?);
        }
        colouring.scale = shade(&mut layout.grid, chosen, &means);
    }
    Ok(colouring)
}

/// The measures that some of these builds have.
fn offered(sample: &[BuildFigures]) -> Vec<String> {
    let entries = sample.iter().flat_map(|build| &build.metadata);
    let fields: BTreeSet<&String> =
        entries.filter(|(_, value)| value.is_number()).map(|(name, _)| name).collect();
    let fields = fields
        .into_iter()
        .take(MOST_METADATA_FIELDS)
        .map(|name| format!("{METADATA_PREFIX}{name}"));
    let built_in = [DURATION, COST]
        .into_iter()
        .filter(|name| sample.iter().any(|build| value_of(build, name).is_some()));
    built_in.map(str::to_owned).chain(fields).collect()
}

fn is_small_enough(layout: &GridLayout) -> bool {
    let (mut keys, mut partitions) = (0, 0);
    for CellGroup { ranges, .. } in &layout.groups {
        let steps: usize = ranges.steps.iter().map(ExactSizeIterator::len).sum();
        keys += ranges.lanes.len();
        partitions += ranges.lanes.len() * steps;
    }
    keys <= MOST_KEYS && partitions <= MOST_PARTITIONS
}

fn links(measures: &[String], chosen: &str, is_enabled: bool) -> Vec<Link> {
    if measures.is_empty() {
        return Vec::new();
    }
    let by_status = Link::new("status", &[("colour", "")]).current_if(chosen.is_empty());
    let by_measure = measures.iter().map(|measure| {
        let link = Link::new(label(measure), &[("colour", measure)]);
        link.current_if(measure == chosen).enabled_if(is_enabled)
    });
    [by_status].into_iter().chain(by_measure).collect()
}

/// The mean of each cell of `group` in which any partition has a value.
async fn cell_means(
    tx: &mut Transaction,
    asset: &Asset,
    built: &PartitionSet,
    measure: &str,
    CellGroup { ranges, positions }: &CellGroup,
) -> Result<Vec<CellMean>> {
    let steps = ranges.steps[0].start..ranges.steps[ranges.steps.len() - 1].end;
    // They are keyed by step and then by lane, so that the values of one cell lie together.
    let mut values: BTreeMap<(u32, u32), Option<f64>> = BTreeMap::new();
    for lane in ranges.lanes.clone() {
        let key = asset.space.lane_name(lane);
        let window = asset.space.span_window(&Span::new(lane, steps.clone()));
        // Builds come oldest first, so each partition ends up with the value of its last.
        for build in tx.builds_within(&asset.spec.name, key, window).await? {
            let span = asset.space.locate(key, build.window).filter(|span| span.len() == 1);
            let partition = span.map(|span| span.first());
            if let Some(partition) = partition.filter(|partition| built.contains(*partition)) {
                values.insert((partition.step, lane), value_of(&build, measure));
            }
        }
    }
    let mut means = Vec::new();
    for (steps, &cell) in ranges.steps.iter().zip(positions) {
        let in_cell = values.range((steps.start, 0)..(steps.end, 0));
        let in_cell: Vec<f64> = in_cell.filter_map(|(_, value)| *value).collect();
        if !in_cell.is_empty() {
            means.push(CellMean { cell, mean: in_cell.iter().sum::<f64>() / in_cell.len() as f64 });
        }
    }
    Ok(means)
}

fn label(measure: &str) -> &str {
    measure.strip_prefix(METADATA_PREFIX).unwrap_or(measure)
}

fn value_of(build: &BuildFigures, measure: &str) -> Option<f64> {
    match measure {
        DURATION => build.seconds,
        COST => build.cost,
        field => build.metadata.get(label(field))?.as_f64(),
    }
}

/// Gives each cell its shade between the lowest and the highest of `means`, if there are any.
fn shade(grid: &mut Grid, measure: &str, means: &[CellMean]) -> Option<ColourScale> {
    let values = means.iter().map(|cell| cell.mean);
    let (lowest, highest) = (values.clone().reduce(f64::min)?, values.reduce(f64::max)?);
    let format = |value: f64| match measure {
        DURATION => words::duration(value),
        _ if value.fract() == 0.0 => value.to_string(),
        _ => words::amount(value),
    };
    for &CellMean { cell, mean } in means {
        let share = if highest > lowest { (mean - lowest) / (highest - lowest) } else { 1.0 };
        let level =
            ((share * MeasuredValue::LEVELS as f64) as usize).min(MeasuredValue::LEVELS - 1);
        let measured = &mut grid.rows[cell.row].measured;
        measured.resize(grid.columns, None);
        measured[cell.column] = Some(MeasuredValue { level, text: format(mean) });
    }
    grid.measure = Some(format!("mean {}", label(measure)));
    Some(ColourScale { lowest: format(lowest), highest: format(highest) })
}
