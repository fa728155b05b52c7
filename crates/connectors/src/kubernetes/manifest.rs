//! Writes the manifest of one run's Job, from the asset's Pod template.

use std::collections::BTreeMap;

use infill_core::catalog::Kubernetes;
use infill_wire::{Error, Result};
use serde_json::{Value, json};

use crate::Job;

/// `$INFILL_OUTPUT` is the container's termination message, which the Pod's status then carries.
const OUTPUT_FILE: &str = "/dev/termination-log";
/// The run's keys travel in an annotation of the Pod, which is mounted as a file in this folder.
const KEYS_DIR: &str = "/var/run/infill";
const KEYS_ANNOTATION: &str = "infill/partitions";

/// An object's annotations may hold 256 KB in all.
const MAX_KEYS_BYTES: usize = 200_000;

/// How long Kubernetes keeps a Job that has ended, for a worker to read its result or for a person to
/// look into its failure.
const KEEP_ENDED_JOB_SECONDS: u64 = 7 * 86_400;

pub fn job_manifest(job: &Job, settings: &Kubernetes) -> Result<Value> {
    let keys = job.key_lines(&job.span);
    if keys.len() > MAX_KEYS_BYTES {
        return Err(Error::invalid(
            "the run's keys are over the 200 KB that a Pod can be given; use a smaller `batch`",
        ));
    }
    let variables = job.variables(&job.span, &format!("{KEYS_DIR}/partitions"), OUTPUT_FILE);
    let labels = json!({
        "app.kubernetes.io/managed-by": "infill",
        "infill/backfill": job.claim.backfill.to_string(),
        "infill/run": job.claim.id.to_string(),
    });
    let annotations =
        json!({ "infill/asset": job.claim.asset, "infill/partition": job.claim.first_key });

    let mut pod = settings.template.clone();
    merge(&mut pod["metadata"]["labels"], &labels);
    pod["spec"]["restartPolicy"] = json!("Never");
    if pod["spec"]["terminationGracePeriodSeconds"].is_null() {
        pod["spec"]["terminationGracePeriodSeconds"] =
            json!(job.spec.grace.as_secs_f64().ceil() as u64);
    }
    mount_keys(&mut pod, &keys);
    set_up_container(&mut pod["spec"]["containers"][0], job, settings, &variables)?;
    Ok(json!({
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": { "name": job.claim.remote_name(), "labels": labels, "annotations": annotations },
        "spec": {
            // infill does the retrying, and a second Pod must never start beside a first that is still ending.
            "backoffLimit": 0,
            "podReplacementPolicy": "Failed",
            "activeDeadlineSeconds": job.spec.timeout.map(|timeout| timeout.as_secs_f64().ceil() as u64),
            "ttlSecondsAfterFinished": KEEP_ENDED_JOB_SECONDS,
            "template": pod,
        },
    }))
}

/// Gives the Pod's first container `keys` as its `$INFILL_PARTITIONS_FILE`.
fn mount_keys(pod: &mut Value, keys: &str) {
    merge(&mut pod["metadata"]["annotations"], &json!({ KEYS_ANNOTATION: keys }));
    let field_path = format!("metadata.annotations['{KEYS_ANNOTATION}']");
    let file = json!({ "path": "partitions", "fieldRef": { "fieldPath": field_path } });
    let volume = json!({ "name": "infill", "downwardAPI": { "items": [file] } });
    push(&mut pod["spec"]["volumes"], volume);
    let mount = json!({ "name": "infill", "mountPath": KEYS_DIR, "readOnly": true });
    push(&mut pod["spec"]["containers"][0]["volumeMounts"], mount);
}

/// Gives the container that does the run its output file, its command and its environment.
fn set_up_container(
    container: &mut Value,
    job: &Job,
    settings: &Kubernetes,
    variables: &BTreeMap<String, String>,
) -> Result<()> {
    merge(
        container,
        &json!({ "terminationMessagePath": OUTPUT_FILE, "terminationMessagePolicy": "File" }),
    );
    if let Some(command) = &settings.command {
        let words: Vec<String> =
            command.render(variables)?.iter().map(|word| escape_dollars(word)).collect();
        merge(container, &json!({ "command": words, "args": [] }));
    }
    for (name, value) in job.environment(variables)? {
        push(&mut container["env"], json!({ "name": name, "value": escape_dollars(&value) }));
    }
    Ok(())
}

/// Kubernetes replaces `$(NAME)` with that variable's value, so without this a key or a parameter
/// could pull in a secret.
fn escape_dollars(text: &str) -> String {
    text.replace('$', "$$")
}

/// Sets each of `entries` in `object`, which may still be null.
fn merge(object: &mut Value, entries: &Value) {
    for (name, value) in entries.as_object().into_iter().flatten() {
        object[name] = value.clone();
    }
}

/// Appends `item` to `list`, which may still be null.
fn push(list: &mut Value, item: Value) {
    match list.as_array_mut() {
        Some(items) => items.push(item),
        None => *list = json!([item]),
    }
}
