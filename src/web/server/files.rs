//! The files that build.rs made, served from inside the binary.

use axum::Router;
use axum::http::header::{CACHE_CONTROL, CONTENT_TYPE};
use axum::routing::get;

/// Named for its contents, so that browsers can keep it for good.
pub const BUNDLE_DIR: &str = concat!("pkg/", env!("INFILL_BUNDLE"));
/// False in a build whose toolchain could not compile for the browser.
pub const HAS_BUNDLE: bool = !SCRIPT.is_empty();

const SCRIPT: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/infill.js"));
static WASM: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/infill_bg.wasm"));
const STYLES: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/infill.css"));
const ICON: &[u8] = include_bytes!("../../../public/favicon.svg");

pub fn routes<State: Clone + Send + Sync + 'static>() -> Router<State> {
    let file = |kind: &'static str, caching: &'static str, bytes: &'static [u8]| {
        get(async move || ([(CONTENT_TYPE, kind), (CACHE_CONTROL, caching)], bytes))
    };
    let for_good = "public, max-age=31536000, immutable";
    Router::new()
        .route(&format!("/{BUNDLE_DIR}/infill.js"), file("text/javascript", for_good, SCRIPT))
        .route(&format!("/{BUNDLE_DIR}/infill_bg.wasm"), file("application/wasm", for_good, WASM))
        .route(
            &format!("/{BUNDLE_DIR}/infill.css"),
            file("text/css; charset=utf-8", for_good, STYLES),
        )
        .route("/favicon.svg", file("image/svg+xml", "public, max-age=86400", ICON))
}
