//! This machine's clock, which the rules never read for themselves.

use infill_core::time::UnixMillis;

pub fn now_millis() -> UnixMillis {
    UnixMillis(jiff::Timestamp::now().as_millisecond())
}
