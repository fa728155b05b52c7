use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::words::shell_word;
use super::{Error, Mark, Metadata, Result, Status, lenient};

pub const MOST_PAGE_ITEMS: u32 = 10_000;
pub const DEFAULT_CONCURRENCY: u32 = 4;
pub const DEFAULT_MAX_FAILURES: u32 = 25;

/// What to preview or launch.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(default)]
pub struct Request {
    /// Names, globs or `tag:NAME`, each with an optional `+` before or after.
    pub assets: Vec<String>,
    /// A selection; empty is everything.
    pub partitions: String,
    /// Missing, failed and stale when absent.
    pub only: Option<Vec<Status>>,
    pub all: bool,
    pub upstream: bool,
    pub downstream: bool,
    pub ignore_upstream: bool,
    pub keep_downstream: bool,
    /// Rebuilds dbt's ordinary incremental models from scratch.
    pub full_refresh: bool,
    pub batch: Option<u32>,
    pub trial: Option<u32>,
    #[serde(deserialize_with = "lenient::texts")]
    #[schemars(with = "BTreeMap<String, lenient::Scalar>")]
    pub params: BTreeMap<String, String>,
    #[serde(flatten)]
    pub tuning: Tuning,
    /// The previewed digest. The launch is refused if the work would now differ.
    pub expect: Option<String>,
    /// Launches that share this value store one backfill.
    #[serde(skip)]
    pub idempotency_key: Option<String>,
}

impl Request {
    /// The command line's arguments for it, but for the assets. Each is quoted for a shell.
    pub fn options(&self) -> Vec<String> {
        let Tuning { concurrency, newest_first, priority, rate, max_failures, budget, name } =
            &self.tuning;
        let switches = [
            ("--all", self.all),
            ("--upstream", self.upstream),
            ("--downstream", self.downstream),
            ("--ignore-upstream", self.ignore_upstream),
            ("--keep-downstream", self.keep_downstream),
            ("--full-refresh", self.full_refresh),
            ("--newest-first", *newest_first == Some(true)),
        ];
        let only = self
            .only
            .as_ref()
            .map(|only| only.iter().map(|it| it.as_str()).collect::<Vec<_>>().join(","));
        let text = |number: Option<u32>| number.map(|it| it.to_string());
        let values = [
            ("--concurrency", text(*concurrency)),
            ("--batch", text(self.batch)),
            ("--priority", priority.map(|it| it.to_string())),
            ("--rate", rate.clone()),
            ("--trial", text(self.trial)),
            ("--max-failures", text(*max_failures)),
            ("--budget", budget.clone()),
            ("--name", name.clone()),
        ];
        // Joined by `=`, a value may start with a dash.
        let option = |(flag, value): (&str, Option<String>)| {
            let value = value.filter(|value| !value.trim().is_empty())?;
            Some(format!(
                "{flag}{}{}",
                if value.starts_with('-') { "=" } else { " " },
                shell_word(&value)
            ))
        };
        let params =
            self.params.iter().map(|(name, value)| ("--param", Some(format!("{name}={value}"))));
        let mut options: Vec<String> = [("-p", Some(self.partitions.clone())), ("--only", only)]
            .into_iter()
            .filter_map(option)
            .collect();
        options.extend(
            switches.iter().filter(|(_, is_on)| *is_on).map(|(flag, _)| (*flag).to_owned()),
        );
        options.extend(values.into_iter().chain(params).filter_map(option));
        options
    }
}

/// Changes to the settings that can move while a backfill runs. Absent fields stay as they are.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(default)]
pub struct Tuning {
    pub concurrency: Option<u32>,
    pub newest_first: Option<bool>,
    pub priority: Option<i32>,
    /// `30/min`, `2/s`, `100/h` or `none`.
    #[serde(deserialize_with = "lenient::text")]
    #[schemars(with = "Option<lenient::Scalar>")]
    pub rate: Option<String>,
    /// 0 turns the breaker off.
    pub max_failures: Option<u32>,
    /// An amount, or `none`.
    #[serde(deserialize_with = "lenient::text")]
    #[schemars(with = "Option<lenient::Scalar>")]
    pub budget: Option<String>,
    pub name: Option<String>,
}

/// The settings in force for a backfill.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(default)]
pub struct Settings {
    pub concurrency: u32,
    pub newest_first: bool,
    pub priority: i32,
    /// Runs started a minute.
    pub rate: Option<f64>,
    pub max_failures: u32,
    pub budget: Option<f64>,
    pub name: Option<String>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            concurrency: DEFAULT_CONCURRENCY,
            newest_first: false,
            priority: 0,
            rate: None,
            max_failures: DEFAULT_MAX_FAILURES,
            budget: None,
            name: None,
        }
    }
}

impl Settings {
    pub fn tuned(&self, tuning: &Tuning) -> Result<Self> {
        if tuning.concurrency == Some(0) {
            return Err(Error::invalid(
                "--concurrency must be at least 1; to start nothing, pause the backfill",
            ));
        }
        let name = tuning.name.as_deref().map(str::trim);
        if name.is_some_and(|name| name.len() > 200 || name.contains(char::is_control)) {
            return Err(Error::invalid("--name must be one line of at most 200 bytes"));
        }
        Ok(Self {
            concurrency: tuning.concurrency.unwrap_or(self.concurrency),
            newest_first: tuning.newest_first.unwrap_or(self.newest_first),
            priority: tuning.priority.unwrap_or(self.priority),
            rate: tuning.rate.as_deref().map_or(Ok(self.rate), parse_rate)?,
            max_failures: tuning.max_failures.unwrap_or(self.max_failures),
            budget: tuning.budget.as_deref().map_or(Ok(self.budget), parse_budget)?,
            name: match name {
                Some(name) => (!name.is_empty()).then(|| name.to_owned()),
                None => self.name.clone(),
            },
        })
    }
}

fn is_none(text: &str) -> bool {
    text.trim().is_empty() || text.trim().eq_ignore_ascii_case("none")
}

fn positive(text: &str) -> Option<f64> {
    text.trim().parse().ok().filter(|number: &f64| (1e-6..1e15).contains(number))
}

fn parse_rate(text: &str) -> Result<Option<f64>> {
    if is_none(text) {
        return Ok(None);
    }
    let (number, unit) = text.split_once('/').unwrap_or((text, "min"));
    let rate = match unit.trim().to_ascii_lowercase().as_str() {
        "s" | "sec" | "second" => positive(number).map(|rate| rate * 60.0),
        "m" | "min" | "minute" => positive(number),
        "h" | "hour" => positive(number).map(|rate| rate / 60.0),
        _ => None,
    };
    rate.map(Some).ok_or_else(|| {
        Error::invalid(format!("--rate: `{text}` is not a rate; write 30/min, 2/s, 100/h or none"))
    })
}

fn parse_budget(text: &str) -> Result<Option<f64>> {
    if is_none(text) {
        return Ok(None);
    }
    positive(text.trim().trim_start_matches('$')).map(Some).ok_or_else(|| {
        Error::invalid(format!(
            "--budget: `{text}` is not an amount above zero; write 50, 0.25 or none"
        ))
    })
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct MarkRequest {
    pub assets: Vec<String>,
    pub partitions: String,
    #[serde(rename = "as")]
    pub mark: Mark,
    #[serde(default)]
    pub keep_downstream: bool,
}

/// Says that a job outside infill has built partitions.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Materialization {
    pub asset: String,
    /// A key or a selection. Only an unpartitioned asset may leave it out.
    #[serde(default)]
    pub partitions: String,
    /// If it equals the last one, dependants stay fresh.
    #[serde(default)]
    pub data_version: Option<String>,
    #[serde(default)]
    pub metadata: Metadata,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(default)]
pub struct ScanRequest {
    /// Names, globs or `tag:NAME`. The default is all that have a `scan`.
    pub assets: Vec<String>,
    /// Only says what it would record.
    pub dry_run: bool,
    /// A dry run's digest. Nothing is recorded if the findings now differ.
    pub expect: Option<String>,
}

/// Narrows a retry. The default is everything unfinished.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(default)]
pub struct RetryRequest {
    pub assets: Vec<String>,
    pub partitions: String,
}
