//! A period in a time zone: an endless sequence of the instants at which partitions begin and end.
//! Each instant is a boundary, and its number in the sequence is its ordinal.
//!
//! While a zone's offset from UTC stays the same, a boundary is just a tick of the wall clock minus
//! that offset. So a calendar is a table with one stretch for each time between two clock changes,
//! and every look-up is a binary search for the stretch, followed by arithmetic.
//!
//! A clock change skips or repeats some ticks. What becomes of them depends on the period:
//!
//! - A period with a tick in every hour follows the clock. In New York, an hourly calendar has 23
//!   windows on 2013-03-10, and 25 on 2013-11-03, where 01:00 comes twice.
//! - A sparser period does not gain or lose its one tick, so that a daily asset has a partition for
//!   each day. A skipped tick moves to the end of the gap: `30 2 * * *` falls at 03:00 on
//!   2013-03-10. A repeated tick counts only the second time. If several ticks would fall at the
//!   end of one gap, they make one boundary.
//!
//! A calendar on [`OpenDays`] has only the windows that start on those days. Each keeps the end that it
//! would have without them, so there are gaps: Friday's window ends on Saturday, and the next boundary
//! is Monday's.

use std::collections::HashMap;
use std::sync::Arc;

use infill_wire::{Error, Result};
use jiff::tz::TimeZone;

use super::ticks::{TABULATED_YEARS, Ticks, first_day_of_year};
use super::{OpenDays, Period};
use crate::time::{SECONDS_PER_DAY, UnixSeconds, timestamp};

/// Converts between ordinals and instants for one period in one time zone.
#[derive(Debug)]
pub struct Calendar {
    pub period: Period,
    pub zone: TimeZone,
    /// The days that it is confined to, and the same calendar on every day.
    confinement: Option<(OpenDays, Arc<Calendar>)>,
    ticks: Ticks,
    /// In order of time, and never empty.
    stretches: Vec<Stretch>,
}

/// A time during which the zone's offset does not change. It lasts until the next stretch begins.
#[derive(Debug)]
struct Stretch {
    /// When it begins, in Unix seconds.
    from: i64,
    /// How many seconds the wall clock is ahead of UTC.
    offset: i64,
    /// The index of the tick that makes its first boundary.
    first_tick: i64,
    /// The ordinal of that boundary. From there on, ticks and ordinals count up together.
    first_ordinal: i64,
}

/// Makes each calendar once, because working one out takes far longer than looking it up, and
/// thousands of assets may share a few.
#[derive(Default)]
pub struct Calendars(HashMap<(Period, String, Option<OpenDays>), Arc<Calendar>>);

impl Calendars {
    /// The calendar of `period` in `zone`, on every day.
    pub fn get(&mut self, period: &Period, zone: &TimeZone) -> Result<Arc<Calendar>> {
        self.get_on(period, zone, None)
    }

    /// Makes the calendar the first time that it is asked for. Fails for a cron pattern that cannot be
    /// read, and if no window ever starts.
    pub fn get_on(
        &mut self,
        period: &Period,
        zone: &TimeZone,
        open_days: Option<&OpenDays>,
    ) -> Result<Arc<Calendar>> {
        let key =
            (period.clone(), zone.iana_name().unwrap_or("UTC").to_owned(), open_days.cloned());
        if let Some(known) = self.0.get(&key) {
            return Ok(known.clone());
        }
        let (mut ticks, mut confinement) = (Ticks::new(period)?, None);
        if let Some(open_days) = open_days {
            ticks = ticks.on(open_days)?;
            confinement = Some((open_days.clone(), self.get(period, zone)?));
        }
        let stretches = tabulate_stretches(&ticks, zone);
        let calendar =
            Calendar { period: period.clone(), zone: zone.clone(), confinement, ticks, stretches };
        Ok(self.0.entry(key).or_insert(Arc::new(calendar)).clone())
    }

    /// The calendar that [`Calendar::stored`] spelled as `text`.
    pub fn get_stored(&mut self, text: &str) -> Result<Arc<Calendar>> {
        let (period, zone) = text.rsplit_once(" in ").unwrap_or((text, "UTC"));
        let (period, open_days) = match period.split_once(" on ") {
            Some((period, days)) => (period, Some(OpenDays::from_stored(days)?)),
            None => (period, None),
        };
        self.get_on(&Period::from_stored(period)?, &Calendar::find_zone(zone)?, open_days.as_ref())
    }
}

impl PartialEq for Calendar {
    fn eq(&self, other: &Self) -> bool {
        self.differs_at_most_in_days(other) && self.open_days() == other.open_days()
    }
}

impl Calendar {
    /// The days that it is confined to, if it does not have every day.
    pub fn open_days(&self) -> Option<&OpenDays> {
        self.confinement.as_ref().map(|(open_days, _)| open_days)
    }

    /// The same calendar, without the gaps.
    pub fn on_every_day(self: &Arc<Self>) -> &Arc<Self> {
        self.confinement.as_ref().map_or(self, |(_, on_every_day)| on_every_day)
    }

    /// Whether a window that both have is the same window.
    pub fn differs_at_most_in_days(&self, other: &Self) -> bool {
        self.period == other.period && self.zone_name() == other.zone_name()
    }

    /// Finds a zone by its IANA name. The usual names of UTC all give the same zone, so that their
    /// calendars are equal.
    pub fn find_zone(name: &str) -> Result<TimeZone> {
        let name = name.trim();
        let utc_spellings = ["UTC", "Etc/UTC", "Z", "GMT", "Etc/GMT", "Zulu", "Universal"];
        if utc_spellings.iter().any(|spelling| spelling.eq_ignore_ascii_case(name)) {
            return Ok(TimeZone::UTC);
        }
        let zone = TimeZone::get(&name.replace(' ', "_")).ok().filter(|zone| !zone.is_unknown());
        zone.ok_or_else(|| unknown_zone(name))
    }

    pub fn zone_name(&self) -> &str {
        self.zone.iana_name().unwrap_or("UTC")
    }

    /// The spelling that the store keeps, which [`Calendar::from_stored`] reads back.
    pub fn stored(&self) -> String {
        let days =
            self.open_days().map(|days| format!(" on {}", days.stored())).unwrap_or_default();
        format!("{}{days} in {}", self.period.stored(), self.zone_name())
    }

    /// Like [`Calendar::stored`], but the same for every list of boundaries or of holidays, since a
    /// list grows each year and the earlier partitions stay what they were.
    pub fn stored_kind(&self) -> String {
        match self.period {
            Period::Boundaries(_) => format!("boundaries in {}", self.zone_name()),
            _ => format!("{} in {}", self.period.stored(), self.zone_name()),
        }
    }

    pub fn from_stored(text: &str) -> Result<Arc<Self>> {
        Calendars::default().get_stored(text)
    }

    /// The instant of the boundary with this ordinal.
    pub fn boundary(&self, ordinal: i64) -> UnixSeconds {
        let after = self.stretches.partition_point(|stretch| stretch.first_ordinal <= ordinal);
        let stretch = &self.stretches[after.saturating_sub(1)];
        let wall = self.ticks.at(stretch.first_tick + ordinal - stretch.first_ordinal);
        // A tick that the clock skipped falls at the end of the gap.
        UnixSeconds((wall - stretch.offset).max(stretch.from))
    }

    /// The instant at which the window ends that starts at the boundary with this ordinal.
    pub fn end_of(&self, ordinal: i64) -> UnixSeconds {
        match &self.confinement {
            Some((_, on_every_day)) => {
                on_every_day.end_of(on_every_day.floor(self.boundary(ordinal)))
            }
            None => self.boundary(ordinal + 1),
        }
    }

    /// The ordinal of the window that holds `instant`, or in a gap that of the next window.
    pub fn first_ending_after(&self, instant: UnixSeconds) -> i64 {
        let ordinal = self.floor(instant);
        ordinal + i64::from(self.confinement.is_some() && self.end_of(ordinal) <= instant)
    }

    /// The ordinal of the last boundary at or before `instant`.
    pub fn floor(&self, instant: UnixSeconds) -> i64 {
        let after = self.stretches.partition_point(|stretch| stretch.from <= instant.0);
        let stretch = &self.stretches[after.saturating_sub(1)];
        let ordinal = stretch.first_ordinal + self.ticks.floor(instant.0 + stretch.offset)
            - stretch.first_tick;
        // A repeated tick that was left to the next stretch has not come yet.
        self.stretches.get(after).map_or(ordinal, |next| ordinal.min(next.first_ordinal - 1))
    }

    /// The ordinal of the first boundary at or after `instant`.
    pub fn ceil(&self, instant: UnixSeconds) -> i64 {
        self.floor(instant - 1) + 1
    }

    /// The mean length of a window, over the 28 years in which weekdays and leap years repeat, or
    /// over those that are listed.
    pub fn typical_seconds(&self) -> i64 {
        if let Some((_, on_every_day)) = &self.confinement {
            return on_every_day.typical_seconds();
        }
        if let Period::Boundaries(days) = &self.period {
            return i64::from(days[days.len() - 1] - days[0]) * SECONDS_PER_DAY
                / (days.len() as i64 - 1);
        }
        let first = self.floor(UnixSeconds(0));
        let windows = (self.floor(UnixSeconds(28 * 365 * SECONDS_PER_DAY)) - first).max(1);
        (self.boundary(first + windows) - self.boundary(first) + windows / 2) / windows
    }
}

/// Cuts time into one stretch for each offset that `zone` goes through.
fn tabulate_stretches(ticks: &Ticks, zone: &TimeZone) -> Vec<Stretch> {
    let follows_clock = ticks.covers_every_hour();
    let start = timestamp(UnixSeconds(first_day_of_year(TABULATED_YEARS.start) * SECONDS_PER_DAY));
    let end = first_day_of_year(TABULATED_YEARS.end) * SECONDS_PER_DAY;

    let offset = zone.to_offset(start).seconds().into();
    let mut stretches = Vec::new();
    let mut current = Stretch { from: i64::MIN, offset, first_tick: 0, first_ordinal: 0 };
    for change in zone.following(start).take_while(|change| change.timestamp().as_second() < end) {
        let (from, offset) = (change.timestamp().as_second(), i64::from(change.offset().seconds()));
        // The current stretch stops short of `end_tick`, and the next one starts at `first_tick`.
        let mut end_tick = ticks.ceil(from + current.offset);
        let mut first_tick = ticks.ceil(from + offset);
        if !follows_clock {
            let skips_ticks = first_tick > end_tick;
            // Ticks that the clock repeats are left to the next stretch, so each comes only once.
            end_tick = end_tick.min(first_tick);
            // The last skipped tick is kept, unless another tick is at the end of the gap already.
            if skips_ticks && ticks.at(first_tick) != from + offset {
                first_tick -= 1;
            }
        }
        let first_ordinal = current.first_ordinal + end_tick - current.first_tick;
        stretches.push(current);
        current = Stretch { from, offset, first_tick, first_ordinal };
    }
    stretches.push(current);
    stretches
}

/// The error for a zone that does not exist. It suggests one whose name or city is close to `name`.
fn unknown_zone(name: &str) -> Error {
    let known_names = jiff::tz::db().available().map(|known| known.to_string());
    let distance = |known: &String| {
        let (known, name) = (known.to_lowercase(), name.to_lowercase());
        let city = known.rsplit('/').next().unwrap_or_default();
        strsim::levenshtein(&known, &name).min(strsim::levenshtein(city, &name))
    };
    let hint = match known_names.min_by_key(distance).filter(|known| distance(known) <= 2) {
        Some(known) => format!("did you mean \"{known}\"?"),
        None => "write an IANA name such as \"America/New_York\"".to_owned(),
    };
    Error::invalid(format!("`{name}` is not a time zone; {hint}"))
}
