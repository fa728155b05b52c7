//! Collects the settings that can change an asset's rows although they are no part of its builder.
//!
//! They count as they are written, before any `${VAR}` is read, so that the version is the same on
//! every machine. Secrets are left out, so that changing a password makes nothing stale.

use std::collections::BTreeMap;

use infill_core::catalog::{AssetSpec, Builder, CodePart};
use infill_wire::Result;

use super::document::{Setting, Table};
use crate::Secrets;

/// A variable with one of these words in its name may be a secret that nobody declared. It may also
/// decide the rows, so it counts, but its value is not kept.
const WORDS_FOR_SECRETS: [&str; 4] = ["SECRET", "TOKEN", "APIKEY", "CREDENTIALS"];

/// `layers` are the defaults and then the asset's own table.
pub fn read<'a>(spec: &AssetSpec, layers: [&Table<'a>; 2]) -> Result<Vec<CodePart>> {
    let Some(builder) = &spec.builder else { return Ok(Vec::new()) };
    let table = layers[1].with_defaults(layers[0]);
    let mut parts = Vec::new();
    // A key has its values in the order of the axes, so in another order the same key is other data.
    if spec.named_axes().len() > 1 {
        parts.push(CodePart::verbatim("partitions.keys", &spec.named_axes().join(", ")));
    }
    if builder.uses_env() {
        parts.extend(env_part(layers)?);
    }
    if let (Builder::Sql(_), Some(database)) = (builder, table.get("database")) {
        parts.push(CodePart::verbatim("database", &without_url_password(database)?));
    }
    if let Some(pipes) = table.get("pipes").filter(Setting::is_table) {
        let options = pipes.json(&|value| value.as_written())?;
        parts.push(CodePart::verbatim("pipes", &infill_core::catalog::canonical_json(options)));
    }
    Ok(parts)
}

/// The variables of `env`, one to a line. Returns `None` if there are none but secrets.
fn env_part(layers: [&Table; 2]) -> Result<Option<CodePart>> {
    let mut variables = BTreeMap::new();
    for layer in layers {
        for (name, setting) in layer.read("env", |value| value.entries())?.unwrap_or_default() {
            let is_declared =
                setting.file.secret_names.get().is_some_and(|names| names.contains(name));
            if !is_declared && !name.to_ascii_uppercase().ends_with("PASSWORD") {
                variables.insert(name, without_url_password(setting)?);
            }
        }
    }
    let lines = |is_hidden: fn(&str, &str) -> bool| -> String {
        let line = |(name, value): (&&str, &String)| {
            let value = if is_hidden(name, value) { "***" } else { value };
            format!("{name} = {}\n", serde_json::Value::from(value))
        };
        variables.iter().map(line).collect()
    };
    Ok((!variables.is_empty()).then(|| CodePart {
        text: CodePart::verbatim("env", &lines(may_be_a_secret)).text,
        ..CodePart::verbatim("env", &lines(|_, _| false))
    }))
}

fn may_be_a_secret(name: &str, value: &str) -> bool {
    let name = name.to_ascii_uppercase().replace("API_KEY", "APIKEY");
    let is_reference = value.starts_with("${") && !value.contains(":-");
    !is_reference && name.split('_').any(|word| WORDS_FOR_SECRETS.contains(&word))
}

/// A list that has learned no secret masks passwords by their place in a URL alone, and so gives the
/// same result in every process.
fn without_url_password(setting: Setting) -> Result<String> {
    Ok(Secrets::default().mask(&setting.as_written()?).into_owned())
}
