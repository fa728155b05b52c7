//! What operators watch: liveness, readiness, metrics and a line for each request.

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

const READY_WAIT: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct Traffic {
    /// By the first digit of their status, from 2.
    responses: [AtomicU64; 4],
    micros: AtomicU64,
    /// Each open event stream holds a clone.
    pub streams: Arc<()>,
}

pub async fn observe(State(site): State<Arc<Site>>, request: Request, next: Next) -> Response {
    let (method, path, started) =
        (request.method().clone(), request.uri().path().to_owned(), Instant::now());
    let response = next.run(request).await;
    let (status, took) = (response.status().as_u16(), started.elapsed());
    site.traffic.responses[usize::from(status / 100).clamp(2, 5) - 2]
        .fetch_add(1, Ordering::Relaxed);
    site.traffic.micros.fetch_add(took.as_micros() as u64, Ordering::Relaxed);
    tracing::debug!(%method, path, status, seconds = took.as_secs_f64(), "request");
    response
}

pub async fn readiness(State(site): State<Arc<Site>>) -> (StatusCode, &'static str) {
    let look = async { site.service.store().read().await?.counters().await };
    match tokio::time::timeout(READY_WAIT, look).await {
        Ok(Ok(_)) => (StatusCode::OK, "ready\n"),
        _ => (StatusCode::SERVICE_UNAVAILABLE, "the store cannot be read\n"),
    }
}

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
    metrics.add_one(
        "http_response_seconds_total",
        "The time that they took to begin.",
        read(&site.traffic.micros) / 1e6,
    );
    metrics.add_one(
        "event_streams",
        "Pages that follow this server live.",
        (Arc::strong_count(&site.traffic.streams) - 1) as f64,
    );
    ([(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], metrics.0)
        .into_response()
}
