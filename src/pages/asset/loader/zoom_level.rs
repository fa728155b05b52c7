//! The levels of zoom that an asset's grid offers.

use std::ops::Range;

use infill_core::partition::{Period, TimeAxis};
use infill_core::time::{
    SECONDS_PER_DAY, UnixSeconds, {self},
};

use crate::components::grid::loader::TimeUnit::{
    Days, Minutes, Months, Years, {self},
};
use crate::components::grid::loader::{HOUR, shortest_partition_seconds};

/// How much time a cell, a row and the whole grid stand for.
#[derive(PartialEq)]
pub struct ZoomLevel {
    pub name: &'static str,
    pub cell: TimeUnit,
    /// One row of a calendar.
    pub row: TimeUnit,
    /// What a calendar has in view at once.
    pub calendar_page: TimeUnit,
    /// What is in view at once when there is a row for each key.
    pub row_per_key_page: TimeUnit,
    /// The `strftime` format of the heading of a calendar's row.
    pub row_format: &'static str,
    /// The numbers of the columns that a calendar has even if no partition falls in them.
    pub usual_columns: Range<i16>,
}

const YEARS: ZoomLevel = ZoomLevel {
    name: "Years",
    cell: Years(1),
    row: Years(10),
    calendar_page: Years(200),
    row_per_key_page: Years(30),
    row_format: "%Y",
    usual_columns: 0..10,
};
const QUARTERS: ZoomLevel = ZoomLevel {
    name: "Quarters",
    cell: Months(3),
    row_per_key_page: Years(10),
    usual_columns: 1..5,
    ..MONTHS
};
/// For partitions of a week or more that follow no unit of the calendar, such as fortnights. Each has
/// a cell of its own, and its column is its place among those that start in its year.
const PERIODS: ZoomLevel = ZoomLevel {
    name: "Periods",
    cell: Days(1),
    row_per_key_page: Years(1),
    usual_columns: 0..0,
    ..MONTHS
};
const MONTHS: ZoomLevel = ZoomLevel {
    name: "Months",
    cell: Months(1),
    row: Years(1),
    calendar_page: Years(20),
    row_per_key_page: Years(3),
    row_format: "%Y",
    usual_columns: 1..13,
};
const WEEKS: ZoomLevel = ZoomLevel {
    name: "Weeks",
    cell: Days(7),
    row: Years(1),
    calendar_page: Years(20),
    row_per_key_page: Months(6),
    row_format: "%Y",
    usual_columns: 1..54,
};
const DAYS: ZoomLevel = ZoomLevel {
    name: "Days",
    cell: Days(1),
    row: Months(1),
    calendar_page: Years(1),
    row_per_key_page: Months(1),
    row_format: "%b %Y",
    usual_columns: 1..32,
};
const HOURS: ZoomLevel = ZoomLevel {
    name: "Hours",
    cell: Minutes(60),
    row: Days(1),
    calendar_page: Months(1),
    row_per_key_page: Days(1),
    row_format: "%a %-d %b",
    usual_columns: 0..0,
};
const MINUTES: ZoomLevel = ZoomLevel {
    name: "Minutes",
    cell: Minutes(1),
    row: Minutes(60),
    calendar_page: Days(1),
    row_per_key_page: Minutes(60),
    row_format: "%-d %b %H:00",
    usual_columns: 0..0,
};

/// A column of a calendar. Columns sort from left to right.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct CalendarColumn {
    /// The month of the year, the day of the month, the hour of the day and so on.
    pub number: i16,
    /// Whether it is the second of the two hours that share a number on a day of 25 hours.
    pub is_repeat: bool,
}

impl ZoomLevel {
    /// The levels for an asset, from the coarsest down to its own period.
    pub fn offered(axis: &TimeAxis) -> &'static [ZoomLevel] {
        match (axis.period(), shortest_partition_seconds(axis)) {
            (Period::Year, _) => &[YEARS],
            (Period::Quarter, _) => &[QUARTERS],
            (Period::Months { count: 12.., .. }, _) => &[YEARS],
            (Period::Month | Period::Months { .. }, _) => &[MONTHS],
            (Period::Days { .. } | Period::Boundaries(_), seconds)
                if seconds > 6 * SECONDS_PER_DAY =>
            {
                &[PERIODS]
            }
            (Period::Week(_), _) => &[MONTHS, WEEKS],
            (_, ..HOUR) => &[MONTHS, DAYS, HOURS, MINUTES],
            // A day that a change of clocks has shortened is still a day.
            (_, seconds) if seconds < SECONDS_PER_DAY - 2 * HOUR => &[MONTHS, DAYS, HOURS],
            _ => &[MONTHS, DAYS],
        }
    }

    /// The column of the cell that starts at `instant`.
    pub fn column_at(&self, axis: &TimeAxis, instant: UnixSeconds) -> CalendarColumn {
        let zone = axis.zone();
        let wall = time::wall_clock(zone, instant);
        let number = match self.cell {
            _ if *self == PERIODS => {
                let last_of_year_before = axis.step_at(self.row.period_start(zone, instant) - 1);
                let is_listed = matches!(axis.period(), Period::Boundaries(_));
                let before =
                    if is_listed { last_of_year_before.max(-1) } else { last_of_year_before };
                (axis.step_at(instant) - before) as i16
            }
            Months(3) => i16::from(wall.month() + 2) / 3,
            Years(_) => wall.year() % 10,
            Months(_) => wall.month().into(),
            Days(1) => wall.day().into(),
            Days(_) | TimeUnit::Week => (wall.day_of_year() + 6) / 7,
            Minutes(1) => wall.minute().into(),
            Minutes(_) => wall.hour().into(),
        };
        let is_repeat =
            self.cell == HOURS.cell && time::wall_clock(zone, instant - HOUR).hour() == wall.hour();
        CalendarColumn { number, is_repeat }
    }

    pub fn column_label(&self, CalendarColumn { number, is_repeat }: CalendarColumn) -> String {
        match self.cell {
            Months(3) => format!("Q{number}"),
            Months(_) => jiff::civil::date(2000, number as i8, 1).strftime("%b").to_string(),
            Minutes(_) if is_repeat => format!("{number:02}′"),
            Minutes(_) => format!("{number:02}"),
            _ => number.to_string(),
        }
    }
}
