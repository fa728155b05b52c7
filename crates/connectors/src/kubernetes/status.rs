//! Reads the status of a Job and its Pod. The Pod's first container, the main one, does the run.

use serde_json::Value;

/// What has become of a Job that is no longer worth waiting for.
pub enum Verdict {
    Succeeded,
    /// The main container exited by itself with this code, so its log tells why.
    Exited(i64),
    /// The Job failed for a reason that Kubernetes gave, such as an eviction.
    Failed(String),
    /// The Job has not ended, and for this reason never will.
    Stuck(String),
    /// Kubernetes ended the Job at its deadline.
    TimedOut,
}

/// The container whose log is the run's.
pub struct LogSource {
    pub pod: String,
    pub container: String,
}

/// The reasons with which a container waits for ever for its image.
const BAD_IMAGE_REASONS: [&str; 3] = ["ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull"];
/// The reason with which it waits for ever for something else, such as a Secret that is missing.
const BAD_CONFIG_REASON: &str = "CreateContainerConfigError";

/// Returns `None` while the Job may still succeed.
pub fn verdict(job: &Value, pod: &Value) -> Option<Verdict> {
    if condition(job, "Complete", "True").is_some() {
        return Some(Verdict::Succeeded);
    }
    match condition(job, "Failed", "True") {
        Some(failed) if failed["reason"] == "DeadlineExceeded" => Some(Verdict::TimedOut),
        Some(failed) => pod_failure(pod)
            .or_else(|| Some(Verdict::Failed(format!("its Job failed: {}", explain(failed))))),
        None => containers(pod).find_map(reason_for_being_stuck).map(Verdict::Stuck),
    }
}

fn reason_for_being_stuck(container: &Value) -> Option<String> {
    let waiting = &container["state"]["waiting"];
    let reason = text(&waiting["reason"]);
    if BAD_IMAGE_REASONS.contains(&reason) {
        let image = text(&container["image"]);
        Some(format!("the image {image} cannot be pulled: {}", explain(waiting)))
    } else if reason == BAD_CONFIG_REASON {
        Some(format!("its container cannot be made: {}", explain(waiting)))
    } else {
        None
    }
}

/// Why the Pod of a failed Job failed, if its status says. The Job's own says only that a Pod did.
fn pod_failure(pod: &Value) -> Option<Verdict> {
    let evicted = Some(&pod["status"]).filter(|status| status["reason"] == "Evicted");
    if let Some(eviction) = evicted.or(condition(pod, "DisruptionTarget", "True")) {
        return Some(Verdict::Failed(format!("its Pod was evicted: {}", explain(eviction))));
    }
    let exit_code = |container: &Value| container["state"]["terminated"]["exitCode"].as_i64();
    let container = containers(pod).find(|container| exit_code(container).unwrap_or(0) != 0)?;
    let code = exit_code(container)?;
    let (name, ended) = (text(&container["name"]), &container["state"]["terminated"]);
    Some(match text(&ended["reason"]) {
        "OOMKilled" => Verdict::Failed(format!(
            "its container {name} was killed for lack of memory (OOMKilled); raise its memory limit"
        )),
        "Error" | "" if name == main_container_name(pod) => Verdict::Exited(code),
        _ => Verdict::Failed(format!(
            "its container {name} ended with code {code}: {}",
            explain(ended)
        )),
    })
}

/// Why a Pod that may yet start has not done so.
pub fn reason_for_waiting(pod: &Value) -> Option<String> {
    let unscheduled = condition(pod, "PodScheduled", "False")?;
    Some(format!("its Pod is waiting for a node: {}", explain(unscheduled)))
}

/// Returns `None` until the main container has started, since until then it has no log.
pub fn log_source(pod: &Value) -> Option<LogSource> {
    let state = &main_container(pod)?["state"];
    let has_started = state["running"].is_object() || state["terminated"].is_object();
    has_started.then(|| LogSource {
        pod: text(&pod["metadata"]["name"]).to_owned(),
        container: main_container_name(pod).to_owned(),
    })
}

/// What the command wrote to `$INFILL_OUTPUT`. If the container ended for a reason that is not listed
/// here, the message is the container runtime's own, and is left out.
pub fn termination_message(pod: &Value) -> &str {
    let ended = main_container(pod).map(|container| &container["state"]["terminated"]);
    let with_own_message = ended
        .filter(|ended| matches!(text(&ended["reason"]), "Completed" | "Error" | "OOMKilled" | ""));
    with_own_message.map_or("", |ended| text(&ended["message"]))
}

fn main_container_name(pod: &Value) -> &str {
    text(&pod["spec"]["containers"][0]["name"])
}

fn main_container(pod: &Value) -> Option<&Value> {
    containers(pod).find(|container| container["name"] == main_container_name(pod))
}

/// The status of each container, the init containers included.
fn containers(pod: &Value) -> impl Iterator<Item = &Value> {
    ["containerStatuses", "initContainerStatuses"]
        .into_iter()
        .flat_map(|kind| items(&pod["status"][kind]))
}

fn condition<'a>(object: &'a Value, kind: &str, status: &str) -> Option<&'a Value> {
    items(&object["status"]["conditions"])
        .find(|condition| condition["type"] == kind && condition["status"] == status)
}

/// The message of a status or condition, or its one-word reason if it has no message.
fn explain(status: &Value) -> &str {
    status["message"]
        .as_str()
        .filter(|message| !message.is_empty())
        .unwrap_or(text(&status["reason"]))
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
