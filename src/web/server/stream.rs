//! Tells open pages when to fetch again.

use std::convert::Infallible;
use std::time::Duration;

use axum::response::IntoResponse;
use axum::response::sse::{Event, Sse};
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

/// The first change is told at once, and those that follow it no more often than this.
const THROTTLE: Duration = Duration::from_millis(200);
/// An event goes out this often anyway, which refreshes clocks and mends a missed fetch.
const HEARTBEAT: Duration = Duration::from_secs(15);
const RECONNECT_AFTER: Duration = Duration::from_millis(500);

pub fn events(
    changes: watch::Receiver<u64>,
    mut stopping: watch::Receiver<bool>,
) -> impl IntoResponse {
    // The first event is immediate, for whatever changed while the page was not listening.
    let events = futures_util::stream::unfold((changes, true), async |(mut changes, is_first)| {
        if !is_first {
            sleep(THROTTLE).await;
            timeout(HEARTBEAT, changes.changed()).await.unwrap_or(Ok(())).ok()?;
        }
        let event =
            Event::default().retry(RECONNECT_AFTER).data(changes.borrow_and_update().to_string());
        Some((Ok::<_, Infallible>(event), (changes, false)))
    });
    let stopped = async move { drop(stopping.wait_for(|stopping| *stopping).await) };
    Sse::new(futures_util::StreamExt::take_until(events, stopped))
}
