//! Tests of calendars, selections and sets of partitions.

mod calendars;
mod selections;
mod sets;
