//! Reads this machine's clock. The rules in the core crate never do, and are given the time
//! instead.

use infill_core::time::UnixMillis;

/// The time on the wall clock, which may jump in either direction.
pub fn now_millis() -> UnixMillis {
    UnixMillis(jiff::Timestamp::now().as_millisecond())
}
