//! Which time of its input a partition reads, and the reverse.
//!
//! Every mapping here keeps order: a later partition never reads earlier inputs than an earlier one
//! does. So a range of steps maps to a range, and only its two ends have to be worked out.

use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::partition::{Calendar, Period, TimeAxis, Window};

/// Where a read starts and ends, counted from the partition that is being built. Both ends are
/// included. For a daily reader, `[-6, 0]` is the last seven days and `[-1, -1]` is the day before.
/// The default is the partition's own window.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Offsets {
    pub first: i64,
    pub last: i64,
}

/// The time half of a dependency.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct TimeMapping {
    pub offsets: Offsets,
    /// What the offsets count, from the one in which the partition starts. Without it they count the
    /// reader's own partitions. It is in the reader's zone.
    pub unit: Option<Arc<Calendar>>,
    /// The read ends with the partition, and not with the unit. The offsets are then the default.
    pub is_to_date: bool,
}

impl TimeMapping {
    /// The steps of `input` from the first that `steps` of `reader` read to the last, whether they
    /// exist or not. With `[-6, 0]` on one calendar, step 10 reads `4..11`.
    pub fn inputs_of(&self, steps: Range<i64>, reader: &TimeAxis, input: &TimeAxis) -> Range<i64> {
        let Offsets { first, last } = self.offsets;
        let Some(unit) = &self.unit else {
            return reader.translate(steps.start + first..steps.end + last, input);
        };
        let unit_of = |step: i64| unit.floor(reader.boundary(step));
        let start = unit.boundary(unit_of(steps.start) + first);
        let end = if self.is_to_date {
            reader.boundary(steps.end)
        } else {
            unit.boundary(unit_of(steps.end - 1) + last + 1)
        };
        input.overlapping(Window { start, end })
    }

    /// The steps of `reader` that read any of `steps` of `input`. With `[-6, 0]` on one calendar,
    /// step 10 is read by `10..17`.
    pub fn readers_of(&self, steps: Range<i64>, reader: &TimeAxis, input: &TimeAxis) -> Range<i64> {
        let Offsets { first, last } = self.offsets;
        let Some(unit) = &self.unit else {
            let read = input.translate(steps, reader);
            return read.start - last..read.end - first;
        };
        if steps.is_empty() {
            return 0..0;
        }
        let Window { start, end } = input.window(steps);
        let first_starting_in = |ordinal: i64| reader.step_at(unit.boundary(ordinal) - 1) + 1;
        let first_reader = if self.is_to_date {
            reader.step_at(start)
        } else {
            first_starting_in(unit.floor(start) - last)
        };
        first_reader..first_starting_in(unit.floor(end - 1) - first + 1)
    }

    /// Whether two neighbouring partitions may leave something unread between what they read, as
    /// months do that each read the day before their first.
    pub fn may_skip_inputs(&self, reader: &TimeAxis) -> bool {
        let fits_in_a_day = matches!(reader.period(), Period::Minutes(_) | Period::Day);
        self.unit.as_ref().is_some_and(|unit| {
            !self.is_to_date && (!fits_in_a_day || matches!(unit.period, Period::Minutes(_)))
        })
    }

    /// Whether each partition reads the one before it, if the input is its own asset.
    pub fn reads_previous_step(&self) -> bool {
        self.unit.is_none() && self.offsets.last == -1
    }

    /// Whether it reads at least what `other` does. Reads in different units are not compared.
    pub fn covers(&self, other: &Self) -> bool {
        (&self.unit, self.is_to_date) == (&other.unit, other.is_to_date)
            && self.offsets.first <= other.offsets.first
            && self.offsets.last >= other.offsets.last
    }

    /// A read in a unit of the calendar in words, such as "the month to date".
    pub fn describe(&self) -> Option<String> {
        let unit = self.unit.as_ref()?.period.unit_name()?;
        Some(match self.offsets {
            _ if self.is_to_date => format!("the {unit} to date"),
            Offsets { first: 0, last: 0 } => format!("the whole {unit}"),
            Offsets { first: -1, last: -1 } => format!("the {unit} before"),
            Offsets { first, last } => format!("{unit}s {first} to {last}"),
        })
    }
}
