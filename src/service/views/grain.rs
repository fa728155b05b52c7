//! The lengths of time that cells, rows and pages stand for.

use jiff::ToSpan;
use jiff::civil::{Date, date};
use jiff::tz::TimeZone;

use crate::partition::clock::{self, DAY};

pub const HOUR: i64 = 3600;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Grain {
    /// A divisor of a day.
    Minutes(i64),
    Days(i64),
    /// A divisor of a year.
    Months(i64),
    Years(i64),
}

impl Grain {
    pub fn typical_seconds(self) -> i64 {
        match self {
            Self::Minutes(count) => count * 60,
            Self::Days(count) => count * DAY,
            Self::Months(count) => count * 30 * DAY,
            Self::Years(count) => count * 365 * DAY,
        }
    }

    /// The start of the stretch that holds `instant`. Several days start on any day.
    pub fn floor(self, zone: &TimeZone, instant: i64) -> i64 {
        let wall = clock::wall(zone, instant);
        let down = |value: i64, count: i64| value - value.rem_euclid(count);
        match self {
            Self::Minutes(count) => {
                let minutes = i64::from(wall.hour()) * 60 + i64::from(wall.minute());
                instant - minutes % count * 60 - i64::from(wall.second())
            }
            Self::Days(_) => midnight(zone, wall.date()),
            Self::Months(count) => {
                let month = down(i64::from(wall.month()) - 1, count) + 1;
                midnight(zone, date(wall.year(), month as i8, 1))
            }
            Self::Years(count) => {
                midnight(zone, date(down(wall.year().into(), count) as i16, 1, 1))
            }
        }
    }

    /// The end of the stretch that holds `instant`, which is always later than it.
    pub fn ceil(self, zone: &TimeZone, instant: i64) -> i64 {
        let start = self.floor(zone, instant);
        let length = match self {
            Self::Minutes(count) => return start + count * 60,
            Self::Days(count) => count.days(),
            Self::Months(count) => count.months(),
            Self::Years(count) => count.years(),
        };
        midnight(zone, clock::wall(zone, start).date().saturating_add(length)).max(instant + 1)
    }

    /// The stretch that holds `instant` as a selection names it, for days and longer.
    pub fn term(self, zone: &TimeZone, instant: i64) -> Option<String> {
        let format = match self {
            Self::Minutes(_) => return None,
            Self::Days(_) => "%Y-%m-%d",
            Self::Months(_) => "%Y-%m",
            Self::Years(_) => "%Y",
        };
        Some(spell(zone, instant, format))
    }
}

pub fn midnight(zone: &TimeZone, day: Date) -> i64 {
    let start = zone.to_ambiguous_timestamp(day.at(0, 0, 0, 0)).compatible();
    start.unwrap_or(jiff::Timestamp::MAX).as_second()
}

pub fn spell(zone: &TimeZone, instant: i64, format: &str) -> String {
    clock::wall(zone, instant).strftime(format).to_string()
}
