//! The hours of the week in which a backfill may start runs, as `--hours` gives them.

use std::ops::Range;

use infill_wire::{Error, Result, Settings, words};
use jiff::ToSpan;
use jiff::civil::{Date, Time};
use jiff::tz::TimeZone;

use crate::time::{self, UnixSeconds};

const DAY_NAMES: [&str; 7] =
    ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];
const MAX_TERMS: usize = 50;
/// An estimate looks no further ahead than this, and counts any work beyond as running all day.
const DAYS_AHEAD: usize = 3660;

/// Runs may start in any of the terms.
#[derive(Debug)]
pub struct Hours {
    /// In order of their start.
    terms: Vec<Term>,
}

/// One stretch of a day. If `end` is not after `start`, it ends on the next day.
#[derive(Debug)]
struct Term {
    /// Whether it begins on each day, from Monday.
    days: [bool; 7],
    start: Time,
    end: Time,
}

impl Hours {
    /// Returns `None` if runs may start at any time.
    pub fn of(settings: &Settings) -> Result<Option<Self>> {
        let Some(text) = &settings.hours else { return Ok(None) };
        Self::parse(text).map(Some).ok_or_else(|| {
            Error::invalid(format!(
                "--hours: `{}` cannot be read; write 22:00-06:00, 'mon-fri 20:00-24:00', 'sat,sun; 22:00-06:00' or none",
                words::shorten(text, 80)
            ))
        })
    }

    fn parse(text: &str) -> Option<Self> {
        let text = text.to_lowercase().replace(['–', '—'], "-");
        let mut terms = Vec::new();
        for term in text.split(';').filter(|term| !term.trim().is_empty()) {
            let (days, times) = term.split_at(
                term.find(|character: char| character.is_ascii_digit()).unwrap_or(term.len()),
            );
            let days = parse_days(days)?;
            if times.is_empty() {
                terms.push(Term { days, start: Time::midnight(), end: Time::midnight() });
            }
            for range in times.split_terminator(',') {
                let (start, end) =
                    range.split_once('-').filter(|(start, end)| start.trim() != end.trim())?;
                terms.push(Term { days, start: parse_time(start)?, end: parse_time(end)? });
            }
        }
        terms.sort_by_key(|term| term.start);
        (1..=MAX_TERMS).contains(&terms.len()).then_some(Self { terms })
    }

    /// When runs may next start, or `None` if they may at `now`.
    pub fn next_opening(&self, zone: &TimeZone, now: UnixSeconds) -> Option<UnixSeconds> {
        self.stretches_from(zone, now).next().map(|open| open.start).filter(|start| *start > now)
    }

    /// How long work that takes `seconds` will be, from `now`, if it stands still outside these hours.
    pub fn seconds_for(&self, seconds: f64, zone: &TimeZone, now: UnixSeconds) -> f64 {
        let (mut reached, mut left) = (now, seconds);
        for open in self.stretches_from(zone, now) {
            reached = reached.max(open.start);
            let length = (open.end - reached).max(0);
            if left <= length as f64 {
                break;
            }
            (reached, left) = (reached + length, left - length as f64);
        }
        (reached - now) as f64 + left
    }

    /// The open stretches that end after `now`, in order of their start. They may overlap.
    fn stretches_from<'a>(
        &'a self,
        zone: &'a TimeZone,
        now: UnixSeconds,
    ) -> impl Iterator<Item = Range<UnixSeconds>> + 'a {
        let yesterday = time::wall_clock(zone, now).date().saturating_sub(1.day());
        let instant = |day: Date, time: Time| {
            zone.to_timestamp(day.to_datetime(time)).ok().map(UnixSeconds::from)
        };
        let stretches_on = move |day: Date| {
            let terms = self
                .terms
                .iter()
                .filter(move |term| term.days[day.weekday().to_monday_zero_offset() as usize]);
            terms.filter_map(move |term| {
                let last_day = if term.end <= term.start { day.tomorrow().ok()? } else { day };
                Some(instant(day, term.start)?..instant(last_day, term.end)?)
            })
        };
        let stretches = yesterday.series(1.day()).take(DAYS_AHEAD).flat_map(stretches_on);
        stretches.filter(move |open| open.end > now.max(open.start))
    }
}

/// No days at all stand for every day.
fn parse_days(text: &str) -> Option<[bool; 7]> {
    let number_of = |name: &str| {
        DAY_NAMES.iter().position(|day| name.trim().len() >= 3 && day.starts_with(name.trim()))
    };
    let mut days = [text.trim().is_empty(); 7];
    for range in text.split(',').filter(|range| !range.trim().is_empty()) {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        let (first, last) = (number_of(first)?, number_of(last)?);
        (first..=first + (last + 7 - first) % 7).for_each(|day| days[day % 7] = true);
    }
    days.contains(&true).then_some(days)
}

fn parse_time(text: &str) -> Option<Time> {
    let (hour, minute) = text.trim().split_once([':', '.']).unwrap_or((text.trim(), "00"));
    match (hour.parse().ok()?, minute.parse().ok().filter(|_| minute.len() == 2)?) {
        (24, 0) => Some(Time::midnight()),
        (hour, minute) => Time::new(hour, minute, 0, 0).ok(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::catalog::testing::instant;

    fn new_york() -> TimeZone {
        TimeZone::get("America/New_York").unwrap()
    }

    #[test]
    fn runs_wait_for_the_next_opening_in_the_projects_zone() {
        // 8 March 2024 is a Friday, and the clocks go forward on the Sunday.
        for (hours, now, opening) in [
            ("22:00-06:00", "2024-03-08T12:00-05", Some("2024-03-08T22:00-05")),
            ("22:00-06:00", "2024-03-08T05:59-05", None),
            ("22 – 6", "2024-03-08T06:00-05", Some("2024-03-08T22:00-05")),
            ("Sat,Sun; 22:00-06:00", "2024-03-09T12:00-05", None),
            ("sat,sun 22:00-06:00", "2024-03-08T23:00-05", Some("2024-03-09T22:00-05")),
            ("mon-fri 22:00-06:00", "2024-03-09T03:00-05", None),
            ("mon-fri 20:00-24:00", "2024-03-09T00:00-05", Some("2024-03-11T20:00-04")),
            ("saturday-monday", "2024-03-12T00:00-04", Some("2024-03-16T00:00-04")),
            ("12:00-13:00, 02:30-04:00", "2024-03-10T00:00-05", Some("2024-03-10T03:30-04")),
        ] {
            let found = Hours::parse(hours).unwrap().next_opening(&new_york(), instant(now));
            assert_eq!(found, opening.map(instant), "{hours} at {now}");
        }
    }

    #[test]
    fn the_time_left_counts_the_closed_hours_and_overlapping_terms_once() {
        let hours_for = |text: &str, work: f64| {
            Hours::parse(text).unwrap().seconds_for(
                work * 3600.0,
                &new_york(),
                instant("2024-05-03T12:00-04"),
            ) / 3600.0
        };
        assert_eq!([hours_for("22:00-06:00", 1.0), hours_for("22:00-06:00", 9.0)], [11.0, 35.0]);
        assert_eq!(hours_for("sat,sun; 22:00-06:00", 57.0), 10.0 + 56.0 + 16.0 + 1.0);
    }

    #[test]
    fn what_is_not_hours_is_refused() {
        for text in [
            "night",
            "22:00",
            "22:00-22:00",
            "25:00-06:00",
            "22:5-6",
            "10pm-6am",
            ";",
            ",",
            "su",
            "1-2 mon",
        ] {
            assert!(Hours::parse(text).is_none(), "{text}");
        }
    }
}
