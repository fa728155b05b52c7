//! The fields of the launch form, and the request to the service that they stand for.

use infill_wire::words::shell_word;
use infill_wire::{Request, Result, Status, Tuning};
use serde::{Deserialize, Serialize};

use crate::address::Query;
use crate::components::forms::{Checkbox, LimitsForm, NumberField};
use crate::components::selection::{REBUILD_ALL, Selection};

/// The field `param.NAME` holds the value of the parameter NAME.
pub const PARAM_PREFIX: &str = "param.";

/// The launch form. A preview reads it from the address, and a launch from what the browser posts.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LaunchForm {
    /// The asset whose page the form is on. It is empty on the overview.
    #[serde(default)]
    pub asset: String,
    /// The names and patterns that were chosen on the overview.
    #[serde(default)]
    pub assets: String,
    /// An empty selection means every partition. The field has no default, so that a post which
    /// leaves it out or misspells it is refused.
    #[serde(rename = "p")]
    pub selection: String,
    #[serde(flatten)]
    pub options: LaunchOptions,
    #[serde(flatten)]
    pub limits: LimitsForm,
    /// The parameters, whose names only the configuration knows. A post also has the rest of the
    /// page's address here, so that a browser without JavaScript can be sent back to the same view.
    #[serde(flatten)]
    pub other_fields: Query,
}

/// The options that are fixed at a launch. Each means what the same option of `infill run` does.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct LaunchOptions {
    /// The status filter of the [`Selection`].
    pub only: String,
    /// Rebuilds the selected partitions that are materialized too.
    pub rebuild: Checkbox,
    pub upstream: Checkbox,
    pub downstream: Checkbox,
    pub ignore_upstream: Checkbox,
    pub keep_downstream: Checkbox,
    pub full_refresh: Checkbox,
    pub reopen: Checkbox,
    pub stage: Checkbox,
    pub batch: NumberField,
    pub trial: NumberField,
    pub name: String,
}

impl LaunchForm {
    /// `asset` is the asset whose page has this address, and is empty on the overview.
    pub fn from_query(asset: String, query: &Query) -> Self {
        let checkbox = |name| Checkbox::from_query(query, name);
        Self {
            asset,
            assets: query.text("assets"),
            selection: query.text("p"),
            options: LaunchOptions {
                only: query.text("only"),
                rebuild: checkbox("rebuild"),
                upstream: checkbox("upstream"),
                downstream: checkbox("downstream"),
                ignore_upstream: checkbox("ignore_upstream"),
                keep_downstream: checkbox("keep_downstream"),
                full_refresh: checkbox("full_refresh"),
                reopen: checkbox("reopen"),
                stage: checkbox("stage"),
                batch: NumberField(query.text("batch")),
                trial: NumberField(query.text("trial")),
                name: query.text("name"),
            },
            limits: LimitsForm::from_query(query),
            other_fields: query.without(|name| !name.starts_with(PARAM_PREFIX)),
        }
    }

    /// The asset of the page, or else the names and patterns that were chosen on the overview.
    pub fn chosen_assets(&self) -> &str {
        if self.asset.is_empty() { self.assets.trim() } else { self.asset.trim() }
    }

    /// The name and value of each parameter that is filled in.
    pub fn params(&self) -> impl Iterator<Item = (&str, &str)> {
        let fields = self.other_fields.fields();
        fields.filter_map(|(name, value)| Some((name.strip_prefix(PARAM_PREFIX)?, value)))
    }

    pub fn selection(&self) -> Selection {
        Selection { text: self.selection.clone(), only: self.options.only.clone() }
    }

    /// Whether only materialized partitions are selected, so that a backfill can only mean to rebuild
    /// them.
    pub fn implies_rebuild(&self) -> bool {
        self.options.only == Status::Materialized.as_str()
    }

    /// Fails if a status or a number cannot be read.
    pub fn to_request(&self) -> Result<Request> {
        let options = &self.options;
        let rebuilds =
            options.rebuild.is_ticked || options.only == REBUILD_ALL || self.implies_rebuild();
        let mut wanted = self.selection().statuses()?;
        wanted.retain(|status| rebuilds || *status != Status::Materialized);
        let is_wanted = |status: &Status| wanted.contains(status);
        let all = Status::ALL.iter().all(is_wanted);
        let is_usual = [Status::Stale, Status::Failed, Status::Missing].iter().all(is_wanted);
        Ok(Request {
            assets: vec![self.chosen_assets().to_owned()],
            partitions: self.selection.clone(),
            only: (!is_usual).then_some(wanted),
            all,
            upstream: options.upstream.is_ticked,
            downstream: options.downstream.is_ticked,
            ignore_upstream: options.ignore_upstream.is_ticked,
            keep_downstream: options.keep_downstream.is_ticked,
            full_refresh: options.full_refresh.is_ticked,
            reopen: options.reopen.is_ticked,
            stage: options.stage.is_ticked,
            batch: options.batch.parse("Partitions per run")?,
            trial: options.trial.parse("Trial runs")?,
            params: self.params().map(|(name, value)| (name.into(), value.into())).collect(),
            tuning: Tuning { name: Some(options.name.clone()), ..self.limits.to_tuning()? },
            ..Request::default()
        })
    }

    /// The command line that asks for the same as the form.
    pub fn to_command(&self) -> Result<String> {
        let mut words = vec!["infill run".to_owned(), shell_word(self.chosen_assets())];
        words.extend(self.to_request()?.command_line_options());
        Ok(words.join(" "))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const EVERY_FIELD: &str = "assets=a&p=2024&only=stale&rebuild=on&upstream=on&downstream=on\
        &ignore_upstream=on&keep_downstream=on&full_refresh=on&reopen=on&batch=2&trial=3&name=n\
        &concurrency=4&rate=5&budget=6&hours=sat&priority=7&max_failures=8&newest_first=on&param.mode=x";

    #[test]
    fn a_preview_and_a_launch_read_the_same_fields() {
        let previewed = LaunchForm::from_query(String::new(), &Query::parse(EVERY_FIELD));
        assert_eq!(previewed, serde_urlencoded::from_str(EVERY_FIELD).unwrap());
        let written = serde_urlencoded::to_string(&previewed).unwrap();
        assert_eq!(Query::parse(&written), Query::parse(EVERY_FIELD));
    }
}
