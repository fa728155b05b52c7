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
pub const HAS_BUNDLE: bool = !SCRIPT.is_empty();

const SCRIPT: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/infill.js"));
static WASM: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/infill_bg.wasm"));
const STYLES: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/infill.css"));
const FONT: &[u8] = include_bytes!("../../public/fonts/inter.woff2");
const ICON: &[u8] = include_bytes!("../../public/favicon.svg");

pub const ICON_PATH: &str = "/favicon.svg";
const WASM_TYPE: &str = "application/wasm";
const FONT_TYPE: &str = "font/woff2";
/// The server must not compress these by itself, since this file decides that.
pub const UNCOMPRESSED_TYPES: [&str; 2] = [WASM_TYPE, FONT_TYPE];

static FILES: [File; 5] = [
    File::new(concat!("/pkg/", env!("INFILL_BUNDLE"), "/inter.woff2"), FONT_TYPE, FONT),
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
    /// The file in each of [`CODINGS`]. Each is made only once, since anyone may ask for it any
    /// number of times.
    compressed: [OnceCell<Option<Vec<u8>>>; CODINGS.len()],
}

/// A content coding's name, and the function that applies it.
type Coding = (&'static str, fn(&[u8]) -> std::io::Result<Vec<u8>>);

/// In order of preference. A browser accepts Brotli only over HTTPS, or from its own machine.
const CODINGS: [Coding; 2] = [("br", with_brotli), ("gzip", with_gzip)];
/// Above this quality, the first visitor would wait seconds for a tenth fewer bytes.
const BROTLI_QUALITY: i32 = 6;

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
        Self {
            path,
            media_type,
            bytes,
            compressed: [const { OnceCell::const_new() }; CODINGS.len()],
        }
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
        // The font is compressed already.
        let is_worth_compressing = self.media_type != FONT_TYPE
            && (!cfg!(debug_assertions) || self.media_type != WASM_TYPE);
        let is_accepted = |name: &str| accepted.split(',').any(|coding| coding.trim() == name);
        let chosen =
            CODINGS.into_iter().zip(&self.compressed).find(|((name, _), _)| is_accepted(name));
        if let Some(((name, compress), cached)) = chosen.filter(|_| is_worth_compressing) {
            let compress =
                async || tokio::task::spawn_blocking(move || compress(self.bytes)).await.ok()?.ok();
            if let Some(bytes) = cached.get_or_init(compress).await {
                return (headers, [(CONTENT_ENCODING, name)], &bytes[..]).into_response();
            }
        }
        (headers, self.bytes).into_response()
    }
}

fn with_brotli(mut bytes: &[u8]) -> std::io::Result<Vec<u8>> {
    let settings =
        brotli::enc::BrotliEncoderParams { quality: BROTLI_QUALITY, ..Default::default() };
    let mut compressed = Vec::new();
    brotli::BrotliCompress(&mut bytes, &mut compressed, &settings).map(|_| compressed)
}

fn with_gzip(bytes: &[u8]) -> std::io::Result<Vec<u8>> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
    encoder.write_all(bytes)?;
    encoder.finish()
}
