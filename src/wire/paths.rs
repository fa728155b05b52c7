//! The addresses that the HTTP server itself answers and that pages lead to. They are here because
//! the browser needs them too.

use super::{Error, Result, words};

pub const SIGN_IN: &str = "/sign-in";
pub const SIGN_OUT: &str = "/sign-out";
/// The stream of server-sent events that tells an open page to fetch its data again.
pub const EVENTS: &str = "/ui/events";
pub const ACTIVITY_CSV: &str = "/activity.csv";
pub const ACTIVITY_JSON: &str = "/activity.json";

/// Where the whole log of a run can be downloaded.
pub fn run_log(id: impl std::fmt::Display) -> String {
    format!("/runs/{id}/log")
}

/// Reads an id out of an address or a form. `noun` says in the error what it is the id of.
pub fn parse_id(noun: &str, text: &str) -> Result<i64> {
    let shown = words::shorten(text, 40);
    text.parse()
        .map_err(|_| Error::not_found(format!("there is no {noun} `{shown}`; its id is a number")))
}
