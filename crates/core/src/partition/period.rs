//! How often a time axis starts a new partition, on a wall clock that knows no time zone.

use croner::parser::{CronParser, Seconds, Year};
use infill_wire::{Error, Result};
use jiff::civil::{Date, Weekday};

use crate::time::{DAY, date_of_day, day_of_date};

/// The years for which calendars are exact.
pub const YEARS: std::ops::Range<i16> = 1800..2300;

const WEEKDAYS: [&str; 7] =
    ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Period {
    /// Divides a day evenly; 60 is hourly.
    Minutes(u32),
    Day,
    Week(Weekday),
    Month,
    Year,
    Cron(String),
}

impl Period {
    /// Reads the value of `every`.
    pub fn every(text: &str) -> Result<Self> {
        let word = text.trim().to_ascii_lowercase();
        let (digits, unit) = word.split_at(word.find(|c: char| !c.is_ascii_digit()).unwrap_or(0));
        let number: u32 = if digits.is_empty() { 1 } else { digits.parse().unwrap_or(0) };
        let minutes = match (unit.trim(), number) {
            ("m" | "min" | "mins" | "minute" | "minutes" | "minutely", _) => number,
            ("h" | "hr" | "hour" | "hours" | "hourly", _) => number.saturating_mul(60),
            ("d" | "day" | "days" | "daily", 1) => return Ok(Self::Day),
            ("w" | "week" | "weeks" | "weekly", 1) => return Ok(Self::Week(Weekday::Monday)),
            ("mo" | "month" | "months" | "monthly", 1) => return Ok(Self::Month),
            ("y" | "year" | "years" | "yearly" | "annually", 1) => return Ok(Self::Year),
            _ => {
                return Err(Error::invalid(format!(
                    "`{text}` is not a period; write \"hour\", \"day\", \"week\", \"month\", \
                     \"year\" or minutes such as \"15m\", or use `cron`"
                )));
            }
        };
        match minutes {
            1440 => Ok(Self::Day),
            1.. if 1440 % minutes == 0 => Ok(Self::Minutes(minutes)),
            _ => Err(Error::invalid(format!(
                "`{text}` does not divide a day evenly; pick a length that does, or use `cron`"
            ))),
        }
    }

    pub fn cron(text: &str) -> Self {
        Self::Cron(text.split_whitespace().collect::<Vec<_>>().join(" "))
    }

    /// Reads the value of `week_starts`.
    pub fn week_starting(text: &str) -> Result<Self> {
        let word = text.trim().to_ascii_lowercase();
        let mut days = Weekday::Monday.cycle_forward().zip(WEEKDAYS);
        let found = days.find(|(_, name)| word.len() >= 3 && name.starts_with(&word));
        found.map(|(day, _)| Self::Week(day)).ok_or_else(|| {
            Error::invalid(format!(
                "`{text}` is not a day of the week; write one such as \"sunday\""
            ))
        })
    }

    /// The spelling that the store keeps, which [`Period::from_stored`] reads back.
    pub fn stored(&self) -> String {
        match self {
            Self::Minutes(minutes) => format!("{minutes}m"),
            Self::Day => "day".into(),
            Self::Week(day) => format!("week {}", WEEKDAYS[day.to_monday_zero_offset() as usize]),
            Self::Month => "month".into(),
            Self::Year => "year".into(),
            Self::Cron(pattern) => format!("cron {pattern}"),
        }
    }

    pub fn from_stored(text: &str) -> Result<Self> {
        match text.split_once(' ') {
            Some(("cron", pattern)) => Ok(Self::cron(pattern)),
            Some(("week", day)) => Self::week_starting(day),
            _ => Self::every(text),
        }
    }

    pub fn describe(&self) -> String {
        match self {
            Self::Minutes(60) => "hourly".into(),
            Self::Minutes(minutes) if minutes % 60 == 0 => format!("every {} h", minutes / 60),
            Self::Minutes(minutes) => format!("every {minutes} min"),
            Self::Day => "daily".into(),
            Self::Week(_) => "weekly".into(),
            Self::Month => "monthly".into(),
            Self::Year => "yearly".into(),
            Self::Cron(_) => self.stored(),
        }
    }
}

/// The wall-clock times at which a period starts, numbered in order: some days, times some times.
/// A wall-clock time is counted in seconds from 1970-01-01T00:00.
#[derive(Debug)]
pub(super) struct Ticks {
    days: Days,
    /// Seconds after midnight, ascending.
    times: Vec<i64>,
}

#[derive(Debug)]
enum Days {
    Every { days: i64, from: i64 },
    Months(i64),
    Listed(Vec<i32>),
}

impl Ticks {
    pub fn new(period: &Period) -> Result<Self> {
        let daily = Days::Every { days: 1, from: 0 };
        let (days, times) = match period {
            Period::Minutes(minutes) => (daily, (0..DAY).step_by(*minutes as usize * 60).collect()),
            Period::Day => (daily, vec![0]),
            Period::Week(day) => {
                // Day 0 was a Thursday.
                (Days::Every { days: 7, from: i64::from(day.since(Weekday::Thursday)) }, vec![0])
            }
            Period::Month => (Days::Months(1), vec![0]),
            Period::Year => (Days::Months(12), vec![0]),
            Period::Cron(pattern) => return Self::from_cron(pattern),
        };
        Ok(Self { days, times })
    }

    /// croner only reads the pattern. Its own rules for skipped and repeated times differ from ours.
    fn from_cron(text: &str) -> Result<Self> {
        let parser = CronParser::builder().seconds(Seconds::Disallowed).year(Year::Disallowed);
        let parsed = parser.sloppy_ranges(true).build().parse(text).map_err(|error| {
            Error::invalid(format!(
                "`{text}` is not a cron pattern ({error}); write five fields, such as \"30 1 * * *\""
            ))
        })?;
        let pattern = parsed.pattern;
        let at = |minute: &u32| {
            pattern.hour_match(minute / 60).unwrap_or(false)
                && pattern.minute_match(minute % 60).unwrap_or(false)
        };
        let times: Vec<i64> = (0..1440).filter(at).map(|minute| i64::from(minute) * 60).collect();

        let new_year = |year: i16| day_of_date(jiff::civil::date(year, 1, 1)) as i32;
        let on = |day: &i32| {
            let date = date_of_day(i64::from(*day));
            let (month, of_month) = (date.month() as u32, date.day() as u32);
            let from_sunday = date.weekday().to_sunday_zero_offset() as u32;
            let weekday = croner::Weekday::from_days_from_sunday(from_sunday);
            pattern.month_match(month).unwrap_or(false)
                && pattern.day_match(date.year().into(), month, of_month, weekday).unwrap_or(false)
        };
        let days = if (new_year(2000)..new_year(2028)).all(|day| on(&day)) {
            Days::Every { days: 1, from: 0 }
        } else {
            Days::Listed(
                (new_year(YEARS.start - 10)..new_year(YEARS.end + 10)).filter(on).collect(),
            )
        };
        if times.is_empty() || matches!(&days, Days::Listed(days) if days.is_empty()) {
            return Err(Error::invalid(format!("`{text}` never comes; check its day and month")));
        }
        Ok(Self { days, times })
    }

    pub fn covers_every_hour(&self) -> bool {
        (0..24).all(|hour| self.times.iter().any(|time| time / 3600 == hour))
    }

    pub fn at(&self, index: i64) -> i64 {
        let per_day = self.times.len() as i64;
        self.days.at(index.div_euclid(per_day)) * DAY
            + self.times[index.rem_euclid(per_day) as usize]
    }

    /// The index of the last tick at or before `wall`.
    pub fn floor(&self, wall: i64) -> i64 {
        let (day, time) = (wall.div_euclid(DAY), wall.rem_euclid(DAY));
        let index = self.days.floor(day);
        let passed = if self.days.at(index) == day {
            self.times.partition_point(|tick| *tick <= time)
        } else {
            self.times.len()
        };
        index * self.times.len() as i64 + passed as i64 - 1
    }
}

impl Days {
    fn at(&self, index: i64) -> i64 {
        match self {
            Self::Every { days, from } => from + index * days,
            Self::Months(months) => {
                let month = (index * months).clamp(-9000 * 12, 9000 * 12);
                let first =
                    Date::new(month.div_euclid(12) as i16, month.rem_euclid(12) as i8 + 1, 1);
                first.map_or(0, day_of_date)
            }
            // Outside the list every day counts, which keeps the sequence ascending.
            Self::Listed(days) => {
                let listed = index.clamp(0, days.len() as i64 - 1);
                i64::from(days[listed as usize]) + index - listed
            }
        }
    }

    fn floor(&self, day: i64) -> i64 {
        match self {
            Self::Every { days, from } => (day - from).div_euclid(*days),
            Self::Months(months) => {
                let date = date_of_day(day);
                (i64::from(date.year()) * 12 + i64::from(date.month()) - 1).div_euclid(*months)
            }
            Self::Listed(days) => {
                let listed = day.clamp(days[0].into(), days[days.len() - 1].into());
                days.partition_point(|it| i64::from(*it) <= listed) as i64 - 1 + day - listed
            }
        }
    }
}
