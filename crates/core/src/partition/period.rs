//! How often a time axis starts a new partition, as the configuration and the store spell it.

use std::sync::Arc;

use infill_wire::{Error, Result, words};
use jiff::civil::{Date, Weekday};

use crate::time::day_of_date;

/// The most dates that `boundaries` may list.
const MAX_BOUNDARIES: usize = 10_000;
/// No period is longer than this many years.
const MAX_YEARS: u32 = 100;

pub(super) const MINUTES_PER_DAY: u32 = 1440;

const WEEKDAYS: [&str; 7] =
    ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];

/// How often a new partition starts on the wall clock, whatever the time zone.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Period {
    /// Every so many minutes, counted from midnight. The number divides a day evenly.
    Minutes(u32),
    Day,
    /// Every week, at the start of this day.
    Week(Weekday),
    Month,
    Quarter,
    Year,
    /// Every `count` days: those whose number since 1970 leaves `phase` when divided by it.
    Days {
        count: u32,
        phase: u32,
    },
    /// Every `count` months, on this `day` or else the month's last: those whose number since the
    /// year 0 leaves `phase` when divided by it.
    Months {
        count: u32,
        phase: u32,
        day: u32,
    },
    /// On each of these days, which are numbered from 1970 and ascend.
    Boundaries(Arc<[i32]>),
    /// Whenever this five-field pattern matches.
    Cron(String),
}

impl Period {
    /// Reads the value of `every`, such as `day`, `15m` or `2w`. One of several days or months has
    /// yet to be [counted from](Self::counted_from) a date.
    pub fn parse_every(text: &str) -> Result<Self> {
        let word = text.trim().to_ascii_lowercase();
        let (digits, unit) =
            word.split_at(word.find(|character: char| !character.is_ascii_digit()).unwrap_or(0));
        let number: u32 = if digits.is_empty() { 1 } else { digits.parse().unwrap_or(0) };
        let minutes = match (unit.trim(), number) {
            ("m" | "min" | "mins" | "minute" | "minutes" | "minutely", _) => number,
            ("h" | "hr" | "hour" | "hours" | "hourly", _) => number.saturating_mul(60),
            ("d" | "day" | "days" | "daily", 1) => return Ok(Self::Day),
            ("w" | "week" | "weeks" | "weekly", 1) => return Ok(Self::Week(Weekday::Monday)),
            ("mo" | "month" | "months" | "monthly", 1) => return Ok(Self::Month),
            ("y" | "year" | "years" | "yearly" | "annually", 1) => return Ok(Self::Year),
            ("q" | "quarter" | "quarters" | "quarterly", 1) => return Ok(Self::Quarter),
            ("fortnight" | "fortnightly", 1) => return Self::several_days(14, text),
            ("d" | "day" | "days", 2..) => return Self::several_days(number, text),
            ("w" | "week" | "weeks", 2..) => {
                return Self::several_days(number.saturating_mul(7), text);
            }
            ("mo" | "month" | "months", 2..) => return Self::several_months(number, text),
            ("y" | "year" | "years", 2..) => {
                return Self::several_months(number.saturating_mul(12), text);
            }
            _ => {
                return Err(Error::invalid(format!(
                    "`{text}` is not a period; write \"hour\", \"day\", \"week\", \"month\", \
                     \"quarter\", \"year\" or a length such as \"15m\" or \"2w\", or use `cron`"
                )));
            }
        };
        match minutes {
            MINUTES_PER_DAY => Ok(Self::Day),
            1.. if MINUTES_PER_DAY.is_multiple_of(minutes) => Ok(Self::Minutes(minutes)),
            _ => Err(Error::invalid(format!(
                "`{text}` does not divide a day evenly; pick a length that does, or use `cron`"
            ))),
        }
    }

    fn several_days(count: u32, text: &str) -> Result<Self> {
        Self::Days { count, phase: 0 }.unless_too_long(count / 366, text)
    }

    fn several_months(count: u32, text: &str) -> Result<Self> {
        Self::Months { count, phase: 0, day: 1 }.unless_too_long(count / 12, text)
    }

    fn unless_too_long(self, years: u32, text: &str) -> Result<Self> {
        (years <= MAX_YEARS).then_some(self).ok_or_else(|| {
            Error::invalid(format!(
                "`{text}` is over the limit of {MAX_YEARS} years for a period; shorten it"
            ))
        })
    }

    /// Whether its boundaries depend on where the asset starts.
    pub fn is_counted_from_start(&self) -> bool {
        matches!(self, Self::Days { .. } | Self::Months { .. })
    }

    /// The same period with a boundary on `start`, if it is counted from there. Two starts that give
    /// the same boundaries give equal periods.
    pub fn counted_from(self, start: Date) -> Self {
        let phase = |number: i64, count: u32| number.rem_euclid(count.into()) as u32;
        match self {
            Self::Days { count: 7, .. } => Self::Week(start.weekday()),
            Self::Days { count, .. } => {
                Self::Days { count, phase: phase(day_of_date(start), count) }
            }
            Self::Months { count, .. } => {
                let month = i64::from(start.year()) * 12 + i64::from(start.month()) - 1;
                Self::Months { count, phase: phase(month, count), day: start.day() as u32 }
            }
            other => other,
        }
    }

    /// Takes the value of `boundaries`, in which each date ends one partition and starts the next.
    pub fn between(dates: &[Date]) -> Result<Self> {
        let problem = if dates.len() < 2 {
            "it takes two dates to make a partition; add the end of the last".to_owned()
        } else if dates.len() > MAX_BOUNDARIES {
            format!("the limit is {} dates; use `every`", words::number(MAX_BOUNDARIES as u64))
        } else if let Some(pair) = dates.windows(2).find(|pair| pair[0] >= pair[1]) {
            format!(
                "{} does not come after {}; list each date once, the earliest first",
                pair[1], pair[0]
            )
        } else {
            return Ok(Self::Boundaries(
                dates.iter().map(|date| day_of_date(*date) as i32).collect(),
            ));
        };
        Err(Error::invalid(problem))
    }

    /// Takes the value of `cron`, and evens out its spacing so that equal patterns compare equal.
    /// The pattern is not checked until a calendar is made from it.
    pub fn cron(text: &str) -> Self {
        Self::Cron(text.split_whitespace().collect::<Vec<_>>().join(" "))
    }

    /// Reads the value of `week_starts`.
    pub fn week_starting(text: &str) -> Result<Self> {
        Self::parse_weekday(text).map(Self::Week)
    }

    /// Reads the name of a day of the week, or at least its first three letters.
    pub fn parse_weekday(text: &str) -> Result<Weekday> {
        let word = text.trim().to_ascii_lowercase();
        let mut days = Weekday::Monday.cycle_forward().zip(WEEKDAYS);
        let found = days.find(|(_, name)| word.len() >= 3 && name.starts_with(&word));
        found.map(|(day, _)| day).ok_or_else(|| {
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
            Self::Quarter => "quarter".into(),
            Self::Year => "year".into(),
            Self::Days { count, phase } => format!("days {count} {phase}"),
            Self::Months { count, phase, day } => format!("months {count} {phase} {day}"),
            Self::Boundaries(days) => {
                days.iter().fold("boundaries".to_owned(), |text, day| text + &format!(" {day}"))
            }
            Self::Cron(pattern) => format!("cron {pattern}"),
        }
    }

    pub fn from_stored(text: &str) -> Result<Self> {
        match text.split_once(' ') {
            Some(("cron", pattern)) => Ok(Self::cron(pattern)),
            Some(("week", day)) => Self::week_starting(day),
            Some((kind @ ("days" | "months" | "boundaries"), numbers)) => {
                let numbers: Vec<i32> = numbers.split(' ').flat_map(str::parse).collect();
                match (kind, &numbers[..]) {
                    ("days", &[count @ (1..), phase]) => {
                        Ok(Self::Days { count: count as u32, phase: phase as u32 })
                    }
                    ("months", &[count @ (1..), phase, day @ 1..=31]) => Ok(Self::Months {
                        count: count as u32,
                        phase: phase as u32,
                        day: day as u32,
                    }),
                    ("boundaries", [_, _, ..]) => Ok(Self::Boundaries(numbers.into())),
                    _ => Err(Error::invalid(format!(
                        "`{}` is not a period",
                        words::shorten(text, 60)
                    ))),
                }
            }
            _ => Self::parse_every(text),
        }
    }

    /// Its name, if it is a unit of the calendar in which a dependency can count.
    pub fn unit_name(&self) -> Option<&'static str> {
        match self {
            Self::Minutes(60) => Some("hour"),
            Self::Day => Some("day"),
            Self::Week(_) => Some("week"),
            Self::Month => Some("month"),
            Self::Quarter => Some("quarter"),
            Self::Year => Some("year"),
            _ => None,
        }
    }

    /// The period in words for people, such as `hourly` or `every 15 min`.
    pub fn describe(&self) -> String {
        match self {
            Self::Minutes(60) => "hourly".into(),
            Self::Minutes(minutes) if minutes % 60 == 0 => format!("every {} h", minutes / 60),
            Self::Minutes(minutes) => format!("every {minutes} min"),
            Self::Day => "daily".into(),
            Self::Week(_) => "weekly".into(),
            Self::Month => "monthly".into(),
            Self::Quarter => "quarterly".into(),
            Self::Year => "yearly".into(),
            Self::Days { count, .. } if count % 7 == 0 => format!("every {} weeks", count / 7),
            Self::Days { count, .. } => format!("every {count} days"),
            Self::Months { count, .. } => format!("every {count} months"),
            Self::Boundaries(_) => "by listed dates".into(),
            Self::Cron(_) => self.stored(),
        }
    }
}
