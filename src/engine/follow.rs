//! Keeps a long-lived process in step with the store, the configuration and the clock.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::time::sleep;

use super::{FaultLog, Project};
use crate::partition::clock;
use crate::wire::words;

/// How soon this process learns what another has written, when the store gives no hint.
const POLL_EVERY: Duration = Duration::from_millis(100);
const POLL_REMOTE_EVERY: Duration = Duration::from_millis(500);

/// Lets one look serve a burst of hints.
const SHORTEST_PAUSE: Duration = Duration::from_millis(50);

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

    fn poll_every(&self) -> Duration {
        if self.store.is_remote() { POLL_REMOTE_EVERY } else { POLL_EVERY }
    }

    async fn follow_store(self: &Arc<Self>) -> Infallible {
        let (mut faults, mut hints) = (FaultLog::default(), self.store.hints());
        loop {
            faults.note(self.read(&|_| Ok(Vec::new())).await.map(drop));
            sleep(SHORTEST_PAUSE).await;
            tokio::time::timeout(self.poll_every() - SHORTEST_PAUSE, hints.next()).await.ok();
        }
    }

    async fn follow_leases(self: &Arc<Self>) -> Infallible {
        loop {
            // A store that fails is reported by the polling beside this.
            self.record_lost_workers().await.ok();
            sleep(self.poll_every()).await;
        }
    }
}

async fn report_clock_jumps() -> Infallible {
    let started = Instant::now();
    let wall_at_start = || clock::now_millis() - started.elapsed().as_millis() as i64;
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
