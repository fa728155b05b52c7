//! An asset's time axis: the part of a calendar from the asset's `start` to its `end`.

use std::ops::Range;
use std::sync::Arc;

use infill_wire::Result;
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};

use super::{Calendar, Calendars, Period};
use crate::time::{self, UnixSeconds};

/// A length of time that includes its start and excludes its end.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Window {
    pub start: UnixSeconds,
    pub end: UnixSeconds,
}

/// Converts between an asset's steps and instants. Step 0 is its first partition.
///
/// Negative steps and steps in the future have windows too, although no partition exists there,
/// because a dependency's offsets and a selection can both reach that far.
#[derive(Clone, Debug)]
pub struct TimeAxis {
    pub calendar: Arc<Calendar>,
    /// The calendar's ordinal for the start of step 0.
    first_ordinal: i64,
    /// How many steps fit before the asset's `end`, if it has one.
    limit: Option<i64>,
    /// Moves the last step that exists. With 0 it is the last window that has closed, 1 adds the
    /// window that is still open, and -1 holds the last closed one back.
    end_offset: i64,
}

/// A [`TimeAxis`] as the store keeps it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StoredAxis {
    calendar: String,
    start: UnixSeconds,
    end: Option<UnixSeconds>,
    end_offset: i64,
}

impl StoredAxis {
    pub fn restore(&self, calendars: &mut Calendars) -> Result<TimeAxis> {
        let calendar = calendars.get_stored(&self.calendar)?;
        Ok(TimeAxis::new(calendar, self.start, self.end, self.end_offset))
    }
}

/// Axes are equal if their steps mean the same windows. `end_offset` is left out, because it only
/// decides when a step comes to exist.
impl PartialEq for TimeAxis {
    fn eq(&self, other: &Self) -> bool {
        self.shares_calendar(other)
            && (self.first_ordinal, self.limit) == (other.first_ordinal, other.limit)
    }
}

impl TimeAxis {
    /// The axis of the whole windows of `calendar` that lie between `start` and `end`.
    pub fn new(
        calendar: Arc<Calendar>,
        start: UnixSeconds,
        end: Option<UnixSeconds>,
        end_offset: i64,
    ) -> Self {
        let first_ordinal = calendar.ceil(start);
        let limit = end.map(|end| (calendar.floor(end) - first_ordinal).max(0));
        Self { calendar, first_ordinal, limit, end_offset }
    }

    pub fn to_stored(&self) -> StoredAxis {
        StoredAxis {
            calendar: self.calendar.stored(),
            start: self.boundary(0),
            end: self.limit.map(|limit| self.boundary(limit)),
            end_offset: self.end_offset,
        }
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

    /// The mean length of a window.
    pub fn typical_seconds(&self) -> i64 {
        self.calendar.typical_seconds()
    }

    /// Whether both axes have the same boundaries, so that their steps differ by a constant.
    pub fn shares_calendar(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.calendar, &other.calendar) || self.calendar == other.calendar
    }

    /// How many steps there will ever be. Without an `end` it is `i32::MAX`, which keeps every step
    /// within a `u32`.
    pub fn max_step_count(&self) -> i64 {
        self.limit.unwrap_or(i64::MAX).min(i64::from(i32::MAX))
    }

    /// How many steps exist at `now`.
    pub fn step_count(&self, now: UnixSeconds) -> u32 {
        (self.step_at(now) + self.end_offset).clamp(0, self.max_step_count()) as u32
    }

    /// How many windows have ended by `instant`, whether their partitions exist or not.
    pub fn steps_ended_by(&self, instant: UnixSeconds) -> u32 {
        self.step_at(instant).clamp(0, self.max_step_count()) as u32
    }

    /// The instant from which `step` exists.
    pub fn exists_from(&self, step: i64) -> UnixSeconds {
        self.boundary(step + 1 - self.end_offset)
    }

    /// The instant at which the window of `step` starts, and that of the step before ends.
    pub fn boundary(&self, step: i64) -> UnixSeconds {
        self.calendar.boundary(self.first_ordinal + step)
    }

    /// The step whose window holds `instant`.
    pub fn step_at(&self, instant: UnixSeconds) -> i64 {
        self.calendar.floor(instant) - self.first_ordinal
    }

    /// The time that `steps` cover together.
    pub fn window(&self, steps: Range<i64>) -> Window {
        Window { start: self.boundary(steps.start), end: self.boundary(steps.end) }
    }

    /// The steps that share any time with `window`. An empty window overlaps none.
    pub fn overlapping(&self, window: Window) -> Range<i64> {
        let start = self.step_at(window.start);
        let end = if window.end > window.start { self.step_at(window.end - 1) + 1 } else { start };
        start..end
    }

    /// The steps of `other` that overlap `steps` of this axis. For example, one day translates to
    /// its 23, 24 or 25 hours, and any of those hours translates back to the day.
    pub fn translate(&self, steps: Range<i64>, other: &Self) -> Range<i64> {
        if self.shares_calendar(other) {
            let shift = self.first_ordinal - other.first_ordinal;
            steps.start + shift..steps.end + shift
        } else {
            other.overlapping(self.window(steps))
        }
    }

    /// The time part of a partition's key, such as `2013-03` or `2013-11-03T01:00-04:00`. Outside
    /// UTC, a time of day carries its offset, because the clock can show the same time twice.
    pub fn label(&self, step: i64) -> String {
        let start = self.boundary(step);
        let wall = time::wall_clock(self.zone(), start);
        match self.period() {
            Period::Year => wall.strftime("%Y").to_string(),
            Period::Month => wall.strftime("%Y-%m").to_string(),
            Period::Quarter => format!("{}-Q{}", wall.year(), (wall.month() + 2) / 3),
            Period::Day
            | Period::Week(_)
            | Period::Days { .. }
            | Period::Months { .. }
            | Period::Boundaries(_) => wall.date().to_string(),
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
