//! A time axis that assets of any period and time zone can share, as on the overview.

use std::ops::Range;

use infill_core::partition::{PartitionSet, PartitionSpace, TimeAxis, Window, spoken_window};
use infill_core::time;
use infill_core::time::UnixSeconds;
use jiff::tz::TimeZone;

use super::CellRanges;
use super::time_unit::TimeUnit::{self, Days, Minutes, Months, Week, Years};
use super::time_unit::{format_instant, midnight};
use crate::components::grid::{CellTerms, ColumnHeading, Grid, GridRow};

/// What a column may stand for, from the finest. Each is a unit that people count in, so that a drag
/// over a week or a month selects just that.
const COLUMN_UNITS: [TimeUnit; 12] = [
    Minutes(1),
    Minutes(5),
    Minutes(15),
    Minutes(60),
    Minutes(180),
    Minutes(360),
    Days(1),
    Week,
    Months(1),
    Months(3),
    Years(1),
    Years(10),
];
/// How far apart the headings may be, from the closest, with the format that each is written in.
const HEADING_UNITS: [(TimeUnit, &str); 12] = [
    (Minutes(5), "%H:%M"),
    (Minutes(15), "%H:%M"),
    (Minutes(60), "%H:%M"),
    (Minutes(360), "%H:%M"),
    (Days(1), "%-d %b"),
    (Days(3), "%-d %b"),
    (Week, "%-d %b"),
    (Months(1), "%b"),
    (Months(3), "%b %Y"),
    (Years(1), "%Y"),
    (Years(5), "%Y"),
    (Years(50), "%Y"),
];
const MOST_HEADINGS: i64 = 13;

/// How many columns a timeline of so many rows may have, which bounds the size of its page.
pub fn most_columns(rows: usize) -> i64 {
    if rows <= 12 { 400 } else { 130 }
}

/// The window from the start of the oldest partition of `set` to the end of its newest.
pub fn window_of(space: &PartitionSpace, set: &PartitionSet) -> Option<Window> {
    Some(Window { start: space.window(set.oldest()?).start, end: space.window(set.newest()?).end })
}

/// The shortest window that holds all of these, or `None` if they are all empty.
pub fn enclosing_window(windows: impl Iterator<Item = Window>) -> Option<Window> {
    let filled = windows.filter(|window| window.start < window.end);
    filled
        .reduce(|all, next| Window { start: all.start.min(next.start), end: all.end.max(next.end) })
}

/// A window of time, divided into columns.
pub struct TimelineAxis {
    zone: TimeZone,
    column_unit: TimeUnit,
    /// Where each column starts, and where the last one ends. It is empty if no asset has a time axis.
    bounds: Vec<UnixSeconds>,
}

impl TimelineAxis {
    /// Chooses the finest columns of which about `most_columns` cover `window`. Below a day, they are
    /// no finer than `shortest_seconds`, the length of the shortest partition.
    pub fn new(
        zone: &TimeZone,
        window: Option<Window>,
        most_columns: i64,
        shortest_seconds: i64,
    ) -> Self {
        let Window { start, end } = window.unwrap_or_default();
        let least = ((end - start) / most_columns).max(shortest_seconds.min(time::SECONDS_PER_DAY));
        let unit = COLUMN_UNITS.into_iter().find(|unit| unit.typical_seconds() >= least);
        let unit = unit.unwrap_or(Years(100));
        // A first or last week is cut short, so that it selects no day outside the window.
        let limit =
            if unit == Week { Days(1).period_end(zone, end - 1) } else { UnixSeconds(i64::MAX) };
        let first_unit = if unit == Week { Days(1) } else { unit };
        let next =
            |&bound: &UnixSeconds| (bound < end).then(|| unit.period_end(zone, bound).min(limit));
        let first = window.map(|_| first_unit.period_start(zone, start));
        let bounds = std::iter::successors(first, next).collect();
        Self { zone: zone.clone(), column_unit: unit, bounds }
    }

    /// Gives `grid` this axis's columns. Without a time axis, it gets one column that selects everything.
    pub fn add_columns(&self, grid: Grid) -> Grid {
        let terms_of = |column: &[UnixSeconds]| {
            Some(CellTerms { first: self.term(column[0]), last: self.term(column[1] - 1) })
        };
        let mut terms: Vec<Option<CellTerms>> = self.bounds.windows(2).map(terms_of).collect();
        if terms.is_empty() {
            terms.push(Some(CellTerms::default()));
        }
        Grid { columns: terms.len(), headings: self.headings(), terms, ..grid }
    }

    /// Such as "1–31 May 2024 · UTC".
    pub fn describe(&self) -> String {
        let (Some(&start), Some(&end)) = (self.bounds.first(), self.bounds.last()) else {
            return String::new();
        };
        let zone = self.zone.iana_name().unwrap_or("UTC");
        format!("{} · {zone}", spoken_window(&self.zone, Window { start, end }))
    }

    /// The partitions that each column overlaps, of an asset that has the `existing` steps.
    pub fn cell_ranges(&self, space: &PartitionSpace, existing: Range<u32>) -> CellRanges {
        let lanes = (0..space.lane_count()).collect();
        let Some(axis) = &space.time else { return CellRanges::timeless(lanes) };
        let bounds: Vec<UnixSeconds> =
            self.bounds.iter().map(|&bound| self.in_zone_of(axis, bound)).collect();
        let clamp = |step: i64| step.clamp(existing.start.into(), existing.end.into()) as u32;
        let steps_of = |column: &[UnixSeconds]| {
            let steps = axis.overlapping(Window { start: column[0], end: column[1] });
            clamp(steps.start)..clamp(steps.end)
        };
        CellRanges { lanes, steps: bounds.windows(2).map(steps_of).collect() }
    }

    /// Makes a row of what was counted in `cells`, which are its [`Self::cell_ranges`]: `counts` by
    /// tone, and `selected` partitions. The one cell of an asset without a time axis is repeated along
    /// the whole row.
    pub fn strip(
        &self,
        space: &PartitionSpace,
        cells: &CellRanges,
        counts: Vec<Vec<u64>>,
        selected: &[u64],
    ) -> GridRow {
        let mut row = GridRow {
            is_timeless: space.time.is_none(),
            partition_starts: cells.starts_of_long_partitions(),
            ..GridRow::default()
        };
        for column in 0..self.bounds.len().saturating_sub(1).max(1) {
            let cell = if row.is_timeless { 0 } else { column };
            let is_selected = selected.get(cell).is_some_and(|&count| count > 0);
            row.push(column, counts.get(cell).cloned().unwrap_or_default(), is_selected);
        }
        row
    }

    /// Moves a column's bound to the same date's midnight in an asset's own zone. A date in a selection
    /// is read in that zone, so this makes a column show what a click on it selects.
    fn in_zone_of(&self, axis: &TimeAxis, bound: UnixSeconds) -> UnixSeconds {
        if matches!(self.column_unit, Minutes(_)) || *axis.zone() == self.zone {
            return bound;
        }
        midnight(axis.zone(), time::wall_clock(&self.zone, bound).date())
    }

    /// Names `instant` in the selection language, as finely as the columns need.
    fn term(&self, instant: UnixSeconds) -> String {
        self.column_unit.selection_term(&self.zone, instant).unwrap_or_else(|| {
            let offset = time::offset_text(self.zone.to_offset(time::timestamp(instant)));
            format_instant(&self.zone, instant, "%Y-%m-%dT%H:%M") + &offset
        })
    }

    fn headings(&self) -> Vec<ColumnHeading> {
        let (Some(&start), Some(&end)) = (self.bounds.first(), self.bounds.last()) else {
            return Vec::new();
        };
        let least = ((end - start) / MOST_HEADINGS).max(self.column_unit.typical_seconds());
        let fitting = HEADING_UNITS.into_iter().find(|(unit, _)| unit.typical_seconds() >= least);
        let (unit, format) = fitting.unwrap_or((Years(1000), "%Y"));
        let next = |&instant: &UnixSeconds| Some(unit.period_end(&self.zone, instant));
        let instants = std::iter::successors(Some(unit.period_start(&self.zone, start)), next);
        // A label needs room to its right, so none starts at the very end of the axis.
        let last = end - (end - start) / 25;
        let heading = |instant: UnixSeconds| ColumnHeading {
            column: self.bounds.partition_point(|&bound| bound <= instant) - 1,
            label: format_instant(&self.zone, instant, format),
        };
        instants
            .skip_while(|&instant| instant < start)
            .take_while(|&instant| instant < last)
            .map(heading)
            .collect()
    }
}
