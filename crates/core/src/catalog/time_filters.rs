//! The filters `strftime`, `shift` and `epoch`, for the instants and dates in templates.
//!
//! A value is text. One that ends in `Z` is handled in UTC, and any other in the asset's zone, so
//! that a day before midnight is midnight even if the clocks changed in between.

use jiff::ZonedDateTime;
use jiff::tz::TimeZone;
use minijinja::{Environment, Error, ErrorKind, State};

use crate::partition::{Calendar, TypedTime};
use crate::time;

pub(super) const NAMES: [&str; 3] = ["strftime", "shift", "epoch"];
/// The variable through which the filters learn the asset's zone.
pub(super) const ZONE_VARIABLE: &str = "_timezone";
/// The kind of error for a filter that is used wrongly, and not merely on a value that is no time.
pub(super) const MISUSE: ErrorKind = ErrorKind::SyntaxError;

pub(super) fn add_to(engine: &mut Environment) {
    engine.add_filter("strftime", strftime);
    engine.add_filter("shift", shift);
    engine.add_filter("epoch", epoch);
}

fn strftime(state: &State, value: &str, format: &str) -> Result<String, Error> {
    jiff::fmt::strtime::format(format, &read_time(state, value)?).map_err(|_| {
        Error::new(
            MISUSE,
            format!("`{format}` is not a format for strftime; write one such as '%Y/%m/%d'"),
        )
    })
}

/// The result is spelled as the value was: as a date, in UTC, or with an offset.
fn shift(state: &State, value: &str, amount: &str) -> Result<String, Error> {
    let misuse = |problem: &str| Error::new(MISUSE, format!("`{amount}` {problem}"));
    let length = amount.trim().trim_start_matches(['+', '-']).trim().to_ascii_lowercase();
    let length = time::parse_length(&length)
        .ok_or_else(|| misuse("is not a length of time; write '-1d', with m, h, d, w, mo or y"))?;
    let length = if amount.trim().starts_with('-') { -length } else { length };
    let is_date = !value.contains(':');
    if is_date && (length.get_hours(), length.get_minutes()) != (0, 0) {
        return Err(misuse("is less than a date can show; shift `start` or `end` instead"));
    }
    let shifted = read_time(state, value)?.checked_add(length);
    let shifted = shifted.map_err(|_| misuse("leads off the calendar; shift by less"))?;
    Ok(if is_date {
        shifted.date().to_string()
    } else if value.ends_with('Z') {
        time::format_utc(shifted.timestamp().into())
    } else {
        time::format_local(shifted.time_zone(), shifted.timestamp().into())
    })
}

/// Seconds since 1970. A date stands for its first instant.
fn epoch(state: &State, value: &str) -> Result<i64, Error> {
    Ok(read_time(state, value)?.timestamp().as_second())
}

fn read_time(state: &State, value: &str) -> Result<ZonedDateTime, Error> {
    if value.is_empty() {
        return Err(Error::new(
            MISUSE,
            "it filters a time that is empty; give the asset's `partitions` a period",
        ));
    }
    let name = state.lookup(ZONE_VARIABLE).filter(|_| !value.ends_with('Z'));
    let zone =
        name.and_then(|name| Calendar::find_zone(name.as_str()?).ok()).unwrap_or(TimeZone::UTC);
    let typed = TypedTime::parse(value)
        .map_err(|error| Error::new(ErrorKind::InvalidOperation, error.message))?;
    Ok(time::timestamp(typed.instant(&zone)).to_zoned_datetime(zone))
}
