//! The response headers that keep other web sites from framing, scripting or reading the dashboard,
//! which matters because its pages start commands.

use axum::extract::Request;
use axum::http::{HeaderName, HeaderValue, Uri, header};
use axum::middleware::Next;
use axum::response::Response;

/// The default `Content-Security-Policy`, which allows no script. Pages use [`page_security_policy`].
const POLICY: &str = "default-src 'none'; style-src 'self'; font-src 'self'; \
                      img-src 'self' data:; base-uri 'none'; \
    form-action 'self'; frame-ancestors 'none'";

/// The middleware that adds each header which a response has not set for itself, and keeps redirects
/// on this site.
pub async fn add(request: Request, next: Next) -> Response {
    let mut response = next.run(request).await;
    let headers = response.headers_mut();
    let defaults = [
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::X_FRAME_OPTIONS, "DENY"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        // A form that is posted without JavaScript is sent back to its `Referer`, so that must be sent.
        (header::REFERRER_POLICY, "same-origin"),
        (header::CACHE_CONTROL, "no-store"),
        (HeaderName::from_static("cross-origin-opener-policy"), "same-origin"),
        (HeaderName::from_static("cross-origin-resource-policy"), "same-origin"),
    ];
    for (name, value) in defaults {
        headers.entry(name).or_insert(HeaderValue::from_static(value));
    }
    // The `Referer` to which such a form is sent back could name any site.
    if let Some(target) = headers.get_mut(header::LOCATION) {
        let local = local_path(target.to_str().unwrap_or_default());
        *target = local.try_into().unwrap_or(HeaderValue::from_static("/"));
    }
    response
}

/// The path and query of `target`, or `/` if a browser could take those for another site's address.
pub fn local_path(target: &str) -> String {
    let uri = target.parse::<Uri>().unwrap_or_default();
    let path = uri.path_and_query().map_or("/", |path| path.as_str());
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
