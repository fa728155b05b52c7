//! Numbers the wall-clock times at which a period starts a partition. Each such time is a tick.
//!
//! Every period, cron patterns included, comes down to a sequence of days and a list of times that
//! is the same on each of those days. For `0 6,18 * * MON` the days are the Mondays and the times
//! are 06:00 and 18:00, so tick 7 is time `7 % 2` on Monday number `7 / 2`. That lets us go from a
//! tick's index to its time, and back, without walking through the ticks between.
//!
//! Time zones play no part here. A wall-clock time is a count of seconds from 1970-01-01T00:00 on
//! the same clock, and every day has 24 hours.

use std::ops::Range;

use croner::Cron;
use croner::parser::{CronParser, Seconds, Year};
use infill_wire::{Error, Result};
use jiff::civil::{Date, Weekday};

use super::OpenDays;
use super::period::{MINUTES_PER_DAY, Period};
use crate::time::{SECONDS_PER_DAY, date_of_day, day_of_date};

/// The years for which calendars are exact.
pub(super) const YEARS: Range<i16> = 1800..2300;

/// The years that tables of days and of clock changes cover. The margin keeps a window exact when
/// it reaches beyond either end of [`YEARS`].
pub(super) const TABULATED_YEARS: Range<i16> = YEARS.start - 10..YEARS.end + 10;

/// The day number of 1 January of `year`.
pub(super) fn first_day_of_year(year: i16) -> i64 {
    day_of_date(jiff::civil::date(year, 1, 1))
}

/// The ticks of one period. Indexes ascend with time and may be negative; where 0 falls is
/// arbitrary.
#[derive(Debug)]
pub(super) struct Ticks {
    days: Days,
    /// The times of the ticks on each of those days, as ascending seconds after midnight.
    times: Vec<i64>,
}

/// An endless, ascending sequence of day numbers, where 1970-01-01 is day 0.
#[derive(Debug)]
enum Days {
    /// Day `from`, and every `days`th day before and after it.
    Every { days: i64, from: i64 },
    /// This `day`, or else the last, of month `from` and of every `months`th before and after it.
    /// January of year 0 is month 0.
    Months { months: i64, from: i64, day: i8 },
    /// The days that were listed, or that a cron pattern or a named calendar has within
    /// [`TABULATED_YEARS`].
    Listed(Vec<i32>),
}

impl Ticks {
    /// Fails for a cron pattern that cannot be read, or that never matches.
    pub fn new(period: &Period) -> Result<Self> {
        let daily = Days::Every { days: 1, from: 0 };
        let every_months = |months: i64| Days::Months { months, from: 0, day: 1 };
        let (days, times) = match period {
            Period::Minutes(minutes) => {
                (daily, (0..SECONDS_PER_DAY).step_by(*minutes as usize * 60).collect())
            }
            Period::Day => (daily, vec![0]),
            Period::Week(day) => {
                // Day 0 was a Thursday.
                (Days::Every { days: 7, from: i64::from(day.since(Weekday::Thursday)) }, vec![0])
            }
            Period::Month => (every_months(1), vec![0]),
            Period::Quarter => (every_months(3), vec![0]),
            Period::Year => (every_months(12), vec![0]),
            &Period::Days { count, phase } => {
                (Days::Every { days: count.into(), from: phase.into() }, vec![0])
            }
            &Period::Months { count, phase, day } => {
                (Days::Months { months: count.into(), from: phase.into(), day: day as i8 }, vec![0])
            }
            Period::Boundaries(days) => (Days::Listed(days.to_vec()), vec![0]),
            Period::Cron(pattern) => return Self::from_cron(pattern),
        };
        Ok(Self { days, times })
    }

    /// Lists the days and times that a cron pattern matches. croner only reads the pattern, because
    /// it cannot count ticks, and its rules for skipped and repeated times differ from ours.
    fn from_cron(text: &str) -> Result<Self> {
        let parser = CronParser::builder().seconds(Seconds::Disallowed).year(Year::Disallowed);
        let cron = parser.sloppy_ranges(true).build().parse(text).map_err(|error| {
            Error::invalid(format!(
                "`{text}` is not a cron pattern ({error}); write five fields, such as \"30 1 * * *\""
            ))
        })?;
        let (days, times) = (cron_days(&cron), cron_times(&cron));
        if times.is_empty() || matches!(&days, Days::Listed(days) if days.is_empty()) {
            return Err(Error::invalid(format!("`{text}` never comes; check its day and month")));
        }
        Ok(Self { days, times })
    }

    /// Only the ticks on open days. Fails if that leaves none.
    pub fn on(self, open_days: &OpenDays) -> Result<Self> {
        let [first, end] = [TABULATED_YEARS.start, TABULATED_YEARS.end].map(first_day_of_year);
        let all =
            (self.days.floor(first)..self.days.floor(end)).map(|index| self.days.at(index) as i32);
        let days: Vec<i32> = all.filter(|day| open_days.has(*day)).collect();
        if days.is_empty() {
            return Err(Error::invalid("no partition starts on one of its days; check both"));
        }
        Ok(Self { days: Days::Listed(days), ..self })
    }

    /// Whether each of a day's 24 hours has a tick, on the days that have any.
    pub fn covers_every_hour(&self) -> bool {
        (0..24).all(|hour| self.times.iter().any(|time| time / 3600 == hour))
    }

    /// The wall-clock time of the tick with this index.
    pub fn at(&self, index: i64) -> i64 {
        let per_day = self.times.len() as i64;
        self.days.at(index.div_euclid(per_day)) * SECONDS_PER_DAY
            + self.times[index.rem_euclid(per_day) as usize]
    }

    /// The index of the first tick at or after `wall`.
    pub fn ceil(&self, wall: i64) -> i64 {
        self.floor(wall - 1) + 1
    }

    /// The index of the last tick at or before `wall`.
    pub fn floor(&self, wall: i64) -> i64 {
        let (day, time) = (wall.div_euclid(SECONDS_PER_DAY), wall.rem_euclid(SECONDS_PER_DAY));
        let index = self.days.floor(day);
        let times_passed = if self.days.at(index) == day {
            self.times.partition_point(|tick| *tick <= time)
        } else {
            self.times.len()
        };
        index * self.times.len() as i64 + times_passed as i64 - 1
    }
}

/// The times of day that `cron` matches, as seconds after midnight.
fn cron_times(cron: &Cron) -> Vec<i64> {
    let matches = |minute: &u32| {
        cron.pattern.hour_match(minute / 60).unwrap_or(false)
            && cron.pattern.minute_match(minute % 60).unwrap_or(false)
    };
    (0..MINUTES_PER_DAY).filter(matches).map(|minute| i64::from(minute) * 60).collect()
}

/// The days that `cron` matches.
fn cron_days(cron: &Cron) -> Days {
    let pattern = &cron.pattern;
    let days_of = |years: Range<i16>| {
        first_day_of_year(years.start) as i32..first_day_of_year(years.end) as i32
    };
    let matches = |day: &i32| {
        let date = date_of_day(i64::from(*day));
        let (month, of_month) = (date.month() as u32, date.day() as u32);
        let from_sunday = date.weekday().to_sunday_zero_offset() as u32;
        let weekday = croner::Weekday::from_days_from_sunday(from_sunday);
        pattern.month_match(month).unwrap_or(false)
            && pattern.day_match(date.year().into(), month, of_month, weekday).unwrap_or(false)
    };
    // In 28 years every date falls on every weekday, so a pattern that misses none of those days
    // misses no day at all, and needs no list.
    if days_of(2000..2028).all(|day| matches(&day)) {
        Days::Every { days: 1, from: 0 }
    } else {
        Days::Listed(days_of(TABULATED_YEARS).filter(matches).collect())
    }
}

impl Days {
    /// The day number at this index of the sequence.
    fn at(&self, index: i64) -> i64 {
        match self {
            Self::Every { days, from } => from + index * days,
            Self::Months { months, from, day } => {
                let month = (from + index * months).clamp(-9000 * 12, 9000 * 12);
                let first =
                    Date::new(month.div_euclid(12) as i16, month.rem_euclid(12) as i8 + 1, 1);
                first.map_or(0, |first| {
                    day_of_date(first) + i64::from(first.days_in_month().min(*day)) - 1
                })
            }
            // Outside the list every day counts, which keeps the sequence ascending.
            Self::Listed(days) => {
                let listed = index.clamp(0, days.len() as i64 - 1);
                i64::from(days[listed as usize]) + index - listed
            }
        }
    }

    /// The index of the last day of the sequence that is on or before `day`.
    fn floor(&self, day: i64) -> i64 {
        match self {
            Self::Every { days, from } => (day - from).div_euclid(*days),
            Self::Months { months, from, day: starting_day } => {
                let date = date_of_day(day);
                let is_before_start = date.day() < date.days_in_month().min(*starting_day);
                let month = i64::from(date.year()) * 12 + i64::from(date.month()) - 1;
                (month - i64::from(is_before_start) - from).div_euclid(*months)
            }
            Self::Listed(days) => {
                let listed = day.clamp(days[0].into(), days[days.len() - 1].into());
                days.partition_point(|other| i64::from(*other) <= listed) as i64 - 1 + day - listed
            }
        }
    }
}
