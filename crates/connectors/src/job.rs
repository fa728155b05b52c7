//! What a run is to build, and the template variables and environment that tell its work so.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use infill_core::catalog::dbt::DroppedView;
use infill_core::catalog::template::{is_hidden_variable, partition_variables};
use infill_core::catalog::{
    AssetSpec, Escape, ParamType, Target, Template, param_variable, render,
};
use infill_core::partition::{PartitionSpace, Span};
use infill_core::schedule::Claim;
use infill_wire::{Metadata, Result};
use serde::Serialize;
use serde_json::Value;

/// Names the run that a process is part of, so that `infill track` inside it joins that run.
pub const PARENT_RUN_VARIABLE: &str = "INFILL_PARENT_RUN";

/// All that a worker knows of a run that it is to carry out.
pub struct Job {
    pub claim: Claim,
    /// The asset as this worker's own configuration has it. A command never comes from the store.
    pub spec: Arc<AssetSpec>,
    pub space: Arc<PartitionSpace>,
    /// The partitions to build.
    pub span: Span,
    /// The values that the backfill gave to parameters. The others keep their defaults.
    pub params: BTreeMap<String, String>,
    /// The backfill asked dbt to rebuild its tables from nothing.
    pub full_refresh: bool,
    /// No partition of the asset has been built by the code that this run has.
    pub has_new_code: bool,
    /// The views that exist, and that its call of dbt drops as a side effect.
    pub views_to_restore: Vec<DroppedView>,
    /// Another worker held the run first, so its remote work may have started already.
    pub is_adopted: bool,
    /// How long ago the run was first claimed, by any worker. That time counts towards its timeout.
    pub age: Duration,
    /// Where it builds, if that is aside.
    pub stage: Option<Box<crate::Stage>>,
}

impl Job {
    /// The keys of the partitions in `span`, one on each line, as `$INFILL_PARTITIONS_FILE` has them.
    pub(crate) fn key_lines(&self, span: &Span) -> String {
        span.partitions().map(|partition| self.space.key(partition) + "\n").collect()
    }

    /// The asset's `env` with its templates filled in, and then each of `variables` as `INFILL_NAME`.
    pub(crate) fn environment(
        &self,
        variables: &BTreeMap<String, String>,
    ) -> Result<Vec<(String, String)>> {
        let from_asset =
            self.spec.env.iter().map(|(name, value)| Ok((name.clone(), render(value, variables)?)));
        let from_infill = variables
            .iter()
            .filter(|(name, _)| !is_hidden_variable(name))
            .map(|(name, value)| Ok((format!("INFILL_{}", name.to_uppercase()), value.clone())));
        let parent = Ok((PARENT_RUN_VARIABLE.to_owned(), self.claim.remote_name()));
        from_asset.chain(from_infill).chain([parent]).collect()
    }

    /// The template variables for `span`, which is the run's partitions or, for a `check`, one of them.
    pub(crate) fn variables(
        &self,
        span: &Span,
        partitions_file: &str,
        output_file: &str,
    ) -> BTreeMap<String, String> {
        let run_variables = [
            ("partitions_file", partitions_file.to_owned()),
            ("output", output_file.to_owned()),
            ("run_id", self.claim.id.to_string()),
            ("attempt", self.claim.attempt.to_string()),
            ("backfill_id", self.claim.backfill.to_string()),
            ("root", self.root()),
            ("stage", self.stage.as_ref().map(|stage| stage.name.clone()).unwrap_or_default()),
        ];
        let mut variables = partition_variables(&self.claim.asset, &self.space, span);
        variables.extend(run_variables.map(|(name, value)| (name.to_owned(), value)));
        if let (Some(stage), Some(Target::Table { .. })) = (&self.stage, self.spec.target())
            && let Ok(own) = stage.asset(&self.claim.asset)
        {
            variables.extend(
                crate::sql::stage::variables_for_check(stage, own)
                    .into_iter()
                    .map(|(name, value)| (name.to_owned(), value)),
            );
        }
        variables
            .extend(self.param_values().map(|(name, value)| (param_variable(name), value.clone())));
        variables
    }

    /// The folder under which a command reads and writes. It is empty for work on another machine.
    fn root(&self) -> String {
        match (&self.stage, self.spec.target()) {
            _ if self.claim.placement.outlives_its_worker() => String::new(),
            (Some(stage), Some(Target::Path(_))) => {
                crate::files::stage::root_of(self, stage).display().to_string()
            }
            _ => self.spec.dir.display().to_string(),
        }
    }

    /// The template variables for work that is not given a partitions file or an output file.
    pub(crate) fn variables_without_files(&self) -> BTreeMap<String, String> {
        self.variables(&self.span, "", "")
    }

    /// The parameters as JSON, in which each is a number or a boolean if that is its `type`.
    pub(crate) fn typed_params(&self) -> Metadata {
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

    /// Fills in the template in each string of `json`. A string that is nothing but one parameter
    /// becomes a value of that parameter's type.
    pub(crate) fn render_json(&self, json: &Value, variables: &impl Serialize) -> Result<Value> {
        match json {
            Value::String(text) => {
                let is_only_param = |name: &str| {
                    text.replace(' ', "") == format!("{{{{{}}}}}", param_variable(name))
                };
                match self.typed_params().into_iter().find(|(name, _)| is_only_param(name)) {
                    Some((_, value)) => Ok(value),
                    None => Template::new(text, Escape::None)?.render(variables).map(Value::from),
                }
            }
            Value::Array(items) => {
                items.iter().map(|item| self.render_json(item, variables)).collect()
            }
            Value::Object(fields) => fields
                .iter()
                .map(|(name, field)| Ok((name, self.render_json(field, variables)?)))
                .collect(),
            other => Ok(other.clone()),
        }
    }

    /// The parameters' defaults and then the backfill's values, so that in a map the latter win.
    fn param_values(&self) -> impl Iterator<Item = (&String, &String)> {
        self.spec.params.iter().map(|(name, param)| (name, &param.default)).chain(&self.params)
    }

    /// Whether it was adopted, and its asset's code is no longer what it was claimed with.
    pub(crate) fn was_edited_since_claim(&self) -> bool {
        self.is_adopted && self.spec.version != self.claim.version
    }

    /// Says which of the backfill's values breaks its parameter's rule, which may have been tightened
    /// since the launch. An adopted run is exempt, because its work may be going on already.
    pub(crate) fn param_error(&self) -> Option<String> {
        if self.is_adopted {
            return None;
        }
        self.params.iter().find_map(|(name, value)| {
            let rule = self.spec.params.get(name).filter(|param| !param.allows(value))?.rule()?;
            Some(format!(
                "the parameter `{name}` must now be {rule}; launch again with such a value"
            ))
        })
    }
}
