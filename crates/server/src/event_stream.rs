//! The stream of server-sent events that tells an open page when to fetch its data again. The events
//! hold no data themselves.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::State;
use axum::http::request::Parts;
use axum::response::IntoResponse;
use axum::response::sse::{Event, Sse};
use infill_wire::{Error, ErrorKind};
use tokio::time::{sleep, timeout};

use super::Site;
use super::client::Client;
use super::listen::until_stopping;

/// The first change is sent at once, and those that follow it no more often than this.
const MIN_EVENT_INTERVAL: Duration = Duration::from_millis(200);
/// An event goes out this often even when nothing has changed. That refreshes the times shown on a
/// page, and makes up for a fetch that failed.
const HEARTBEAT: Duration = Duration::from_secs(15);
const RECONNECT_AFTER: Duration = Duration::from_millis(500);
/// A stream ends within about this long after its caller has lost access.
const ACCESS_CHECK_INTERVAL: Duration = Duration::from_secs(1);

pub async fn events(State(site): State<Arc<Site>>, request: Parts) -> impl IntoResponse {
    let changes = site.service.changes();
    // The first event is sent at once, because things may have changed before the page began to listen.
    let events = futures_util::stream::unfold((changes, true), async |(mut changes, is_first)| {
        if !is_first {
            sleep(MIN_EVENT_INTERVAL).await;
            timeout(HEARTBEAT, changes.changed()).await.unwrap_or(Ok(())).ok()?;
        }
        let event =
            Event::default().retry(RECONNECT_AFTER).data(changes.borrow_and_update().to_string());
        Some((Ok::<_, Infallible>(event), (changes, false)))
    });
    let (client, stream_counter) = (Client::of(&request), site.traffic.streams.clone());
    let ended = async move {
        tokio::select! {
            () = until_stopping(site.stopping.clone()) => {}
            () = until_access_is_lost(&site, &client) => {}
        }
        drop(stream_counter);
    };
    Sse::new(futures_util::StreamExt::take_until(events, ended))
}

/// Keeps `Site::last_event` current. Apart from an edit of the configuration, access changes only with an
/// entry in the audit trail. So one query here spares every stream a check each time that a run ends.
pub async fn follow_audit_trail(site: &Site) -> Infallible {
    let mut changes = site.service.changes();
    loop {
        if let Ok(events) = site.service.events(None, 1).await {
            let latest = events.first().map(|event| event.id);
            site.last_event.send_if_modified(|seen| std::mem::replace(seen, latest) != latest);
        }
        sleep(ACCESS_CHECK_INTERVAL).await;
        timeout(HEARTBEAT, changes.changed()).await.ok();
    }
}

/// A failure of the store does not count as lost access. That is safe, because the events hold no data
/// and each fetch that they cause is checked by itself.
async fn until_access_is_lost(site: &Site, client: &Client) {
    let mut changes = site.last_event.subscribe();
    loop {
        let identify = async {
            let is_open = site.is_open(&site.service.config().server).await?;
            site.identify(client, is_open).await
        };
        match identify.await {
            Ok(None) | Err(Error { kind: ErrorKind::Forbidden, .. }) => return,
            _ => drop(timeout(HEARTBEAT, changes.changed()).await),
        }
    }
}
