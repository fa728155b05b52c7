//! A time axis that assets of any period and zone can share.

use jiff::tz::TimeZone;

use super::grain::Grain::{self, Days, Minutes, Months, Years};
use super::grain::{midnight, spell};
use super::tally::Cells;
use crate::partition::{Space, TimeAxis, Window, clock};
use crate::wire::views::{Board, Row, Span, Tick};

const COLUMN_GRAINS: [Grain; 15] = [
    Minutes(1),
    Minutes(5),
    Minutes(15),
    Minutes(60),
    Minutes(180),
    Minutes(360),
    Days(1),
    Days(2),
    Days(4),
    Days(7),
    Days(14),
    Months(1),
    Months(3),
    Years(1),
    Years(10),
];
const TICK_GRAINS: [(Grain, &str); 12] = [
    (Minutes(5), "%H:%M"),
    (Minutes(15), "%H:%M"),
    (Minutes(60), "%H:%M"),
    (Minutes(360), "%H:%M"),
    (Days(1), "%b %-d"),
    (Days(3), "%b %-d"),
    (Days(7), "%b %-d"),
    (Months(1), "%b"),
    (Months(3), "%b %Y"),
    (Years(1), "%Y"),
    (Years(5), "%Y"),
    (Years(50), "%Y"),
];
const MOST_TICKS: i64 = 13;

/// How many columns a timeline of so many rows may have, which bounds the size of its page.
pub fn most_columns(rows: usize) -> i64 {
    if rows <= 12 { 400 } else { 130 }
}

/// The window that holds all of these, if there are any.
pub fn extent(windows: impl Iterator<Item = Window>) -> Option<Window> {
    let filled = windows.filter(|window| window.start < window.end);
    filled
        .reduce(|all, next| Window { start: all.start.min(next.start), end: all.end.max(next.end) })
}

pub struct Scale {
    zone: TimeZone,
    grain: Grain,
    /// Where each column starts, and where the last one ends. Empty when nothing has a time axis.
    bounds: Vec<i64>,
}

impl Scale {
    /// Columns are no finer than `shortest`, the length of the shortest partition in seconds.
    pub fn new(zone: &TimeZone, window: Option<Window>, most_columns: i64, shortest: i64) -> Self {
        let Window { start, end } = window.unwrap_or_default();
        let least = ((end - start) / most_columns).max(shortest.min(clock::DAY));
        let grain = COLUMN_GRAINS.into_iter().find(|grain| grain.typical_seconds() >= least);
        let grain = grain.unwrap_or(Years(100));
        // A last column of several days stops with the window.
        let limit = if matches!(grain, Days(_)) { Days(1).ceil(zone, end - 1) } else { i64::MAX };
        let next = |&bound: &i64| (bound < end).then(|| grain.ceil(zone, bound).min(limit));
        let bounds =
            std::iter::successors(window.map(|_| grain.floor(zone, start)), next).collect();
        Self { zone: zone.clone(), grain, bounds }
    }

    pub fn lay_out(&self, board: Board) -> Board {
        let span = |column: &[i64]| Some(Span(self.term(column[0]), self.term(column[1] - 1)));
        let mut spans: Vec<Option<Span>> = self.bounds.windows(2).map(span).collect();
        spans.resize(spans.len().max(1), Some(Span(String::new(), String::new())));
        Board { columns: spans.len(), ticks: self.ticks(), spans, ..board }
    }

    pub fn describe(&self) -> String {
        let (Some(&start), Some(&end)) = (self.bounds.first(), self.bounds.last()) else {
            return String::new();
        };
        let zone = self.zone.iana_name().unwrap_or("UTC");
        format!("{} to {} · {zone}", self.term(start), self.term(end - 1))
    }

    /// The first `len` steps of `space` that each column overlaps. Without a time axis, one cell.
    pub fn cells(&self, space: &Space, len: u32) -> Cells {
        let steps = match &space.time {
            Some(axis) => {
                let bounds: Vec<i64> =
                    self.bounds.iter().map(|&bound| self.in_zone_of(axis, bound)).collect();
                let clamp = |step: i64| step.clamp(0, len.into()) as u32;
                let overlap =
                    |column: &[i64]| axis.overlapping(Window { start: column[0], end: column[1] });
                bounds
                    .windows(2)
                    .map(overlap)
                    .map(|steps| clamp(steps.start)..clamp(steps.end))
                    .collect()
            }
            None => std::iter::once(0..1).collect(),
        };
        Cells { lanes: 0..space.lanes(), steps }
    }

    /// A strip of what was counted in [`Self::cells`]. A timeless one fills the row.
    pub fn strip(&self, space: &Space, counts: Vec<Vec<u64>>, selected: &[u64]) -> Row {
        let mut row = Row { is_timeless: space.time.is_none(), ..Row::default() };
        for column in 0..self.bounds.len().saturating_sub(1).max(1) {
            let cell = if row.is_timeless { 0 } else { column };
            let is_selected = selected.get(cell).is_some_and(|&count| count > 0);
            row.push(column, counts.get(cell).cloned().unwrap_or_default(), is_selected);
        }
        row
    }

    /// A date selects in each asset's own zone, so a column of dates is drawn there too.
    fn in_zone_of(&self, axis: &TimeAxis, bound: i64) -> i64 {
        if matches!(self.grain, Minutes(_)) || *axis.zone() == self.zone {
            return bound;
        }
        midnight(axis.zone(), clock::wall(&self.zone, bound).date())
    }

    fn term(&self, instant: i64) -> String {
        self.grain.term(&self.zone, instant).unwrap_or_else(|| {
            let offset = clock::offset_text(self.zone.to_offset(clock::timestamp(instant)));
            spell(&self.zone, instant, "%Y-%m-%dT%H:%M") + &offset
        })
    }

    fn ticks(&self) -> Vec<Tick> {
        let (Some(&start), Some(&end)) = (self.bounds.first(), self.bounds.last()) else {
            return Vec::new();
        };
        let least = ((end - start) / MOST_TICKS).max(self.grain.typical_seconds());
        let fitting = TICK_GRAINS.into_iter().find(|(grain, _)| grain.typical_seconds() >= least);
        let (grain, format) = fitting.unwrap_or((Years(1000), "%Y"));
        let next = |&instant: &i64| Some(grain.ceil(&self.zone, instant));
        let instants = std::iter::successors(Some(grain.floor(&self.zone, start)), next);
        // A label needs room to its right.
        let last = end - (end - start) / 25;
        let tick = |instant: i64| Tick {
            column: self.bounds.partition_point(|&bound| bound <= instant) - 1,
            label: spell(&self.zone, instant, format),
        };
        instants
            .skip_while(|&instant| instant < start)
            .take_while(|&instant| instant < last)
            .map(tick)
            .collect()
    }
}
