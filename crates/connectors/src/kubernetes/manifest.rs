//! The Job for one run.

use infill_core::catalog::Kubernetes;
use infill_wire::{Error, Result};
use serde_json::{Value, json};

use crate::Job;

const OUTPUT: &str = "/dev/termination-log";
const KEYS_DIR: &str = "/var/run/infill";
const KEYS_ANNOTATION: &str = "infill/partitions";

/// An object's annotations may hold 256 KB in all.
const MAX_KEYS_BYTES: usize = 200_000;

/// How long an ended Job waits for a worker to read its result, and a failed one for a person.
const KEEP_SECONDS: u64 = 7 * 86_400;

pub fn build(job: &Job, spec: &Kubernetes) -> Result<Value> {
    let keys = job.keys(&job.span);
    if keys.len() > MAX_KEYS_BYTES {
        return Err(Error::invalid(
            "the run's keys are over the 200 KB that a Pod can be given; use a smaller `batch`",
        ));
    }
    let variables = job.variables(&job.span, &format!("{KEYS_DIR}/partitions"), OUTPUT);
    let labels = json!({
        "app.kubernetes.io/managed-by": "infill",
        "infill/backfill": job.claim.backfill.to_string(),
        "infill/run": job.claim.id.to_string(),
    });
    let annotations =
        json!({ "infill/asset": job.claim.asset, "infill/partition": job.claim.first_key });

    let mut pod = spec.template.clone();
    merge(&mut pod["metadata"]["labels"], &labels);
    merge(&mut pod["metadata"]["annotations"], &json!({ KEYS_ANNOTATION: keys }));
    pod["spec"]["restartPolicy"] = json!("Never");
    if pod["spec"]["terminationGracePeriodSeconds"].is_null() {
        pod["spec"]["terminationGracePeriodSeconds"] =
            json!(job.spec.grace.as_secs_f64().ceil() as u64);
    }
    let keys_file = json!({ "path": "partitions", "fieldRef": { "fieldPath": format!("metadata.annotations['{KEYS_ANNOTATION}']") } });
    push(
        &mut pod["spec"]["volumes"],
        json!({ "name": "infill", "downwardAPI": { "items": [keys_file] } }),
    );

    let container = &mut pod["spec"]["containers"][0];
    merge(
        container,
        &json!({ "terminationMessagePath": OUTPUT, "terminationMessagePolicy": "File" }),
    );
    push(
        &mut container["volumeMounts"],
        json!({ "name": "infill", "mountPath": KEYS_DIR, "readOnly": true }),
    );
    if let Some(command) = &spec.command {
        let words: Vec<String> =
            command.render(&variables)?.iter().map(|word| literal(word)).collect();
        merge(container, &json!({ "command": words, "args": [] }));
    }
    for (name, value) in job.environment(&variables)? {
        push(&mut container["env"], json!({ "name": name, "value": literal(&value) }));
    }
    Ok(json!({
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": { "name": job.claim.remote_name(), "labels": labels, "annotations": annotations },
        "spec": {
            // Retries are ours, and a second Pod must never start beside a first that is still ending.
            "backoffLimit": 0,
            "podReplacementPolicy": "Failed",
            "activeDeadlineSeconds": job.spec.timeout.map(|timeout| timeout.as_secs_f64().ceil() as u64),
            "ttlSecondsAfterFinished": KEEP_SECONDS,
            "template": pod,
        },
    }))
}

/// Kubernetes would read `$(NAME)` as a variable, and so could leak a secret into a key or parameter.
fn literal(text: &str) -> String {
    text.replace('$', "$$")
}

fn merge(object: &mut Value, entries: &Value) {
    for (name, value) in entries.as_object().into_iter().flatten() {
        object[name] = value.clone();
    }
}

fn push(list: &mut Value, item: Value) {
    match list.as_array_mut() {
        Some(items) => items.push(item),
        None => *list = json!([item]),
    }
}
