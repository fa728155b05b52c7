//! What the loaders of several pages need to fill a grid.
//!
//! A partition is a *step* of its asset's time axis in a *lane*, which is one of the asset's keys.
//! Both count from 0. An asset without a time axis has one step, and one without keys has one lane.
//! Instants are seconds since the Unix epoch.

mod counting;
mod time_unit;
mod timeline_axis;

pub use self::counting::CellRanges;
pub use self::counting::StatusCounter;
pub use self::counting::status_grid;
pub use self::time_unit::HOUR;
pub use self::time_unit::TimeUnit;
pub use self::time_unit::format_instant;
pub use self::time_unit::shortest_partition_seconds;
pub use self::timeline_axis::TimelineAxis;
pub use self::timeline_axis::enclosing_window;
pub use self::timeline_axis::most_columns;
pub use self::timeline_axis::window_of;
