//! The HTTP server: who may do what, limits on requests, the REST API, the event stream and downloads.
//!
//! It knows no page of the dashboard, and serves whichever [`Pages`] it is handed. The crate is internal
//! to infill, and its interface may change in any release.

mod access;
mod api;
mod capacity;
mod client;
mod downloads;
mod event_stream;
mod health;
mod identity;
mod listen;
mod pages;
mod refusal;
mod security_headers;
mod sign_in;

mod throttle;

use std::io;
use std::sync::Arc;

use axum::Router;
use axum::middleware::{from_fn, from_fn_with_state};
use axum::routing::{get, post};
use infill_engine::service::Service;
use infill_wire::{EventId, paths};
use tokio::net::TcpListener;
use tokio::sync::watch;
use tower_http::compression::CompressionLayer;
use tower_http::compression::predicate::{DefaultPredicate, NotForContentType, Predicate};
use tower_http::csrf::CsrfLayer;

pub use self::access::not_an_operator;
pub use self::pages::Pages;
pub use self::security_headers::page_security_policy;
pub use crate::api::{Visitor, status_of};

/// What the requests of one server share.
pub struct Site {
    service: Service,
    pages: Pages,
    is_on_loopback: bool,
    /// Turns true when the server is shutting down.
    stopping: watch::Receiver<bool>,
    /// The latest entry of the audit trail. Event streams check their caller's access when it moves.
    last_event: watch::Sender<Option<EventId>>,
    throttle: throttle::Throttle,
    capacity: capacity::Capacity,
    traffic: health::Traffic,
}

/// Serves until `shutdown` resolves.
pub async fn serve(
    service: Service,
    pages: Pages,
    listener: TcpListener,
    shutdown: impl Future<Output = ()>,
) -> io::Result<()> {
    let (stop, stopping) = watch::channel(false);
    let is_on_loopback = listener.local_addr()?.ip().is_loopback();
    let site = Site::new(service, pages, is_on_loopback, stopping.clone());
    let wait_for_shutdown = async {
        tokio::select! {
            () = shutdown => {}
            never = event_stream::follow_audit_trail(&site) => match never {},
        }
        stop.send_replace(true);
    };
    tokio::join!(listen::serve(listener, site.clone().router(), stopping), wait_for_shutdown);
    Ok(())
}

impl Site {
    /// Event streams end when `stopping` turns true.
    pub fn new(
        service: Service,
        pages: Pages,
        is_on_loopback: bool,
        stopping: watch::Receiver<bool>,
    ) -> Arc<Self> {
        let (last_event, throttle, capacity, traffic) = Default::default();
        Arc::new(Self {
            service,
            pages,
            is_on_loopback,
            stopping,
            last_event,
            throttle,
            capacity,
            traffic,
        })
    }

    /// Every route of the server, of the API and of the pages, behind the checks that guard them.
    pub fn router(self: Arc<Self>) -> Router {
        let own_routes = Router::new()
            .route(health::LIVE_PATH, get(async || "ok\n"))
            .route(health::READY_PATH, get(health::readiness))
            .route("/metrics", get(health::metrics))
            .route(paths::SIGN_IN, get(sign_in::page).post(sign_in::sign_in))
            .route(paths::SIGN_OUT, post(sign_in::sign_out))
            .route(paths::EVENTS, get(event_stream::events))
            .route(&paths::run_log("{id}"), get(downloads::log))
            .route(paths::ACTIVITY_CSV, get(downloads::activity_csv))
            .route(paths::ACTIVITY_JSON, get(downloads::activity_json));
        let [not_wasm, not_fonts] =
            self.pages.uncompressed_media_types.map(NotForContentType::const_new);
        let compression = DefaultPredicate::new().and(not_wasm).and(not_fonts);
        // A request meets the layers from the last to the first.
        own_routes
            .with_state(self.clone())
            .merge(crate::api::router(self.service.clone()))
            .merge(self.pages.router.clone())
            .layer(from_fn_with_state(self.clone(), capacity::admit))
            .layer(from_fn_with_state(self.clone(), access::check))
            .layer(CsrfLayer::new())
            .layer(from_fn(refusal::rewrite_api_refusals))
            .layer(CompressionLayer::new().compress_when(compression))
            .layer(from_fn(security_headers::add))
            .layer(from_fn_with_state(self, health::record_request))
    }
}
