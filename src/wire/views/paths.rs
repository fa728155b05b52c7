//! The addresses of pages.

use super::Query;

pub const SIGN_IN: &str = "/sign-in";
pub const SIGN_OUT: &str = "/sign-out";
pub const ACTIVITY_CSV: &str = "/activity.csv";
pub const ACTIVITY_JSON: &str = "/activity.json";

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
