//! What a command is told about its run.

use std::collections::BTreeMap;
use std::sync::Arc;

use infill_core::catalog::{AssetSpec, Escape, ParamType, Template, param_variable, render};
use infill_core::partition::{Space, Span};
use infill_core::schedule::Claim;
use infill_core::time;
use infill_wire::{Metadata, Result};
use serde::Serialize;
use serde_json::Value;

/// The command comes from this worker's own configuration, never from the store.
pub struct Job {
    pub claim: Claim,
    pub spec: Arc<AssetSpec>,
    pub space: Arc<Space>,
    pub span: Span,
    /// The backfill's values.
    pub params: BTreeMap<String, String>,
    pub full_refresh: bool,
    /// Another worker claimed it, this long ago.
    pub is_adopted: bool,
    pub age: std::time::Duration,
}

impl Job {
    /// One key a line.
    pub(super) fn keys(&self, span: &Span) -> String {
        span.partitions().map(|partition| self.space.key(partition) + "\n").collect()
    }

    /// The asset's `env`, then the `INFILL_*` variables.
    pub(super) fn environment(
        &self,
        variables: &BTreeMap<String, String>,
    ) -> Result<Vec<(String, String)>> {
        let own =
            self.spec.env.iter().map(|(name, value)| Ok((name.clone(), render(value, variables)?)));
        let ours = variables
            .iter()
            .map(|(name, value)| Ok((format!("INFILL_{}", name.to_uppercase()), value.clone())));
        own.chain(ours).collect()
    }

    /// The template variables for `span` of the run.
    pub(super) fn variables(
        &self,
        span: &Span,
        partitions_file: &str,
        output: &str,
    ) -> BTreeMap<String, String> {
        let of_run = [
            ("partitions_file", partitions_file.to_owned()),
            ("output", output.to_owned()),
            ("run_id", self.claim.id.to_string()),
            ("attempt", self.claim.attempt.to_string()),
            ("backfill_id", self.claim.backfill.to_string()),
        ];
        let mut variables = partition_variables(&self.claim.asset, &self.space, span);
        variables.extend(of_run.map(|(name, value)| (name.to_owned(), value)));
        variables
            .extend(self.param_values().map(|(name, value)| (param_variable(name), value.clone())));
        variables
    }

    /// For a build that is not a process, and so has no files.
    pub(super) fn values(&self) -> BTreeMap<String, String> {
        self.variables(&self.span, "", "")
    }

    /// Each as a number or a boolean if that is its `type`.
    pub(super) fn typed_params(&self) -> Metadata {
        let typed = |(name, value): (&String, &String)| {
            let typed = match self.spec.params.get(name).and_then(|param| param.kind) {
                Some(ParamType::Integer) => value.parse::<i64>().ok().map(Value::from),
                Some(ParamType::Number) => value.parse::<f64>().ok().map(Value::from),
                Some(ParamType::Flag) => Some(Value::from(value == "true")),
                _ => None,
            };
            (name.clone(), typed.unwrap_or_else(|| value.as_str().into()))
        };
        self.param_values().map(typed).collect()
    }

    /// Fills in each string of `json`. One that is just a parameter takes that parameter's type.
    pub(super) fn render_json(&self, json: &Value, variables: &impl Serialize) -> Result<Value> {
        match json {
            Value::String(text) => {
                let is_just = |name: &str| {
                    text.replace(' ', "") == format!("{{{{{}}}}}", param_variable(name))
                };
                match self.typed_params().into_iter().find(|(name, _)| is_just(name)) {
                    Some((_, value)) => Ok(value),
                    None => Template::new(text, Escape::None)?.render(variables).map(Value::from),
                }
            }
            Value::Array(items) => {
                items.iter().map(|item| self.render_json(item, variables)).collect()
            }
            Value::Object(fields) => fields
                .iter()
                .map(|(name, it)| Ok((name, self.render_json(it, variables)?)))
                .collect(),
            other => Ok(other.clone()),
        }
    }

    /// The defaults, then the backfill's values.
    pub(super) fn param_values(&self) -> impl Iterator<Item = (&String, &String)> {
        self.spec.params.iter().map(|(name, param)| (name, &param.default)).chain(&self.params)
    }

    /// A rule may have been tightened since the launch.
    pub(super) fn refused_param(&self) -> Option<String> {
        self.params.iter().filter(|_| !self.is_adopted).find_map(|(name, value)| {
            let rule = self.spec.params.get(name).filter(|param| !param.allows(value))?.rule()?;
            Some(format!(
                "the parameter `{name}` must now be {rule}; launch again with such a value"
            ))
        })
    }
}

/// Those of an axis that the asset lacks are empty.
pub(super) fn partition_variables(
    asset: &str,
    space: &Space,
    span: &Span,
) -> BTreeMap<String, String> {
    let names = [
        ("asset", asset.to_owned()),
        ("partition", space.key(span.first())),
        ("key", space.lane_name(span.lane).to_owned()),
    ];
    let mut variables = BTreeMap::from(names.map(|(name, value)| (name.to_owned(), value)));
    let window = space.span_window(span);
    for (name, instant) in [("start", window.start), ("end", window.end)] {
        let spellings = space.time.as_ref().map(|time| {
            let date = time::wall(time.zone(), instant).date().to_string();
            [time::local(time.zone(), instant), time::utc(instant), date]
        });
        let names = ["", "_utc", "_date"].map(|suffix| format!("{name}{suffix}"));
        variables.extend(names.into_iter().zip(spellings.unwrap_or_default()));
    }
    variables
}
