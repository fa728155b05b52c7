//! How often a time axis starts a new partition, as the configuration and the store spell it.

use infill_wire::{Error, Result};
use jiff::civil::Weekday;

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
    Year,
    /// Whenever this five-field pattern matches.
    Cron(String),
}

impl Period {
    /// Reads the value of `every`, such as `day`, `15m` or `6h`.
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
            _ => {
                return Err(Error::invalid(format!(
                    "`{text}` is not a period; write \"hour\", \"day\", \"week\", \"month\", \
                     \"year\" or minutes such as \"15m\", or use `cron`"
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

    /// Takes the value of `cron`, and evens out its spacing so that equal patterns compare equal.
    /// The pattern is not checked until a calendar is made from it.
    pub fn cron(text: &str) -> Self {
        Self::Cron(text.split_whitespace().collect::<Vec<_>>().join(" "))
    }

    /// Reads the value of `week_starts`: the name of a day, or at least its first three letters.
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
            _ => Self::parse_every(text),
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
            Self::Year => "yearly".into(),
            Self::Cron(_) => self.stored(),
        }
    }
}
