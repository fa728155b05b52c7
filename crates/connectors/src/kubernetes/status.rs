//! Reads the status of a Job and its Pod. The Pod's first container, the main one, does the run.

use jiff::{SignedDuration, Timestamp};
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
const BAD_IMAGE_REASONS: [&str; 2] = ["InvalidImageName", "ErrImageNeverPull"];
/// The reasons with which it waits after a pull has failed, which may be for a moment or for ever.
const FAILED_PULL_REASONS: [&str; 2] = ["ErrImagePull", "ImagePullBackOff"];
/// What registries say of an image that is not there, or that this cluster may not have.
const LASTING_PULL_ERRORS: [&str; 4] =
    ["not found", "manifest unknown", "access denied", "unauthorized"];
/// How long any other failure to pull, such as a registry's rate limit, is given to pass.
const PATIENCE_FOR_PULLS: SignedDuration = SignedDuration::from_mins(10);
/// The reason with which a container waits for ever for something else, such as a Secret that is missing.
const BAD_CONFIG_REASON: &str = "CreateContainerConfigError";

/// Kubernetes keeps this much of one container's termination message.
const MAX_MESSAGE_BYTES: usize = 4096;
/// It also shares this much evenly among all the containers of a Pod.
const MAX_MESSAGE_BYTES_IN_POD: usize = 12 * 1024;

/// Returns `None` while the Job may still succeed. `was_deleted_early` says that its Pod was seen being
/// deleted before its main container had ended.
pub fn verdict(job: &Value, pod: &Value, was_deleted_early: bool) -> Option<Verdict> {
    if condition(job, "Complete", "True").is_some() {
        return Some(
            doubt_about_success(pod, was_deleted_early).map_or(Verdict::Succeeded, Verdict::Failed),
        );
    }
    match condition(job, "Failed", "True") {
        Some(failed) if failed["reason"] == "DeadlineExceeded" => Some(Verdict::TimedOut),
        Some(failed) => pod_failure(pod)
            .or_else(|| Some(Verdict::Failed(format!("its Job failed: {}", explain(failed))))),
        None => containers(pod)
            .find_map(|container| reason_for_being_stuck(pod, container))
            .map(Verdict::Stuck),
    }
}

/// A Job is complete when its Pod has exited 0, which is not always because the work was done.
fn doubt_about_success(pod: &Value, was_deleted_early: bool) -> Option<String> {
    if let Some(eviction) = condition(pod, "DisruptionTarget", "True") {
        return Some(format!("its Pod exited 0, but was being evicted: {}", explain(eviction)));
    }
    if was_deleted_early {
        return Some("its Pod exited 0, but someone had told it to stop by deleting it".to_owned());
    }
    termination_message(pod).is_none().then(|| {
        "its Job completed, but its Pod was removed before a worker read its $INFILL_OUTPUT, which may \
         have reported failures; retry it, or mark it if you know that it succeeded"
            .to_owned()
    })
}

pub fn is_being_deleted_while_running(pod: &Value) -> bool {
    pod["metadata"]["deletionTimestamp"].is_string()
        && !main_container(pod)
            .is_some_and(|container| container["state"]["terminated"].is_object())
}

/// Whether the Pod has waited too long for an image, counted from when it could first have needed it.
fn has_run_out_of_patience(pod: &Value) -> bool {
    let instant = |time: &Value| text(time).parse::<Timestamp>().ok();
    let ends = containers(pod).map(|container| &container["state"]["terminated"]["finishedAt"]);
    let since = ends.chain([&pod["status"]["startTime"]]).filter_map(instant).max();
    let since = since.or_else(|| instant(&pod["metadata"]["creationTimestamp"]));
    since.is_some_and(|since| Timestamp::now().duration_since(since) > PATIENCE_FOR_PULLS)
}

fn reason_for_being_stuck(pod: &Value, container: &Value) -> Option<String> {
    let waiting = &container["state"]["waiting"];
    let reason = text(&waiting["reason"]);
    let is_lasting = || LASTING_PULL_ERRORS.iter().any(|error| explain(waiting).contains(error));
    if BAD_IMAGE_REASONS.contains(&reason)
        || (FAILED_PULL_REASONS.contains(&reason) && (is_lasting() || has_run_out_of_patience(pod)))
    {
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

/// Why a Job that may yet run has not started to, if its status or its Pod's says.
pub fn reason_for_waiting(job: &Value, pod: &Value) -> Option<String> {
    if job["spec"]["suspend"] == true {
        return Some("its Job is suspended, as by a queue, and waits to be resumed".to_owned());
    }
    if let Some(unscheduled) = condition(pod, "PodScheduled", "False") {
        return Some(format!("its Pod is waiting for a node: {}", explain(unscheduled)));
    }
    let mut waits = containers(pod).map(|container| &container["state"]["waiting"]);
    let failed_pull =
        waits.find(|waiting| FAILED_PULL_REASONS.contains(&text(&waiting["reason"])))?;
    Some(format!("waiting for its image, which is being pulled again: {}", explain(failed_pull)))
}

/// What a Job that has been slow to start or to end is known to be waiting for, when nothing is wrong.
pub fn describe_stage(pod: &Value) -> Option<String> {
    let is_running = |container: &&Value| container["state"]["running"].is_object();
    let running = containers(pod).find(is_running).map(|container| text(&container["name"]));
    match running {
        _ if pod.is_null() => Some("waiting for Kubernetes to make the Job's Pod".to_owned()),
        _ if main_container(pod).is_some_and(|main| is_running(&main)) => None,
        Some(name) => Some(format!("waiting for its container {name}, which is still running")),
        None => Some("waiting for its container to start".to_owned()),
    }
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

/// What the command wrote to `$INFILL_OUTPUT`, or `None` if that is not known. If the container ended for
/// a reason that is not listed here, the message is the container runtime's own.
pub fn termination_message(pod: &Value) -> Option<&str> {
    let ended = &main_container(pod)?["state"]["terminated"];
    let is_own = matches!(text(&ended["reason"]), "Completed" | "Error" | "OOMKilled" | "");
    (ended.is_object() && is_own).then(|| text(&ended["message"]))
}

/// The length at which the kubelet cuts each termination message of this Pod.
pub fn max_message_bytes(pod: &Value) -> usize {
    let kinds = ["containers", "initContainers", "ephemeralContainers"];
    let count: usize = kinds.iter().map(|kind| items(&pod["spec"][kind]).count()).sum();
    MAX_MESSAGE_BYTES.min(MAX_MESSAGE_BYTES_IN_POD / count.max(1))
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
