//! A grid as plain data, and the selections that its cells stand for. The server names the
//! partitions of each cell in the selection language, so the browser needs no calendar.

use std::ops::{Range, RangeInclusive};

use infill_wire::words;
use serde::{Deserialize, Serialize};

use crate::components::Tone;

/// A bounded grid of cells, each of which counts its partitions by state.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Grid {
    pub shape: GridShape,
    pub columns: usize,
    pub headings: Vec<ColumnHeading>,
    pub rows: Vec<GridRow>,
    /// What the cells select. There is one entry for each cell if the grid [wraps](Self::wraps), and
    /// otherwise one for each column. `None` is a gap, such as February 30.
    pub terms: Vec<Option<CellTerms>>,
    /// The state that each of a cell's counts stands for.
    pub tones: Vec<Tone>,
    /// How many tones at the end of `tones` are drawn on top of the others. Such a tone counts
    /// partitions a second time: one that is running also has a status.
    pub overlays: usize,
    /// The name of the number that colours the cells, if they are not coloured by status.
    pub measure: Option<String>,
}

/// How partitions are arranged in a grid.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum GridShape {
    /// Time runs through the rows as text does through lines.
    #[default]
    Calendar,
    /// Keys run through the rows as text does through lines.
    Tiles,
    /// There is a row for each key and a column for each period.
    Matrix,
    /// There is a strip for each asset, on a shared time axis.
    Timeline,
    /// There is one thin strip, for an asset's whole life.
    Minimap,
}

/// A label above a column. Not every column has one.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ColumnHeading {
    pub column: usize,
    pub label: String,
}

/// One row of a grid, with the texts to its left and right.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct GridRow {
    /// The heading to its left.
    pub label: String,
    /// Smaller text under the label, on a timeline.
    pub note: String,
    /// Text to its right, on a timeline, such as "80%".
    pub trailer: String,
    /// Smaller text under the trailer.
    pub trailer_note: String,
    /// Whether it is the strip of an asset that has no time axis.
    pub is_timeless: bool,
    /// The key that the row is confined to, as a selection writes it. It is empty for all keys.
    pub key: String,
    /// The cells that hold partitions.
    pub cells: Vec<EqualCells>,
    /// The columns whose cells hold a selected partition.
    pub selected: Vec<Range<usize>>,
    /// The value in each column, on a grid that is coloured by a measure.
    pub measured: Vec<Option<MeasuredValue>>,
}

/// Adjacent cells that each hold the same counts. Joining them keeps a page small.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct EqualCells {
    pub column: usize,
    pub width: usize,
    /// The number of partitions in each cell, for each of the grid's tones.
    pub counts: Vec<u64>,
}

/// A cell's value of the measure that colours the grid.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct MeasuredValue {
    /// Its shade, from 0 for the lowest value in view to [`MeasuredValue::LEVELS`] - 1.
    pub level: usize,
    pub text: String,
}

impl MeasuredValue {
    /// The number of `level-N` colours in `style/theme.css`.
    pub const LEVELS: usize = 6;
}

/// The terms of the selection language that name a cell's first and last partitions. They cross as
/// a pair, since field names would be most of what a page sends for each cell.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "(String, String)", into = "(String, String)")]
pub struct CellTerms {
    pub first: String,
    pub last: String,
}

impl CellTerms {
    /// For a cell that one term names whole, such as `2024-05` for a month.
    pub fn single(term: String) -> Self {
        Self { first: term.clone(), last: term }
    }

    /// The selection from the start of this cell to the end of `end`.
    pub fn through(&self, end: &CellTerms) -> String {
        if self.first == end.last {
            self.first.clone()
        } else {
            format!("{}..{}", self.first, end.last)
        }
    }
}

impl From<(String, String)> for CellTerms {
    fn from((first, last): (String, String)) -> Self {
        Self { first, last }
    }
}

impl From<CellTerms> for (String, String) {
    fn from(terms: CellTerms) -> Self {
        (terms.first, terms.last)
    }
}

/// Where a cell is. Positions sort in reading order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct CellPosition {
    pub row: usize,
    pub column: usize,
}

impl GridRow {
    /// Adds a cell to the right of those that the row has, unless the cell holds no partition.
    pub fn push(&mut self, column: usize, counts: Vec<u64>, is_selected: bool) {
        if counts.iter().all(|&count| count == 0) {
            return;
        }
        match self.cells.last_mut() {
            Some(last) if last.column + last.width == column && last.counts == counts => {
                last.width += 1;
            }
            _ => self.cells.push(EqualCells { column, width: 1, counts }),
        }
        if is_selected {
            match self.selected.last_mut() {
                Some(last) if last.end == column => last.end += 1,
                _ => self.selected.push(column..column + 1),
            }
        }
    }
}

impl Grid {
    /// Whether each row continues the one above it, as lines of text do.
    pub fn wraps(&self) -> bool {
        matches!(self.shape, GridShape::Calendar | GridShape::Tiles)
    }

    /// How many of the tones are statuses, of which each partition has exactly one.
    pub fn status_tones(&self) -> usize {
        self.tones.len() - self.overlays
    }

    pub fn terms_at(&self, cell: CellPosition) -> Option<&CellTerms> {
        self.terms.get(self.terms_index(cell))?.as_ref()
    }

    fn terms_index(&self, cell: CellPosition) -> usize {
        if self.wraps() { cell.row * self.columns + cell.column } else { cell.column }
    }

    pub fn is_selected(&self, cell: CellPosition) -> bool {
        let row = self.rows.get(cell.row);
        row.is_some_and(|row| row.selected.iter().any(|columns| columns.contains(&cell.column)))
    }

    /// Whether a drag between two cells takes in a third.
    pub fn drag_covers(&self, from: CellPosition, to: CellPosition, cell: CellPosition) -> bool {
        if self.wraps() {
            between(from, to).contains(&cell) && self.terms_at(cell).is_some()
        } else {
            between(from.row, to.row).contains(&cell.row)
                && between(from.column, to.column).contains(&cell.column)
        }
    }

    pub fn rows_between(&self, from: CellPosition, to: CellPosition) -> &[GridRow] {
        self.rows.get(between(from.row, to.row)).unwrap_or_default()
    }

    /// The selection that a drag between two cells makes, or `None` if it covers only gaps.
    pub fn selection(&self, from: CellPosition, to: CellPosition) -> Option<String> {
        let covered = self.terms.get(between(self.terms_index(from), self.terms_index(to)))?;
        let covered: Vec<&CellTerms> = covered.iter().flatten().collect();
        let time = covered.first()?.through(covered.last()?);
        let rows = self.rows_between(from, to);
        let terms: Vec<String> = match self.shape {
            GridShape::Tiles => covered.iter().map(|terms| terms.first.clone()).collect(),
            GridShape::Timeline if rows.iter().all(|row| row.is_timeless) => Vec::new(),
            GridShape::Matrix => rows.iter().map(|row| format!("{time}|{}", row.key)).collect(),
            _ => match self.rows.get(from.row)?.key.as_str() {
                "" => vec![time],
                key => vec![format!("{time}|{key}")],
            },
        };
        Some(terms.join(","))
    }

    /// The selection that a click on a row's heading makes.
    pub fn row_selection(&self, row: usize) -> Option<String> {
        if self.shape == GridShape::Matrix {
            return Some(format!("|{}", self.rows.get(row)?.key));
        }
        let column = self.columns.checked_sub(1)?;
        self.selection(CellPosition { row, column: 0 }, CellPosition { row, column })
    }

    /// The selection that a click on a column's heading makes.
    pub fn column_selection(&self, column: usize) -> Option<String> {
        if !self.wraps() {
            let terms = self.terms_at(CellPosition { row: 0, column })?;
            return Some(terms.through(terms));
        }
        let cells = (0..self.rows.len()).map(|row| CellPosition { row, column });
        let terms: Vec<String> = cells.filter_map(|cell| self.selection(cell, cell)).collect();
        (!terms.is_empty()).then(|| terms.join(","))
    }

    /// A cell in words, such as "2012-03: 1 failed, 30 missing", or `None` if it holds nothing.
    pub fn describe(&self, cell: CellPosition) -> Option<String> {
        let row = self.rows.get(cell.row)?;
        let includes_cell =
            |cells: &&EqualCells| (cells.column..cells.column + cells.width).contains(&cell.column);
        let counts = &row.cells.iter().find(includes_cell)?.counts;
        let is_one_partition = counts[..self.status_tones()].iter().sum::<u64>() == 1;
        let phrase = |(tone, &count): (&Tone, &u64)| {
            if is_one_partition {
                tone.name().to_owned()
            } else {
                format!("{} {}", words::number(count), tone.name())
            }
        };
        let present = self.tones.iter().zip(counts).filter(|(_, count)| **count > 0);
        let mut facts: Vec<String> = present.map(phrase).collect();
        if let (Some(measure), Some(Some(value))) = (&self.measure, row.measured.get(cell.column)) {
            facts.push(format!("{measure} {}", value.text));
        }
        let mut name = self.selection(cell, cell).unwrap_or_default();
        if self.shape == GridShape::Timeline {
            name = format!("{} {name}", row.label);
        }
        Some(format!("{name}: {}", facts.join(", ")))
    }
}

/// Everything from one value to another, whichever of the two is the lower.
fn between<T: Ord + Copy>(one: T, other: T) -> RangeInclusive<T> {
    one.min(other)..=one.max(other)
}
