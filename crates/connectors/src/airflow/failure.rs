//! Asks Airflow why a DAG run failed.
//!
//! The run has failed whatever the answer is, so each request is tried once and may come to nothing.

use infill_core::text::escape_for_url;
use infill_wire::words;
use serde_json::Value;

use super::api::{Api, dag_run_path};
use crate::context::RunContext;
use crate::remote::web::Purpose;

const MAX_COPIED_LOG_ENTRIES: usize = 200;

/// Returns an error that names the failed tasks, and copies the end of the first one's log to the run's.
pub async fn explain_failure(context: &RunContext<'_>, api: &mut Api<'_>, id: &str) -> String {
    let tasks_path = format!("{}/taskInstances", dag_run_path(id));
    let list = get_or_null(api, &format!("{tasks_path}?state=failed")).await;
    let tasks = items(&list["task_instances"]);
    let names: Vec<&str> = tasks.iter().filter_map(|task| task["task_id"].as_str()).collect();
    let Some((first_task, first_name)) = tasks.first().zip(names.first()) else {
        return "the DAG run failed".to_owned();
    };
    let log_path = format!(
        "{tasks_path}/{}/logs/{}?map_index={}",
        escape_for_url(first_name),
        first_task["try_number"],
        first_task["map_index"]
    );
    let task_log = get_or_null(api, &log_path).await;
    let error = format!("the DAG run failed in {}", words::shorten(&names.join(", "), 200));
    match copy_task_log(context, first_name, items(&task_log["content"])) {
        Some(exception) => format!("{error}: {exception}"),
        None => error,
    }
}

/// Copies the last of a task's log `entries` to the run's log, and returns the last exception in them.
fn copy_task_log(context: &RunContext<'_>, task: &str, entries: &[Value]) -> Option<String> {
    let mut last_exception = None;
    for entry in &entries[entries.len().saturating_sub(MAX_COPIED_LOG_ENTRIES)..] {
        let event = entry["event"].as_str().or(entry.as_str()).unwrap_or_default();
        context.log.line(&format!("{task}: {event}"));
        let exception = &entry["error_detail"][0];
        if let Some(class) = exception["exc_type"].as_str()
            && let Some(message) = exception["exc_value"].as_str()
        {
            context.log.line(&format!("{task}: {class}: {message}"));
            let message = words::shorten(&context.secrets.mask(message), 500);
            last_exception = Some(format!("{class}: {message}"));
        }
    }
    last_exception
}

async fn get_or_null(api: &mut Api<'_>, path: &str) -> Value {
    api.get(path, Purpose::SingleTry).await.ok().flatten().unwrap_or_default()
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}
