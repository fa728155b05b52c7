//! What a client can ask for: a plan, a mark, an acceptance, a scan or a retry.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::words::shell_word;
use super::{Mark, Metadata, Status, Tuning, lenient};

/// The most items that one page of a list may hold.
pub const MAX_PAGE_ITEMS: u32 = 10_000;

/// Before an asset's name, a glob or a tag, this leaves out what that matches.
pub const EXCLUSION_PREFIX: char = '!';

/// Each pattern by itself, out of strings that may hold several.
pub fn split_patterns(patterns: &[String]) -> impl Iterator<Item = &str> {
    patterns.iter().flat_map(|list| list.split([',', ' '])).filter(|pattern| !pattern.is_empty())
}

/// One list of patterns that chooses `assets` and leaves out `exclude`.
pub fn asset_patterns(assets: &[String], exclude: &[String]) -> Vec<String> {
    let excluded = split_patterns(exclude).map(|pattern| format!("{EXCLUSION_PREFIX}{pattern}"));
    assets.iter().cloned().chain(excluded).collect()
}

/// What to preview or launch.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(default)]
pub struct Request {
    /// Names, globs or `tag:NAME`, each with an optional `+` before or after.
    pub assets: Vec<String>,
    /// Assets to leave out, written in the same way. What depends on them is blocked or left stale.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub exclude: Vec<String>,
    /// A selection; empty is everything.
    pub partitions: String,
    /// Plans only the selected partitions with these statuses. The default is missing, failed and
    /// stale.
    pub only: Option<Vec<Status>>,
    /// Plans the selected partitions whatever their status, and never skips them.
    pub all: bool,
    /// Adds the inputs that are not materialized, or that the plan would leave stale.
    pub upstream: bool,
    /// Adds all that depends on the planned partitions, even outside the selection.
    pub downstream: bool,
    /// Blocks nothing, whatever the status of its inputs.
    pub ignore_upstream: bool,
    /// Counts none of its builds as a change, so that dependants stay fresh.
    pub keep_downstream: bool,
    /// Rebuilds dbt's ordinary incremental models from scratch.
    pub full_refresh: bool,
    /// Includes final partitions, which are otherwise left out.
    // The store keeps a hash of each request's JSON, so a default must not appear in it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub reopen: bool,
    /// Builds aside, so that no live data and no status changes until it is published.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub stage: bool,
    /// With `stage`, publishes by itself if everything succeeded.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub publish: bool,
    /// The most partitions in one run, in place of each asset's own `batch`.
    pub batch: Option<u32>,
    /// Pauses after this many runs of each asset, and the inputs that they need.
    pub trial: Option<u32>,
    /// Values for the parameters that the planned assets declare.
    #[serde(deserialize_with = "lenient::texts")]
    #[schemars(with = "BTreeMap<String, lenient::Scalar>")]
    pub params: BTreeMap<String, String>,
    #[serde(flatten, deserialize_with = "naming_the_bad_field")]
    pub tuning: Tuning,
    /// The previewed digest. The launch is refused if the work would now differ.
    pub expect: Option<String>,
    /// Launches that share this value store one backfill.
    #[serde(skip)]
    pub idempotency_key: Option<String>,
}

impl Request {
    /// The assets and the exclusions as one list.
    pub fn patterns(&self) -> Vec<String> {
        asset_patterns(&self.assets, &self.exclude)
    }

    /// The command line's options that make the same request, each quoted for a shell. The assets
    /// are left out.
    pub fn command_line_options(&self) -> Vec<String> {
        let Tuning { concurrency, newest_first, priority, rate, max_failures, budget, hours, name } =
            &self.tuning;
        let switches = [
            ("--all", self.all),
            ("--upstream", self.upstream),
            ("--downstream", self.downstream),
            ("--ignore-upstream", self.ignore_upstream),
            ("--keep-downstream", self.keep_downstream),
            ("--full-refresh", self.full_refresh),
            ("--reopen", self.reopen),
            ("--stage", self.stage),
            ("--publish", self.publish),
            ("--newest-first", *newest_first == Some(true)),
        ];
        let only = self
            .only
            .as_ref()
            .map(|only| only.iter().map(|status| status.as_str()).collect::<Vec<_>>().join(","));
        let text = |number: Option<u32>| number.map(|number| number.to_string());
        let values = [
            ("--concurrency", text(*concurrency)),
            ("--batch", text(self.batch)),
            ("--priority", priority.map(|priority| priority.to_string())),
            ("--rate", rate.clone()),
            ("--trial", text(self.trial)),
            ("--max-failures", text(*max_failures)),
            ("--budget", budget.clone()),
            ("--hours", hours.clone()),
            ("--name", name.clone()),
        ];
        let params =
            self.params.iter().map(|(name, value)| ("--param", Some(format!("{name}={value}"))));
        let selecting = [
            ("--exclude", Some(self.exclude.join(","))),
            ("-p", Some(self.partitions.clone())),
            ("--only", only),
        ];
        let mut options: Vec<String> =
            selecting.into_iter().filter_map(option_with_value).collect();
        options.extend(
            switches.iter().filter(|(_, is_on)| *is_on).map(|(flag, _)| (*flag).to_owned()),
        );
        options.extend(values.into_iter().chain(params).filter_map(option_with_value));
        options
    }
}

/// Spells a flag and its value for a shell, or returns `None` if the value is absent or blank.
fn option_with_value((flag, value): (&str, Option<String>)) -> Option<String> {
    let value = value.filter(|value| !value.trim().is_empty())?;
    // After a space, a value that starts with a dash would be taken for another flag.
    let separator = if value.starts_with('-') { "=" } else { " " };
    Some(format!("{flag}{separator}{}", shell_word(&value)))
}

/// Gives partitions a status without running anything.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct MarkRequest {
    /// Names, globs or `tag:NAME`.
    pub assets: Vec<String>,
    /// Assets to leave out, written in the same way.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub exclude: Vec<String>,
    /// A selection.
    pub partitions: String,
    #[serde(rename = "as")]
    pub mark: Mark,
    /// Does not count the mark as a change, so that dependants stay fresh.
    #[serde(default)]
    pub keep_downstream: bool,
    /// Marks only the selected partitions with these statuses. The default is all of them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub only: Option<Vec<Status>>,
    /// Why, for the history and the audit trail.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// Only says what the mark would do.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub dry_run: bool,
}

impl MarkRequest {
    /// A mark with no options.
    pub fn plain(assets: Vec<String>, partitions: String, mark: Mark) -> Self {
        Self {
            assets,
            exclude: Vec::new(),
            partitions,
            mark,
            keep_downstream: false,
            only: None,
            reason: None,
            dry_run: false,
        }
    }
}

/// Says that what is there is what today's definition would build. It clears the causes `code` and
/// `inputs`, and nothing else.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct AcceptRequest {
    /// Names, globs or `tag:NAME`.
    pub assets: Vec<String>,
    /// Assets to leave out, written in the same way.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub exclude: Vec<String>,
    /// A selection; empty is everything.
    #[serde(default)]
    pub partitions: String,
    /// Why, for the history and the audit trail.
    #[serde(default)]
    pub reason: Option<String>,
    /// Only says what would be accepted.
    #[serde(default)]
    pub dry_run: bool,
}

/// Says that a job outside infill has built partitions.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Materialization {
    pub asset: String,
    /// A key or a selection. Only an unpartitioned asset may leave it out.
    #[serde(default)]
    pub partitions: String,
    /// The version of the data. If it equals the last one, dependants stay fresh.
    #[serde(default)]
    pub data_version: Option<String>,
    #[serde(default)]
    pub metadata: Metadata,
}

/// Asks for assets to be scanned, to find which of their partitions are there.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(default)]
pub struct ScanRequest {
    /// Names, globs or `tag:NAME`. The default is all that have a `scan`.
    pub assets: Vec<String>,
    /// Assets to leave out, written in the same way.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub exclude: Vec<String>,
    /// A selection, outside which nothing is recorded. Empty is everything.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub partitions: String,
    /// Only says what the scan would record.
    pub dry_run: bool,
    /// A dry run's digest. Nothing is recorded if the findings now differ.
    pub expect: Option<String>,
    /// Records the other assets if the scans of some fail, and lists those in `failures`.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub keep_going: bool,
}

/// Narrows a retry. The default is everything unfinished.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(default)]
pub struct RetryRequest {
    /// Retries only these assets.
    pub assets: Vec<String>,
    /// Leaves out these assets.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub exclude: Vec<String>,
    /// Retries only this selection.
    pub partitions: String,
    /// The id of an event of the audit trail. The retry is refused if the backfill has had one since,
    /// so a request that is sent twice acts once.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unless_retried_since: Option<crate::EventId>,
}

/// serde reads flattened fields from a buffer, and so no longer knows the name of one that is wrong.
/// This puts the name in the error, as the REST API does for every other field.
fn naming_the_bad_field<'de, D: serde::Deserializer<'de>>(fields: D) -> Result<Tuning, D::Error> {
    serde_path_to_error::deserialize(fields)
        .map_err(|error| serde::de::Error::custom(format!("`{}`: {}", error.path(), error.inner())))
}
