//! The addresses of pages, and of the server's own routes that pages lead to.

use super::Query;
pub use infill_wire::paths::ACTIVITY_CSV;
pub use infill_wire::paths::ACTIVITY_JSON;
pub use infill_wire::paths::EVENTS;
pub use infill_wire::paths::SIGN_IN;
pub use infill_wire::paths::SIGN_OUT;
pub use infill_wire::paths::parse_id;
pub use infill_wire::paths::run_log;

pub fn asset(name: &str) -> String {
    let escaped: String = form_urlencoded::byte_serialize(name.as_bytes()).collect();
    format!("/assets/{}", escaped.replace('+', "%20"))
}

/// An asset's page with some of its partitions selected.
pub fn partitions(name: &str, selection: &str) -> String {
    Query::default().with(&[("p", selection)]).href(&asset(name))
}

pub fn backfill(id: impl std::fmt::Display) -> String {
    format!("/backfills/{id}")
}

pub fn run(id: impl std::fmt::Display) -> String {
    format!("/runs/{id}")
}
