//! What the people who run a server watch: liveness, readiness, metrics and a log line for each request.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use axum::extract::{Request, State};
use axum::http::{StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};

use super::Site;

pub const LIVE_PATH: &str = "/healthz";
pub const READY_PATH: &str = "/healthz/ready";

const READY_TIMEOUT: Duration = Duration::from_secs(2);

/// Counts what this server has answered since it started.
#[derive(Default)]
pub struct Traffic {
    /// How many responses had a 2xx, 3xx, 4xx and 5xx status.
    responses: [AtomicU64; 4],
    /// The time that all responses took to begin, added up.
    response_micros: AtomicU64,
    /// Each open event stream holds a clone of this, so its reference count is the number of streams.
    pub streams: Arc<()>,
}

/// The middleware that counts and logs each request.
pub async fn record_request(
    State(site): State<Arc<Site>>,
    request: Request,
    next: Next,
) -> Response {
    let method = request.method().clone();
    let path = request.uri().path().to_owned();
    let started = Instant::now();
    let response = next.run(request).await;
    let (status, took) = (response.status().as_u16(), started.elapsed());
    site.traffic.responses[usize::from(status / 100).clamp(2, 5) - 2]
        .fetch_add(1, Ordering::Relaxed);
    site.traffic.response_micros.fetch_add(took.as_micros() as u64, Ordering::Relaxed);
    tracing::debug!(%method, path, status, seconds = took.as_secs_f64(), "request");
    response
}

/// The server is ready when it can read its store.
pub async fn readiness(State(site): State<Arc<Site>>) -> (StatusCode, &'static str) {
    let read_store = async { site.service.store().read().await?.counters().await };
    match tokio::time::timeout(READY_TIMEOUT, read_store).await {
        Ok(Ok(_)) => (StatusCode::OK, "ready\n"),
        _ => (StatusCode::SERVICE_UNAVAILABLE, "the store cannot be read\n"),
    }
}

/// The project's metrics and this server's own, in Prometheus' text format.
pub async fn metrics(State(site): State<Arc<Site>>) -> Response {
    let mut metrics = match site.service.metrics().await {
        Ok(metrics) => metrics,
        Err(error) => return site.refuse_with("/metrics", &error),
    };
    let read = |count: &AtomicU64| count.load(Ordering::Relaxed) as f64;
    let responses = (2..)
        .zip(&site.traffic.responses)
        .map(|(class, count)| (format!("status=\"{class}xx\""), read(count)));
    metrics.add("http_responses_total", "Responses of this server.", responses);
    metrics.add_unlabelled(
        "http_response_seconds_total",
        "The time that they took to begin.",
        read(&site.traffic.response_micros) / 1e6,
    );
    metrics.add_unlabelled(
        "event_streams",
        "Pages that follow this server live.",
        (Arc::strong_count(&site.traffic.streams) - 1) as f64,
    );
    ([(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], metrics.0)
        .into_response()
}
