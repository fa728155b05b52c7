//! Words who launched a backfill, when, and with what.

use infill_wire::{Backfill, BackfillDetail, LaunchOptions, Settings, words};

use crate::components::wording::TimeFormatter;
use crate::components::{Table, Text};

pub fn about(
    BackfillDetail { backfill, resumes_at, .. }: &BackfillDetail,
    times: &TimeFormatter,
) -> Vec<Text> {
    let mut pieces = vec![
        Text::plain(format!("Launched by {} ", backfill.created_by)),
        times.instant(&backfill.created_at),
    ];
    if let Some(ended_at) = &backfill.ended_at {
        pieces.extend([Text::plain(", and ended "), times.instant(ended_at)]);
    }
    if let Some(resumes_at) = resumes_at {
        pieces.extend([
            Text::plain(". It is outside its hours, and goes on "),
            times.day_and_time(resumes_at),
        ]);
    }
    pieces.push(Text::plain("."));
    pieces
}

/// Every choice that made the backfill what it is, in full.
pub fn options(backfill: &Backfill) -> Table {
    let mut table = Table::new("Launched with", &["Option", "Value"]);
    let mut add = |name: &str, value: Text| table.push(name, vec![Text::plain(name), value]);
    add("Assets", Text::plain(backfill.assets.join(", ")));
    let selection = &backfill.partitions;
    add(
        "Partitions",
        if selection.is_empty() { Text::plain("all") } else { Text::code(selection) },
    );
    for (name, value) in
        fixed_options(&backfill.options).into_iter().chain(limits(&backfill.settings))
    {
        value.into_iter().for_each(|value| add(name, Text::plain(value)));
    }
    for (name, value) in &backfill.params {
        add(&format!("Parameter {name}"), Text::code(value));
    }
    table
}

fn fixed_options(options: &LaunchOptions) -> [(&'static str, Option<String>); 4] {
    let switches = [
        (options.downstream, "rebuilds what depends on them"),
        (options.upstream, "builds the inputs that they lack"),
        (options.ignore_upstream, "builds even where inputs are not ready"),
        (options.keep_downstream, "keeps what depends on them fresh"),
        (options.full_refresh, "refreshes incremental dbt models fully"),
        (options.reopen, "includes final partitions"),
        (options.stage, "builds aside"),
        (options.publish, "publishes by itself"),
    ];
    let switches: Vec<String> =
        switches.iter().filter(|(is_on, _)| *is_on).map(|(_, text)| (*text).to_owned()).collect();
    let only = options
        .only
        .as_ref()
        .map(|only| words::list(&only.iter().map(ToString::to_string).collect::<Vec<_>>()));
    [
        ("Statuses", only.or(options.all.then(|| "all, even materialized".to_owned()))),
        ("Also", (!switches.is_empty()).then(|| words::list(&switches))),
        ("Partitions per run", options.batch.map(|batch| batch.to_string())),
        ("Trial runs", options.trial.map(|trial| trial.to_string())),
    ]
}

fn limits(settings: &Settings) -> [(&'static str, Option<String>); 7] {
    [
        ("Runs at once", Some(settings.concurrency.to_string())),
        ("Runs a minute", settings.rate.map(|rate| rate.to_string())),
        ("Budget", settings.budget.map(words::amount)),
        ("Hours", settings.hours.clone()),
        (
            "Pauses after",
            (settings.max_failures > 0)
                .then(|| words::count(settings.max_failures.into(), "failure") + " in a row"),
        ),
        ("Priority", (settings.priority != 0).then(|| settings.priority.to_string())),
        ("Order", settings.newest_first.then(|| "newest first".to_owned())),
    ]
}
