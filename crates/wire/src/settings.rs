//! The settings of a backfill that can be changed while it runs, and how a change is checked.

use serde::{Deserialize, Serialize};

use super::{Error, Result, lenient};

/// The most runs of one backfill at once, unless a request says otherwise.
pub const DEFAULT_CONCURRENCY: u32 = 4;
/// How many failed runs in a row pause a backfill, unless a request says otherwise.
pub const DEFAULT_MAX_FAILURES: u32 = 25;

/// Changes to the settings that can move while a backfill runs. Absent fields stay as they are.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(default)]
pub struct Tuning {
    /// The most runs of the backfill at once.
    pub concurrency: Option<u32>,
    /// Builds the newest partitions first, where dependencies allow.
    pub newest_first: Option<bool>,
    /// A backfill with a higher priority starts its runs first.
    pub priority: Option<i32>,
    /// How often a run may start: `30/min`, `2/s`, `100/h` or `none`.
    #[serde(deserialize_with = "lenient::text")]
    #[schemars(with = "Option<lenient::Scalar>")]
    pub rate: Option<String>,
    /// Pauses the backfill after this many failed runs in a row. 0 turns that off.
    pub max_failures: Option<u32>,
    /// Pauses the backfill when its spend reaches this. An amount, or `none`.
    #[serde(deserialize_with = "lenient::text")]
    #[schemars(with = "Option<lenient::Scalar>")]
    pub budget: Option<String>,
    /// When runs may start, in the project's zone: `22:00-06:00`, `sat,sun; 22:00-06:00` or `none`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hours: Option<String>,
    /// A name for people to know it by. An empty one removes the name.
    pub name: Option<String>,
}

/// The settings in force for a backfill.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(default)]
pub struct Settings {
    /// The most runs of the backfill at once.
    pub concurrency: u32,
    /// Builds the newest partitions first, where dependencies allow.
    pub newest_first: bool,
    /// A backfill with a higher priority starts its runs first.
    pub priority: i32,
    /// The most runs started in a minute. Absent if there is no limit.
    pub rate: Option<f64>,
    /// The backfill pauses after this many failed runs in a row. 0 turns that off.
    pub max_failures: u32,
    /// The backfill pauses when its spend reaches this. Absent if there is no limit.
    pub budget: Option<f64>,
    /// When runs may start, in the project's zone. Absent if they may at any time.
    pub hours: Option<String>,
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
            hours: None,
            name: None,
        }
    }
}

impl Settings {
    /// Whether there is a budget, and `spend` has reached it. It allows for rounding, since ten costs
    /// of 0.1 add up to a hair under 1.
    pub fn is_spent_by(&self, spend: f64) -> bool {
        self.budget.is_some_and(|budget| spend >= budget * (1.0 - 1e-9))
    }
    /// These settings with `tuning` applied. An error names the command line's option for the value
    /// that is wrong.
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
            hours: match &tuning.hours {
                Some(hours) => (!means_no_limit(hours)).then(|| hours.trim().to_owned()),
                None => self.hours.clone(),
            },
            name: match name {
                Some(name) => (!name.is_empty()).then(|| name.to_owned()),
                None => self.name.clone(),
            },
        })
    }
}

fn means_no_limit(text: &str) -> bool {
    text.trim().is_empty() || text.trim().eq_ignore_ascii_case("none")
}

/// Reads a number above zero that is neither absurdly small nor absurdly large.
fn parse_positive(text: &str) -> Option<f64> {
    text.trim().parse().ok().filter(|number: &f64| (1e-6..1e15).contains(number))
}

/// Reads a rate as runs per minute, which is also the unit of a bare number. `None` is no limit.
fn parse_rate(text: &str) -> Result<Option<f64>> {
    if means_no_limit(text) {
        return Ok(None);
    }
    let (number, unit) = text.split_once('/').unwrap_or((text, "min"));
    let rate = match unit.trim().to_ascii_lowercase().as_str() {
        "s" | "sec" | "second" => parse_positive(number).map(|rate| rate * 60.0),
        "m" | "min" | "minute" => parse_positive(number),
        "h" | "hour" => parse_positive(number).map(|rate| rate / 60.0),
        _ => None,
    };
    rate.map(Some).ok_or_else(|| {
        Error::invalid(format!("--rate: `{text}` is not a rate; write 30/min, 2/s, 100/h or none"))
    })
}

/// Reads an amount, with or without a dollar sign. `None` is no limit.
fn parse_budget(text: &str) -> Result<Option<f64>> {
    if means_no_limit(text) {
        return Ok(None);
    }
    parse_positive(text.trim().trim_start_matches('$')).map(Some).ok_or_else(|| {
        Error::invalid(format!(
            "--budget: `{text}` is not an amount above zero; write 50, 0.25 or none"
        ))
    })
}
