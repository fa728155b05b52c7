//! Serves the icon and the files that `build.rs` made, all of which are embedded in the binary.

use std::io::Write;

use axum::Router;
use axum::http::HeaderMap;
use axum::http::header::{ACCEPT_ENCODING, CACHE_CONTROL, CONTENT_ENCODING, CONTENT_TYPE, VARY};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use tokio::sync::OnceCell;

/// The folder's name is a hash of its contents, so browsers can cache its files for good.
pub const BUNDLE_DIR: &str = concat!("pkg/", env!("INFILL_BUNDLE"));
/// False in a build whose toolchain could not compile for the browser.
pub const HAS_BUNDLE: bool = !SCRIPT.is_empty();

const SCRIPT: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/infill.js"));
static WASM: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/infill_bg.wasm"));
const STYLES: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/infill.css"));
const ICON: &[u8] = include_bytes!("../../public/favicon.svg");

pub const ICON_PATH: &str = "/favicon.svg";
pub const WASM_TYPE: &str = "application/wasm";

static FILES: [File; 4] = [
    File::new(concat!("/pkg/", env!("INFILL_BUNDLE"), "/infill.js"), "text/javascript", SCRIPT),
    File::new(concat!("/pkg/", env!("INFILL_BUNDLE"), "/infill_bg.wasm"), WASM_TYPE, WASM),
    File::new(
        concat!("/pkg/", env!("INFILL_BUNDLE"), "/infill.css"),
        "text/css; charset=utf-8",
        STYLES,
    ),
    File::new(ICON_PATH, "image/svg+xml", ICON),
];

/// A file that anyone may read, even before signing in.
struct File {
    path: &'static str,
    media_type: &'static str,
    bytes: &'static [u8],
    /// The file is compressed only once, since anyone may ask for it any number of times.
    gzipped: OnceCell<Option<Vec<u8>>>,
}

pub fn is_file(path: &str) -> bool {
    FILES.iter().any(|file| file.path == path)
}

pub fn routes<State: Clone + Send + Sync + 'static>() -> Router<State> {
    FILES.iter().fold(Router::new(), |router, file| {
        router.route(file.path, get(|headers| file.send(headers)))
    })
}

impl File {
    const fn new(path: &'static str, media_type: &'static str, bytes: &'static [u8]) -> Self {
        Self { path, media_type, bytes, gzipped: OnceCell::const_new() }
    }

    async fn send(&'static self, request: HeaderMap) -> Response {
        let caching = if self.path == ICON_PATH {
            "public, max-age=86400"
        } else {
            "public, max-age=31536000, immutable"
        };
        let headers =
            [(CONTENT_TYPE, self.media_type), (CACHE_CONTROL, caching), (VARY, "accept-encoding")];
        let accepted =
            request.get(ACCEPT_ENCODING).and_then(|value| value.to_str().ok()).unwrap_or_default();
        // A debug build's wasm is ten times the size, and quicker to send over loopback than to compress.
        let is_worth_compressing = !cfg!(debug_assertions) || self.media_type != WASM_TYPE;
        if is_worth_compressing && accepted.split(',').any(|coding| coding.trim() == "gzip") {
            let gzip = async || tokio::task::spawn_blocking(|| self.gzip()).await.ok().flatten();
            if let Some(bytes) = self.gzipped.get_or_init(gzip).await {
                return (headers, [(CONTENT_ENCODING, "gzip")], &bytes[..]).into_response();
            }
        }
        (headers, self.bytes).into_response()
    }

    fn gzip(&self) -> Option<Vec<u8>> {
        let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
        encoder.write_all(self.bytes).ok()?;
        encoder.finish().ok()
    }
}
