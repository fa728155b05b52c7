//! The lengths of time that a grid's cells, rows and pages stand for.

use infill_core::partition::{Period, TimeAxis};
use infill_core::time::{
    SECONDS_PER_DAY, UnixSeconds, {self},
};
use jiff::ToSpan;
use jiff::civil::{Date, date};
use jiff::tz::TimeZone;

pub const HOUR: i64 = 3600;
/// How many windows of a cron schedule are looked at to find its shortest.
const CRON_WINDOWS_SAMPLED: i64 = 64;

/// A length of time on the calendar, which divides a time zone's history into periods.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TimeUnit {
    /// A number of minutes that divides a day.
    Minutes(i64),
    Days(i64),
    /// From Monday to Sunday.
    Week,
    /// A number of months that divides a year.
    Months(i64),
    Years(i64),
}

impl TimeUnit {
    /// Its rough length, which is good enough to choose between units.
    pub fn typical_seconds(self) -> i64 {
        match self {
            Self::Minutes(count) => count * 60,
            Self::Days(count) => count * SECONDS_PER_DAY,
            Self::Week => 7 * SECONDS_PER_DAY,
            Self::Months(count) => count * 30 * SECONDS_PER_DAY,
            Self::Years(count) => count * 365 * SECONDS_PER_DAY,
        }
    }

    /// The start of the period that holds `instant`. A period of several days may start on any day.
    pub fn period_start(self, zone: &TimeZone, instant: UnixSeconds) -> UnixSeconds {
        let wall = time::wall_clock(zone, instant);
        let round_down = |value: i64, count: i64| value - value.rem_euclid(count);
        match self {
            Self::Minutes(count) => {
                let minutes = i64::from(wall.hour()) * 60 + i64::from(wall.minute());
                instant - minutes % count * 60 - i64::from(wall.second())
            }
            Self::Days(_) => midnight(zone, wall.date()),
            Self::Week => {
                let since_monday = wall.weekday().to_monday_zero_offset();
                midnight(zone, wall.date().saturating_sub(since_monday.days()))
            }
            Self::Months(count) => {
                let month = round_down(i64::from(wall.month()) - 1, count) + 1;
                midnight(zone, date(wall.year(), month as i8, 1))
            }
            Self::Years(count) => {
                midnight(zone, date(round_down(wall.year().into(), count) as i16, 1, 1))
            }
        }
    }

    /// The end of the period that holds `instant`, which is always later than `instant`.
    pub fn period_end(self, zone: &TimeZone, instant: UnixSeconds) -> UnixSeconds {
        let start = self.period_start(zone, instant);
        let length = match self {
            Self::Minutes(count) => return start + count * 60,
            Self::Days(count) => count.days(),
            Self::Week => 7.days(),
            Self::Months(count) => count.months(),
            Self::Years(count) => count.years(),
        };
        midnight(zone, time::wall_clock(zone, start).date().saturating_add(length)).max(instant + 1)
    }

    /// The day, month or year that holds `instant`, as a selection names it. Minutes have no such name.
    pub fn selection_term(self, zone: &TimeZone, instant: UnixSeconds) -> Option<String> {
        let format = match self {
            Self::Minutes(_) => return None,
            Self::Days(_) | Self::Week => "%Y-%m-%d",
            Self::Months(_) => "%Y-%m",
            Self::Years(_) => "%Y",
        };
        Some(format_instant(zone, instant, format))
    }
}

/// The first instant of a day, also where a change of clocks skips or repeats its midnight.
pub fn midnight(zone: &TimeZone, day: Date) -> UnixSeconds {
    let start = zone.to_ambiguous_timestamp(day.at(0, 0, 0, 0)).compatible();
    start.unwrap_or(jiff::Timestamp::MAX).into()
}

/// Writes the wall-clock time of `instant` in a `strftime` format.
pub fn format_instant(zone: &TimeZone, instant: UnixSeconds, format: &str) -> String {
    time::wall_clock(zone, instant).strftime(format).to_string()
}

/// How fine a grid must be to tell an asset's partitions apart. The windows of a cron schedule, and
/// listed ones, vary in length, so the shortest of them decides.
pub fn shortest_partition_seconds(axis: &TimeAxis) -> i64 {
    let length = |step: i64| axis.end_of(step) - axis.boundary(step);
    match axis.period() {
        Period::Cron(_) => (0..CRON_WINDOWS_SAMPLED).map(length).min().unwrap_or(SECONDS_PER_DAY),
        Period::Boundaries(_) => {
            (0..axis.max_step_count()).map(length).min().unwrap_or(SECONDS_PER_DAY)
        }
        _ => axis.typical_seconds(),
    }
}
