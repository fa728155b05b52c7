//! An asset's stretch of a calendar.

use std::ops::Range;
use std::sync::Arc;

use jiff::tz::TimeZone;

use super::{Calendar, Period};
use crate::time;
use crate::time::UnixSeconds;

/// A stretch of time that includes its start and excludes its end.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Window {
    pub start: UnixSeconds,
    pub end: UnixSeconds,
}

/// Step 0 is the asset's first partition. Steps before it and in the future have windows too, which
/// offsets and selections need.
#[derive(Clone, Debug)]
pub struct TimeAxis {
    pub calendar: Arc<Calendar>,
    first: i64,
    /// How many steps fit before `end`.
    limit: Option<i64>,
    end_offset: i64,
}

impl PartialEq for TimeAxis {
    fn eq(&self, other: &Self) -> bool {
        self.shares_calendar(other) && (self.first, self.limit) == (other.first, other.limit)
    }
}

impl TimeAxis {
    pub fn new(
        calendar: Arc<Calendar>,
        start: UnixSeconds,
        end: Option<UnixSeconds>,
        end_offset: i64,
    ) -> Self {
        let first = calendar.ceil(start);
        let limit = end.map(|end| (calendar.floor(end) - first).max(0));
        Self { calendar, first, limit, end_offset }
    }

    pub fn zone(&self) -> &TimeZone {
        &self.calendar.zone
    }

    pub fn zone_name(&self) -> &str {
        self.calendar.zone_name()
    }

    pub fn period(&self) -> &Period {
        &self.calendar.period
    }

    pub fn typical_seconds(&self) -> i64 {
        self.calendar.typical_seconds()
    }

    pub fn shares_calendar(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.calendar, &other.calendar) || self.calendar == other.calendar
    }

    /// How many steps there will ever be.
    pub fn limit(&self) -> i64 {
        self.limit.unwrap_or(i64::MAX).min(i64::from(i32::MAX))
    }

    /// How many steps exist at `now`.
    pub fn len(&self, now: UnixSeconds) -> u32 {
        (self.step_at(now) + self.end_offset).clamp(0, self.limit()) as u32
    }

    /// The instant from which `step` exists.
    pub fn exists_from(&self, step: i64) -> UnixSeconds {
        self.boundary(step + 1 - self.end_offset)
    }

    pub fn boundary(&self, step: i64) -> UnixSeconds {
        self.calendar.boundary(self.first + step)
    }

    pub fn step_at(&self, instant: UnixSeconds) -> i64 {
        self.calendar.floor(instant) - self.first
    }

    pub fn window(&self, steps: Range<i64>) -> Window {
        Window { start: self.boundary(steps.start), end: self.boundary(steps.end) }
    }

    pub fn overlapping(&self, window: Window) -> Range<i64> {
        let start = self.step_at(window.start);
        start..if window.end > window.start { self.step_at(window.end - 1) + 1 } else { start }
    }

    /// The steps of `other` that overlap `steps` of this axis.
    pub fn translate(&self, steps: Range<i64>, other: &Self) -> Range<i64> {
        if self.shares_calendar(other) {
            let shift = self.first - other.first;
            steps.start + shift..steps.end + shift
        } else {
            other.overlapping(self.window(steps))
        }
    }

    /// The time part of a partition's key.
    pub fn label(&self, step: i64) -> String {
        let start = self.boundary(step);
        let wall = time::wall(self.zone(), start);
        match self.period() {
            Period::Year => wall.strftime("%Y").to_string(),
            Period::Month => wall.strftime("%Y-%m").to_string(),
            Period::Day | Period::Week(_) => wall.date().to_string(),
            Period::Minutes(_) | Period::Cron(_) => {
                let mut label = wall.strftime("%Y-%m-%dT%H:%M").to_string();
                if wall.second() != 0 {
                    label += &format!(":{:02}", wall.second());
                }
                if self.zone_name() != "UTC" {
                    label += &time::offset_text(self.zone().to_offset(time::timestamp(start)));
                }
                label
            }
        }
    }
}
