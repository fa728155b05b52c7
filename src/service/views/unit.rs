//! The levels of zoom that an asset's grid offers.

use std::ops::Range;

use jiff::tz::TimeZone;

use super::grain::Grain::{self, Days, Minutes, Months, Years};
use super::grain::HOUR;
use crate::partition::clock::{self, DAY};
use crate::partition::{Period, TimeAxis};

/// One level of zoom.
#[derive(PartialEq)]
pub struct Unit {
    pub name: &'static str,
    pub cell: Grain,
    pub row: Grain,
    /// What is in view at once: as a calendar, and as columns under a row per key.
    pub pages: [Grain; 2],
    pub row_format: &'static str,
    /// The columns that a calendar always has.
    pub slots: Range<i16>,
}

const YEARS: Unit = Unit {
    name: "Years",
    cell: Years(1),
    row: Years(10),
    pages: [Years(200), Years(30)],
    row_format: "%Y",
    slots: 0..10,
};
const MONTHS: Unit = Unit {
    name: "Months",
    cell: Months(1),
    row: Years(1),
    pages: [Years(20), Years(3)],
    row_format: "%Y",
    slots: 1..13,
};
const WEEKS: Unit = Unit {
    name: "Weeks",
    cell: Days(7),
    row: Years(1),
    pages: [Years(20), Months(6)],
    row_format: "%Y",
    slots: 1..54,
};
const DAYS: Unit = Unit {
    name: "Days",
    cell: Days(1),
    row: Months(1),
    pages: [Years(1), Months(1)],
    row_format: "%b %Y",
    slots: 1..32,
};
const HOURS: Unit = Unit {
    name: "Hours",
    cell: Minutes(60),
    row: Days(1),
    pages: [Months(1), Days(1)],
    row_format: "%a %b %-d",
    slots: 0..0,
};
const MINUTES: Unit = Unit {
    name: "Minutes",
    cell: Minutes(1),
    row: Minutes(60),
    pages: [Days(1), Minutes(60)],
    row_format: "%b %-d %H:00",
    slots: 0..0,
};

/// A calendar's column. The second part sets apart the hour that a day of 25 has twice.
pub type Slot = (i16, bool);

impl Unit {
    /// From the coarsest down to the asset's own period.
    pub fn offered(axis: &TimeAxis) -> &'static [Unit] {
        match (axis.period(), shortest_seconds(axis)) {
            (Period::Year, _) => &[YEARS],
            (Period::Month, _) => &[MONTHS],
            (Period::Week(_), _) => &[MONTHS, WEEKS],
            (_, ..HOUR) => &[MONTHS, DAYS, HOURS, MINUTES],
            (_, seconds) if seconds < DAY - 2 * HOUR => &[MONTHS, DAYS, HOURS],
            _ => &[MONTHS, DAYS],
        }
    }

    pub fn slot(&self, zone: &TimeZone, instant: i64) -> Slot {
        let wall = clock::wall(zone, instant);
        match self.cell {
            Years(_) => (wall.year() % 10, false),
            Months(_) => (wall.month().into(), false),
            Days(1) => (wall.day().into(), false),
            Days(_) => ((wall.day_of_year() + 6) / 7, false),
            Minutes(1) => (wall.minute().into(), false),
            Minutes(_) => {
                (wall.hour().into(), clock::wall(zone, instant - HOUR).hour() == wall.hour())
            }
        }
    }

    pub fn slot_label(&self, (number, is_repeat): Slot) -> String {
        match self.cell {
            Months(_) => jiff::civil::date(2000, number as i8, 1).strftime("%b").to_string(),
            Minutes(_) if is_repeat => format!("{number:02}′"),
            Minutes(_) => format!("{number:02}"),
            _ => number.to_string(),
        }
    }
}

/// A cron schedule's windows vary, and its grid must be able to tell the closest two apart.
pub fn shortest_seconds(axis: &TimeAxis) -> i64 {
    let length = |step: i64| axis.boundary(step + 1) - axis.boundary(step);
    match axis.period() {
        Period::Cron(_) => (0..64).map(length).min().unwrap_or(DAY),
        _ => axis.typical_seconds(),
    }
}
