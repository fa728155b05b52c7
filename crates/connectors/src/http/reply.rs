//! Reads how the work is going from a reply, by the asset's `status`, `error` and `results` pointers.

use infill_config::Secrets;
use infill_core::catalog::{Http, RemoteState};
use infill_core::status::PartitionOutcome;
use infill_wire::words;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::context::SUCCESS;
use crate::net::HttpReply;
use crate::output::json_as_written;
use crate::remote::web::json_body;

/// What a reply says of work that has ended.
pub struct WorkEnd {
    pub outcome: PartitionOutcome,
    /// Each is read like a line of `$INFILL_OUTPUT`.
    pub result_lines: Vec<String>,
}

/// Fails unless the reply's HTTP status is one of success.
pub fn require_success(reply: &HttpReply, secrets: &Secrets) -> Result<(), String> {
    let status = reply.status;
    if status.is_success() {
        Ok(())
    } else if status.is_redirection() {
        Err(format!("it answered {status}, and redirects are not followed; give the final address"))
    } else {
        Err(format!("it answered {}", reply.summary(secrets)))
    }
}

/// How the work ended, or `None` if it is still running. An asset with no `status` pointer takes any
/// successful reply to mean that the work succeeded. So does any asset if the reply `is_result`, which is
/// what a poll was sent on to with a 303, and is JSON that has no status.
pub fn read_end(
    http: &Http,
    reply: &HttpReply,
    is_result: bool,
    secrets: &Secrets,
) -> Result<Option<WorkEnd>, String> {
    let needs_body = http.status.is_some() || http.results.is_some();
    let body = if needs_body { json_body(reply, secrets)? } else { Value::Null };
    let optional = |pointer: &String| body.pointer(pointer);
    let required = |pointer: &String| {
        optional(pointer).ok_or_else(|| {
            format!("its reply has nothing at {pointer} ({})", reply.summary(secrets))
        })
    };
    let status_pointer =
        http.status.as_ref().filter(|pointer| !is_result || optional(pointer).is_some());
    let status = status_pointer.map(required).transpose()?.map(as_text);
    let state = match &status {
        Some(status) => state_named(http, status)?,
        None => RemoteState::Succeeded,
    };
    Ok(match state {
        RemoteState::Running => None,
        RemoteState::Succeeded => {
            http.results.as_ref().map(required).transpose()?;
            Some(WorkEnd { outcome: SUCCESS, result_lines: result_lines(http, reply) })
        }
        RemoteState::Failed => {
            let mut error = format!("the work ended {}", status.unwrap_or_default());
            if let Some(reason) = http.error.as_ref().and_then(optional) {
                error += &format!(": {}", words::shorten(&secrets.mask(&as_text(reason)), 1000));
            }
            let result_lines = result_lines(http, reply);
            Some(WorkEnd { outcome: PartitionOutcome::Failed { error }, result_lines })
        }
    })
}

fn state_named(http: &Http, status: &str) -> Result<RemoteState, String> {
    http.states.get(&status.to_lowercase()).copied().ok_or_else(|| {
        format!(
            "its state is `{}`, which is unknown; list it under `running`, `succeeded` or `failed`",
            words::shorten(status, 80)
        )
    })
}

/// A string without its quotes, or any other value as JSON.
fn as_text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

/// The results may be a list of lines, or a single one.
fn result_lines(http: &Http, reply: &HttpReply) -> Vec<String> {
    let results = http.results.as_ref().and_then(|pointer| json_as_written(&reply.body, pointer));
    let Some(results) = results.filter(|results| results != "null") else { return Vec::new() };
    match serde_json::from_str::<Vec<&RawValue>>(&results) {
        Ok(lines) => lines.iter().map(ToString::to_string).collect(),
        Err(_) => vec![results.clone()],
    }
}
