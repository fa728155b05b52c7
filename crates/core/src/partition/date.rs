//! Dates and times as people type them, and as other tools spell them in keys and paths.
//!
//! `2013-03-10T05:00`, `2013/03/10 05:00`, `201303100500` and `2013-03-10-05:00` all mean the same
//! minute. A date that could be read in two ways, such as `03/04/2013`, is refused.

use infill_wire::{Error, Result, words};
use jiff::ToSpan;
use jiff::civil::Weekday::Monday;
use jiff::civil::{Date, DateTime, ISOWeekDate};
use jiff::tz::{AmbiguousOffset, Offset, TimeZone};

use super::Window;
use super::ticks::YEARS;
use crate::time::{UnixSeconds, offset_text, wall_seconds};

/// A year, quarter, month, week, day, hour, minute or second on the wall clock. It becomes a window once a time
/// zone is known.
#[derive(Clone, Debug, PartialEq)]
pub struct TypedTime {
    /// Its first second.
    start: DateTime,
    length: Length,
    /// The offset from UTC in seconds, if one was typed. It takes the place of the zone's.
    offset: Option<i64>,
}

/// How long a typed time lasts, which follows from the last field that was given.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
enum Length {
    Year,
    Quarter,
    Month,
    Week,
    Day,
    Hour,
    Minute,
    Second,
}

impl Length {
    /// The lengths that one to six fields give, from the year on.
    const BY_FIELD_COUNT: [Self; 6] =
        [Self::Year, Self::Month, Self::Day, Self::Hour, Self::Minute, Self::Second];

    fn span(self) -> jiff::Span {
        match self {
            Self::Year => 1.year(),
            Self::Quarter => 3.months(),
            Self::Month => 1.month(),
            Self::Week => 1.week(),
            Self::Day => 1.day(),
            Self::Hour => 1.hour(),
            Self::Minute => 1.minute(),
            Self::Second => 1.second(),
        }
    }
}

impl From<Date> for TypedTime {
    fn from(date: Date) -> Self {
        Self { start: date.into(), length: Length::Day, offset: None }
    }
}

impl TypedTime {
    /// Reads a date with an optional time and offset. An error says how to write one.
    pub fn parse(typed: &str) -> Result<Self> {
        let shown = words::shorten(typed.trim(), 60);
        let unreadable = || {
            Error::invalid(format!(
                "`{shown}` is not a date; write it as 2013, 2013-03, 2013-03-10 or 2013-03-10T05:00"
            ))
        };
        // Word processors turn a hyphen into one of these look-alikes.
        let text =
            typed.trim().to_ascii_uppercase().replace(['\u{2010}', '\u{2011}', '\u{2013}'], "-");
        let text = strip_wildcards(&text).ok_or_else(unreadable)?;
        if let Some(parsed) = Self::parse_quarter_or_week(text, &shown) {
            return parsed;
        }
        if let Some(day) = parse_with_month_name(text) {
            let fields = [day.year().into(), day.month().into(), day.day().into()];
            return first_wall_time(&fields, &shown).map(|_| day.into());
        }
        let (date, time) = split_date_and_time(text);
        let mut fields = date_fields(date).ok_or_else(unreadable)?;
        if fields.len() == 3 && fields[0] <= 31 && fields[2] > 31 {
            fields = reorder_year_last(&fields, &shown)?;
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
        let start = first_wall_time(&fields, &shown)?;
        Ok(Self { start, length: Length::BY_FIELD_COUNT[fields.len() - 1], offset })
    }

    /// Reads `2024-Q2` or `2024-W05`, with or without the dash. Returns `None` for any other shape.
    fn parse_quarter_or_week(text: &str, shown: &str) -> Option<Result<Self>> {
        let (year, count) = text.split_once(['Q', 'W'])?;
        let (year, count) = (number(year.trim_end_matches(['-', ' ', '/']))?, number(count)?);
        let read = || {
            let new_year = first_wall_time(&[year], shown)?;
            let (length, start, choices) = if text.contains('Q') {
                let start = (1..=4).contains(&count).then(|| new_year + (3 * count - 3).months());
                (Length::Quarter, start, "quarters are Q1 to Q4".to_owned())
            } else {
                let monday = |week: i64| {
                    let week = ISOWeekDate::new(new_year.year(), week.try_into().ok()?, Monday);
                    Some(DateTime::from(week.ok()?.date()))
                };
                let last_week = if monday(53).is_some() { 53 } else { 52 };
                (Length::Week, monday(count), format!("{year} has the weeks W01 to W{last_week}"))
            };
            let start = start.ok_or_else(|| {
                Error::invalid(format!("`{shown}` is not on the calendar; {choices}"))
            })?;
            Ok(Self { start, length, offset: None })
        };
        Some(read())
    }

    /// The instant at which it starts. A time that the clock skipped falls at the end of the gap,
    /// and one that it repeated is the later of the two.
    pub fn instant(&self, zone: &TimeZone) -> UnixSeconds {
        match self.offset {
            Some(offset) => UnixSeconds(wall_seconds(self.start) - offset),
            None => instant_of_wall_time(self.start, zone),
        }
    }

    /// The day on which it starts, unless it starts later than midnight.
    pub fn first_day(&self) -> Option<Date> {
        (self.start.time() == jiff::civil::Time::midnight()).then(|| self.start.date())
    }

    /// The day that it names, if it names exactly one or that day's midnight.
    pub fn day(&self) -> Option<Date> {
        self.first_day().filter(|_| self.length >= Length::Day)
    }

    /// Its start, spelled as shortly as can be read back.
    pub fn first_moment(&self) -> String {
        let offset = self.offset.and_then(|offset| Offset::from_seconds(offset as i32).ok());
        match (self.first_day(), offset) {
            (Some(day), None) => day.to_string(),
            _ => self.start.to_string() + &offset.map(offset_text).unwrap_or_default(),
        }
    }

    /// Orders times of one zone by their starts, whichever zone that is.
    pub(super) fn in_order(&self) -> UnixSeconds {
        self.instant(&TimeZone::UTC)
    }

    /// Every window that this can mean: one, or two for a time of day that the clock repeats. Fails
    /// for a time of day that the clock skipped.
    pub(super) fn windows(&self, zone: &TimeZone) -> Result<Vec<Window>> {
        let end = self.start.saturating_add(self.length.span());
        let at_offset = |offset: i64| Window {
            start: UnixSeconds(wall_seconds(self.start) - offset),
            end: UnixSeconds(wall_seconds(end) - offset),
        };
        if self.length <= Length::Day {
            return Ok(vec![Window {
                start: instant_of_wall_time(self.start, zone),
                end: instant_of_wall_time(end, zone),
            }]);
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

    /// The error for a time that the clock repeats, which offers the two ways to be exact.
    pub(super) fn ambiguity_error(&self, zone: &TimeZone) -> Error {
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

/// The first wall-clock time that `fields` (year, month, day and so on) cover. Errors quote `shown`.
fn first_wall_time(fields: &[i64], shown: &str) -> Result<DateTime> {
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
    DateTime::new(year, month, day, field(3, 0), field(4, 0), field(5, 0), 0).map_err(|_| {
        Error::invalid(format!(
            "`{shown}` is not on the calendar; the order is year, month, day, as in 2013-03-10"
        ))
    })
}

/// When a clock in `zone` shows `wall`, by the rules of [`TypedTime::instant`].
fn instant_of_wall_time(wall: DateTime, zone: &TimeZone) -> UnixSeconds {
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

/// Drops trailing stars, so that `2013-03-*` reads as `2013-03`. Returns `None` where a star stands
/// for part of a number, as in `2013-03-1*`, since that is no year, month or day.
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

/// Reads a day such as `10 Mar 2013`, `10-MAR-2013` or `March 10, 2013`. The names are English.
fn parse_with_month_name(text: &str) -> Option<Date> {
    // Without this, every date in a scan of millions would be tried in each format.
    if text.bytes().filter(u8::is_ascii_alphabetic).count() < "MAY".len() {
        return None;
    }
    let words = text.replace(['-', ','], " ");
    let formats = ["%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y"];
    let day = formats.into_iter().find_map(|format| Date::strptime(format, &words).ok())?;
    // The formats would also read `March 2013` as the 20th of March in the year 13.
    (words.split_whitespace().count() == 3).then_some(day)
}

/// Cuts `text` where its time of day begins. The second half is empty if it has none.
fn split_date_and_time(text: &str) -> (&str, &str) {
    // Dagster's hourly keys put a third dash where the T goes.
    let third_dash = text.match_indices('-').nth(2).map(|(index, _)| index);
    match text.find(['T', ' ', '_']).into_iter().chain(third_dash).min() {
        Some(index) => (&text[..index], text[index + 1..].trim()),
        None if matches!(text.len(), 10 | 12 | 14) && number(text).is_some() => text.split_at(8),
        None => (text, ""),
    }
}

/// Reads digits alone, with no sign or spaces.
fn number(text: &str) -> Option<i64> {
    text.bytes().all(|byte| byte.is_ascii_digit()).then(|| text.parse().ok())?
}

/// Reads digits without separators as one number of `head` digits and then pairs, so that
/// `20130310` gives 2013, 3 and 10.
fn compact_fields(text: &str, head: usize) -> Option<Vec<i64>> {
    number(text)?;
    let mut fields = vec![number(text.get(..head)?)?];
    for index in (head..text.len()).step_by(2) {
        fields.push(number(text.get(index..index + 2)?)?);
    }
    Some(fields)
}

/// The one to three numbers of a date, in the order in which they were typed.
fn date_fields(text: &str) -> Option<Vec<i64>> {
    let separators = ['-', '/', '.'];
    let fields = if text.contains(separators) {
        text.split(separators).map(number).collect::<Option<_>>()?
    } else {
        compact_fields(text, 4)?
    };
    (fields.len() <= 3).then_some(fields)
}

/// The hour, and the minute and second if they were typed. A fraction of a second is dropped.
fn clock_fields(text: &str) -> Option<Vec<i64>> {
    let text = text
        .split_once('.')
        .filter(|(_, rest)| number(rest).is_some())
        .map_or(text, |(whole_seconds, _)| whole_seconds);
    let fields = if text.contains(':') || text.len() == 1 {
        text.split(':').map(number).collect::<Option<_>>()?
    } else {
        compact_fields(text, 2)?
    };
    (fields.len() <= 3).then_some(fields)
}

/// Reads `Z`, `UTC` or an offset such as `-04:00` as seconds ahead of UTC.
fn offset_seconds(text: &str) -> Option<i64> {
    let (sign, digits) = match text {
        "Z" | "UTC" => return Some(0),
        _ if text.starts_with('+') => (1, &text[1..]),
        _ => (-1, text.strip_prefix('-')?),
    };
    let fields = clock_fields(digits)?;
    let in_range = fields.iter().zip([24, 60, 60]).all(|(value, limit)| *value < limit);
    in_range.then(|| {
        sign * fields.iter().zip([3600, 60, 1]).map(|(count, unit)| count * unit).sum::<i64>()
    })
}

/// Turns `25/03/2013` or `03/25/2013` into year, month and day. It refuses `03/04/2013`, which
/// could be in either order.
fn reorder_year_last(fields: &[i64], shown: &str) -> Result<Vec<i64>> {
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
