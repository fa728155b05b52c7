//! Reads an asset's `kubernetes` table.

use infill_core::catalog::{Kubernetes, TemplateScope};
use infill_core::decode::{NotText, decode};
use infill_wire::{Error, Result};
use k8s_openapi::api::core::v1::PodTemplateSpec;
use serde_json::{Value, json};

use super::command::read_templated_command;
use super::context::ProjectContext;
use super::document::Setting;
use super::schema;

const MAX_TEMPLATE_BYTES: u64 = 1_000_000;

pub fn read(
    setting: Setting,
    scope: TemplateScope,
    context: &mut ProjectContext,
) -> Result<Kubernetes> {
    let table = setting.table(schema::KUBERNETES)?;
    let command = table
        .read("command", |value| read_templated_command(value, scope, &mut context.warnings))?;
    let template = table.read("template", |value| read_pod_template(value, context))?;
    let mut template =
        template.unwrap_or_else(|| json!({ "spec": { "containers": [{ "name": "run" }] } }));
    let container = &mut template["spec"]["containers"][0];
    if let Some(image) = table.read("image", |value| value.text())? {
        container["image"] = json!(image);
    }
    if container["image"].is_null() {
        return Err(setting
            .error("names no image; add `image`, or a `template` whose first container has one"));
    }
    let namespace = table.read("namespace", read_namespace)?;
    Ok(Kubernetes { namespace: namespace.filter(|name| !name.is_empty()), command, template })
}

fn read_namespace(setting: Setting) -> Result<String> {
    let name = setting.text()?;
    if !name.bytes().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-')
    {
        return Err(setting.expected("a name of lower-case letters, digits and `-`"));
    }
    Ok(name)
}

fn read_pod_template(setting: Setting, context: &mut ProjectContext) -> Result<Value> {
    let name = setting.text()?;
    let bytes = context.watch.read(&setting.file.dir.join(&name), MAX_TEMPLATE_BYTES);
    let template = bytes
        .map_err(|error| format!("cannot be read: {error}"))
        .and_then(|bytes| parse_pod_template(&bytes));
    setting.locate_error(template.map_err(|problem| Error::invalid(format!("{name} {problem}"))))
}

/// Reads a Pod or a Pod template, in YAML or JSON, and keeps only its labels, annotations and spec.
/// An error completes a sentence that starts with the file's name.
fn parse_pod_template(bytes: &[u8]) -> Result<Value, String> {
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
