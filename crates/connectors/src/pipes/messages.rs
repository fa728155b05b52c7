//! Reads the messages that a Pipes script appends to its file, one JSON object on each line.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek};
use std::path::Path;
use std::sync::LazyLock;

use infill_wire::{Metadata, words};
use regex::bytes::{Captures, Regex};
use serde_json::{Value, json};

use crate::context::RunContext;
use crate::output::json_as_written;

const MAX_LINE_BYTES: u64 = 10_000_000;

/// What a script's messages have said so far, apart from its log.
#[derive(Default)]
pub struct ScriptReport {
    /// The script has opened a Pipes session.
    pub has_opened: bool,
    /// Its results, rewritten as lines of `$INFILL_OUTPUT`.
    pub output_lines: Vec<u8>,
    /// The message of the exception that closed its session.
    pub exception: Option<String>,
    /// A reason to fail every partition even if the script exits 0, such as a check that failed.
    pub problem: Option<String>,
}

/// Follows the file of messages as it grows.
pub struct MessageReader<'a> {
    context: &'a RunContext<'a>,
    file: BufReader<File>,
    /// The start of a line that the script has not finished writing.
    partial_line: Vec<u8>,
    max_output_bytes: u64,
    report: ScriptReport,
}

impl<'a> MessageReader<'a> {
    /// Creates an empty file at `path`, for the script to append to.
    pub fn create(path: &Path, context: &'a RunContext<'a>) -> io::Result<Self> {
        std::fs::write(path, "")?;
        Ok(Self {
            context,
            file: BufReader::new(File::open(path)?),
            partial_line: Vec::new(),
            max_output_bytes: context.output_reader(&context.job.span).max_bytes(),
            report: ScriptReport::default(),
        })
    }

    pub fn finish(self) -> ScriptReport {
        self.report
    }

    /// Handles the whole lines that the file has gained. It stops at the size that the file had when
    /// it was called, so that a script which keeps writing cannot keep it from returning.
    pub async fn read_new(&mut self) {
        let size = self.file.get_ref().metadata().map_or(0, |metadata| metadata.len());
        while self.file.stream_position().is_ok_and(|position| position < size) {
            let mut rest_of_line = self.file.by_ref().take(MAX_LINE_BYTES);
            let Ok(1..) = rest_of_line.read_until(b'\n', &mut self.partial_line) else { return };
            let is_too_long = self.partial_line.len() as u64 >= MAX_LINE_BYTES;
            if self.partial_line.ends_with(b"\n") || is_too_long {
                let line = std::mem::take(&mut self.partial_line);
                self.handle_line(&line);
            }
            // Reading a file never yields, so this lets other tasks run during a flood of messages.
            tokio::task::coop::consume_budget().await;
        }
    }

    fn handle_line(&mut self, line: &[u8]) {
        let message = serde_json::from_slice::<Value>(line)
            .or_else(|_| serde_json::from_slice(&non_finite_numbers_to_null(line)));
        match message {
            Ok(message) => self.handle_message(text(&message["method"]), &message["params"], line),
            Err(_) if line.trim_ascii().is_empty() => {}
            // The message could have been a failed check, so it cannot be passed over.
            Err(error) => {
                self.report.problem = Some(format!("a Pipes message cannot be read ({error})"))
            }
        }
    }

    fn handle_message(&mut self, method: &str, params: &Value, as_written: &[u8]) {
        let log = self.context.log;
        match method {
            "opened" => self.report.has_opened = true,
            "log" => log.line(&format!("{} {}", text(&params["level"]), text(&params["message"]))),
            "log_external_stream" => log.line(text(&params["text"]).trim_end()),
            "report_asset_materialization" => {
                let (version, metadata) = (&params["data_version"], metadata_of(params, ""));
                self.add_output_line(&json!({ "data_version": version, "metadata": metadata }));
            }
            "report_asset_check" => self.handle_check(params),
            "report_custom_message" => match params["payload"].get("infill") {
                Some(line) => match json_as_written(as_written, "/params/payload/infill") {
                    Some(exact_line) => self.add_output_line(&exact_line),
                    None => self.add_output_line(line),
                },
                None => log.line(&params["payload"].to_string()),
            },
            "closed" if let Some(message) = params["exception"]["message"].as_str() => {
                let message = infill_core::text::plain(&self.context.secrets.mask(message));
                self.report.exception = Some(words::shorten(message.trim(), 1000));
            }
            _ => {}
        }
    }

    /// Records a check in the metadata. One that did not pass fails the run, unless it is a warning.
    fn handle_check(&mut self, params: &Value) {
        let (name, has_passed) = (text(&params["check_name"]), params["passed"] == true);
        let mut metadata = metadata_of(params, &format!("check.{name}."));
        metadata.insert(format!("check.{name}"), has_passed.into());
        self.add_output_line(&json!({ "metadata": metadata }));
        if has_passed {
            return;
        }
        if params["severity"] == "WARN" {
            self.context.log.note(&format!("the check {name} failed, with a warning"));
        } else {
            self.report.problem = Some(format!("the check {} failed", words::shorten(name, 200)));
        }
    }

    fn add_output_line(&mut self, line: &impl std::fmt::Display) {
        // Keeping one line past the limit is enough for the excess to be reported.
        if self.report.output_lines.len() as u64 <= self.max_output_bytes {
            self.report.output_lines.extend(format!("{line}\n").bytes());
        }
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// A message's metadata, without Dagster's type for each value and with `prefix` before each name.
fn metadata_of(params: &Value, prefix: &str) -> Metadata {
    let entries = params["metadata"].as_object().into_iter().flatten();
    entries.map(|(name, entry)| (format!("{prefix}{name}"), entry["raw_value"].clone())).collect()
}

/// Python writes `NaN` and `Infinity`, which JSON lacks. Those words are left alone inside a string.
fn non_finite_numbers_to_null(line: &[u8]) -> Vec<u8> {
    static STRING_OR_NON_FINITE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(?-u)("(?:[^"\\]|\\.)*")|-?Infinity|NaN"#).expect("the pattern is a constant")
    });
    let replace =
        |found: &Captures| found.get(1).map_or(&b"null"[..], |string| string.as_bytes()).to_vec();
    STRING_OR_NON_FINITE.replace_all(line, replace).into_owned()
}
