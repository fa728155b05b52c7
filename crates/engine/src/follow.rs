//! Keeps a long-lived process in step with the store, the configuration and the clock.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::{Duration, Instant};

use infill_store::Hints;
use infill_wire::words;
use tokio::time::{sleep, timeout};

use super::{FaultLog, Project};

/// For a hint that was lost, an edit, or a partition that time has brought.
const POLL_EVERY: Duration = Duration::from_secs(1);
/// While something may be about to happen of which there will be no hint.
const ALERT_POLL_EVERY: Duration = Duration::from_millis(100);

/// Lets one look serve a burst of hints.
const SHORTEST_PAUSE: Duration = Duration::from_millis(50);
/// SQLite's hint comes as a commit begins to be flushed.
const FLUSH: Duration = Duration::from_millis(5);

const CLOCK_JUMP_MILLIS: i64 = 5_000;

impl Project {
    /// Goes on for as long as it is awaited.
    pub async fn follow(self: &Arc<Self>) -> Infallible {
        tokio::select! {
            never = self.follow_store() => never,
            never = self.follow_leases() => never,
            never = self.follow_key_commands() => never,
            never = report_clock_jumps() => never,
        }
    }

    async fn follow_store(self: &Arc<Self>) -> Infallible {
        let (mut faults, mut hints) = (FaultLog::default(), self.store.hints());
        let mut alert_until = Instant::now();
        loop {
            faults.note(self.read(&|_| Ok(Vec::new())).await.map(drop));
            sleep(SHORTEST_PAUSE).await;
            let is_alert =
                matches!(hints, Hints::None) || Instant::now() < alert_until || self.is_reloading();
            let pause = if is_alert { ALERT_POLL_EVERY } else { POLL_EVERY };
            if timeout(pause - SHORTEST_PAUSE, hints.next()).await.is_ok()
                && !self.store.is_remote()
            {
                alert_until = Instant::now() + POLL_EVERY;
                sleep(FLUSH).await;
            }
        }
    }

    async fn follow_leases(self: &Arc<Self>) -> Infallible {
        loop {
            // A store that fails is reported by the polling beside this.
            self.record_lost_workers().await.ok();
            let has_runs = self.glance(|mirror| !mirror.board.runs.is_empty()).await;
            sleep(match (has_runs, self.store.is_remote()) {
                (true, false) => ALERT_POLL_EVERY,
                (false, false) => POLL_EVERY,
                (_, true) => POLL_EVERY / 2,
            })
            .await;
        }
    }
}

async fn report_clock_jumps() -> Infallible {
    let started = Instant::now();
    let wall_at_start = || crate::clock::now_millis() - started.elapsed().as_millis() as i64;
    let mut last_reading = wall_at_start();
    loop {
        sleep(Duration::from_secs(1)).await;
        let reading = wall_at_start();
        let jump = reading - std::mem::replace(&mut last_reading, reading);
        if jump.abs() > CLOCK_JUMP_MILLIS {
            let by = words::duration(jump.abs() as f64 / 1000.0);
            let way = if jump < 0 { "back" } else { "forward" };
            tracing::warn!(
                "the clock jumped {way} by {by}; leases and statuses do not go by it, so work goes on"
            );
        }
    }
}
