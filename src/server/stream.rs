//! Tells open pages when to fetch again.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::State;
use axum::http::request::Parts;
use axum::response::IntoResponse;
use axum::response::sse::{Event, Sse};
use tokio::time::{sleep, timeout};

use super::Site;
use super::client::Client;
use super::listen::until_stopping;
use crate::wire::{Error, ErrorKind};

/// The first change is told at once, and those that follow it no more often than this.
const THROTTLE: Duration = Duration::from_millis(200);
/// An event goes out this often anyway, which refreshes clocks and mends a missed fetch.
const HEARTBEAT: Duration = Duration::from_secs(15);
const RECONNECT_AFTER: Duration = Duration::from_millis(500);
/// How soon a stream ends once its caller's access has.
const RECHECK_AFTER: Duration = Duration::from_secs(1);

pub async fn events(State(site): State<Arc<Site>>, request: Parts) -> impl IntoResponse {
    let changes = site.service.changes();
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
    let (client, counted) = (Client::of(&request), site.traffic.streams.clone());
    let ended = async move {
        tokio::select! {
            () = until_stopping(site.stopping.clone()) => {}
            () = until_shut_out(&site, &client) => {}
        }
        drop(counted);
    };
    Sse::new(futures_util::StreamExt::take_until(events, ended))
}

/// Access changes only with an entry in the audit trail, or with the configuration. One look for all
/// the streams spares each of them a query for every run that ends.
pub async fn follow_audit_trail(site: &Site) -> Infallible {
    let mut changes = site.service.changes();
    loop {
        if let Ok(events) = site.service.events(None, 1).await {
            let latest = events.first().map(|event| event.id);
            site.last_event.send_if_modified(|seen| std::mem::replace(seen, latest) != latest);
        }
        sleep(RECHECK_AFTER).await;
        timeout(HEARTBEAT, changes.changed()).await.ok();
    }
}

/// A store that fails ends nothing: the events hold no data, and every fetch is checked.
async fn until_shut_out(site: &Site, client: &Client) {
    let mut changes = site.last_event.subscribe();
    loop {
        match async {
            site.identify(client, site.is_open(&site.service.config().server).await?).await
        }
        .await
        {
            Ok(None) | Err(Error { kind: ErrorKind::Forbidden, .. }) => return,
            _ => drop(timeout(HEARTBEAT, changes.changed()).await),
        }
    }
}
