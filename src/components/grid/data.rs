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
    /// The name of the number that colours the cells or sizes the bars, if there is one.
    pub measure: Option<String>,
    /// Whether a search hides some keys, which a column's heading then must not select.
    pub hides_keys: bool,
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
    /// There is one row, with a bar for each period.
    Chart,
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
    /// Whether it is only the title of the rows below it, on a timeline.
    pub is_group: bool,
    /// Text to its right on a narrow timeline, such as "80%".
    pub trailer: String,
    /// What takes the place of the trailer where there is room, such as "14 stale".
    pub trailer_note: String,
    /// The asset whose statuses it shows. It is empty if the row shows something else.
    pub asset: String,
    /// Whether it is the strip of an asset that has no time axis.
    pub is_timeless: bool,
    /// On a strip whose partitions are longer than its columns, the columns at which a new one starts.
    pub partition_starts: Option<Vec<usize>>,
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
#[serde(from = "Vec<u64>", into = "Vec<u64>")]
pub struct EqualCells {
    pub column: usize,
    pub width: usize,
    /// The number of partitions in each cell, for each of the grid's tones.
    pub counts: Vec<u64>,
}

/// A cell's value of the grid's measure.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(from = "(usize, String, bool)", into = "(usize, String, bool)")]
pub struct MeasuredValue {
    /// Where it lies in the range of values in view. On a grid that is its shade, below
    /// [`MeasuredValue::LEVELS`], and on a chart the height of its bar, as a percentage.
    pub level: usize,
    pub text: String,
    /// Whether it is far from the values around it.
    pub is_outlier: bool,
}

impl MeasuredValue {
    /// The number of `level-N` colours in `style/theme.css`.
    pub const LEVELS: usize = 6;
}

/// The terms of the selection language that name a cell's first and last partitions.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "Vec<String>", into = "Vec<String>")]
pub struct CellTerms {
    pub first: String,
    pub last: String,
}

impl CellTerms {
    /// For a cell that one term names whole, such as `2024-05` for a month.
    pub fn single(term: String) -> Self {
        Self { first: term.clone(), last: term }
    }

    /// Such as "4 Mar 2012 05:00 – 05:50". It only reorders the terms, and so needs no calendar.
    fn spoken(&self) -> String {
        const MONTHS: [&str; 12] =
            ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"];
        let date_and_time = |term: &str| {
            let (date, time) = term.split_once('T').unwrap_or((term, ""));
            let mut parts = date.split('-');
            let year = parts.next().unwrap_or_default();
            let month = parts
                .next()
                .and_then(|month| MONTHS.get(month.parse::<usize>().ok()?.checked_sub(1)?));
            let day = parts.next().unwrap_or_default().trim_start_matches('0');
            (
                format!("{day} {} {year}", month.unwrap_or(&"")).trim_start().to_owned(),
                time.to_owned(),
            )
        };
        let ((first_date, first_time), (last_date, last_time)) =
            (date_and_time(&self.first), date_and_time(&self.last));
        let first = format!("{first_date} {first_time}");
        let spoken = match (self.first == self.last, first_date == last_date) {
            (true, _) => first,
            (false, true) => format!("{first} – {last_time}"),
            (false, false) => format!("{} – {last_date} {last_time}", first.trim_end()),
        };
        spoken.trim_end().to_owned()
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

    /// The rows that a drag between two cells crosses, without the titles of groups.
    pub fn rows_between(&self, from: CellPosition, to: CellPosition) -> Vec<&GridRow> {
        let crossed = self.rows.get(between(from.row, to.row)).unwrap_or_default();
        crossed.iter().filter(|row| !row.is_group).collect()
    }

    /// The selection that a drag between two cells makes, or `None` if it covers only gaps.
    pub fn selection(&self, from: CellPosition, to: CellPosition) -> Option<String> {
        let covered = self.terms.get(between(self.terms_index(from), self.terms_index(to)))?;
        let covered: Vec<&CellTerms> = covered.iter().flatten().collect();
        let time = covered.first()?.through(covered.last()?);
        let rows = Some(self.rows_between(from, to)).filter(|rows| !rows.is_empty())?;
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
        let top = CellPosition { row: 0, column };
        if self.hides_keys {
            return self
                .selection(top, CellPosition { row: self.rows.len().checked_sub(1)?, column });
        }
        if !self.wraps() {
            let terms = self.terms_at(top)?;
            return Some(terms.through(terms));
        }
        let cells = (0..self.rows.len()).map(|row| CellPosition { row, column });
        let terms: Vec<String> = cells.filter_map(|cell| self.selection(cell, cell)).collect();
        (!terms.is_empty()).then(|| terms.join(","))
    }

    /// The states that a cell's partitions are in, each with its count.
    pub fn counts_at(&self, cell: CellPosition) -> Option<&[u64]> {
        let includes_cell =
            |cells: &&EqualCells| (cells.column..cells.column + cells.width).contains(&cell.column);
        Some(&self.rows.get(cell.row)?.cells.iter().find(includes_cell)?.counts)
    }

    /// A cell's name and facts, such as "Mar 2012" and "1 failed, 30 missing", or `None` if it holds
    /// nothing.
    pub fn describe(&self, cell: CellPosition) -> Option<(String, String)> {
        let (row, counts) = (self.rows.get(cell.row)?, self.counts_at(cell)?);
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
        let terms = self.terms_at(cell)?;
        let time =
            if self.shape == GridShape::Tiles { terms.first.clone() } else { terms.spoken() };
        let name = match self.shape {
            GridShape::Timeline if row.is_timeless => row.label.clone(),
            GridShape::Timeline | GridShape::Matrix => format!("{}, {time}", row.label),
            _ => time,
        };
        Some((name, facts.join(", ")))
    }
}

/// Everything from one value to another, whichever of the two is the lower.
fn between<T: Ord + Copy>(one: T, other: T) -> RangeInclusive<T> {
    one.min(other)..=one.max(other)
}
