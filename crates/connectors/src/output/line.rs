//! Parses one line of `$INFILL_OUTPUT`.
//!
//! It forgives what tools commonly write, such as a number in quotes or a capital letter, and refuses
//! whatever it would have to guess at.

use infill_config::Secrets;
use infill_wire::{Metadata, words};
use serde_json::Value;

use super::add_costs;
use super::as_written::fields_as_written;

const FIELDS: [&str; 7] =
    ["partition", "status", "error", "retry", "data_version", "cost", "metadata"];
const MAX_ERROR_CHARS: usize = 1_000;
/// Far above any real cost, and low enough that a sum of costs stays finite.
const COST_LIMIT: f64 = 1e15;

/// What one line says, or what all the lines about one partition or about the whole run add up to.
#[derive(Clone, Default)]
pub struct ParsedOutput {
    pub status: Option<ReportedStatus>,
    pub error: Option<String>,
    /// False if a failure will not heal.
    pub retry: Option<bool>,
    pub data_version: Option<String>,
    pub cost: Option<f64>,
    pub metadata: Metadata,
}

/// The value of a line's `status`.
#[derive(Clone, Copy, PartialEq)]
pub enum ReportedStatus {
    Materialized,
    /// Materialized, and rightly without data.
    Empty,
    Failed,
}

/// One line, with the partition that it is about.
pub struct Line {
    /// The partition's index within the run. `None` means that the line is about the whole run.
    pub partition: Option<usize>,
    pub fields: ParsedOutput,
}

impl ParsedOutput {
    /// Costs add up, metadata is merged, and otherwise the later line wins.
    pub fn merge(&mut self, later: Self) {
        self.status = later.status.or(self.status);
        self.error = later.error.or(self.error.take());
        self.retry = later.retry.or(self.retry);
        self.data_version = later.data_version.or(self.data_version.take());
        self.cost = add_costs(self.cost, later.cost);
        self.metadata.extend(later.metadata);
    }
}

/// `find_partition` gives the index for a partition's key. An error is worded to follow a quotation of
/// the line, as in "is not a JSON object".
pub fn parse_line(
    line: &str,
    find_partition: impl Fn(&str) -> Result<usize, String>,
    secrets: &Secrets,
) -> Result<Line, String> {
    let object: Metadata = serde_json::from_str(line).map_err(|_| {
        "is not a JSON object; write one on each line, as in {\"cost\": 0.12}".to_owned()
    })?;
    let (mut partition, mut fields) = (None, ParsedOutput::default());
    for (name, value) in object.into_iter().filter(|(_, value)| !value.is_null()) {
        let is_not = |expected: &str| format!("has a `{name}` that is not {expected}");
        let text = || match &value {
            Value::String(text) => Ok(text.clone()),
            Value::Number(number) => Ok(number.to_string()),
            _ => Err(is_not("a string")),
        };
        match name.trim().to_ascii_lowercase().as_str() {
            "partition" => partition = Some(find_partition(&text()?)?),
            "status" => {
                let status = parse_status(&text()?);
                fields.status = Some(
                    status.ok_or_else(|| is_not("\"materialized\", \"empty\" or \"failed\""))?,
                );
            }
            "error" => {
                let error = words::shorten(&secrets.mask(text()?.trim()), MAX_ERROR_CHARS);
                fields.error = unless_empty(error);
            }
            "retry" => {
                let quoted = || text().ok()?.trim().to_ascii_lowercase().parse().ok();
                fields.retry =
                    Some(value.as_bool().or_else(quoted).ok_or_else(|| is_not("true or false"))?);
            }
            // An empty version is usually a variable that was never set. If it were kept, the data
            // would look unchanged from one run to the next.
            "data_version" => {
                let number = value.as_number().and_then(|_| fields_as_written(line)?.remove(&name));
                let version = number.map_or_else(text, |number| Ok(number.get().to_owned()))?;
                fields.data_version = unless_empty(version.trim().to_owned());
            }
            "cost" => {
                let cost = text().ok().and_then(|text| parse_cost(&text));
                fields.cost = Some(cost.ok_or_else(|| is_not("a number, 0 or more"))?);
            }
            "metadata" => {
                fields.metadata = value.as_object().cloned().ok_or_else(|| is_not("an object"))?
            }
            _ => {
                let suggestion = infill_core::text::suggest(&name, FIELDS);
                return Err(format!("has the unknown field `{name}`; {suggestion}"));
            }
        }
    }
    Ok(Line { partition, fields })
}

fn parse_status(text: &str) -> Option<ReportedStatus> {
    match text.trim().to_ascii_lowercase().as_str() {
        "materialized" | "materialised" => Some(ReportedStatus::Materialized),
        "empty" => Some(ReportedStatus::Empty),
        "failed" => Some(ReportedStatus::Failed),
        _ => None,
    }
}

fn parse_cost(text: &str) -> Option<f64> {
    text.trim().parse().ok().filter(|cost| (0.0..COST_LIMIT).contains(cost))
}

fn unless_empty(text: String) -> Option<String> {
    (!text.is_empty()).then_some(text)
}
