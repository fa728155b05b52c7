//! Bounds the memory that requests take, however many there are and however slowly they come.

use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, HttpBody};
use axum::extract::{Request, State};
use axum::http::request::Parts;
use axum::http::{Method, StatusCode};
use axum::middleware::Next;
use axum::response::Response;
use futures_util::StreamExt;
use tokio::sync::Semaphore;
use tokio::time::timeout;

use super::Site;
use crate::api::{PATHS_WITH_MANIFESTS, Visitor};

const MAX_HEAD_BYTES: usize = 64 * 1024;
const MAX_REQUEST_BYTES: usize = 1_000_000;
const MAX_BYTES_WITH_MANIFESTS: usize = 16_000_000;
/// Someone who has not signed in has no reason to send more than the sign-in form.
const MAX_ANONYMOUS_REQUEST_BYTES: usize = 16_000;
/// The bodies of all the requests that are in memory at once add up to no more than this.
const MAX_BYTES_IN_MEMORY: usize = 32_000_000;
const MAX_CONCURRENT_REQUESTS: usize = 16;
const BODY_TIMEOUT: Duration = Duration::from_secs(30);
const DISCARD_TIMEOUT: Duration = Duration::from_millis(300);

/// What requests queue for before they are handled.
pub struct Capacity {
    /// A permit for each byte of body that may be in memory.
    body_bytes: Arc<Semaphore>,
    /// A permit for each request that may be handled at once.
    handler_slots: Arc<Semaphore>,
}

impl Default for Capacity {
    fn default() -> Self {
        Self {
            body_bytes: Arc::new(Semaphore::new(MAX_BYTES_IN_MEMORY)),
            handler_slots: Arc::new(Semaphore::new(MAX_CONCURRENT_REQUESTS)),
        }
    }
}

/// The middleware that reads a request's whole body within the limits, and then handles the request.
///
/// An anonymous request takes no permit. So a stranger cannot use up what those who have signed in
/// need, and a health check never waits in the queue.
pub async fn admit(State(site): State<Arc<Site>>, request: Request, next: Next) -> Response {
    let (parts, body) = request.into_parts();
    if head_bytes(&parts) > MAX_HEAD_BYTES {
        let message = "The limit is 64 KB for a request's address and headers.";
        return site.refuse(parts.uri.path(), StatusCode::REQUEST_HEADER_FIELDS_TOO_LARGE, message);
    }
    let is_signed_in = parts.extensions.get::<Visitor>().is_some();
    let (max_bytes, limit) = if !is_signed_in {
        (MAX_ANONYMOUS_REQUEST_BYTES, "16 KB before signing in")
    } else if parts.method == Method::POST && PATHS_WITH_MANIFESTS.contains(&parts.uri.path()) {
        (MAX_BYTES_WITH_MANIFESTS, "16 MB per request with a manifest of dbt")
    } else {
        (MAX_REQUEST_BYTES, "1 MB per request")
    };
    let too_large = || {
        site.refuse(
            parts.uri.path(),
            StatusCode::PAYLOAD_TOO_LARGE,
            &format!("The limit is {limit}."),
        )
    };
    let size =
        body.size_hint().exact().map_or(max_bytes, |size| size.try_into().unwrap_or(usize::MAX));
    if size > max_bytes {
        discard(body).await;
        return too_large();
    }
    // The limit on connections already bounds what small bodies take, so they need not queue behind
    // large ones.
    let reserved_bytes = if size > MAX_ANONYMOUS_REQUEST_BYTES { size as u32 } else { 0 };
    let memory_permit = site.capacity.body_bytes.clone().acquire_many_owned(reserved_bytes).await;
    let body = match timeout(BODY_TIMEOUT, axum::body::to_bytes(body, max_bytes)).await {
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
    let handler_permit =
        site.capacity.handler_slots.clone().acquire_many_owned(is_signed_in.into()).await;
    let path = parts.uri.path().to_owned();
    // The request gets a task of its own, so that it is not dropped midway when its client hangs up.
    // A page panics if its state is dropped while other tasks are still rendering it.
    let handled = tokio::spawn(async move {
        let _permits = (memory_permit, handler_permit);
        next.run(Request::from_parts(parts, body.into())).await
    });
    handled.await.unwrap_or_else(|_| {
        site.refuse(&path, StatusCode::INTERNAL_SERVER_ERROR, "The server failed; see its log.")
    })
}

/// The size of a request's address and headers, with a colon, a space and a line break for each header.
fn head_bytes(head: &Parts) -> usize {
    let headers = head.headers.iter().map(|(name, value)| name.as_str().len() + value.len() + 4);
    head.uri.path_and_query().map_or(0, |address| address.as_str().len()) + headers.sum::<usize>()
}

/// Reads and drops a refused body for a moment, because a client that is cut off while it is still
/// sending may never read the refusal.
async fn discard(body: Body) {
    let rest = body.into_data_stream().take_while(|piece| std::future::ready(piece.is_ok()));
    timeout(DISCARD_TIMEOUT, rest.count()).await.ok();
}
