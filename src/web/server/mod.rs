//! The HTTP server: pages, server functions, the event stream and the embedded files.

mod answer;
mod files;
mod guard;
mod stream;

use std::io;
use std::time::Duration;

use axum::Router;
use axum::extract::{Path, Request};
use axum::http::{StatusCode, header};
use axum::middleware::{Next, from_fn};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::serve::ListenerExt;
use leptos::nonce::use_nonce;
use leptos::prelude::*;
use leptos_axum::{LeptosRoutes, generate_route_list, render_app_async_with_context};
use leptos_meta::MetaTags;
use tokio::net::TcpListener;
use tokio::sync::watch;
use tower_http::compression::CompressionLayer;
use tower_http::compression::predicate::{DefaultPredicate, NotForContentType, Predicate};
use tower_http::csrf::CsrfLayer;

pub use self::answer::{answer, redirect_plain_form, set_status};
use super::app::App;
use super::events::EVENTS_PATH;
use crate::service::{Service, views};

/// How long requests in flight may hold up a shutdown.
const DRAIN: Duration = Duration::from_secs(2);

/// Serves the dashboard until `shutdown` resolves.
pub async fn serve(
    service: Service,
    listener: TcpListener,
    shutdown: impl Future<Output = ()> + Send + 'static,
) -> io::Result<()> {
    let (stop, mut stopping) = watch::channel(false);
    let app = router(service, stopping.clone());
    let listener = listener.tap_io(|socket| drop(socket.set_nodelay(true)));
    let server = axum::serve(listener, app).with_graceful_shutdown(async move {
        shutdown.await;
        stop.send_replace(true);
    });
    let deadline = async {
        let _ = stopping.changed().await;
        tokio::time::sleep(DRAIN).await;
    };
    tokio::select! {
        served = server => served,
        () = deadline => Ok(()),
    }
}

fn router(service: Service, stopping: watch::Receiver<bool>) -> Router {
    let options =
        LeptosOptions::builder().output_name("infill").site_pkg_dir(files::BUNDLE_DIR).build();
    let context = {
        let service = service.clone();
        move || provide_context(service.clone())
    };
    let page = {
        let options = options.clone();
        move || document(options.clone())
    };
    let changes = service.changes();
    // A debug build's wasm is ten times the size, and quicker to send over loopback than to compress.
    let is_slow = NotForContentType::const_new(if cfg!(debug_assertions) {
        "application/wasm"
    } else {
        "image/"
    });
    Router::new()
        .route("/healthz", get(async || "ok\n"))
        .route(EVENTS_PATH, get(async move || stream::events(changes, stopping)))
        .route(
            "/runs/{id}/log",
            get(async move |Path(id): Path<String>| download_log(&service, &id).await),
        )
        .merge(files::routes())
        .leptos_routes_with_context(
            &options,
            generate_route_list(App),
            context.clone(),
            page.clone(),
        )
        .fallback(render_app_async_with_context(context, page))
        .layer(from_fn(run_to_the_end))
        .layer(CompressionLayer::new().compress_when(DefaultPredicate::new().and(is_slow)))
        .layer(CsrfLayer::new())
        .layer(from_fn(guard::guard))
        .with_state(options)
}

/// A client that hangs up would otherwise drop its request midway, and Leptos panics when a page's
/// state is dropped under the tasks that are still rendering it.
async fn run_to_the_end(request: Request, next: Next) -> Response {
    let finished = tokio::spawn(next.run(request)).await;
    finished.unwrap_or_else(|_| StatusCode::INTERNAL_SERVER_ERROR.into_response())
}

fn document(options: LeptosOptions) -> impl IntoView {
    guard::allow_only_own_scripts(use_nonce().as_deref().unwrap_or_default());
    view! {
        <!DOCTYPE html>
        <html lang="en">
            <head>
                <meta charset="utf-8" />
                <meta name="viewport" content="width=device-width, initial-scale=1" />
                <link rel="icon" href="/favicon.svg" />
                <link rel="stylesheet" href=format!("/{}/infill.css", files::BUNDLE_DIR) />
                {files::HAS_BUNDLE.then(|| view! { <HydrationScripts options /> })}
                <MetaTags />
            </head>
            <body>
                <App />
            </body>
        </html>
    }
}

async fn download_log(service: &Service, id: &str) -> Response {
    match views::log_text(service, id).await {
        Ok((id, text)) => {
            let disposition = format!("attachment; filename=\"run-{id}.log\"");
            ([(header::CONTENT_DISPOSITION, disposition)], text).into_response()
        }
        Err(error) => (answer::status(error.kind), error.message).into_response(),
    }
}
