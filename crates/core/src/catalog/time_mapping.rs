//! Which time of its input a partition reads, and the reverse.
//!
//! Every mapping here keeps order: a later partition never reads earlier inputs than an earlier one
//! does. So only the two ends of a range of steps have to be worked out, once it has been cut into
//! [pieces](TimeMapping::pieces) that skip nothing.

use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Direction;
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
    /// A reader without time reads only so many of the latest steps. The rest is then the default.
    pub last: Option<u32>,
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
            reader.end_of(steps.end - 1)
        } else {
            unit.boundary(unit_of(steps.end - 1) + last + 1)
        };
        input.overlapping(Window { start, end })
    }

    /// The steps of `reader` that read any of `steps` of `input`. With `[-6, 0]` on one calendar,
    /// step 10 is read by `10..17`.
    pub fn readers_of(&self, steps: Range<i64>, reader: &TimeAxis, input: &TimeAxis) -> Range<i64> {
        let Offsets { first, last } = self.offsets;
        if steps.is_empty() {
            return 0..0;
        }
        let Some(unit) = &self.unit else {
            let read = input.translate(steps, reader);
            return read.start - last..read.end - first;
        };
        let Window { start, end } = input.window(steps);
        let first_starting_in = |ordinal: i64| reader.step_at(unit.boundary(ordinal) - 1) + 1;
        let first_reader = if self.is_to_date {
            reader.first_ending_after(start)
        } else {
            first_starting_in(unit.floor(start) - last)
        };
        first_reader..first_starting_in(unit.floor(end - 1) - first + 1)
    }

    /// Whether a range of steps may lead to less than all that lies between what its ends lead to.
    pub(super) fn may_skip(
        &self,
        direction: Direction,
        reader: &TimeAxis,
        input: &TimeAxis,
    ) -> bool {
        let counts_same_steps = self.unit.is_none() && reader.shares_calendar(input);
        match direction {
            Direction::Up => {
                self.skips_between_neighbours(reader) || (reader.has_gaps() && !counts_same_steps)
            }
            Direction::Down => input.has_gaps() && !counts_same_steps,
        }
    }

    /// Cuts `steps` into pieces that each lead to all that lies between what their ends lead to.
    pub(super) fn pieces(
        &self,
        steps: Range<i64>,
        direction: Direction,
        reader: &TimeAxis,
        input: &TimeAxis,
    ) -> Vec<Range<i64>> {
        let shifted = |steps: Range<i64>, by: i64| steps.start + by..steps.end + by;
        // Offsets that count steps move a gap, so the cut has to come where the read meets it.
        let shift = if self.unit.is_none() { self.offsets.first } else { 0 };
        match direction {
            Direction::Up if self.skips_between_neighbours(reader) => {
                steps.map(|step| step..step + 1).collect()
            }
            Direction::Up => {
                reader.unbroken(shifted(steps, shift)).map(|piece| shifted(piece, -shift)).collect()
            }
            Direction::Down => input.unbroken(steps).collect(),
        }
    }

    /// Whether two neighbouring partitions may leave something unread between what they read, as
    /// months do that each read the day before their first.
    fn skips_between_neighbours(&self, reader: &TimeAxis) -> bool {
        let fits_in_a_day = matches!(reader.period(), Period::Minutes(_) | Period::Day);
        self.unit.as_ref().is_some_and(|unit| {
            !self.is_to_date && (!fits_in_a_day || matches!(unit.period, Period::Minutes(_)))
        })
    }

    /// Whether each partition reads the one before it, if the input is its own asset.
    pub fn reads_previous_step(&self) -> bool {
        self.unit.is_none() && self.offsets.last == -1
    }

    /// Whether it reads at least what `other` does. Reads in different units are not compared, and
    /// `last` is left to the caller, because what it reads depends on the day.
    pub fn covers(&self, other: &Self) -> bool {
        (&self.unit, self.is_to_date) == (&other.unit, other.is_to_date)
            && self.offsets.first <= other.offsets.first
            && self.offsets.last >= other.offsets.last
    }

    /// The read in words, such as "the month to date", unless it just counts the steps of a reader that
    /// has every day.
    pub fn describe(&self, reader: Option<&TimeAxis>) -> Option<String> {
        if let Some(last) = self.last {
            return Some(format!("the latest {last}"));
        }
        let calendar = reader.and_then(|reader| reader.calendar_name.as_ref());
        if let Some(name) =
            calendar.filter(|_| self.unit.is_none() && self.offsets != Offsets::default())
        {
            let Offsets { first, last } = self.offsets;
            let offsets = if first == last {
                format!("offset {first}")
            } else {
                format!("offsets {first} to {last}")
            };
            return Some(format!("{offsets} on the {name} calendar"));
        }
        let unit = self.unit.as_ref()?.period.unit_name()?;
        Some(match self.offsets {
            _ if self.is_to_date => format!("the {unit} to date"),
            Offsets { first: 0, last: 0 } => format!("the whole {unit}"),
            Offsets { first: -1, last: -1 } => format!("the {unit} before"),
            Offsets { first, last } => format!("{unit}s {first} to {last}"),
        })
    }
}
