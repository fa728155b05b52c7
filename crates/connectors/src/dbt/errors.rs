//! Finds the cause of a failure in dbt's log file.
//!
//! It is nowhere else: dbt's results say only that a batch failed, and its output ends in a tally.

use std::path::Path;

use infill_config::Secrets;
use infill_wire::words;
use serde_json::Value;

/// The options that make dbt write the log which [`first_logged_error`] reads.
pub const LOG_OPTIONS: [&str; 4] = ["--log-format-file", "json", "--log-level-file", "error"];

/// The first message in the log in `scratch` that gives a cause, masked and on one line.
pub fn first_logged_error(scratch: &Path, secrets: &Secrets) -> Option<String> {
    first_error_where(scratch, secrets, |_| true)
}

/// Like [`first_logged_error`], but only among the messages about the node with this unique id.
pub fn first_error_about(scratch: &Path, unique_id: &str, secrets: &Secrets) -> Option<String> {
    first_error_where(scratch, secrets, |event| {
        event["data"]["node_info"]["unique_id"] == unique_id
    })
}

fn first_error_where(
    scratch: &Path,
    secrets: &Secrets,
    is_wanted: impl Fn(&Value) -> bool,
) -> Option<String> {
    let log = std::fs::read_to_string(scratch.join("dbt.log")).ok()?;
    log.lines()
        .filter_map(|line| serde_json::from_str::<Value>(line).ok())
        .filter(|event| !is_progress_report(event) && is_wanted(event))
        .filter_map(|event| Some(one_line(event["info"]["msg"].as_str()?, secrets)))
        .find(|message| !message.is_empty())
}

/// These events are logged as errors too, but say only that something failed.
fn is_progress_report(event: &Value) -> bool {
    let name = event["info"]["name"].as_str().unwrap_or_default();
    name.starts_with("Log") || name == "EndOfRunSummary"
}

/// A message of dbt's as one short line, without secrets or colours.
pub fn one_line(message: &str, secrets: &Secrets) -> String {
    let text = infill_core::text::plain(&secrets.mask(message));
    words::shorten(&text.split_whitespace().collect::<Vec<_>>().join(" "), 500)
}
