//! What a command is told about its run.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::catalog::{AssetSpec, param_variable, render};
use crate::partition::{Space, Span, clock};
use crate::schedule::Claim;
use crate::wire::Result;

/// The command comes from this worker's own configuration, never from the store.
pub struct Job {
    pub claim: Claim,
    pub spec: Arc<AssetSpec>,
    pub space: Arc<Space>,
    pub span: Span,
    /// The backfill's values.
    pub params: BTreeMap<String, String>,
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

    /// The template variables for `span` of the run. Those of an axis that it lacks are empty.
    pub(super) fn variables(
        &self,
        span: &Span,
        partitions_file: &str,
        output: &str,
    ) -> BTreeMap<String, String> {
        let mut variables: BTreeMap<String, String> = [
            ("asset", self.claim.asset.clone()),
            ("partitions_file", partitions_file.to_owned()),
            ("output", output.to_owned()),
            ("partition", self.space.key(span.first())),
            ("key", self.space.lane_name(span.lane).to_owned()),
            ("run_id", self.claim.id.to_string()),
            ("attempt", self.claim.attempt.to_string()),
            ("backfill_id", self.claim.backfill.to_string()),
        ]
        .map(|(name, value)| (name.to_owned(), value))
        .into();
        let window = self.space.span_window(span);
        for (name, instant) in [("start", window.start), ("end", window.end)] {
            let spellings = self.space.time.as_ref().map(|time| {
                let date = clock::wall(time.zone(), instant).date().to_string();
                [clock::local(time.zone(), instant), clock::utc(instant), date]
            });
            let names = ["", "_utc", "_date"].map(|suffix| format!("{name}{suffix}"));
            variables.extend(names.into_iter().zip(spellings.unwrap_or_default()));
        }
        variables
            .extend(self.param_values().map(|(name, value)| (param_variable(name), value.clone())));
        variables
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
