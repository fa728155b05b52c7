//! What the loaders of several pages need to fill a grid.
//!
//! A partition is a *step* of its asset's time axis in a *lane*, which is one of the asset's keys.
//! Both count from 0. An asset without a time axis has one step, and one without keys has one lane.
//! Instants are seconds since the Unix epoch.

mod counting;
mod time_unit;
mod timeline_axis;

pub use self::counting::{CellRanges, StatusCounter, status_grid};
pub use self::time_unit::{HOUR, TimeUnit, format_instant, shortest_partition_seconds};
pub use self::timeline_axis::{TimelineAxis, enclosing_window, most_columns, window_of};
