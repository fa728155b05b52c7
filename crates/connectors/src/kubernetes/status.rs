//! Reads a Job's and its Pod's status. The run's own container is the Pod's first.

use serde_json::Value;

pub enum Verdict {
    Succeeded,
    Exited(i64),
    Failed(String),
    /// It has not ended, and never will.
    Stuck(String),
    TimedOut,
    Stopped,
}

/// The reasons for which a container waits for ever.
const BAD_IMAGE: [&str; 3] = ["ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull"];
const BAD_CONFIG: &str = "CreateContainerConfigError";

/// `None` while it may still succeed.
pub fn verdict(job: &Value, pod: &Value) -> Option<Verdict> {
    if condition(job, "Complete", "True").is_some() {
        return Some(Verdict::Succeeded);
    }
    match condition(job, "Failed", "True") {
        Some(failed) if failed["reason"] == "DeadlineExceeded" => Some(Verdict::TimedOut),
        Some(failed) => Some(
            failure(pod)
                .unwrap_or_else(|| Verdict::Failed(format!("its Job failed: {}", explain(failed)))),
        ),
        None => containers(pod)
            .find_map(|container| {
                let waiting = &container["state"]["waiting"];
                match text(&waiting["reason"]) {
                    reason if BAD_IMAGE.contains(&reason) => Some(format!(
                        "the image {} cannot be pulled: {}",
                        text(&container["image"]),
                        explain(waiting)
                    )),
                    BAD_CONFIG => {
                        Some(format!("its container cannot be made: {}", explain(waiting)))
                    }
                    _ => None,
                }
            })
            .map(Verdict::Stuck),
    }
}

fn failure(pod: &Value) -> Option<Verdict> {
    let evicted = Some(&pod["status"]).filter(|status| status["reason"] == "Evicted");
    if let Some(eviction) = evicted.or(condition(pod, "DisruptionTarget", "True")) {
        return Some(Verdict::Failed(format!("its Pod was evicted: {}", explain(eviction))));
    }
    let container = containers(pod)
        .find(|it| it["state"]["terminated"]["exitCode"].as_i64().is_some_and(|code| code != 0))?;
    let (name, ended) = (text(&container["name"]), &container["state"]["terminated"]);
    Some(match text(&ended["reason"]) {
        "OOMKilled" => Verdict::Failed(format!(
            "its container {name} was killed for lack of memory (OOMKilled); raise its memory limit"
        )),
        "Error" | "" if name == main_name(pod) => Verdict::Exited(ended["exitCode"].as_i64()?),
        _ => Verdict::Failed(format!(
            "its container {name} ended with code {}: {}",
            ended["exitCode"],
            explain(ended)
        )),
    })
}

/// Why a Pod that could yet start has not.
pub fn holdup(pod: &Value) -> Option<String> {
    condition(pod, "PodScheduled", "False")
        .map(|it| format!("its Pod is waiting for a node: {}", explain(it)))
}

/// The names of the Pod and of its container, once that has a log.
pub fn log_source(pod: &Value) -> Option<(String, String)> {
    let state = &main_container(pod)?["state"];
    let has_started = state["running"].is_object() || state["terminated"].is_object();
    has_started.then(|| (text(&pod["metadata"]["name"]).to_owned(), main_name(pod).to_owned()))
}

/// What the command wrote to `$INFILL_OUTPUT`. With any other reason the message is the runtime's own.
pub fn termination_message(pod: &Value) -> &str {
    let ended = main_container(pod).map(|container| &container["state"]["terminated"]);
    let by_itself = ended
        .filter(|ended| matches!(text(&ended["reason"]), "Completed" | "Error" | "OOMKilled" | ""));
    by_itself.map_or("", |ended| text(&ended["message"]))
}

fn main_name(pod: &Value) -> &str {
    text(&pod["spec"]["containers"][0]["name"])
}

fn main_container(pod: &Value) -> Option<&Value> {
    containers(pod).find(|container| container["name"] == main_name(pod))
}

fn containers(pod: &Value) -> impl Iterator<Item = &Value> {
    ["containerStatuses", "initContainerStatuses"]
        .into_iter()
        .flat_map(|kind| items(&pod["status"][kind]))
}

fn condition<'a>(object: &'a Value, kind: &str, status: &str) -> Option<&'a Value> {
    items(&object["status"]["conditions"]).find(|it| it["type"] == kind && it["status"] == status)
}

fn explain(status: &Value) -> &str {
    status["message"].as_str().filter(|it| !it.is_empty()).unwrap_or(text(&status["reason"]))
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
