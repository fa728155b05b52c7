//! The HTTP server: pages, server functions, the API, the event stream and the embedded files.

mod access;
mod answer;
mod capacity;
mod client;
mod downloads;
mod files;
mod guard;
mod health;
mod listen;
mod refusal;
mod sign_in;
mod stream;
mod throttle;

use std::io;
use std::sync::Arc;

use axum::Router;
use axum::middleware::{from_fn, from_fn_with_state};
use axum::routing::{get, post};
use leptos::nonce::use_nonce;
use leptos::prelude::*;
use leptos_axum::{LeptosRoutes, generate_route_list, render_app_async_with_context};
use leptos_meta::MetaTags;
use tokio::net::TcpListener;
use tokio::sync::watch;
use tower_http::compression::CompressionLayer;
use tower_http::compression::predicate::{DefaultPredicate, NotForContentType, Predicate};
use tower_http::csrf::CsrfLayer;

pub use self::answer::{act, answer, caller, redirect_plain_form, set_status};
use super::app::App;
use super::events::EVENTS_PATH;
use crate::service::Service;
use crate::wire::views::paths;

/// What the requests of one server share.
struct Site {
    service: Service,
    is_on_loopback: bool,
    stopping: watch::Receiver<bool>,
    last_event: watch::Sender<Option<i64>>,
    throttle: throttle::Throttle,
    capacity: capacity::Capacity,
    traffic: health::Traffic,
}

impl Site {
    fn new(service: Service, is_on_loopback: bool, stopping: watch::Receiver<bool>) -> Arc<Self> {
        let (last_event, throttle, capacity, traffic) = Default::default();
        Arc::new(Self {
            service,
            is_on_loopback,
            stopping,
            last_event,
            throttle,
            capacity,
            traffic,
        })
    }
}

/// Serves until `shutdown` resolves.
pub async fn serve(
    service: Service,
    listener: TcpListener,
    shutdown: impl Future<Output = ()>,
) -> io::Result<()> {
    let (stop, stopping) = watch::channel(false);
    let site = Site::new(service, listener.local_addr()?.ip().is_loopback(), stopping.clone());
    let stop = async {
        tokio::select! {
            () = shutdown => {}
            never = stream::follow_audit_trail(&site) => match never {},
        }
        stop.send_replace(true);
    };
    tokio::join!(listen::serve(listener, router(site.clone()), stopping), stop);
    Ok(())
}

fn router(site: Arc<Site>) -> Router {
    let options =
        LeptosOptions::builder().output_name("infill").site_pkg_dir(files::BUNDLE_DIR).build();
    let context = {
        let service = site.service.clone();
        move || provide_context(service.clone())
    };
    let page = {
        let options = options.clone();
        move || document(options.clone())
    };
    let own = Router::new()
        .route(health::LIVE_PATH, get(async || "ok\n"))
        .route(health::READY_PATH, get(health::readiness))
        .route("/metrics", get(health::metrics))
        .route(paths::SIGN_IN, get(sign_in::page).post(sign_in::sign_in))
        .route(paths::SIGN_OUT, post(sign_in::sign_out))
        .route(EVENTS_PATH, get(stream::events))
        .route("/runs/{id}/log", get(downloads::log))
        .route(paths::ACTIVITY_CSV, get(downloads::activity_csv))
        .route(paths::ACTIVITY_JSON, get(downloads::activity_json));
    let compression = DefaultPredicate::new().and(NotForContentType::const_new(files::WASM_TYPE));
    // A request meets the layers from the last to the first.
    own.with_state(site.clone())
        .merge(files::routes())
        .merge(crate::api::router(site.service.clone()))
        .leptos_routes_with_context(
            &options,
            generate_route_list(App),
            context.clone(),
            page.clone(),
        )
        .fallback(render_app_async_with_context(context, page))
        .layer(from_fn_with_state(site.clone(), capacity::admit))
        .layer(from_fn_with_state(site.clone(), access::check))
        .layer(CsrfLayer::new())
        .layer(from_fn(refusal::word_for_the_api))
        .layer(CompressionLayer::new().compress_when(compression))
        .layer(from_fn(guard::harden))
        .layer(from_fn_with_state(site, health::observe))
        .with_state(options)
}

fn document(options: LeptosOptions) -> impl IntoView {
    guard::allow_only_own_scripts(use_nonce().as_deref().unwrap_or_default());
    view! {
        <!DOCTYPE html>
        <html lang="en">
            <head>
                {head()}
                {files::HAS_BUNDLE.then(|| view! { <HydrationScripts options /> })}
                <MetaTags />
            </head>
            <body>
                <App />
            </body>
        </html>
    }
}

fn head() -> impl IntoView {
    view! {
        <meta charset="utf-8" />
        <meta name="viewport" content="width=device-width, initial-scale=1" />
        <link rel="icon" href=files::ICON_PATH />
        <link rel="stylesheet" href=format!("/{}/infill.css", files::BUNDLE_DIR) />
    }
}

#[cfg(test)]
mod tests;
