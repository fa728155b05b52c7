//! Serves the icon, the font and the files that `build.rs` made, all of which are embedded in the binary.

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
pub const HAS_BUNDLE: bool = !include_bytes!(concat!(env!("OUT_DIR"), "/infill.js")).is_empty();

const FONT: &[u8] = include_bytes!("../../public/fonts/inter.woff2");
const ICON: &[u8] = include_bytes!("../../public/favicon.svg");

pub const ICON_PATH: &str = "/favicon.svg";
const WASM_TYPE: &str = "application/wasm";
const FONT_TYPE: &str = "font/woff2";
/// The server must not compress these by itself, since this file decides that.
pub const UNCOMPRESSED_TYPES: [&str; 2] = [WASM_TYPE, FONT_TYPE];

/// The file of this name that `build.rs` made.
macro_rules! built_file {
    ($name:literal, $media_type:expr) => {
        File::new(
            concat!("/pkg/", env!("INFILL_BUNDLE"), "/", $name),
            $media_type,
            include_bytes!(concat!(env!("OUT_DIR"), "/", $name)),
            include_bytes!(concat!(env!("OUT_DIR"), "/", $name, ".br")),
        )
    };
}

static FILES: [File; 5] = [
    File::new(concat!("/pkg/", env!("INFILL_BUNDLE"), "/inter.woff2"), FONT_TYPE, FONT, &[]),
    built_file!("infill.js", "text/javascript"),
    built_file!("infill_bg.wasm", WASM_TYPE),
    built_file!("infill.css", "text/css; charset=utf-8"),
    File::new(ICON_PATH, "image/svg+xml", ICON, &[]),
];

/// A file that anyone may read, even before signing in.
struct File {
    path: &'static str,
    media_type: &'static str,
    bytes: &'static [u8],
    /// It is empty if the file is not worth compressing.
    with_brotli: &'static [u8],
    /// It is made only once, since anyone may ask for it any number of times.
    with_gzip: OnceCell<Option<Vec<u8>>>,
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
    const fn new(
        path: &'static str,
        media_type: &'static str,
        bytes: &'static [u8],
        with_brotli: &'static [u8],
    ) -> Self {
        Self { path, media_type, bytes, with_brotli, with_gzip: OnceCell::const_new() }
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
        let is_wanted = |name: &str| {
            !self.with_brotli.is_empty() && accepted.split(',').any(|coding| coding.trim() == name)
        };
        // A browser accepts Brotli only over HTTPS, or from its own machine.
        if is_wanted("br") {
            return (headers, [(CONTENT_ENCODING, "br")], self.with_brotli).into_response();
        }
        let compress =
            async || tokio::task::spawn_blocking(|| with_gzip(self.bytes)).await.ok()?.ok();
        if is_wanted("gzip")
            && let Some(bytes) = self.with_gzip.get_or_init(compress).await
        {
            return (headers, [(CONTENT_ENCODING, "gzip")], &bytes[..]).into_response();
        }
        (headers, self.bytes).into_response()
    }
}

fn with_gzip(bytes: &[u8]) -> std::io::Result<Vec<u8>> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
    encoder.write_all(bytes)?;
    encoder.finish()
}
