//! What the server is handed so that it can serve pages without knowing any of them.

use axum::Router;
use infill_wire::Error;

/// The paths that the pages' own script calls. Refusals there are written by [`Pages::refusal`].
pub(crate) const SCRIPT_PREFIX: &str = "/ui/";
/// The calls of that script that only read, and that a viewer may therefore post to.
pub(crate) const READ_ONLY_PREFIX: &str = "/ui/view/";

/// The dashboard, as far as the server has to know it.
///
/// A request reaches `router` only after the server has let it in, and then carries a
/// [`Visitor`](super::Visitor) among its extensions, unless it is for a public file. A viewer may
/// read anything and post under `/ui/view/`. Every other request takes an operator.
pub struct Pages {
    /// The pages, the calls that they make and their files. Its fallback answers unknown paths.
    pub router: Router,
    /// Tells whether anyone may read this path without signing in, as the sign-in form's styles need.
    pub is_public_file: fn(path: &str) -> bool,
    /// The media types that the server must not compress, because `router` decides that for itself.
    pub uncompressed_media_types: [&'static str; 2],
    /// Writes the sign-in page as HTML. Its form must post the fields `token` and `next`.
    pub sign_in_form: fn(next: String, error: Option<String>) -> String,
    /// Writes the JSON that the pages' script reads when a request under `/ui/` is refused.
    pub refusal: fn(Error) -> serde_json::Value,
}
