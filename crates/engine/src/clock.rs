//! This machine's clock, which the rules never read for themselves.

pub fn now_millis() -> i64 {
    jiff::Timestamp::now().as_millisecond()
}
