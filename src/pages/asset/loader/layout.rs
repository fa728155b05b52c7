//! Lays an asset's partitions out as a calendar, as a row for each key, as tiles, or as a chart.

use std::collections::BTreeSet;

use infill_core::partition::{PartitionSet, PartitionSpace, Span};
use infill_core::time::UnixSeconds;

use super::keys::KeyGroup;
use super::viewport::Viewport;
use super::zoom_level::CalendarColumn;
use crate::components::grid::loader::{CellRanges, StatusCounter, format_instant, status_grid};
use crate::components::grid::{CellPosition, CellTerms, ColumnHeading, Grid, GridRow, GridShape};

const TILES_PER_ROW: usize = 4;
/// With more columns than this, not every one has room for a heading.
const MOST_HEADINGS: usize = 36;
const MOST_CHART_HEADINGS: usize = 12;

/// A grid, together with the partitions that each of its cells stands for.
pub struct GridLayout {
    pub grid: Grid,
    pub groups: Vec<CellGroup>,
}

/// Cells that cover the same keys, and so can be counted together.
pub struct CellGroup {
    pub ranges: CellRanges,
    /// Where in the grid each of those cells is.
    pub positions: Vec<CellPosition>,
}

impl GridLayout {
    /// Time runs through the rows, for all of `keys` together.
    pub fn calendar(viewport: &Viewport, keys: &KeyGroup) -> Self {
        let (level, zone) = (viewport.level, viewport.axis.zone());
        let steps = viewport.cells();
        let starts: Vec<UnixSeconds> =
            steps.iter().map(|cell| viewport.start_of(cell.start)).collect();
        let used: Vec<CalendarColumn> =
            starts.iter().map(|&start| level.column_at(viewport.axis, start)).collect();
        let usual =
            level.usual_columns.clone().map(|number| CalendarColumn { number, is_repeat: false });
        let columns = Vec::from_iter(usual.chain(used.iter().copied()).collect::<BTreeSet<_>>());

        let mut grid = status_grid(GridShape::Calendar);
        grid.columns = columns.len();
        grid.headings =
            headings(columns.iter().map(|&column| level.column_label(column)).collect());
        let mut positions: Vec<CellPosition> = Vec::new();
        let mut row_end = UnixSeconds(i64::MIN);
        for ((cell, start), calendar_column) in steps.iter().zip(starts).zip(used) {
            let column = columns.partition_point(|&earlier| earlier < calendar_column);
            // An unusual change of clocks can lead back to a column that this row has already used.
            let goes_back = positions.last().is_some_and(|last| last.column >= column);
            if start >= row_end || goes_back {
                row_end = level.row.period_end(zone, start);
                let row_start = level.row.period_start(zone, start);
                grid.rows.push(GridRow {
                    label: format_instant(zone, row_start, level.row_format),
                    key: keys.key.clone(),
                    ..GridRow::default()
                });
                grid.terms.resize(grid.rows.len() * grid.columns, None);
            }
            let row = grid.rows.len() - 1;
            grid.terms[row * grid.columns + column] = Some(viewport.terms_of(cell));
            positions.push(CellPosition { row, column });
        }
        let lanes = keys.lanes.clone();
        Self { grid, groups: vec![CellGroup { ranges: CellRanges { lanes, steps }, positions }] }
    }

    /// Each group of keys gets a row, and time runs along the columns.
    pub fn row_per_key(viewport: &Viewport, rows: &[KeyGroup]) -> Self {
        let (level, zone, steps) = (viewport.level, viewport.axis.zone(), viewport.cells());
        let mut grid = status_grid(GridShape::Matrix);
        let (mut starts, mut columns) = (Vec::<UnixSeconds>::new(), Vec::new());
        for cell in &steps {
            let start = viewport.start_of(cell.start);
            // A day that the calendar leaves out keeps its column, as a gap.
            while let Some(next) = starts.last().map(|last| level.cell.period_end(zone, *last))
                && viewport.axis.has_gaps()
                && level.cell.period_end(zone, next) <= start
            {
                starts.push(next);
                grid.terms.push(None);
            }
            columns.push(starts.len());
            starts.push(start);
            grid.terms.push(Some(viewport.terms_of(cell)));
        }
        grid.columns = starts.len();
        let label = |start: UnixSeconds| level.column_label(level.column_at(viewport.axis, start));
        grid.headings = headings(starts.into_iter().map(label).collect());
        let mut groups = Vec::new();
        for (row, KeyGroup { label, key, lanes }) in rows.iter().cloned().enumerate() {
            grid.rows.push(GridRow { label, key, ..GridRow::default() });
            groups.push(CellGroup {
                ranges: CellRanges { lanes, steps: steps.clone() },
                positions: columns.iter().map(|&column| CellPosition { row, column }).collect(),
            });
        }
        Self { grid, groups }
    }

    /// One row with all the time in view, for all of `keys` together.
    pub fn chart(viewport: &Viewport, keys: &KeyGroup) -> Self {
        let (level, zone, steps) = (viewport.level, viewport.axis.zone(), viewport.cells());
        let starts: Vec<UnixSeconds> =
            steps.iter().map(|cell| viewport.start_of(cell.start)).collect();
        let mut periods: Vec<(usize, UnixSeconds)> =
            starts.iter().map(|start| level.row.period_start(zone, *start)).enumerate().collect();
        periods.dedup_by_key(|(_, start)| *start);
        let heading = |(column, start)| ColumnHeading {
            column,
            label: format_instant(zone, start, level.row_format),
        };
        let mut row_starts: Vec<ColumnHeading> = periods.into_iter().map(heading).collect();
        let every = row_starts.len().div_ceil(MOST_CHART_HEADINGS).max(1);
        // A label needs room to its right, so none starts at the very end.
        row_starts.retain(|heading| heading.column <= steps.len() * 15 / 16);
        let key = keys.key.clone();
        let grid = Grid {
            columns: steps.len(),
            headings: row_starts.into_iter().step_by(every).collect(),
            terms: steps.iter().map(|cell| Some(viewport.terms_of(cell))).collect(),
            rows: vec![GridRow { key, ..GridRow::default() }],
            ..status_grid(GridShape::Chart)
        };
        let positions = (0..steps.len()).map(|column| CellPosition { row: 0, column }).collect();
        let lanes = keys.lanes.clone();
        Self { grid, groups: vec![CellGroup { ranges: CellRanges { lanes, steps }, positions }] }
    }

    /// All the partitions that its cells stand for.
    pub fn spans(&self) -> impl Iterator<Item = Span> {
        self.groups.iter().flat_map(|CellGroup { ranges, .. }| {
            ranges.lanes.iter().map(|lane| Span::new(*lane, ranges.all_steps()))
        })
    }

    /// Each lane gets a tile, for an asset that has no time axis, and each of `blocks` starts a new row. An
    /// unpartitioned asset is a single tile that selects everything.
    pub fn tiles(space: &PartitionSpace, blocks: &[Vec<u32>]) -> Self {
        let mut grid = status_grid(GridShape::Tiles);
        grid.columns = TILES_PER_ROW;
        let mut groups = Vec::new();
        for (row, lanes) in blocks.iter().flat_map(|block| block.chunks(TILES_PER_ROW)).enumerate()
        {
            grid.rows.push(GridRow::default());
            for (column, &lane) in lanes.iter().enumerate() {
                let term =
                    if space.keys.is_some() { space.quoted_key(lane) } else { "*".to_owned() };
                grid.terms.push(Some(CellTerms::single(term)));
                let ranges = CellRanges::timeless(vec![lane]);
                groups.push(CellGroup { ranges, positions: vec![CellPosition { row, column }] });
            }
            grid.terms.resize(grid.rows.len() * TILES_PER_ROW, None);
        }
        Self { grid, groups }
    }

    /// Fills the grid's cells with their counts by status, and marks those that hold any of `selected`.
    pub fn count(&mut self, counter: &StatusCounter, selected: &PartitionSet) {
        for CellGroup { ranges, positions } in &self.groups {
            let counted = counter.count(ranges).into_iter().zip(ranges.count(selected));
            for (cell, (counts, selected_count)) in positions.iter().zip(counted) {
                self.grid.rows[cell.row].push(cell.column, counts, selected_count > 0);
            }
        }
    }
}

/// Keeps as many of the columns' labels as there is room for, evenly spaced.
fn headings(labels: Vec<String>) -> Vec<ColumnHeading> {
    let every = labels.len().div_ceil(MOST_HEADINGS).max(1);
    let kept = labels.into_iter().enumerate().step_by(every);
    kept.map(|(column, label)| ColumnHeading { column, label }).collect()
}
