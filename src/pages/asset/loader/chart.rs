//! Sizes the bars of the chart under an asset's grid, and words its outliers.

use infill_core::partition::{PartitionSet, PartitionSpace};
use infill_wire::Result;

use super::layout::GridLayout;
use super::measure::{self, CellMean, DURATION, Figures};
use super::outliers::{Side, find_outliers};
use crate::components::Link;
use crate::components::grid::MeasuredValue;
use crate::components::selection::Selection;
use crate::pages::asset::data::ChartData;

/// With more partitions in view than this, the chart waits to be asked for, to keep the page quick.
const MOST_PARTITIONS_CHARTED_UNASKED: u64 = 5_000;
/// A bar is at least this high, as a percentage, so that a zero can be told from no value.
const LEAST_HEIGHT: f64 = 3.0;
/// Runs that take less than this many seconds differ mostly by chance.
const SHORTEST_TELLING_DURATION: f64 = 2.0;

/// Charts the measure `asked` or, if the asset does not have that, its most telling one.
pub async fn load(
    figures: &mut Figures<'_>,
    space: &PartitionSpace,
    asked: &str,
    mut layout: GridLayout,
) -> Result<ChartData> {
    let Some(first) = figures.offered.first() else { return Ok(ChartData::default()) };
    let asked = figures.offered.iter().find(|measure| *measure == asked);
    let (measure, size) = (asked.unwrap_or(first).clone(), layout.size());
    if !size.is_readable() || (asked.is_none() && size.partitions > MOST_PARTITIONS_CHARTED_UNASKED)
    {
        let note = if size.is_readable() {
            "Choose a number to chart."
        } else {
            "Zoom in, or choose one key, to see a chart."
        };
        let measures = figures.links("chart", "", None, size.is_readable());
        return Ok(ChartData { measures, note: note.to_owned(), ..ChartData::default() });
    }
    let mut chart = ChartData {
        measures: figures.links("chart", &measure, None, true),
        ..ChartData::default()
    };
    let mut values = vec![None; layout.grid.columns];
    for CellMean { cell, mean } in figures.cell_means(&measure, &layout).await? {
        values[cell.column] = Some(mean);
    }
    let Some(highest) = values.iter().flatten().copied().reduce(f64::max) else {
        return Ok(ChartData { note: "No partition in view has this number.".to_owned(), ..chart });
    };
    let baseline = values.iter().flatten().copied().fold(0.0, f64::min);
    let outliers =
        find_outliers(&values, if measure == DURATION { SHORTEST_TELLING_DURATION } else { 0.0 });
    let bar = |(value, side): (&Option<f64>, &Option<Side>)| {
        let share =
            if highest > baseline { ((*value)? - baseline) / (highest - baseline) } else { 0.0 };
        let level = (share * 100.0).max(LEAST_HEIGHT) as usize;
        Some(MeasuredValue {
            level,
            text: measure::format(&measure, (*value)?),
            is_outlier: side.is_some(),
        })
    };
    layout.grid.rows[0].measured = values.iter().zip(&outliers).map(bar).collect();
    layout.grid.measure = Some(format!("mean {}", measure::label(&measure)));

    let ranges = &layout.groups[0].ranges;
    let partitions_on = |wanted: Side| -> PartitionSet {
        let cells = ranges.steps.iter().zip(&outliers).filter(|(_, side)| **side == Some(wanted));
        cells
            .flat_map(|(steps, _)| ranges.lanes.iter().map(|lane| space.span_in(*lane, steps)))
            .collect()
    };
    let (below, above) = (partitions_on(Side::Below), partitions_on(Side::Above));
    let sides =
        [("below", &below), ("above", &above)].into_iter().filter(|(_, set)| !set.is_empty());
    let sentences: Vec<String> =
        sides.map(|(side, set)| format!("Far {side} the usual: {}.", space.spoken(set))).collect();
    if sentences.is_empty() {
        chart.note = format!(
            "The highest is {}, and nothing stands out.",
            measure::format(&measure, highest)
        );
    } else {
        let selection = space.selection(&below.union(&above));
        chart.note = sentences.join(" ");
        chart.select_outliers = vec![Link::new("Select them", &Selection::replacing(&selection))];
    }
    Ok(ChartData { bars: layout.grid, ..chart })
}
