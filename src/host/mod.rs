//! Hosts the Leptos app in the HTTP server: the document around every page, the embedded files, the
//! sign-in page, and what a server function needs of its request. The browser compiles none of it.

mod files;
mod request;
mod sign_in;
#[cfg(test)]
mod tests;

use axum::Router;
use axum::http::header::CONTENT_SECURITY_POLICY;
use infill_cli::{Serving, Shutdown};
use infill_engine::service::Service;
use infill_server as server;
use infill_server::Pages;
use leptos::nonce::use_nonce;
use leptos::prelude::*;
use leptos_axum::{
    LeptosRoutes, ResponseOptions, generate_route_list, render_app_async_with_context,
};
use leptos_meta::MetaTags;
use tokio::net::TcpListener;

pub use self::request::{as_operator, redirect_plain_form, role, set_status, with_service};
use crate::app::App;
use crate::live::PageError;

/// Serves the dashboard and the REST API until `shutdown` resolves.
pub fn serve(service: Service, listener: TcpListener, shutdown: Shutdown) -> Serving {
    Box::pin(server::serve(service.clone(), pages(service), listener, shutdown))
}

/// All that the server needs to know of the dashboard.
fn pages(service: Service) -> Pages {
    Pages {
        router: router(service),
        is_public_file: files::is_file,
        uncompressed_media_types: files::UNCOMPRESSED_TYPES,
        sign_in_form: sign_in::form,
        refusal: |error| serde_json::json!(PageError::from(error)),
    }
}

/// The routes of every page, server function and embedded file.
fn router(service: Service) -> Router {
    let options =
        LeptosOptions::builder().output_name("infill").site_pkg_dir(files::BUNDLE_DIR).build();
    let context = move || request::provide_contexts(service.clone());
    let page = {
        let options = options.clone();
        move || document(options.clone())
    };
    files::routes()
        .leptos_routes_with_context(
            &options,
            generate_route_list(App),
            context.clone(),
            page.clone(),
        )
        .fallback(render_app_async_with_context(context, page))
        .with_state(options)
}

/// The HTML document around every page.
fn document(options: LeptosOptions) -> impl IntoView {
    allow_only_own_scripts();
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

/// The part of the head that the sign-in page shares with the others.
fn head() -> impl IntoView {
    view! {
        <meta charset="utf-8" />
        <meta name="viewport" content="width=device-width, initial-scale=1" />
        <link rel="icon" href=files::ICON_PATH />
        // Without this the page is laid out twice, first in another font.
        <link rel="preload" href=format!("/{}/inter.woff2", files::BUNDLE_DIR) r#as="font" crossorigin="anonymous" />
        <link rel="stylesheet" href=format!("/{}/infill.css", files::BUNDLE_DIR) />
    }
}

/// Lets the browser run the scripts that Leptos writes into this response, and no other inline one.
fn allow_only_own_scripts() {
    let policy = server::page_security_policy(use_nonce().as_deref().unwrap_or_default());
    if let (Some(response), Ok(policy)) = (use_context::<ResponseOptions>(), policy.parse()) {
        response.insert_header(CONTENT_SECURITY_POLICY, policy);
    }
}
