//! The headers that keep other web sites from using a page that starts commands.

use axum::extract::Request;
use axum::http::{HeaderName, HeaderValue, Uri, header};
use axum::middleware::Next;
use axum::response::Response;
use leptos::prelude::use_context;
use leptos_axum::ResponseOptions;

/// It allows no script. A page adds its own.
const POLICY: &str = "default-src 'none'; style-src 'self'; img-src 'self'; base-uri 'none'; \
    form-action 'self'; frame-ancestors 'none'";

pub async fn harden(request: Request, next: Next) -> Response {
    let mut response = next.run(request).await;
    let headers = response.headers_mut();
    let defaults = [
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::X_FRAME_OPTIONS, "DENY"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        // A plain form finds its way back by the Referer.
        (header::REFERRER_POLICY, "same-origin"),
        (header::CACHE_CONTROL, "no-store"),
        (HeaderName::from_static("cross-origin-opener-policy"), "same-origin"),
        (HeaderName::from_static("cross-origin-resource-policy"), "same-origin"),
    ];
    for (name, value) in defaults {
        headers.entry(name).or_insert(HeaderValue::from_static(value));
    }
    // Leptos would follow any Referer.
    if let Some(target) = headers.get_mut(header::LOCATION) {
        let local = local_path(target.to_str().unwrap_or_default());
        *target = local.try_into().unwrap_or(HeaderValue::from_static("/"));
    }
    response
}

/// The path and query of `target`, which no browser can read as another site.
pub fn local_path(target: &str) -> String {
    let uri = target.parse::<Uri>().unwrap_or_default();
    let path = uri.path_and_query().map_or("/", |it| it.as_str());
    let is_local = path.starts_with('/') && !path[1..].starts_with(['/', '\\']);
    if is_local { path } else { "/" }.to_owned()
}

/// The grid's shapes are placed by `style` attributes, which can load nothing from elsewhere.
pub fn allow_only_own_scripts(nonce: &str) {
    let policy = format!(
        "{POLICY}; script-src 'self' 'nonce-{nonce}' 'wasm-unsafe-eval'; connect-src 'self'; \
         style-src-attr 'unsafe-inline'"
    );
    if let (Some(response), Ok(policy)) = (use_context::<ResponseOptions>(), policy.parse()) {
        response.insert_header(header::CONTENT_SECURITY_POLICY, policy);
    }
}
