//! The addresses of pages, and of the server's own routes that pages lead to.

pub use infill_wire::paths::{
    ACTIVITY_CSV, ACTIVITY_JSON, EVENTS, SIGN_IN, SIGN_OUT, parse_id, run_log,
};

use super::Query;

pub fn asset(name: &str) -> String {
    let escaped: String = form_urlencoded::byte_serialize(name.as_bytes()).collect();
    format!("/assets/{}", escaped.replace('+', "%20"))
}

/// An asset's page with some of its partitions selected and explained.
pub fn details(name: &str, selection: &str) -> String {
    Query::default().with(&[("p", selection), ("tab", "details")]).href(&asset(name))
}

/// An asset's page with the plan that repairs some of its partitions, their inputs and their dependants.
pub fn repair(name: &str, selection: &str) -> String {
    Query::default()
        .with(&[("p", selection), ("upstream", "on"), ("downstream", "on")])
        .href(&asset(name))
}

pub fn lineage(asset: &str) -> String {
    Query::default().with(&[("q", asset)]).href("/lineage")
}

pub fn backfill(id: impl std::fmt::Display) -> String {
    format!("/backfills/{id}")
}

/// The page that shows what a staged backfill would change.
pub fn review(id: impl std::fmt::Display) -> String {
    format!("/backfills/{id}/changes")
}

pub fn run(id: impl std::fmt::Display) -> String {
    format!("/runs/{id}")
}
