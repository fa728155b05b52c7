//! A period in a time zone: an endless, numbered sequence of boundaries.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::Arc;

use infill_wire::{Error, Result};
use jiff::tz::TimeZone;

use super::period::{Period, Ticks, YEARS};
use crate::time::{DAY, UnixSeconds, day_of_date, timestamp};

/// Between two changes of the zone's offset the boundaries are plain arithmetic, so the calendar is
/// a table of those stretches and every look-up is one binary search.
#[derive(Debug)]
pub struct Calendar {
    pub period: Period,
    pub zone: TimeZone,
    ticks: Ticks,
    stretches: Vec<Stretch>,
}

#[derive(Debug)]
struct Stretch {
    from: i64,
    offset: i64,
    first_tick: i64,
    first_ordinal: i64,
}

/// Makes each calendar once, because working one out takes far longer than looking it up, and
/// thousands of assets may share a few.
#[derive(Default)]
pub struct Calendars(HashMap<(Period, String), Arc<Calendar>>);

impl Calendars {
    pub fn get(&mut self, period: &Period, zone: &TimeZone) -> Result<Arc<Calendar>> {
        let key = (period.clone(), zone.iana_name().unwrap_or("UTC").to_owned());
        Ok(match self.0.entry(key) {
            Entry::Occupied(known) => known.get().clone(),
            Entry::Vacant(slot) => slot.insert(Arc::new(Calendar::new(period, zone)?)).clone(),
        })
    }
}

/// The boundaries follow from the period and the zone alone.
impl PartialEq for Calendar {
    fn eq(&self, other: &Self) -> bool {
        self.period == other.period && self.zone_name() == other.zone_name()
    }
}

impl Calendar {
    pub fn new(period: &Period, zone: &TimeZone) -> Result<Self> {
        let ticks = Ticks::new(period)?;
        let stretches = stretches(&ticks, zone);
        Ok(Self { period: period.clone(), zone: zone.clone(), ticks, stretches })
    }

    pub fn find_zone(name: &str) -> Result<TimeZone> {
        let name = name.trim();
        let utc = ["UTC", "Etc/UTC", "Z", "GMT", "Etc/GMT", "Zulu", "Universal"];
        if utc.iter().any(|spelling| spelling.eq_ignore_ascii_case(name)) {
            return Ok(TimeZone::UTC);
        }
        let zone = TimeZone::get(&name.replace(' ', "_")).ok().filter(|zone| !zone.is_unknown());
        zone.ok_or_else(|| {
            let names = jiff::tz::db().available().map(|it| it.to_string());
            let distance = |known: &String| {
                let (known, name) = (known.to_lowercase(), name.to_lowercase());
                let city = known.rsplit('/').next().unwrap_or_default();
                strsim::levenshtein(&known, &name).min(strsim::levenshtein(city, &name))
            };
            let hint = match names.min_by_key(distance).filter(|known| distance(known) <= 2) {
                Some(known) => format!("did you mean \"{known}\"?"),
                None => "write an IANA name such as \"America/New_York\"".to_owned(),
            };
            Error::invalid(format!("`{name}` is not a time zone; {hint}"))
        })
    }

    pub fn zone_name(&self) -> &str {
        self.zone.iana_name().unwrap_or("UTC")
    }

    /// The spelling that the store keeps, which [`Calendar::from_stored`] reads back.
    pub fn stored(&self) -> String {
        format!("{} in {}", self.period.stored(), self.zone_name())
    }

    pub fn from_stored(text: &str) -> Result<Arc<Self>> {
        let (period, zone) = text.rsplit_once(" in ").unwrap_or((text, "UTC"));
        Self::new(&Period::from_stored(period)?, &Self::find_zone(zone)?).map(Arc::new)
    }

    pub fn boundary(&self, ordinal: i64) -> UnixSeconds {
        let after = self.stretches.partition_point(|it| it.first_ordinal <= ordinal);
        let stretch = &self.stretches[after.saturating_sub(1)];
        let wall = self.ticks.at(stretch.first_tick + ordinal - stretch.first_ordinal);
        // A tick that the clock skipped falls at the end of the gap.
        UnixSeconds((wall - stretch.offset).max(stretch.from))
    }

    /// The ordinal of the last boundary at or before `instant`.
    pub fn floor(&self, instant: UnixSeconds) -> i64 {
        let after = self.stretches.partition_point(|it| it.from <= instant.0);
        let stretch = &self.stretches[after.saturating_sub(1)];
        let ordinal = stretch.first_ordinal + self.ticks.floor(instant.0 + stretch.offset)
            - stretch.first_tick;
        self.stretches.get(after).map_or(ordinal, |next| ordinal.min(next.first_ordinal - 1))
    }

    /// The ordinal of the first boundary at or after `instant`.
    pub fn ceil(&self, instant: UnixSeconds) -> i64 {
        self.floor(instant - 1) + 1
    }

    /// The mean length of a window.
    pub fn typical_seconds(&self) -> i64 {
        let first = self.floor(UnixSeconds(0));
        let windows = (self.floor(UnixSeconds(28 * 365 * DAY)) - first).max(1);
        (self.boundary(first + windows) - self.boundary(first) + windows / 2) / windows
    }
}

/// Schedules that run in every hour follow the clock through its changes. Sparser ones keep one
/// boundary for each wall-clock time: the end of the gap if skipped, the later one if repeated.
fn stretches(ticks: &Ticks, zone: &TimeZone) -> Vec<Stretch> {
    let follows_clock = ticks.covers_every_hour();
    let new_year = |year: i16| day_of_date(jiff::civil::date(year, 1, 1)) * DAY;
    let first_at_or_after = |wall: i64| ticks.floor(wall - 1) + 1;

    let start = timestamp(UnixSeconds(new_year(YEARS.start - 10)));
    let offset = zone.to_offset(start).seconds().into();
    let mut all = Vec::new();
    let mut current = Stretch { from: i64::MIN, offset, first_tick: 0, first_ordinal: 0 };
    let changes =
        zone.following(start).map(|it| (it.timestamp().as_second(), it.offset().seconds()));
    for (from, offset) in changes.take_while(|(from, _)| *from < new_year(YEARS.end + 10)) {
        let offset = i64::from(offset);
        let mut end_tick = first_at_or_after(from + current.offset);
        let mut first_tick = first_at_or_after(from + offset);
        if !follows_clock {
            let skipped_some = first_tick > end_tick;
            end_tick = end_tick.min(first_tick);
            if skipped_some && ticks.at(first_tick) != from + offset {
                first_tick -= 1;
            }
        }
        let first_ordinal = current.first_ordinal + end_tick - current.first_tick;
        all.push(std::mem::replace(
            &mut current,
            Stretch { from, offset, first_tick, first_ordinal },
        ));
    }
    all.push(current);
    all
}
