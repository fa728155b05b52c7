//! Files of any length, read from the store only as fast as the client takes them.

use std::sync::Arc;

use axum::body::Body;
use axum::extract::{Path, State};
use axum::http::header::{CONTENT_DISPOSITION, CONTENT_TYPE};
use axum::response::{IntoResponse, Response};
use futures_util::stream::try_unfold;

use super::Site;
use crate::service::audit;
use crate::wire::{Event, Result, paths};

const EVENTS_AT_ONCE: u32 = 200;

pub async fn log(State(site): State<Arc<Site>>, Path(id): Path<String>) -> Response {
    let id = match async { site.service.run(paths::parse_id("run", &id)?).await }.await {
        Ok(run) => run.id,
        Err(error) => return site.refuse_with("", &error),
    };
    download(&format!("run-{id}.log"), "text/plain; charset=utf-8", 0, move |from| {
        let site = site.clone();
        async move {
            let log = site.service.log(id, from).await?;
            Ok((log.text, log.has_more.then_some(log.next)))
        }
    })
}

pub async fn activity_csv(State(site): State<Arc<Site>>) -> Response {
    activity(site, "activity.csv", "text/csv; charset=utf-8", |events, is_first, _| {
        format!("{}{}", if is_first { audit::CSV_HEADER } else { "" }, audit::csv_rows(events))
    })
}

pub async fn activity_json(State(site): State<Arc<Site>>) -> Response {
    activity(site, "activity.json", "application/json", |events, is_first, is_last| {
        let lines: Vec<String> =
            events.iter().map(|event| serde_json::json!(event).to_string()).collect();
        format!(
            "{}\n{}{}",
            if is_first { '[' } else { ',' },
            lines.join(",\n"),
            if is_last { "\n]\n" } else { "" }
        )
    })
}

/// `write` is told whether its events are the first, and the last.
fn activity(
    site: Arc<Site>,
    name: &str,
    kind: &str,
    write: fn(&[Event], bool, bool) -> String,
) -> Response {
    download(name, kind, None, move |before: Option<i64>| {
        let site = site.clone();
        async move {
            let mut events = site.service.events(before, EVENTS_AT_ONCE + 1).await?;
            let is_last = events.len() <= EVENTS_AT_ONCE as usize;
            events.truncate(EVENTS_AT_ONCE as usize);
            let next = events.last().filter(|_| !is_last).map(|event| Some(event.id));
            Ok((write(&events, before.is_none(), is_last), next))
        }
    })
}

/// `piece` gives the text at a cursor, and the next cursor. If it fails the download breaks off.
fn download<Cursor, Pending>(
    name: &str,
    kind: &str,
    first: Cursor,
    piece: impl Fn(Cursor) -> Pending + Send + 'static,
) -> Response
where
    Cursor: Send + 'static,
    Pending: Future<Output = Result<(String, Option<Cursor>)>> + Send + 'static,
{
    let pieces = try_unfold(Some(first), move |cursor| {
        let pending = cursor.map(&piece);
        async move { futures_util::future::OptionFuture::from(pending).await.transpose() }
    });
    let disposition = format!("attachment; filename=\"{name}\"");
    (
        [(CONTENT_TYPE, kind.to_owned()), (CONTENT_DISPOSITION, disposition)],
        Body::from_stream(pieces),
    )
        .into_response()
}
