//! The days that a named calendar has, such as those on which a market trades.

use std::collections::BTreeSet;
use std::sync::Arc;

use infill_wire::{Error, Result, words};
use jiff::civil::{Date, Weekday};

use crate::time::day_of_date;

/// A weekly pattern with exceptions. Two calendars that have the same days are equal, however they
/// were written.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct OpenDays {
    /// A bit for each day of the week that is open, with Monday's lowest.
    weekdays: u8,
    /// The days on which the pattern is reversed. They are numbered from 1970, and ascend.
    exceptions: Arc<[i32]>,
}

impl OpenDays {
    /// The most dates that a calendar may list.
    pub const MAX_DATES: usize = 10_000;

    /// The days that fall on `weekdays` and are not `closed`, and those that are `also_open`.
    pub fn new(weekdays: &[Weekday], closed: &[Date], also_open: &[Date]) -> Self {
        let bits = weekdays.iter().fold(0, |bits, day| bits | 1 << day.to_monday_zero_offset());
        let is_usually_open = |date: &&Date| weekdays.contains(&date.weekday());
        let also_open: BTreeSet<&Date> = also_open.iter().collect();
        let holidays = closed.iter().filter(is_usually_open).filter(|day| !also_open.contains(day));
        let extra_days = also_open.iter().copied().filter(|date| !is_usually_open(date));
        let exceptions: BTreeSet<i32> =
            holidays.chain(extra_days).map(|date| day_of_date(*date) as i32).collect();
        Self { weekdays: bits, exceptions: exceptions.into_iter().collect() }
    }

    /// Whether the day with this number, counted from 1970, is open.
    pub fn has(&self, day: i32) -> bool {
        // Day 0 was a Thursday.
        let is_usually_open = self.weekdays & 1 << (day + 3).rem_euclid(7) != 0;
        is_usually_open != self.exceptions.binary_search(&day).is_ok()
    }

    /// The spelling that the store keeps, which [`OpenDays::from_stored`] reads back.
    pub fn stored(&self) -> String {
        self.exceptions
            .iter()
            .fold(self.weekdays.to_string(), |text, day| text + &format!(" {day}"))
    }

    pub fn from_stored(text: &str) -> Result<Self> {
        let numbers: Result<Vec<i32>, _> = text.split(' ').map(str::parse).collect();
        match numbers.as_deref() {
            Ok([weekdays @ 1..128, exceptions @ ..]) if exceptions.is_sorted() => {
                Ok(Self { weekdays: *weekdays as u8, exceptions: exceptions.into() })
            }
            _ => Err(Error::invalid(format!("`{}` is not a calendar", words::shorten(text, 60)))),
        }
    }
}
