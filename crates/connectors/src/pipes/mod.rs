//! Builds with a script that was written for Dagster Pipes, over the protocol's file channels.
//!
//! The script reads what to build from one file and appends its messages to another. It is otherwise
//! run as any command is.

mod messages;
mod script_context;

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;
use std::time::Duration;

use base64::Engine;
use infill_core::catalog::Pipes;
use infill_core::status::PartitionOutcome;
use serde_json::json;

use self::messages::{MessageReader, ScriptReport};
use self::script_context::script_context;
use crate::command::{ProcessEnd, RunFiles, run_process};
use crate::connector::{BuildResult, Connector};
use crate::context::RunContext;

const READ_MESSAGES_EVERY: Duration = Duration::from_millis(200);

impl Connector for Pipes {
    async fn build(&self, context: &RunContext<'_>) -> io::Result<BuildResult> {
        let job = context.job;
        let files = RunFiles::create(context, &job.span)?;
        let scratch = tempfile::tempdir_in(context.supervisor.scratch_dir())?;
        let [context_path, messages_path] =
            ["context", "messages"].map(|name| scratch.path().join(name));
        std::fs::write(&context_path, script_context(job, self).to_string())?;
        let mut messages = MessageReader::create(&messages_path, context)?;
        let channels = [
            ("DAGSTER_PIPES_CONTEXT", encode_channel(&context_path)?),
            ("DAGSTER_PIPES_MESSAGES", encode_channel(&messages_path)?),
        ];
        let mut process = files.process(job, &self.command, &job.span);
        if let Ok(process) = &mut process {
            process.set_variables(channels);
        }
        // Messages are read while the script runs, so that its log can be followed.
        let follow_messages = async {
            loop {
                tokio::time::sleep(READ_MESSAGES_EVERY).await;
                messages.read_new().await;
            }
        };
        let ended = tokio::select! {
            ended = run_process(context, &self.command, process) => ended?,
            never = follow_messages => never,
        };
        messages.read_new().await;
        build_result(context, ended, messages.finish(), &files.output)
    }
}

/// Combines the script's exit, its messages, and whatever it wrote to `$INFILL_OUTPUT`.
fn build_result(
    context: &RunContext<'_>,
    ended: ProcessEnd,
    report: ScriptReport,
    output_path: &Path,
) -> io::Result<BuildResult> {
    let outcome = match (ended.outcome, report.exception) {
        // The exception says more than the exit code that it led to.
        (PartitionOutcome::Failed { .. }, Some(error)) if !ended.was_cut_short => {
            PartitionOutcome::Failed { error }
        }
        (outcome, _) => outcome,
    };
    if !report.has_opened && outcome.is_materialized() {
        context.log.note("the script never opened Pipes, so its exit code alone decides");
    }
    let reader = context.output_reader(&context.job.span);
    let mut lines = report.output_lines;
    if output_path.is_file() {
        File::open(output_path)?.take(reader.max_bytes() + 1).read_to_end(&mut lines).ok();
    }
    let mut output = reader.parse_within_limit(&lines, ended.was_cut_short);
    if let Some(problem) = report.problem {
        output = output.with_problem(problem);
    }
    Ok(context.result_from_output(output, &outcome))
}

/// Names a channel's file as the protocol wants it in a variable: JSON, compressed, in base64.
fn encode_channel(path: &Path) -> io::Result<String> {
    let mut encoder = flate2::write::ZlibEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(json!({ "path": path.to_string_lossy() }).to_string().as_bytes())?;
    Ok(base64::engine::general_purpose::STANDARD.encode(encoder.finish()?))
}
