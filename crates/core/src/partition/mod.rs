//! Which partitions an asset has, how sets of them are held, and how people select them.
//!
//! An asset's partitions form a matrix, its [`PartitionSpace`]. One axis is time and the other is a
//! list of keys, and either may be absent. In memory, a [`Partition`] is an index on each:
//!
//! - Its **step** is its index in time. Step 0 is the asset's first window.
//! - Its **lane** is the index of its key in the asset's list of keys.
//!
//! ```text
//!                 step 0           step 1           step 2
//! lane 0 (EWR)    2013-01-01|EWR   2013-01-02|EWR   2013-01-03|EWR
//! lane 1 (JFK)    2013-01-01|JFK   2013-01-02|JFK   2013-01-03|JFK
//! ```
//!
//! An asset without time has only step 0, and one without keys has only lane 0. A [`Span`] is a
//! range of steps in one lane, and a [`PartitionSet`] is held as spans, so ten years of one key
//! cost as little as one day.
//!
//! Lanes and steps change their meaning when someone edits an asset's `start` or `keys`. So the
//! store never keeps them: it keeps a [`StoredSpan`], which has the key's name and real instants.
//!
//! Time is built in layers. A [`Period`] says how often a partition starts, `ticks` numbers those
//! moments on a wall clock, a [`Calendar`] places them in a time zone, and a [`TimeAxis`] is the
//! part of a calendar that one asset uses.
//!
//! Not every cell of the matrix exists. A key may have a [`Lifetime`], and old steps may have expired,
//! which each leave one range of steps in a lane. Days that a named calendar leaves out ([`OpenDays`])
//! get no step at all. If they had one, every weekend would cut a span in two, and ten years of 5,000
//! keys would take millions of spans.

mod axis;
mod calendar;
mod date;
mod keys;
mod open_days;
mod period;
pub mod selection;
mod set;
mod space;
mod spoken;
mod ticks;

pub use axis::{StoredAxis, TimeAxis, Window};
pub use calendar::{Calendar, Calendars};
pub use date::TypedTime;
pub use keys::{KeyAxis, Lifetime, MAX_NAMED_AXES};
pub use open_days::OpenDays;
pub use period::Period;
pub use selection::quote_key;
pub use set::{Partition, PartitionMap, PartitionSet, Span, shared_steps};
pub use space::{PartitionSpace, StoredSpan};
pub use spoken::spoken_window;

/// The most partitions that one asset may have.
pub const MAX_PARTITIONS: u64 = 10_000_000;
/// The most keys that one asset may have.
pub const MAX_KEYS: usize = 100_000;

#[cfg(test)]
mod tests;
