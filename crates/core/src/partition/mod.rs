//! Calendars, keys, windows, range sets and selections. Pure.

mod axis;
mod calendar;

mod date;
mod period;
pub mod selection;
mod set;
mod space;

pub use axis::{TimeAxis, Window};
pub use calendar::{Calendar, Calendars};
pub use date::When;
pub use period::Period;
pub use selection::quote;
pub use set::{Partition, PartitionMap, PartitionSet, Span};
pub use space::{KeyAxis, Space, StoredSpan};

pub const MAX_PARTITIONS: u64 = 10_000_000;
pub const MAX_KEYS: usize = 100_000;

#[cfg(test)]
mod tests;
