//! An asset's `kubernetes` table.

use infill_core::catalog::{Kubernetes, Params};
use infill_core::decode::{NotText, decode};
use infill_wire::{Error, Result};
use k8s_openapi::api::core::v1::PodTemplateSpec;
use serde_json::{Value, json};

use super::asset::Surroundings;
use super::command::read_templated;
use super::document::Node;
use super::reference;

const MAX_TEMPLATE_BYTES: u64 = 1_000_000;

pub fn read(node: Node, params: &Params, around: &mut Surroundings) -> Result<Kubernetes> {
    let table = node.table(reference::KUBERNETES)?;
    let command = table.read("command", |it| read_templated(it, params, &mut around.warnings))?;
    let template = table.read("template", |it| {
        let name = it.text()?;
        let bytes = around.watch.read(&it.source.dir.join(&name), MAX_TEMPLATE_BYTES);
        let template = bytes
            .map_err(|error| format!("cannot be read: {error}"))
            .and_then(|bytes| parse(&bytes));
        it.located(template.map_err(|problem| Error::invalid(format!("{name} {problem}"))))
    })?;
    let mut template =
        template.unwrap_or_else(|| json!({ "spec": { "containers": [{ "name": "run" }] } }));
    let container = &mut template["spec"]["containers"][0];
    if let Some(image) = table.read("image", |it| it.text())? {
        container["image"] = json!(image);
    }
    if container["image"].is_null() {
        return Err(node
            .error("names no image; add `image`, or a `template` whose first container has one"));
    }
    let namespace = table.read("namespace", |it| {
        let name = it.text()?;
        let is_valid = name
            .bytes()
            .all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-');
        if is_valid {
            Ok(name)
        } else {
            Err(it.expected("a name of lower-case letters, digits and `-`"))
        }
    })?;
    Ok(Kubernetes { namespace: namespace.filter(|name| !name.is_empty()), command, template })
}

/// A Pod or a Pod template, in YAML or JSON. Only its labels, annotations and spec are kept.
fn parse(bytes: &[u8]) -> Result<Value, String> {
    if bytes.len() as u64 > MAX_TEMPLATE_BYTES {
        return Err("is over the limit of 1 MB".to_owned());
    }
    let text = decode(bytes)
        .checked()
        .map_err(|NotText { line }| format!("is not UTF-8 at line {line}"))?
        .text;
    let first_line =
        |error: &dyn ToString| error.to_string().lines().next().unwrap_or_default().to_owned();
    let pod: Value = serde_saphyr::from_str(&text)
        .map_err(|error| format!("is not YAML: {}", first_line(&error)))?;
    let metadata = json!({ "labels": pod["metadata"]["labels"], "annotations": pod["metadata"]["annotations"] });
    let template = json!({ "metadata": metadata, "spec": pod["spec"] });
    serde_json::from_value::<PodTemplateSpec>(template.clone())
        .map_err(|error| format!("is not a Pod: {error}"))?;
    if !template["spec"]["containers"][0].is_object() {
        return Err(
            "has no `spec.containers`; write a Pod whose first container does the run".to_owned()
        );
    }
    Ok(template)
}
