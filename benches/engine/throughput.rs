//! How many commands that do nothing infill runs in a second, beside what the bare machine can do.

use std::process::Command;
use std::time::Instant;

use crate::project::{Project, five_minute_asset};
use crate::table::report_row;

/// The number of runs in one measurement.
const RUNS: u32 = 10_000;
const NO_OP: &str = "command = 'true'";

/// One measurement of each kind, in runs a second.
struct Round {
    xargs: f64,
    sqlite: f64,
    many_backfills: f64,
    postgres: f64,
}

pub fn beside_xargs() {
    // The kinds take turns, so that a change in the machine's load falls on all of them.
    let measure_round = |_| Round {
        xargs: rate_of_xargs(),
        sqlite: rate_of_one_backfill(Project::new, RUNS),
        many_backfills: rate_of_a_hundred_backfills(),
        postgres: rate_of_one_backfill(Project::on_postgres, RUNS),
    };
    let rounds: Vec<Round> = (0..3).map(measure_round).collect();
    let report = |measure: &str, unit: &str, value: fn(&Round) -> f64| {
        report_row(measure, unit, rounds.iter().map(value).collect());
    };
    report("`xargs -P8 -n1 sh -c true`", "a second", |round| round.xargs);
    report("No-op commands, 8 at once, on SQLite", "a second", |round| round.sqlite);
    report("The same, of xargs' rate (target: 80 or more)", "%", |round| {
        100.0 * round.sqlite / round.xargs
    });
    report("On PostgreSQL, of xargs' rate (target: 65 or more)", "%", |round| {
        100.0 * round.postgres / round.xargs
    });
    report("With 100 backfills open, of the rate with one (target: 80 or more)", "%", |round| {
        100.0 * round.many_backfills / round.sqlite
    });
    report_long_backfill();
}

/// Shows whether the rate falls as a backfill's history grows.
fn report_long_backfill() {
    let short = || rate_of_one_backfill(Project::new, RUNS);
    let before = short();
    let long = rate_of_one_backfill(Project::new, 10 * RUNS);
    report_row(
        "Over 100,000 runs, of the rate over 10,000 before and after (target: 80 or more)",
        "%",
        [before, short(), short()].map(|short| 100.0 * long / short).into(),
    );
}

fn rate_of_xargs() -> f64 {
    let started = Instant::now();
    let script = format!("seq {RUNS} | xargs -P8 -n1 sh -c true");
    assert!(Command::new("sh").args(["-c", &script]).status().expect("sh starts").success());
    f64::from(RUNS) / started.elapsed().as_secs_f64()
}

fn rate_of_one_backfill(new_project: fn(&str) -> Project, runs: u32) -> f64 {
    let project = new_project(&five_minute_asset("a", runs, NO_OP));
    f64::from(runs) / project.run("run a --concurrency 8").as_secs_f64()
}

fn rate_of_a_hundred_backfills() -> f64 {
    let names: Vec<String> = (0..100).map(|number| format!("a{number}")).collect();
    let assets: String =
        names.iter().map(|name| five_minute_asset(name, RUNS / 100, NO_OP)).collect();
    let project = Project::new(&assets);
    for name in names {
        project.run(&format!("launch {name}"));
    }
    f64::from(RUNS) / project.run("worker --slots 8 --until-idle").as_secs_f64()
}
