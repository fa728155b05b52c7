//! Reads a *measure* for the cells of a grid, and colours them by it. A measure is a number that each
//! partition's last good build left: its duration, its cost, or a numeric field of its metadata.

use std::collections::{BTreeMap, BTreeSet};

use infill_core::catalog::Asset;
use infill_core::partition::{PartitionSet, Span};
use infill_engine::service::Service;
use infill_store::Transaction;
use infill_store::dashboard::BuildFigures;
use infill_wire::{Result, words};

use super::layout::{CellGroup, GridLayout};
use crate::components::Link;
use crate::components::grid::{CellPosition, MeasuredValue};
use crate::pages::asset::data::ColourScale;

// Every partition in view is read from the store on every update, with a query for each key.
const MOST_PARTITIONS: u64 = 50_000;
const MOST_KEYS: usize = 200;
const MOST_METADATA_FIELDS: usize = 8;

pub const DURATION: &str = "duration";
const COST: &str = "cost";
/// Keeps a metadata field that is named `cost` apart from the cost.
const METADATA_PREFIX: &str = "metadata.";

/// The measures of one asset, and the means to read them.
pub struct Figures<'a> {
    tx: Transaction,
    asset: &'a Asset,
    /// Only these count, since the store also keeps the builds of partitions that were marked missing.
    built: &'a PartitionSet,
    /// The measures that the asset's latest builds have, with the most telling first.
    pub offered: Vec<String>,
}

/// The mean of a measure over the partitions of one cell.
pub struct CellMean {
    pub cell: CellPosition,
    pub mean: f64,
}

/// How much a grid has in view.
pub struct ViewSize {
    keys: usize,
    pub partitions: u64,
}

impl GridLayout {
    pub fn size(&self) -> ViewSize {
        ViewSize {
            keys: self.spans().count(),
            partitions: self.spans().map(|span| span.len()).sum(),
        }
    }
}

impl ViewSize {
    pub fn is_readable(&self) -> bool {
        self.keys <= MOST_KEYS && self.partitions <= MOST_PARTITIONS
    }
}

impl<'a> Figures<'a> {
    pub async fn open(
        service: &Service,
        asset: &'a Asset,
        built: &'a PartitionSet,
    ) -> Result<Self> {
        let mut tx = service.store().read().await?;
        let offered = offered(&tx.sample_builds(&asset.spec.name).await?);
        Ok(Self { tx, asset, built, offered })
    }

    /// The links that put a measure into the address's `field`. `unset` labels one that clears it.
    pub fn links(
        &self,
        field: &str,
        chosen: &str,
        unset: Option<&str>,
        is_enabled: bool,
    ) -> Vec<Link> {
        let unset = unset.filter(|_| !self.offered.is_empty());
        let unset =
            unset.map(|label| Link::new(label, &[(field, "")]).current_if(chosen.is_empty()));
        let by_measure = self.offered.iter().map(|measure| {
            // The links of a group are told apart by their labels.
            let is_ambiguous = [DURATION, COST, "status"].contains(&label(measure));
            let label = if is_ambiguous { measure } else { label(measure) };
            Link::new(label, &[(field, measure)])
                .current_if(measure == chosen)
                .enabled_if(is_enabled)
        });
        unset.into_iter().chain(by_measure).collect()
    }

    /// Shades each cell between the lowest and the highest value of `measure`, if the asset has it and
    /// the grid is small enough.
    pub async fn colour(
        &mut self,
        measure: &str,
        layout: &mut GridLayout,
    ) -> Result<Option<ColourScale>> {
        if !self.offered.iter().any(|offered| offered == measure) || !layout.size().is_readable() {
            return Ok(None);
        }
        let means = self.cell_means(measure, layout).await?;
        let values = means.iter().map(|cell| cell.mean);
        let Some((lowest, highest)) = values.clone().reduce(f64::min).zip(values.reduce(f64::max))
        else {
            return Ok(None);
        };
        let grid = &mut layout.grid;
        for CellMean { cell, mean } in means {
            let share = if highest > lowest { (mean - lowest) / (highest - lowest) } else { 1.0 };
            let level =
                ((share * MeasuredValue::LEVELS as f64) as usize).min(MeasuredValue::LEVELS - 1);
            let measured = &mut grid.rows[cell.row].measured;
            measured.resize(grid.columns, None);
            measured[cell.column] =
                Some(MeasuredValue { level, text: format(measure, mean), is_outlier: false });
        }
        grid.measure = Some(format!("mean {}", label(measure)));
        Ok(Some(ColourScale { lowest: format(measure, lowest), highest: format(measure, highest) }))
    }

    /// The mean of each cell in which any partition has a value.
    pub async fn cell_means(
        &mut self,
        measure: &str,
        layout: &GridLayout,
    ) -> Result<Vec<CellMean>> {
        let mut means = Vec::new();
        for group in &layout.groups {
            let values = self.values(measure, group).await?;
            for (steps, &cell) in group.ranges.steps.iter().zip(&group.positions) {
                let in_cell = values.range((steps.start, 0)..(steps.end, 0));
                let in_cell: Vec<f64> = in_cell.filter_map(|(_, value)| *value).collect();
                if !in_cell.is_empty() {
                    means.push(CellMean {
                        cell,
                        mean: in_cell.iter().sum::<f64>() / in_cell.len() as f64,
                    });
                }
            }
        }
        Ok(means)
    }

    /// They are keyed by step and then by lane, so that the values of one cell lie together.
    async fn values(
        &mut self,
        measure: &str,
        CellGroup { ranges, .. }: &CellGroup,
    ) -> Result<BTreeMap<(u32, u32), Option<f64>>> {
        let (name, space) = (&self.asset.spec.name, &self.asset.space);
        let steps = ranges.all_steps();
        let mut values = BTreeMap::new();
        for &lane in &ranges.lanes {
            let (key, window) =
                (space.lane_name(lane), space.span_window(&Span::new(lane, steps.clone())));
            // Builds come oldest first, so each partition ends up with the value of its last.
            for build in self.tx.builds_within(name, key, window).await? {
                let partition = space
                    .locate(key, build.window)
                    .filter(|span| span.len() == 1)
                    .map(|span| span.first());
                if let Some(partition) =
                    partition.filter(|partition| self.built.contains(*partition))
                {
                    values.insert((partition.step, lane), value_of(&build, measure));
                }
            }
        }
        Ok(values)
    }
}

/// The measures that some of these builds have: the rows, other metadata, the duration and the cost.
fn offered(sample: &[BuildFigures]) -> Vec<String> {
    let entries = sample.iter().flat_map(|build| &build.metadata);
    let numeric = entries.filter(|(_, value)| value.is_number());
    let fields: BTreeSet<(bool, &String)> =
        numeric.map(|(name, _)| (!name.contains("row"), name)).collect();
    let fields = fields
        .into_iter()
        .take(MOST_METADATA_FIELDS)
        .map(|(_, name)| format!("{METADATA_PREFIX}{name}"));
    let built_in = [DURATION, COST]
        .into_iter()
        .filter(|name| sample.iter().any(|build| value_of(build, name).is_some()));
    fields.chain(built_in.map(str::to_owned)).collect()
}

pub fn label(measure: &str) -> &str {
    measure.strip_prefix(METADATA_PREFIX).unwrap_or(measure)
}

fn value_of(build: &BuildFigures, measure: &str) -> Option<f64> {
    match measure {
        DURATION => build.seconds,
        COST => build.cost,
        field => build.metadata.get(label(field))?.as_f64(),
    }
}

pub fn format(measure: &str, value: f64) -> String {
    match measure {
        DURATION if value < 0.001 => "under 1 ms".to_owned(),
        DURATION => words::duration(value),
        _ if (1000.0..1e15).contains(&value) => words::number(value.round() as u64),
        _ if value.fract() == 0.0 => value.to_string(),
        _ => words::amount(value),
    }
}
