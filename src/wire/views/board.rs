//! A bounded grid of cells, each standing for any number of partitions.

use serde::{Deserialize, Serialize};

use super::Tone;
use crate::wire::words;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Board {
    pub shape: Shape,
    pub columns: usize,
    pub ticks: Vec<Tick>,
    pub rows: Vec<Row>,
    /// What each cell selects: one per cell if the shape flows, or else one per column.
    pub spans: Vec<Option<Span>>,
    /// What each number of a stretch's `counts` stands for.
    pub tones: Vec<Tone>,
    /// The last of `tones` that lie on top of the others rather than beside them.
    pub overlays: usize,
    /// The name of the number that colours the cells, if it is not their status.
    pub measure: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Shape {
    /// Time runs through the rows like text.
    #[default]
    Calendar,
    /// Keys run through the rows like text.
    Tiles,
    /// A row per key, a column per period.
    Matrix,
    /// A strip per asset.
    Timeline,
    /// One thin strip.
    Minimap,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Tick {
    pub column: usize,
    pub label: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Row {
    pub label: String,
    pub note: String,
    pub trailer: String,
    pub trailer_note: String,
    /// On a timeline, an asset that has no time axis.
    pub is_timeless: bool,
    /// The key that the row is confined to, as a selection writes it.
    pub key: String,
    pub stretches: Vec<Stretch>,
    /// Half-open ranges of columns.
    pub selected: Vec<(usize, usize)>,
    /// Each column's measure, on a board that has one.
    pub readings: Vec<Option<Reading>>,
}

/// Adjacent cells that each hold the same counts.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Stretch {
    pub column: usize,
    pub width: usize,
    pub counts: Vec<u64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Reading {
    /// From 0, the lowest in view, to [`Reading::LEVELS`] - 1.
    pub level: usize,
    pub text: String,
}

impl Reading {
    pub const LEVELS: usize = 6;
}

/// The terms that select a cell's first and last partitions.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Span(pub String, pub String);

impl Span {
    pub fn through(&self, last: &Span) -> String {
        if self.0 == last.1 { self.0.clone() } else { format!("{}..{}", self.0, last.1) }
    }
}

/// A cell's place. Places sort in reading order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Spot {
    pub row: usize,
    pub column: usize,
}

impl Row {
    /// Adds the next cell, unless it holds nothing.
    pub fn push(&mut self, column: usize, counts: Vec<u64>, is_selected: bool) {
        if counts.iter().all(|&count| count == 0) {
            return;
        }
        match self.stretches.last_mut() {
            Some(last) if last.column + last.width == column && last.counts == counts => {
                last.width += 1;
            }
            _ => self.stretches.push(Stretch { column, width: 1, counts }),
        }
        match self.selected.last_mut() {
            Some((_, end)) if is_selected && *end == column => *end += 1,
            _ if is_selected => self.selected.push((column, column + 1)),
            _ => {}
        }
    }
}

impl Board {
    pub fn flows(&self) -> bool {
        matches!(self.shape, Shape::Calendar | Shape::Tiles)
    }

    pub fn span(&self, spot: Spot) -> Option<&Span> {
        let row = if self.flows() { spot.row } else { 0 };
        self.spans.get(row * self.columns + spot.column)?.as_ref()
    }

    pub fn is_selected(&self, spot: Spot) -> bool {
        let holds = |&(start, end): &(usize, usize)| (start..end).contains(&spot.column);
        let row = self.rows.get(spot.row);
        row.is_some_and(|row| row.selected.iter().any(holds))
    }

    /// Whether a drag between two cells takes in a third.
    pub fn covers(&self, from: Spot, to: Spot, spot: Spot) -> bool {
        if self.flows() {
            between(from, to).contains(&spot) && self.span(spot).is_some()
        } else {
            between(from.row, to.row).contains(&spot.row)
                && between(from.column, to.column).contains(&spot.column)
        }
    }

    pub fn rows_between(&self, from: Spot, to: Spot) -> &[Row] {
        self.rows.get(between(from.row, to.row)).unwrap_or_default()
    }

    /// The selection that a drag between two cells makes, if it takes in anything.
    pub fn selection(&self, from: Spot, to: Spot) -> Option<String> {
        let index = |spot: Spot| spot.column + usize::from(self.flows()) * spot.row * self.columns;
        let spans = self.spans.get(between(index(from), index(to)))?;
        let spans: Vec<&Span> = spans.iter().flatten().collect();
        let time = spans.first()?.through(spans.last()?);
        let terms: Vec<String> = match self.shape {
            Shape::Tiles => spans.iter().map(|span| span.0.clone()).collect(),
            Shape::Timeline if self.rows_between(from, to).iter().all(|row| row.is_timeless) => {
                Vec::new()
            }
            Shape::Matrix => {
                let rows = self.rows_between(from, to).iter();
                rows.map(|row| format!("{time}|{}", row.key)).collect()
            }
            _ => match self.rows.get(from.row)?.key.as_str() {
                "" => vec![time],
                key => vec![format!("{time}|{key}")],
            },
        };
        Some(terms.join(","))
    }

    /// The selection that a row's heading makes.
    pub fn row_selection(&self, row: usize) -> Option<String> {
        if self.shape == Shape::Matrix {
            return Some(format!("|{}", self.rows.get(row)?.key));
        }
        let column = self.columns.checked_sub(1)?;
        self.selection(Spot { row, column: 0 }, Spot { row, column })
    }

    /// The selection that a column's heading makes.
    pub fn column_selection(&self, column: usize) -> Option<String> {
        if !self.flows() {
            let span = self.span(Spot { row: 0, column })?;
            return Some(span.through(span));
        }
        let spots = (0..self.rows.len()).map(|row| Spot { row, column });
        let terms: Vec<String> = spots.filter_map(|spot| self.selection(spot, spot)).collect();
        (!terms.is_empty()).then(|| terms.join(","))
    }

    /// A cell in words.
    pub fn describe(&self, spot: Spot) -> Option<String> {
        let row = self.rows.get(spot.row)?;
        let holds =
            |each: &&Stretch| (each.column..each.column + each.width).contains(&spot.column);
        let counts = &row.stretches.iter().find(holds)?.counts;
        let is_single = counts[..counts.len() - self.overlays].iter().sum::<u64>() == 1;
        let present = self.tones.iter().zip(counts).filter(|(_, count)| **count > 0);
        let mut facts: Vec<String> = present
            .map(|(tone, &count)| match is_single {
                true => tone.name().to_owned(),
                false => format!("{} {}", words::number(count), tone.name()),
            })
            .collect();
        if let (Some(measure), Some(Some(reading))) = (&self.measure, row.readings.get(spot.column))
        {
            facts.push(format!("{measure} {}", reading.text));
        }
        let mut name = self.selection(spot, spot).unwrap_or_default();
        if self.shape == Shape::Timeline {
            name = format!("{} {name}", row.label);
        }
        Some(format!("{name}: {}", facts.join(", ")))
    }
}

fn between<T: Ord + Copy>(one: T, other: T) -> std::ops::RangeInclusive<T> {
    one.min(other)..=one.max(other)
}
