//! Reads the JSON lines that a command appends to `$INFILL_OUTPUT`.

use std::collections::HashMap;
use std::io::Read;
use std::path::Path;

use infill_config::Secrets;
use infill_core::decode::decode;
use infill_core::partition::selection::{Target, select};
use infill_core::partition::{Space, Span};
use infill_core::schedule::PartitionReport;
use infill_core::status::Outcome;
use infill_core::time::UnixSeconds;
use infill_wire::{Metadata, words};
use serde_json::Value;

const FIELDS: [&str; 6] = ["partition", "status", "error", "data_version", "cost", "metadata"];
const BASE_BYTES: u64 = 1_000_000;
const BYTES_PER_PARTITION: u64 = 2_000;
/// What is said of the whole run is copied to each of its partitions.
const MAX_COPIED_BYTES: u64 = 50_000_000;
const MAX_ERROR_CHARS: usize = 1_000;

/// Far enough ahead for every partition of a run to exist.
const END_OF_TIME: UnixSeconds = UnixSeconds(10_000_000_000);

#[derive(Default)]
pub struct Output {
    whole_run: Said,
    partitions: Vec<Said>,
    problem: Option<String>,
}

/// What the lines about one partition, or about the run, add up to.
#[derive(Clone, Default)]
struct Said {
    succeeded: Option<bool>,
    error: Option<String>,
    data_version: Option<String>,
    cost: Option<f64>,
    metadata: Metadata,
}

impl Output {
    /// A run that `was_cut_short` may have left half a last line, which is then passed over.
    pub fn read(
        path: &Path,
        space: &Space,
        span: &Span,
        was_cut_short: bool,
        secrets: &Secrets,
    ) -> Self {
        let mut bytes = Vec::new();
        // Anything but a file, such as a FIFO, could block for ever.
        let read = path
            .is_file()
            .then(|| std::fs::File::open(path)?.take(most_bytes(span) + 1).read_to_end(&mut bytes));
        match read {
            Some(Err(error)) => Self::parse(&[], space, span, false, secrets)
                .failing(format!("cannot read $INFILL_OUTPUT: {error}")),
            _ => Self::bounded(&bytes, space, span, was_cut_short, secrets),
        }
    }

    pub fn bounded(
        bytes: &[u8],
        space: &Space,
        span: &Span,
        was_cut_short: bool,
        secrets: &Secrets,
    ) -> Self {
        if bytes.len() as u64 <= most_bytes(span) {
            return Self::parse(bytes, space, span, was_cut_short, secrets);
        }
        let limit = words::number(most_bytes(span));
        Self::parse(&[], space, span, false, secrets).failing(format!(
            "$INFILL_OUTPUT is over this run's limit of {limit} bytes; report less"
        ))
    }

    /// Fails every partition, whatever its own line says.
    pub fn failing(self, problem: String) -> Self {
        Self { problem: Some(problem), ..self }
    }

    pub fn parse(
        bytes: &[u8],
        space: &Space,
        span: &Span,
        was_cut_short: bool,
        secrets: &Secrets,
    ) -> Self {
        let mut output =
            Self { partitions: vec![Said::default(); span.len() as usize], ..Self::default() };
        let decoded = decode(bytes);
        if decoded.text.is_empty() {
            return output;
        }
        let keys: HashMap<String, usize> =
            span.partitions().map(|it| space.key(it)).zip(0..).collect();
        for (number, whole_line) in decoded.numbered_lines() {
            let line = whole_line.trim();
            if line.is_empty() {
                continue;
            }
            let Err(cause) = output.add_line(line, &keys, space, span, secrets) else { continue };
            if whole_line.ends_with('\n') || !was_cut_short {
                let quoted = words::shorten(&secrets.hide(line), 200);
                output
                    .problem
                    .get_or_insert(format!("line {number} of $INFILL_OUTPUT, `{quoted}`, {cause}"));
            }
        }
        let Said { metadata, data_version, .. } = &output.whole_run;
        let copied = serde_json::json!([metadata, data_version]).to_string().len() as u64;
        if copied * span.len() > MAX_COPIED_BYTES + BYTES_PER_PARTITION * span.len() {
            (output.whole_run.metadata, output.whole_run.data_version) = Default::default();
            output.problem = Some(
                "$INFILL_OUTPUT says too much about the whole run to copy it to each partition; report less".to_owned(),
            );
        }
        output
    }

    /// Why the output as a whole fails the run.
    pub fn problem(&self) -> Option<&str> {
        self.problem.as_deref()
    }

    /// A result for each partition, and the run's cost. `exit` is what the exit alone would mean.
    pub fn results(self, exit: &Outcome) -> (Vec<PartitionReport>, Option<f64>) {
        let Self { whole_run, partitions, problem } = self;
        let cost = whole_run
            .cost
            .or(partitions.iter().filter_map(|it| it.cost).reduce(|sum, cost| sum + cost));
        let result = |said: Said| {
            let error = said.error.or(whole_run.error.clone());
            let failed = |otherwise: &str| Outcome::Failed {
                error: error.unwrap_or_else(|| otherwise.to_owned()),
            };
            let data_version = said.data_version.or(whole_run.data_version.clone());
            let outcome = match (&problem, said.succeeded, exit) {
                (Some(problem), ..) => Outcome::Failed { error: problem.clone() },
                (_, Some(true), _) => Outcome::Materialized { data_version },
                (_, Some(false), _) => failed("the command reported it as failed"),
                (_, None, Outcome::Failed { error }) => failed(error),
                (_, None, _) if whole_run.succeeded == Some(false) => {
                    failed("the command reported a failure")
                }
                (_, None, Outcome::Interrupted) => Outcome::Interrupted,
                (_, None, Outcome::Materialized { .. }) => Outcome::Materialized { data_version },
            };
            let metadata = whole_run.metadata.clone().into_iter().chain(said.metadata).collect();
            PartitionReport { outcome, cost: said.cost, metadata }
        };
        (partitions.into_iter().map(result).collect(), cost)
    }

    fn add_line(
        &mut self,
        line: &str,
        keys: &HashMap<String, usize>,
        space: &Space,
        span: &Span,
        secrets: &Secrets,
    ) -> Result<(), String> {
        let object: Metadata = serde_json::from_str(line).map_err(|_| {
            "is not a JSON object; write one on each line, as in {\"cost\": 0.12}".to_owned()
        })?;
        let mut said = Said::default();
        let mut partition = None;
        for (name, value) in object.into_iter().filter(|(_, value)| !value.is_null()) {
            let wrong = |expected: &str| format!("has a `{name}` that is not {expected}");
            let text = || match &value {
                Value::String(text) => Ok(text.clone()),
                Value::Number(number) => Ok(number.to_string()),
                _ => Err(wrong("a string")),
            };
            match name.trim().to_ascii_lowercase().as_str() {
                "partition" => partition = Some(find_partition(&text()?, keys, space, span)?),
                "status" => match text()?.trim().to_ascii_lowercase().as_str() {
                    "materialized" | "materialised" => said.succeeded = Some(true),
                    "failed" => said.succeeded = Some(false),
                    _ => return Err(wrong("\"materialized\" or \"failed\"")),
                },
                "error" => {
                    said.error =
                        Some(words::shorten(&secrets.hide(text()?.trim()), MAX_ERROR_CHARS))
                            .filter(|it| !it.is_empty())
                }
                // An empty one is usually a variable that was never set, and must not look unchanged.
                "data_version" => {
                    said.data_version = Some(text()?.trim().to_owned()).filter(|it| !it.is_empty())
                }
                "cost" => {
                    let cost = text().ok().and_then(|text| text.trim().parse().ok());
                    said.cost = Some(
                        cost.filter(|it| (0.0..1e15).contains(it))
                            .ok_or_else(|| wrong("a number, 0 or more"))?,
                    );
                }
                "metadata" => {
                    said.metadata = value.as_object().cloned().ok_or_else(|| wrong("an object"))?
                }
                _ => {
                    return Err(format!(
                        "has the unknown field `{name}`; {}",
                        infill_core::text::suggest(&name, FIELDS)
                    ));
                }
            }
        }
        partition.map_or(&mut self.whole_run, |index| &mut self.partitions[index]).merge(said);
        Ok(())
    }
}

pub fn most_bytes(span: &Span) -> u64 {
    BASE_BYTES + BYTES_PER_PARTITION * span.len()
}

impl Said {
    /// Costs add up, metadata is merged, and otherwise the later line wins.
    fn merge(&mut self, later: Self) {
        self.succeeded = later.succeeded.or(self.succeeded);
        self.error = later.error.or(self.error.take());
        self.data_version = later.data_version.or(self.data_version.take());
        self.cost = later.cost.map(|cost| cost + self.cost.unwrap_or(0.0)).or(self.cost);
        self.metadata.extend(later.metadata);
    }
}

/// Takes a key in any spelling that a selection would, and without the run's own key-axis value.
fn find_partition(
    key: &str,
    keys: &HashMap<String, usize>,
    space: &Space,
    span: &Span,
) -> Result<usize, String> {
    if let Some(index) = keys.get(key.trim()) {
        return Ok(*index);
    }
    let selected = select(key, &[Target { name: "the asset", space }], END_OF_TIME);
    let selected = selected.map_err(|error| format!("names no partition: {error}"))?.0.remove(0);
    match selected.within(&Span::whole_lane(span.lane)).collect::<Vec<_>>()[..] {
        [ref one] if one.len() == 1 && span.steps.contains(&one.steps.start) => {
            Ok((one.steps.start - span.steps.start) as usize)
        }
        _ => Err("does not name one partition of this run; use a key from $INFILL_PARTITIONS_FILE"
            .to_owned()),
    }
}

#[cfg(test)]
#[path = "output_tests.rs"]
mod tests;
