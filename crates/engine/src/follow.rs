//! Keeps a long-lived process in step with the store, the configuration and the clock.
//!
//! Every read of the project catches the mirror up and tells subscribers if anything has changed,
//! so following is only a matter of reading at the right moments. The store gives a hint when
//! another process writes, by `NOTIFY` on PostgreSQL and by inotify on SQLite. A hint may be lost,
//! so the process also polls.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::{Duration, Instant};

use infill_store::ChangeListener;
use infill_wire::{Error, words};
use tokio::time::{sleep, timeout};

use crate::FaultLog;
use crate::clock::now_millis;
use crate::mirror::no_assets;
use crate::project::Project;

/// How often to poll for what gives no hint: a write whose hint was lost, an edit of the
/// configuration, or a partition that time has brought.
const POLL_INTERVAL: Duration = Duration::from_secs(1);
/// How often to poll while something that gives no hint may be about to happen.
const FAST_POLL_INTERVAL: Duration = Duration::from_millis(100);

/// The least time between two reads, which lets one read serve a burst of hints.
const SHORTEST_PAUSE: Duration = Duration::from_millis(50);
/// SQLite's hint comes when a commit begins to be flushed, so the read waits this long for it to
/// end.
const SQLITE_FLUSH_DELAY: Duration = Duration::from_millis(5);

/// The wall clock must jump by more than this for a warning to be logged.
const CLOCK_JUMP_MILLIS: i64 = 5_000;

impl Project {
    /// Keeps the mirror current for as long as it is awaited.
    pub async fn follow_changes(self: &Arc<Self>) -> Infallible {
        tokio::select! {
            never = self.follow_store() => never,
            never = self.follow_leases() => never,
            never = self.follow_key_commands() => never,
            never = self.keep_facts_packed() => never,
            never = report_clock_jumps() => never,
        }
    }

    /// Catches the mirror up after each hint, and at intervals.
    async fn follow_store(self: &Arc<Self>) -> Infallible {
        let (mut faults, mut hints) = (FaultLog::default(), self.store.change_listener());
        let mut poll_fast_until = Instant::now();
        loop {
            faults.record(self.read(&no_assets).await.map(drop));
            sleep(SHORTEST_PAUSE).await;
            let should_poll_fast = matches!(hints, ChangeListener::None)
                || Instant::now() < poll_fast_until
                || self.is_reloading();
            let pause = if should_poll_fast { FAST_POLL_INTERVAL } else { POLL_INTERVAL };
            let was_hinted = timeout(pause - SHORTEST_PAUSE, hints.next()).await.is_ok();
            if was_hinted && !self.store.is_remote() {
                // A slow flush may outlast the delay, and no second hint comes when it ends.
                poll_fast_until = Instant::now() + POLL_INTERVAL;
                sleep(SQLITE_FLUSH_DELAY).await;
            }
        }
    }

    /// Returns, with the error to report, once the store's file has been removed or replaced.
    pub async fn until_store_is_gone(&self) -> Error {
        loop {
            if let Err(gone) = self.store.check_is_still_there() {
                return gone;
            }
            sleep(POLL_INTERVAL).await;
        }
    }

    /// Watches for workers that have died, so that their runs can start elsewhere.
    async fn follow_leases(self: &Arc<Self>) -> Infallible {
        loop {
            // If the store is failing, `follow_store` reports it.
            self.record_lost_workers().await.ok();
            let has_runs = self.peek_mirror(|mirror| !mirror.scheduler.runs.is_empty()).await;
            let pause = if self.store.is_remote() {
                POLL_INTERVAL / 2
            } else if has_runs {
                FAST_POLL_INTERVAL
            } else {
                POLL_INTERVAL
            };
            sleep(pause).await;
        }
    }
}

/// Warns when the wall clock jumps, which shows as a shift between it and the monotonic clock.
async fn report_clock_jumps() -> Infallible {
    let started = Instant::now();
    let wall_clock_at_start = || now_millis() - started.elapsed().as_millis() as i64;
    let mut last_reading = wall_clock_at_start();
    loop {
        sleep(Duration::from_secs(1)).await;
        let reading = wall_clock_at_start();
        let jump = reading - std::mem::replace(&mut last_reading, reading);
        if jump.abs() > CLOCK_JUMP_MILLIS {
            let distance = words::duration(jump.abs() as f64 / 1000.0);
            let direction = if jump < 0 { "back" } else { "forward" };
            tracing::warn!(
                "the clock jumped {direction} by {distance}; leases and statuses do not go by it, so work goes on"
            );
        }
    }
}
