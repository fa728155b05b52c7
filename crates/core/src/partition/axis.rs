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
    /// The asset's `start` and `end`. Either may fall in a gap, and so be far from any step.
    start: UnixSeconds,
    end: Option<UnixSeconds>,
    /// The calendar's ordinal for the start of step 0.
    first_ordinal: i64,
    /// How many steps fit before the asset's `end`, if it has one.
    limit: Option<i64>,
    /// Moves the last step that exists. With 0 it is the last window that has closed, 1 adds the
    /// window that is still open, and -1 holds the last closed one back.
    end_offset: i64,
    /// How many seconds after its window ends a step ceases to exist, if it ever does.
    pub keep_seconds: Option<i64>,
    /// What the project calls the calendar's open days.
    pub calendar_name: Option<Arc<str>>,
}

/// A [`TimeAxis`] as the store keeps it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StoredAxis {
    calendar: String,
    start: UnixSeconds,
    end: Option<UnixSeconds>,
    end_offset: i64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    keep_seconds: Option<i64>,
}

impl StoredAxis {
    pub fn restore(&self, calendars: &mut Calendars) -> Result<TimeAxis> {
        let calendar = calendars.get_stored(&self.calendar)?;
        let axis = TimeAxis::new(calendar, self.start, self.end, self.end_offset);
        Ok(TimeAxis { keep_seconds: self.keep_seconds, ..axis })
    }
}

/// Axes are equal if their steps mean the same windows. `end_offset` and `keep` are left out, because
/// they only decide when a step exists.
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
        let limit = end.map(|end| (calendar.first_ending_after(end) - first_ordinal).max(0));
        Self {
            calendar,
            start,
            end,
            first_ordinal,
            limit,
            end_offset,
            keep_seconds: None,
            calendar_name: None,
        }
    }

    /// The same axis on every day.
    pub fn without_gaps(&self) -> Self {
        Self::new(self.calendar.on_every_day().clone(), self.start, self.end, self.end_offset)
    }

    pub fn to_stored(&self) -> StoredAxis {
        let gapless = self.without_gaps();
        StoredAxis {
            calendar: self.calendar.stored(),
            start: gapless.boundary(0),
            end: gapless.limit.map(|limit| gapless.boundary(limit)),
            end_offset: self.end_offset,
            keep_seconds: self.keep_seconds,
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

    /// How many steps have come to exist by `now`, including any that have expired since.
    pub fn step_count(&self, now: UnixSeconds) -> u32 {
        // In a gap no window is open, so there is none for an offset of 1 to add.
        let current =
            if self.end_offset > 0 { self.step_at(now) } else { self.first_ending_after(now) };
        (current + self.end_offset).clamp(0, self.max_step_count()) as u32
    }

    /// The steps that have come to exist by `now`, and have not expired.
    pub fn existing_steps(&self, now: UnixSeconds) -> Range<u32> {
        let count = self.step_count(now);
        self.keep_seconds.map_or(0, |keep| self.steps_ended_by(now - keep).min(count))..count
    }

    /// How many windows have ended by `instant`, whether their partitions exist or not.
    pub fn steps_ended_by(&self, instant: UnixSeconds) -> u32 {
        self.first_ending_after(instant).clamp(0, self.max_step_count()) as u32
    }

    /// The instant from which `step` exists.
    pub fn exists_from(&self, step: i64) -> UnixSeconds {
        if self.end_offset > 0 {
            self.boundary(step + 1 - self.end_offset)
        } else {
            self.end_of(step - self.end_offset)
        }
    }

    /// The instant at which the window of `step` starts.
    pub fn boundary(&self, step: i64) -> UnixSeconds {
        self.calendar.boundary(self.first_ordinal + step)
    }

    /// The instant at which the window of `step` ends. The next starts then, unless a gap follows.
    pub fn end_of(&self, step: i64) -> UnixSeconds {
        self.calendar.end_of(self.first_ordinal + step)
    }

    /// The step whose window holds `instant`, or in a gap the step before.
    pub fn step_at(&self, instant: UnixSeconds) -> i64 {
        self.calendar.floor(instant) - self.first_ordinal
    }

    /// The step whose window holds `instant`, or in a gap the step after.
    pub fn first_ending_after(&self, instant: UnixSeconds) -> i64 {
        self.calendar.first_ending_after(instant) - self.first_ordinal
    }

    /// The step whose window holds `instant`, unless that falls in a gap.
    pub fn step_holding(&self, instant: UnixSeconds) -> Option<i64> {
        Some(self.step_at(instant)).filter(|step| *step == self.first_ending_after(instant))
    }

    /// Whether some days are left out, so that neighbouring windows need not meet.
    pub fn has_gaps(&self) -> bool {
        self.calendar.open_days().is_some()
    }

    /// Cuts `steps` at each gap.
    pub fn unbroken(&self, steps: Range<i64>) -> impl Iterator<Item = Range<i64>> {
        let on_every_day = self.calendar.on_every_day();
        // This is the same for two steps only if no window is left out between them.
        let left_out_before = move |step: i64| on_every_day.floor(self.boundary(step)) - step;
        let piece_from = move |start: i64| {
            let (mut joined, mut beyond) = (start, steps.end);
            while self.has_gaps() && beyond - joined > 1 {
                let middle = joined.midpoint(beyond);
                if left_out_before(middle) == left_out_before(start) {
                    joined = middle;
                } else {
                    beyond = middle;
                }
            }
            (start < steps.end).then_some(start..beyond)
        };
        std::iter::successors(piece_from(steps.start), move |piece| piece_from(piece.end))
    }

    /// The time from the start of the first of `steps` to the end of the last.
    pub fn window(&self, steps: Range<i64>) -> Window {
        let start = self.boundary(steps.start);
        Window { start, end: if steps.is_empty() { start } else { self.end_of(steps.end - 1) } }
    }

    /// The steps that share any time with `window`. An empty window overlaps none.
    pub fn overlapping(&self, window: Window) -> Range<i64> {
        let start = self.first_ending_after(window.start);
        let end = if window.end > window.start { self.step_at(window.end - 1) + 1 } else { start };
        start..end
    }

    /// The windows that overlap `window`, one by one.
    pub fn windows_over(&self, window: Window) -> impl Iterator<Item = Window> {
        self.overlapping(window).map(|step| self.window(step..step + 1))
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
