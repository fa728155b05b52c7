//! Dates and times as people type them.

use infill_wire::{Error, Result, words};
use jiff::ToSpan;
use jiff::civil::DateTime;
use jiff::tz::{AmbiguousOffset, TimeZone};

use super::Window;
use super::period::YEARS;
use crate::time::{UnixSeconds, offset_text, wall_seconds};

/// A year, month, day, hour, minute or second on the wall clock. It becomes a window once a zone
/// is known.
#[derive(Clone, Debug, PartialEq)]
pub struct When {
    start: DateTime,
    /// How many of year, month, day, hour, minute and second were given.
    fields: usize,
    offset: Option<i64>,
}

impl When {
    pub fn parse(typed: &str) -> Result<Self> {
        let shown = words::shorten(typed.trim(), 60);
        let unreadable = || {
            Error::invalid(format!(
                "`{shown}` is not a date; write it as 2013, 2013-03, 2013-03-10 or 2013-03-10T05:00"
            ))
        };
        let text =
            typed.trim().to_ascii_uppercase().replace(['\u{2010}', '\u{2011}', '\u{2013}'], "-");
        let text = strip_wildcards(&text).ok_or_else(unreadable)?;
        let (date, time) = split_date_and_time(text);
        let mut fields = date_fields(date).ok_or_else(unreadable)?;
        if fields.len() == 3 && fields[0] <= 31 && fields[2] > 31 {
            fields = year_last(&fields, &shown)?;
        }
        let mut offset = None;
        if !time.is_empty() {
            let (clock, zone) =
                time.split_at(time.find(['+', '-', 'Z', 'U']).unwrap_or(time.len()));
            if fields.len() != 3 {
                return Err(unreadable());
            }
            fields.extend(clock_fields(clock.trim()).ok_or_else(unreadable)?);
            if !zone.is_empty() {
                offset = Some(offset_seconds(zone).ok_or_else(unreadable)?);
            }
        }
        let year = i16::try_from(fields[0]).ok().filter(|year| YEARS.contains(year));
        let year = year.ok_or_else(|| {
            Error::invalid(format!(
                "`{shown}` does not start with a year from {} to {}; write it as 2013-03-10",
                YEARS.start,
                YEARS.end - 1
            ))
        })?;
        let field = |index: usize, default: i8| {
            fields.get(index).map_or(default, |value| i8::try_from(*value).unwrap_or(i8::MAX))
        };
        let (month, day) = (field(1, 1), field(2, 1));
        let start = DateTime::new(year, month, day, field(3, 0), field(4, 0), field(5, 0), 0)
            .map_err(|_| {
                Error::invalid(format!(
                    "`{shown}` is not on the calendar; the order is year, month, day, as in 2013-03-10"
                ))
            })?;
        Ok(Self { start, fields: fields.len(), offset })
    }

    /// The first instant. A skipped time falls at the end of the gap, a repeated one is the later.
    pub fn instant(&self, zone: &TimeZone) -> UnixSeconds {
        match self.offset {
            Some(offset) => UnixSeconds(wall_seconds(self.start) - offset),
            None => resolve(self.start, zone),
        }
    }

    /// Every window that this can mean: two for a time of day that the clock repeats.
    pub fn windows(&self, zone: &TimeZone) -> Result<Vec<Window>> {
        let length = match self.fields {
            1 => 1.year(),
            2 => 1.month(),
            3 => 1.day(),
            4 => 1.hour(),
            5 => 1.minute(),
            _ => 1.second(),
        };
        let end = self.start.saturating_add(length);
        let at_offset = |offset: i64| Window {
            start: UnixSeconds(wall_seconds(self.start) - offset),
            end: UnixSeconds(wall_seconds(end) - offset),
        };
        if self.fields <= 3 {
            return Ok(vec![Window { start: resolve(self.start, zone), end: resolve(end, zone) }]);
        }
        if let Some(offset) = self.offset {
            return Ok(vec![at_offset(offset)]);
        }
        match zone.to_ambiguous_timestamp(self.start).offset() {
            AmbiguousOffset::Unambiguous { offset } => Ok(vec![at_offset(offset.seconds().into())]),
            AmbiguousOffset::Fold { before, after } => {
                Ok([before, after].map(|offset| at_offset(offset.seconds().into())).into())
            }
            AmbiguousOffset::Gap { .. } => Err(Error::invalid(format!(
                "{} never happened in {}, where the clocks skipped it; name the time before or after",
                self.to_minute(),
                zone.iana_name().unwrap_or("UTC")
            ))),
        }
    }

    pub fn ambiguity(&self, zone: &TimeZone) -> Error {
        let time = self.to_minute();
        let choices = match zone.to_ambiguous_timestamp(self.start).offset() {
            AmbiguousOffset::Fold { before, after } => {
                format!("{time}{} or {time}{}", offset_text(before), offset_text(after))
            }
            _ => "its offset too".to_owned(),
        };
        let zone = zone.iana_name().unwrap_or("UTC");
        Error::invalid(format!("{time} is ambiguous: it happened twice in {zone}; write {choices}"))
    }

    fn to_minute(&self) -> String {
        self.start.strftime("%Y-%m-%dT%H:%M").to_string()
    }
}

fn resolve(wall: DateTime, zone: &TimeZone) -> UnixSeconds {
    match zone.to_ambiguous_timestamp(wall).offset() {
        AmbiguousOffset::Unambiguous { offset } | AmbiguousOffset::Fold { after: offset, .. } => {
            UnixSeconds(wall_seconds(wall)) - i64::from(offset.seconds())
        }
        AmbiguousOffset::Gap { after, .. } => {
            let before_gap = UnixSeconds(wall_seconds(wall)) - i64::from(after.seconds());
            let change = zone.following(crate::time::timestamp(before_gap)).next();
            change.map_or(before_gap, |change| change.timestamp().into())
        }
    }
}

/// `2013-03-*` is `2013-03`. A star that stands for part of a number has no such reading.
fn strip_wildcards(mut text: &str) -> Option<&str> {
    const SEPARATORS: [char; 6] = ['-', '/', '.', 'T', ' ', ':'];
    while let Some(rest) = text.strip_suffix('*') {
        let last_number = rest.rsplit(SEPARATORS).next().unwrap_or_default();
        if last_number.len() % 2 == 1 {
            return None;
        }
        text = rest.trim_end_matches(SEPARATORS);
    }
    Some(text)
}

fn split_date_and_time(text: &str) -> (&str, &str) {
    // Dagster's hourly keys put a third dash where the T goes.
    let third_dash = text.match_indices('-').nth(2).map(|(index, _)| index);
    match text.find(['T', ' ', '_']).into_iter().chain(third_dash).min() {
        Some(index) => (&text[..index], text[index + 1..].trim()),
        None if matches!(text.len(), 10 | 12 | 14) && number(text).is_some() => text.split_at(8),
        None => (text, ""),
    }
}

fn number(text: &str) -> Option<i64> {
    text.bytes().all(|byte| byte.is_ascii_digit()).then(|| text.parse().ok())?
}

/// The numbers in `text`, cut into pairs after the first `head` digits.
fn compact_fields(text: &str, head: usize) -> Option<Vec<i64>> {
    number(text)?;
    let mut fields = vec![number(text.get(..head)?)?];
    for index in (head..text.len()).step_by(2) {
        fields.push(number(text.get(index..index + 2)?)?);
    }
    Some(fields)
}

fn date_fields(text: &str) -> Option<Vec<i64>> {
    let separators = ['-', '/', '.'];
    let fields = if text.contains(separators) {
        text.split(separators).map(number).collect::<Option<_>>()?
    } else {
        compact_fields(text, 4)?
    };
    (fields.len() <= 3).then_some(fields)
}

fn clock_fields(text: &str) -> Option<Vec<i64>> {
    let text =
        text.split_once('.').filter(|(_, rest)| number(rest).is_some()).map_or(text, |it| it.0);
    let fields = if text.contains(':') || text.len() == 1 {
        text.split(':').map(number).collect::<Option<_>>()?
    } else {
        compact_fields(text, 2)?
    };
    (fields.len() <= 3).then_some(fields)
}

fn offset_seconds(text: &str) -> Option<i64> {
    let (sign, digits) = match text {
        "Z" | "UTC" => return Some(0),
        _ if text.starts_with('+') => (1, &text[1..]),
        _ => (-1, text.strip_prefix('-')?),
    };
    let fields = clock_fields(digits)?;
    let in_range = fields.iter().zip([24, 60, 60]).all(|(value, limit)| *value < limit);
    in_range.then(|| sign * fields.iter().zip([3600, 60, 1]).map(|(n, unit)| n * unit).sum::<i64>())
}

/// Reads `25/03/2013` or `03/25/2013`, and refuses `03/04/2013`.
fn year_last(fields: &[i64], shown: &str) -> Result<Vec<i64>> {
    let (first, second, year) = (fields[0], fields[1], fields[2]);
    match (first <= 12, second <= 12) {
        (true, true) if first != second => Err(Error::invalid(format!(
            "`{shown}` is ambiguous: it could be month/day or day/month; \
             write {year}-{first:02}-{second:02} or {year}-{second:02}-{first:02}"
        ))),
        (true, _) => Ok(vec![year, first, second]),
        (false, _) => Ok(vec![year, second, first]),
    }
}
