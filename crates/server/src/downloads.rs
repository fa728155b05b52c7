//! Downloads of a run's log and of the audit trail. They may be of any length, so they are read from
//! the store only as fast as the client takes them.

use std::sync::Arc;

use axum::body::Body;
use axum::extract::{Path, State};
use axum::http::header::{CONTENT_DISPOSITION, CONTENT_TYPE};
use axum::response::{IntoResponse, Response};
use futures_util::stream::try_unfold;
use infill_engine::service::audit;
use infill_wire::{Event, EventId, Result, paths};

use super::Site;

const EVENTS_PER_PIECE: u32 = 200;

pub async fn log(State(site): State<Arc<Site>>, Path(id): Path<String>) -> Response {
    let find_run = async { site.service.run(paths::parse_id("run", &id)?).await };
    let id = match find_run.await {
        Ok(run) => run.id,
        Err(error) => return site.refuse_with("", &error),
    };
    download(&format!("run-{id}.log"), "text/plain; charset=utf-8", 0, move |from| {
        let site = site.clone();
        async move {
            let log = site.service.log_piece(id, from).await?;
            Ok((log.text, log.has_more.then_some(log.next)))
        }
    })
}

pub async fn activity_csv(State(site): State<Arc<Site>>) -> Response {
    activity(
        site,
        "activity.csv",
        "text/csv; charset=utf-8",
        |EventPiece { events, is_first, .. }| {
            format!("{}{}", if is_first { audit::CSV_HEADER } else { "" }, audit::csv_rows(events))
        },
    )
}

pub async fn activity_json(State(site): State<Arc<Site>>) -> Response {
    activity(
        site,
        "activity.json",
        "application/json",
        |EventPiece { events, is_first, is_last }| {
            let lines: Vec<String> =
                events.iter().map(|event| serde_json::json!(event).to_string()).collect();
            format!(
                "{}\n{}{}",
                if is_first { '[' } else { ',' },
                lines.join(",\n"),
                if is_last { "\n]\n" } else { "" }
            )
        },
    )
}

/// Some consecutive entries of the audit trail, and their place in the download.
struct EventPiece<'a> {
    events: &'a [Event],
    is_first: bool,
    is_last: bool,
}

/// Downloads the audit trail, newest first, with each piece as `write` formats it.
fn activity(
    site: Arc<Site>,
    file_name: &str,
    media_type: &str,
    write: fn(EventPiece) -> String,
) -> Response {
    download(file_name, media_type, None, move |before: Option<EventId>| {
        let site = site.clone();
        async move {
            let mut events = site.service.events(before, EVENTS_PER_PIECE + 1).await?;
            let is_last = events.len() <= EVENTS_PER_PIECE as usize;
            events.truncate(EVENTS_PER_PIECE as usize);
            let next = events.last().filter(|_| !is_last).map(|event| Some(event.id));
            Ok((write(EventPiece { events: &events, is_first: before.is_none(), is_last }), next))
        }
    })
}

/// Streams a file in pieces. `read_piece` gives the text at a cursor, and the next cursor unless that
/// was the end. If it fails, the download breaks off.
fn download<Cursor, Pending>(
    file_name: &str,
    media_type: &str,
    first_cursor: Cursor,
    read_piece: impl Fn(Cursor) -> Pending + Send + 'static,
) -> Response
where
    Cursor: Send + 'static,
    Pending: Future<Output = Result<(String, Option<Cursor>)>> + Send + 'static,
{
    let pieces = try_unfold(Some(first_cursor), move |cursor| {
        let pending = cursor.map(&read_piece);
        async move { futures_util::future::OptionFuture::from(pending).await.transpose() }
    });
    let disposition = format!("attachment; filename=\"{file_name}\"");
    (
        [(CONTENT_TYPE, media_type.to_owned()), (CONTENT_DISPOSITION, disposition)],
        Body::from_stream(pieces),
    )
        .into_response()
}
