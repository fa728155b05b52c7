//! Instants, and the ways to spell them. Nothing here reads a clock.

use std::ops::{Add, Sub};

use jiff::civil::{Date, DateTime};
use jiff::tz::{Offset, TimeZone};
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

/// The seconds in a day on which the clocks do not change.
pub const SECONDS_PER_DAY: i64 = 86_400;

const EPOCH: Date = jiff::civil::date(1970, 1, 1);

/// An instant as whole seconds since 1970-01-01T00:00Z. Partitions begin and end on these.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
#[serde(transparent)]
pub struct UnixSeconds(pub i64);

/// An instant as milliseconds since 1970-01-01T00:00Z. It says when something happened, and paces
/// retries and rate limits. Clocks jump, so it never decides the order of two events.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
#[serde(transparent)]
pub struct UnixMillis(pub i64);

impl UnixMillis {
    /// The second in which this falls.
    pub fn seconds(self) -> UnixSeconds {
        UnixSeconds(self.0 / 1000)
    }
}

impl From<Timestamp> for UnixSeconds {
    fn from(timestamp: Timestamp) -> Self {
        Self(timestamp.as_second())
    }
}

/// An instant moves by a number of its own units, and two instants are such a number apart.
macro_rules! instant_arithmetic {
    ($instant:ty) => {
        impl Add<i64> for $instant {
            type Output = Self;

            fn add(self, units: i64) -> Self {
                Self(self.0 + units)
            }
        }

        impl Sub<i64> for $instant {
            type Output = Self;

            fn sub(self, units: i64) -> Self {
                Self(self.0 - units)
            }
        }

        impl Sub for $instant {
            type Output = i64;

            fn sub(self, earlier: Self) -> i64 {
                self.0 - earlier.0
            }
        }
    };
}
instant_arithmetic!(UnixSeconds);
instant_arithmetic!(UnixMillis);

/// Converts to jiff's type. An instant beyond jiff's range becomes the nearest one within it.
pub fn timestamp(instant: UnixSeconds) -> Timestamp {
    let limit = Timestamp::MAX.as_second();
    Timestamp::from_second(instant.0.clamp(-limit, limit)).unwrap_or_default()
}

/// Reads an instant that another program has written in RFC 3339. One without an offset is in UTC.
pub fn parse_instant(text: &str) -> Option<UnixMillis> {
    let timestamp =
        text.trim().parse::<Timestamp>().or_else(|_| format!("{}Z", text.trim()).parse());
    timestamp.ok().map(|timestamp| UnixMillis(timestamp.as_millisecond()))
}

/// Spells `instant` in RFC 3339 in UTC, as in `2013-03-10T05:00:00Z`.
pub fn format_utc(instant: UnixSeconds) -> String {
    timestamp(instant).to_string()
}

/// Spells `instant` in RFC 3339 with the offset of `zone`, as in `2013-03-10T00:00:00-05:00`.
pub fn format_local(zone: &TimeZone, instant: UnixSeconds) -> String {
    let offset = zone.to_offset(timestamp(instant));
    format!("{}{}", wall_clock(zone, instant).strftime("%Y-%m-%dT%H:%M:%S"), offset_text(offset))
}

/// What a clock in `zone` shows at `instant`.
pub fn wall_clock(zone: &TimeZone, instant: UnixSeconds) -> DateTime {
    zone.to_datetime(timestamp(instant))
}

/// Spells an offset from UTC as `-04:00`, with seconds only for historical offsets that have them.
pub fn offset_text(offset: Offset) -> String {
    let sign = if offset.is_negative() { '-' } else { '+' };
    let total = offset.seconds().abs();
    let text = format!("{sign}{:02}:{:02}", total / 3600, total / 60 % 60);
    if total % 60 == 0 { text } else { format!("{text}:{:02}", total % 60) }
}

/// The day number of `date`, where 1970-01-01 is day 0.
pub(crate) fn day_of_date(date: Date) -> i64 {
    date.duration_since(EPOCH).as_secs() / SECONDS_PER_DAY
}

/// The date of a day number, or the nearest date that jiff can hold.
pub(crate) fn date_of_day(day: i64) -> Date {
    EPOCH.saturating_add(SignedDuration::from_secs(day.saturating_mul(SECONDS_PER_DAY)))
}

/// A wall-clock time as seconds from 1970-01-01T00:00 on the same clock.
pub(crate) fn wall_seconds(wall: DateTime) -> i64 {
    wall.duration_since(EPOCH.at(0, 0, 0, 0)).as_secs()
}

/// Reads a length on the calendar, in lower case, such as `7d` or `3 months`.
pub fn parse_length(text: &str) -> Option<jiff::Span> {
    let (digits, unit) = text.split_at(text.find(|character: char| !character.is_ascii_digit())?);
    let count: i64 = digits.parse().ok().filter(|count| *count > 0)?;
    let span = jiff::Span::new();
    match unit.trim() {
        "m" | "min" | "mins" | "minute" | "minutes" => span.try_minutes(count).ok(),
        "h" | "hour" | "hours" => span.try_hours(count).ok(),
        "d" | "day" | "days" => span.try_days(count).ok(),
        "w" | "week" | "weeks" => span.try_weeks(count).ok(),
        "mo" | "month" | "months" => span.try_months(count).ok(),
        "y" | "year" | "years" => span.try_years(count).ok(),
        _ => None,
    }
}
