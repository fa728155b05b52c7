//! Reads the dashboard's forms, and writes their values back.

use std::str::FromStr;

pub use crate::wire::paths::parse_id as id;
use crate::wire::views::{self, Query};
use crate::wire::words::{self, shell_word};
use crate::wire::{Error, Request, Result, Settings, Status, Tuning};

/// A value for a form to carry, so that posting that form twice launches one backfill.
pub fn new_launch_key() -> String {
    format!("{:032x}", fastrand::u128(..))
}

/// An asset's page names its asset; the overview has a box of patterns.
pub fn assets(form: &Query) -> &str {
    form.get(if form.has("asset") { "asset" } else { "assets" }).trim()
}

pub fn params(form: &Query) -> impl Iterator<Item = (&str, &str)> {
    form.fields().filter_map(|(name, value)| Some((name.strip_prefix("param.")?, value)))
}

/// The statuses to rebuild.
pub fn statuses(form: &Query) -> Result<Vec<Status>> {
    match form.get("only") {
        "" => Ok(vec![Status::Stale, Status::Failed, Status::Missing]),
        "all" => Ok(Status::ALL.to_vec()),
        list => list.split(',').map(str::parse).collect(),
    }
}

pub fn request(form: &Query) -> Result<Request> {
    let all = form.get("only") == "all";
    Ok(Request {
        assets: vec![assets(form).to_owned()],
        partitions: form.get("p").to_owned(),
        only: (form.has("only") && !all).then(|| statuses(form)).transpose()?,
        all,
        upstream: form.has("upstream"),
        downstream: form.has("downstream"),
        ignore_upstream: form.has("ignore_upstream"),
        keep_downstream: form.has("keep_downstream"),
        full_refresh: form.has("full_refresh"),
        batch: number(form, "batch")?,
        trial: number(form, "trial")?,
        params: params(form).map(|(name, value)| (name.to_owned(), value.to_owned())).collect(),
        tuning: Tuning { name: Some(form.get("name").to_owned()), ..tuning(form)? },
        ..Request::default()
    })
}

/// An empty rate or budget lifts the limit.
pub fn tuning(form: &Query) -> Result<Tuning> {
    Ok(Tuning {
        concurrency: number(form, "concurrency")?,
        newest_first: Some(form.has("newest_first")),
        priority: number(form, "priority")?,
        rate: Some(form.get("rate").to_owned()),
        max_failures: number(form, "max_failures")?,
        budget: Some(form.get("budget").to_owned()),
        name: None,
    })
}

pub fn settings(settings: &Settings) -> views::Settings {
    let limit = |limit: Option<f64>| limit.map(|value| value.to_string()).unwrap_or_default();
    views::Settings {
        concurrency: settings.concurrency.to_string(),
        rate: limit(settings.rate),
        budget: limit(settings.budget),
        priority: settings.priority.to_string(),
        max_failures: settings.max_failures.to_string(),
        newest_first: settings.newest_first,
    }
}

/// The command line that asks for the same as the form.
pub fn command(form: &Query) -> Result<String> {
    let start = ["infill run".to_owned(), shell_word(assets(form))];
    Ok([&start[..], &request(form)?.options()].concat().join(" "))
}

fn number<T: FromStr>(form: &Query, name: &str) -> Result<Option<T>> {
    let text = form.get(name).trim();
    let unreadable = |_| {
        let (name, text) = (name.replace('_', " "), words::shorten(text, 40));
        Error::invalid(format!(
            "{name}: `{text}` cannot be used; write a whole number such as 4, or leave it empty"
        ))
    };
    (!text.is_empty()).then(|| text.parse().map_err(unreadable)).transpose()
}
