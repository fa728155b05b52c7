//! Runs a script that was written for Dagster Pipes, over the protocol's file channel.

use std::fs::File;
use std::io::{
    BufRead, BufReader, Read, Write, {self},
};
use std::path::Path;
use std::sync::LazyLock;
use std::time::Duration;

use base64::Engine;
use infill_config::Secrets;
use infill_core::catalog::Pipes;
use infill_core::partition::{Partition, Period};
use infill_core::status::Outcome;
use infill_core::time;
use infill_wire::{Metadata, words};
use regex::bytes::{Captures, Regex};
use serde_json::{Value, json};

use super::command::Files;
use super::output::{Output, most_bytes};
use super::run::{Built, Run};
use super::{Job, LogBuffer};

const READ_EVERY: Duration = Duration::from_millis(200);
const MOST_LINE_BYTES: u64 = 10_000_000;

/// What the script has said so far.
struct Messages {
    secrets: Secrets,
    file: BufReader<File>,
    unfinished: Vec<u8>,
    was_opened: bool,
    /// As lines of `$INFILL_OUTPUT`.
    results: Vec<u8>,
    most_result_bytes: u64,
    exception: Option<String>,
    /// Fails every partition, though the script exits 0.
    problem: Option<String>,
}

impl Run<'_> {
    pub async fn pipes(&mut self, pipes: &Pipes) -> Built {
        let Run { job, log, .. } = *self;
        let (files, scratch) = (
            Files::create(self.lease, job, &job.span)?,
            tempfile::tempdir_in(self.lease.scratch_dir())?,
        );
        let [context_path, messages_path] =
            ["context", "messages"].map(|name| scratch.path().join(name));
        std::fs::write(&context_path, context(job, pipes).to_string())?;
        let mut messages = Messages::create(&messages_path, most_bytes(&job.span), self.secrets)?;
        let channels = [
            ("DAGSTER_PIPES_CONTEXT", encode(&context_path)?),
            ("DAGSTER_PIPES_MESSAGES", encode(&messages_path)?),
        ];
        let mut process = files.prepare(job, &pipes.command, &job.span);
        if let Ok(process) = &mut process {
            process.envs(channels);
        }
        let follow = async {
            loop {
                tokio::time::sleep(READ_EVERY).await;
                messages.read(log).await;
            }
        };
        let ended = tokio::select! {
            ended = self.execute(&pipes.command, process) => ended?,
            never = follow => never,
        };
        messages.read(log).await;

        let outcome = match (ended.outcome, messages.exception) {
            (Outcome::Failed { .. }, Some(error)) if !ended.was_cut_short => {
                Outcome::Failed { error }
            }
            (outcome, _) => outcome,
        };
        if !messages.was_opened && matches!(outcome, Outcome::Materialized { .. }) {
            log.note("the script never opened Pipes, so its exit code alone decides");
        }
        // It may also write to $INFILL_OUTPUT, as any command can.
        if files.output.is_file() {
            File::open(&files.output)?
                .take(messages.most_result_bytes + 1)
                .read_to_end(&mut messages.results)
                .ok();
        }
        let output = Output::bounded(
            &messages.results,
            &job.space,
            &job.span,
            ended.was_cut_short,
            self.secrets,
        );
        self.results(messages.problem.into_iter().fold(output, Output::failing), &outcome)
    }
}

fn encode(path: &Path) -> io::Result<String> {
    let mut packer = flate2::write::ZlibEncoder::new(Vec::new(), flate2::Compression::fast());
    packer.write_all(json!({ "path": path.to_string_lossy() }).to_string().as_bytes())?;
    Ok(base64::engine::general_purpose::STANDARD.encode(packer.finish()?))
}

/// The client indexes every key, so each is there even if it is null.
fn context(job: &Job, pipes: &Pipes) -> Value {
    let (first, last) =
        (dagster_key(job, pipes, job.span.first()), dagster_key(job, pipes, job.span.last()));
    let (values, asset, is_partitioned) =
        (job.values(), &pipes.asset_key, job.spec.is_partitioned());
    json!({
        "asset_keys": [asset],
        "code_version_by_asset_key": { asset: job.claim.version },
        "provenance_by_asset_key": { asset: null },
        "partition_key": (is_partitioned && job.span.len() == 1).then_some(&first),
        "partition_key_range": is_partitioned.then(|| json!({ "start": first, "end": last })),
        "partition_time_window": job.space.time.as_ref().map(|_| json!({ "start": values["start"], "end": values["end"] })),
        "run_id": job.claim.remote_name(),
        "job_name": format!("backfill_{}", job.claim.backfill),
        "retry_number": job.claim.attempt - 1,
        "extras": job.typed_params(),
    })
}

/// A script parses its key, so it gets Dagster's spelling rather than ours.
fn dagster_key(job: &Job, pipes: &Pipes, partition: Partition) -> String {
    let time = job.space.time.as_ref().map(|time| {
        let start = time::timestamp(job.space.window(partition).start)
            .to_zoned_datetime(time.zone().clone());
        let first_such_time = time.zone().to_ambiguous_timestamp(start.datetime()).earlier().ok();
        let usual = match time.period() {
            Period::Minutes(_) | Period::Cron(_) if first_such_time != Some(start.timestamp()) => {
                "%Y-%m-%d-%H:%M%z"
            }
            Period::Minutes(_) | Period::Cron(_) => "%Y-%m-%d-%H:%M",
            _ => "%Y-%m-%d",
        };
        start.strftime(pipes.key_format.as_deref().unwrap_or(usual)).to_string()
    });
    let key = job.space.keys.as_ref().map(|_| job.space.lane_name(partition.lane).to_owned());
    time.into_iter().chain(key).collect::<Vec<_>>().join("|")
}

impl Messages {
    fn create(path: &Path, most_result_bytes: u64, secrets: &Secrets) -> io::Result<Self> {
        std::fs::write(path, "")?;
        let file = BufReader::new(File::open(path)?);
        Ok(Self {
            file,
            secrets: secrets.clone(),
            unfinished: Vec::new(),
            was_opened: false,
            results: Vec::new(),
            most_result_bytes,
            exception: None,
            problem: None,
        })
    }

    /// Takes in the whole lines that are there by now.
    async fn read(&mut self, log: &LogBuffer) {
        let size = self.file.get_ref().metadata().map_or(0, |it| it.len());
        while io::Seek::stream_position(&mut self.file).is_ok_and(|position| position < size) {
            let Ok(1..) =
                self.file.by_ref().take(MOST_LINE_BYTES).read_until(b'\n', &mut self.unfinished)
            else {
                return;
            };
            if self.unfinished.ends_with(b"\n") || self.unfinished.len() as u64 >= MOST_LINE_BYTES {
                let line = std::mem::take(&mut self.unfinished);
                match serde_json::from_slice::<Value>(&line)
                    .or_else(|_| serde_json::from_slice(&without_nan(&line)))
                {
                    Ok(message) => self.take_in(
                        message["method"].as_str().unwrap_or_default(),
                        &message["params"],
                        log,
                    ),
                    Err(_) if line.trim_ascii().is_empty() => {}
                    // It could have been a failed check.
                    Err(error) => {
                        self.problem = Some(format!("a Pipes message cannot be read ({error})"))
                    }
                }
            }
            tokio::task::coop::consume_budget().await;
        }
    }

    fn take_in(&mut self, method: &str, params: &Value, log: &LogBuffer) {
        let text = |name: &str| params[name].as_str().unwrap_or_default();
        match method {
            "opened" => self.was_opened = true,
            "log" => log.line(&format!("{} {}", text("level"), text("message"))),
            "log_external_stream" => log.line(text("text").trim_end()),
            "report_asset_materialization" => {
                self.add_result(&json!({ "data_version": params["data_version"], "metadata": raw_values(&params["metadata"], "") }));
            }
            "report_asset_check" => {
                let (name, has_passed) =
                    (format!("check.{}", text("check_name")), params["passed"] == true);
                let mut metadata = raw_values(&params["metadata"], &format!("{name}."));
                metadata.insert(name, has_passed.into());
                self.add_result(&json!({ "metadata": metadata }));
                match (has_passed, text("severity")) {
                    (true, _) => {}
                    (false, "WARN") => log
                        .note(&format!("the check {} failed, with a warning", text("check_name"))),
                    (false, _) => {
                        self.problem = Some(format!(
                            "the check {} failed",
                            words::shorten(text("check_name"), 200)
                        ))
                    }
                }
            }
            "report_custom_message" => match params["payload"].get("infill") {
                Some(result) => self.add_result(result),
                None => log.line(&params["payload"].to_string()),
            },
            "closed" if let Some(message) = params["exception"]["message"].as_str() => {
                self.exception = Some(words::shorten(
                    infill_core::text::plain(&self.secrets.hide(message)).trim(),
                    1000,
                ));
            }
            _ => {}
        }
    }

    fn add_result(&mut self, result: &Value) {
        // Just past the limit is enough for it to be reported.
        if self.results.len() as u64 <= self.most_result_bytes {
            self.results.extend(format!("{result}\n").bytes());
        }
    }
}

fn raw_values(metadata: &Value, prefix: &str) -> Metadata {
    let entries = metadata.as_object().into_iter().flatten();
    entries.map(|(name, entry)| (format!("{prefix}{name}"), entry["raw_value"].clone())).collect()
}

/// Python writes `NaN` and `Infinity`, which JSON lacks.
fn without_nan(line: &[u8]) -> Vec<u8> {
    static STRING_OR_NAN: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(?-u)("(?:[^"\\]|\\.)*")|-?Infinity|NaN"#).expect("the pattern is a constant")
    });
    let replace =
        |found: &Captures| found.get(1).map_or(&b"null"[..], |string| string.as_bytes()).to_vec();
    STRING_OR_NAN.replace_all(line, replace).into_owned()
}
