//! Bounds the memory that requests take, however many there are and however slowly they come.

use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, HttpBody};
use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::middleware::Next;
use axum::response::Response;
use futures_util::StreamExt;
use tokio::sync::Semaphore;
use tokio::time::timeout;

use super::Site;
use crate::api::Visitor;

const MOST_REQUEST_BYTES: usize = 1_000_000;
/// All that someone who has not signed in can have a reason to send.
const MOST_STRANGER_BYTES: usize = 16_000;
const MOST_BYTES_HELD: usize = 32_000_000;
const MOST_AT_WORK: usize = 16;
const BODY_WAIT: Duration = Duration::from_secs(30);
const DISCARD_WAIT: Duration = Duration::from_millis(300);

pub struct Capacity {
    bytes: Arc<Semaphore>,
    turns: Arc<Semaphore>,
}

impl Default for Capacity {
    fn default() -> Self {
        Self {
            bytes: Arc::new(Semaphore::new(MOST_BYTES_HELD)),
            turns: Arc::new(Semaphore::new(MOST_AT_WORK)),
        }
    }
}

/// A stranger takes no share of what those who have signed in need, and a health check waits for nobody.
pub async fn admit(State(site): State<Arc<Site>>, request: Request, next: Next) -> Response {
    let (parts, body) = request.into_parts();
    let is_known = parts.extensions.get::<Visitor>().is_some();
    let most = if is_known { MOST_REQUEST_BYTES } else { MOST_STRANGER_BYTES };
    let too_large = || {
        let limit = if is_known { "1 MB per request" } else { "16 KB before signing in" };
        site.refuse(
            parts.uri.path(),
            StatusCode::PAYLOAD_TOO_LARGE,
            &format!("The limit is {limit}."),
        )
    };
    let size = body.size_hint().exact().map_or(most, |size| size.try_into().unwrap_or(usize::MAX));
    if size > most {
        discard(body).await;
        return too_large();
    }
    // A small body is bounded by the number of connections, and never queues behind large ones.
    let share = if size > MOST_STRANGER_BYTES { size as u32 } else { 0 };
    let room = site.capacity.bytes.clone().acquire_many_owned(share).await;
    let body = match timeout(BODY_WAIT, axum::body::to_bytes(body, most)).await {
        Ok(Ok(body)) => body,
        Ok(Err(_)) => return too_large(),
        Err(_) => {
            return site.refuse(
                parts.uri.path(),
                StatusCode::REQUEST_TIMEOUT,
                "The request took over 30 s to arrive.",
            );
        }
    };
    let turn = site.capacity.turns.clone().acquire_many_owned(is_known.into()).await;
    let path = parts.uri.path().to_owned();
    // A client that hangs up would otherwise drop its request midway, and a page panics when its
    // state is dropped under the tasks that are still rendering it.
    let finished = tokio::spawn(async move {
        let _held = (room, turn);
        next.run(Request::from_parts(parts, body.into())).await
    });
    finished.await.unwrap_or_else(|_| {
        site.refuse(&path, StatusCode::INTERNAL_SERVER_ERROR, "The server failed; see its log.")
    })
}

/// A client that is cut off while it sends may never read why.
async fn discard(body: Body) {
    let rest = body.into_data_stream().take_while(|piece| std::future::ready(piece.is_ok()));
    timeout(DISCARD_WAIT, rest.count()).await.ok();
}
