//! Waiting for a condition, which is what a test does instead of sleeping or looking once.

use std::time::{Duration, Instant};

/// How long any one wait may take. It only turns a hang into a failure, so it is far above what a
/// busy machine needs. It must stay below the `sleep 600` that tests use as a command that never
/// ends, or a test could pass because that command ended by itself.
pub const HANG_LIMIT: Duration = Duration::from_secs(300);

const SHORTEST_PAUSE: Duration = Duration::from_millis(20);
const LONGEST_PAUSE: Duration = Duration::from_millis(500);

/// Waits until `holds` returns true. `what` completes the message "gave up waiting until ...".
#[track_caller]
pub fn until(what: &str, mut holds: impl FnMut() -> bool) {
    until_some(what, || holds().then_some(()));
}

/// Waits until `look` finds something, and returns that.
#[track_caller]
pub fn until_some<T>(what: &str, mut look: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + HANG_LIMIT;
    loop {
        let look_began = Instant::now();
        if let Some(found) = look() {
            return found;
        }
        assert!(look_began < deadline, "gave up waiting until {what}");
        // Many looks start a program. Pausing for as long as the look took leaves the processor to
        // the work that is being waited for.
        std::thread::sleep(look_began.elapsed().clamp(SHORTEST_PAUSE, LONGEST_PAUSE));
    }
}
