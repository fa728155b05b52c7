//! The headers that keep other web sites from using a page that starts commands.

use axum::extract::Request;
use axum::http::{HeaderName, HeaderValue, Uri, header};
use axum::middleware::Next;
use axum::response::Response;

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
    // A plain form is sent back to its Referer, which may name any site.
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

/// The `Content-Security-Policy` for a page whose inline scripts carry `nonce`. It allows `style`
/// attributes, which place a page's shapes and can load nothing from elsewhere.
pub fn page_security_policy(nonce: &str) -> String {
    format!(
        "{POLICY}; script-src 'self' 'nonce-{nonce}' 'wasm-unsafe-eval'; connect-src 'self'; \
         style-src-attr 'unsafe-inline'"
    )
}

#[cfg(test)]
mod tests {
    use super::local_path;

    #[test]
    fn a_redirect_never_leaves_this_site() {
        let elsewhere = [
            "//evil.example",
            "/\\evil.example",
            "https://evil.example//x",
            "javascript:alert(1)",
            "/\t/evil.example",
            "evil.example",
            "",
        ];
        assert_eq!(elsewhere.map(local_path), ["/"; 7]);
        assert_eq!(local_path("https://evil.example/backfills/1?a=b"), "/backfills/1?a=b");
    }
}
