//! Instants as Unix seconds, and their spellings.

use jiff::civil::{Date, DateTime};
use jiff::tz::{Offset, TimeZone};
use jiff::{SignedDuration, Timestamp};

pub const DAY: i64 = 86_400;

const EPOCH: Date = jiff::civil::date(1970, 1, 1);

pub fn timestamp(seconds: i64) -> Timestamp {
    let limit = Timestamp::MAX.as_second();
    Timestamp::from_second(seconds.clamp(-limit, limit)).unwrap_or_default()
}

/// RFC 3339 in UTC.
pub fn utc(seconds: i64) -> String {
    timestamp(seconds).to_string()
}

/// RFC 3339 with the zone's offset.
pub fn local(zone: &TimeZone, seconds: i64) -> String {
    let offset = zone.to_offset(timestamp(seconds));
    format!("{}{}", wall(zone, seconds).strftime("%Y-%m-%dT%H:%M:%S"), offset_text(offset))
}

/// What a clock in `zone` shows.
pub fn wall(zone: &TimeZone, seconds: i64) -> DateTime {
    zone.to_datetime(timestamp(seconds))
}

/// `-04:00`, with seconds only for the old offsets that have them.
pub fn offset_text(offset: Offset) -> String {
    let sign = if offset.is_negative() { '-' } else { '+' };
    let total = offset.seconds().abs();
    let text = format!("{sign}{:02}:{:02}", total / 3600, total / 60 % 60);
    if total % 60 == 0 { text } else { format!("{text}:{:02}", total % 60) }
}

pub(crate) fn day_of_date(date: Date) -> i64 {
    date.duration_since(EPOCH).as_secs() / DAY
}

pub(crate) fn date_of_day(day: i64) -> Date {
    EPOCH.saturating_add(SignedDuration::from_secs(day.saturating_mul(DAY)))
}

/// A wall-clock time as seconds from 1970-01-01T00:00 on the same clock.
pub(crate) fn wall_seconds(wall: DateTime) -> i64 {
    wall.duration_since(EPOCH.at(0, 0, 0, 0)).as_secs()
}
