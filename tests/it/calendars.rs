//! Named calendars: days that do not exist, and what an edit of a holiday does.

use crate::support::*;

const TRADING: &str = "[calendars.trading]
days = ['mon', 'tue', 'wed', 'thu', 'fri']
except = ['2024-03-29']
[defaults]
command = 'sh job.sh'
partitions = { every = 'day', start = 2024-03-01, calendar = 'trading' }
batch = 31
[assets]
prices = {}
returns = { depends_on = [{ asset = 'prices', offsets = [-1, -1] }] }
close = { partitions = { every = 'month', start = 2024-03-01 }, depends_on = ['prices'] }
";

fn trading_at(now: &str) -> Project {
    let mut project = Project::new(TRADING);
    project.now = now.to_owned();
    project
}

fn keys(project: &Project, arguments: &str) -> String {
    column(&project.json(&format!("partitions {arguments}")), "key").join(" ")
}

#[test]
fn friday_exists_on_saturday_march_closes_on_20_days_and_offsets_step_over_a_holiday() {
    let mut project = trading_at("2024-03-09T00:00:00Z");
    assert_eq!(keys(&project, "prices -p 2024-03-07.."), "2024-03-07 2024-03-08");
    assert_eq!(project.json("why prices 2024-03-08")["end"], "2024-03-09T00:00:00Z");

    project.now = "2024-04-02T00:00:00Z".to_owned();
    assert_eq!(project.json("why close 2024-03")["upstream"][0]["count"], 20);
    let read = &project.json("why returns 2024-04-01")["upstream"][0];
    assert_eq!(
        (&read["selection"], &read["reads"]),
        (&"2024-03-28".into(), &"offset -1 on the trading calendar".into())
    );
    assert_says(
        project.refuses("plan prices -p 2024-03-29..2024-03-31"),
        "on the days of the trading calendar",
    );

    assert_eq!(tally(&project.json("run +close")), "succeeded: 21 succeeded");
    assert_eq!(project.started("prices"), ["2024-03-01"], "one batch steps over every weekend");
}

#[test]
fn an_edit_of_a_holiday_changes_that_day_and_what_read_it_until_it_is_undone() {
    let project = trading_at("2024-05-01T00:00:00Z");
    project.json("run *");
    let stale = |asset: &str| keys(&project, &format!("{asset} --only stale,missing"));

    project.edit("infill.toml", "'2024-03-29'", "'2024-03-29', '2024-04-12', '2025-01-01'");
    assert_eq!(project.json("status prices")[0]["total"], 41);
    assert_eq!([stale("prices"), stale("returns"), stale("close")], ["", "2024-04-15", "2024-04"]);
    assert_says(
        project.json("why close 2024-04"),
        "read 2024-04-12 of prices, which its calendar no longer has",
    );

    project.write("infill.toml", TRADING);
    assert_eq!([stale("prices"), stale("returns"), stale("close")], ["", "", ""]);

    // A month that was closed without the day lacks its rows when it comes back, though nothing is rebuilt.
    project.edit("infill.toml", "'2024-03-29'", "'2024-03-29', '2024-04-12'");
    project.json("run *");
    project.write("infill.toml", TRADING);
    assert_eq!([stale("prices"), stale("returns"), stale("close")], ["", "2024-04-15", "2024-04"]);
}

#[test]
fn a_backfill_goes_on_after_an_edit_of_a_holiday_only_if_that_is_outside_its_days() {
    let project = trading_at("2024-05-01T00:00:00Z");
    project.json("launch prices -p 2024-03");
    project.json("launch prices -p 2024-04");
    project.edit("infill.toml", "'2024-03-29'", "'2024-03-29', '2024-04-12'");
    assert_eq!(project.work(1), "succeeded: 20 succeeded");
    assert_eq!(project.work(2), "paused: 22 pending");
}

#[test]
fn a_scan_passes_over_rows_and_files_on_days_that_do_not_exist() {
    let project = trading_at("2024-03-06T00:00:00Z");
    project.edit(
        "infill.toml",
        "prices = {}",
        "prices.scan.command = 'cat rows'\nfiles.scan = 'in/{{ start_date }}'",
    );
    project.write("rows", "2024-03-02\t7\n2024-03-04\t7\n");
    project.set_all(&["in/2024-03-02", "in/2024-03-04"]);
    project.json("scan");
    assert_eq!(project.grids("prices files"), ".#. .#.");
}

#[test]
fn the_trading_example_closes_each_tenants_month_on_the_days_that_it_had() {
    let mut project = Project::example("trading");
    project.now = "2025-02-01T00:00:00Z".to_owned();
    assert_eq!(project.json("check")["warnings"].to_string(), "[]");
    project.json("run +close -p 2024-03");
    let positions = |tenant: &str| project.read(&format!("out/close/2024-03.{tenant}"));
    // Acme has two books for 20 days, and Initech has two for the 14 since it joined.
    for (tenant, count) in [("acme", 40), ("globex", 20), ("initech", 28)] {
        assert!(
            positions(tenant).starts_with(&format!("{count} positions")),
            "{}",
            positions(tenant)
        );
    }
    assert_eq!(
        project.json("why positions 2024-04-01|acme|bonds")["upstream"][0]["first"],
        "2024-03-28"
    );

    project.json("run positions -p 2024-03-15|book=bonds --all");
    assert_eq!(keys(&project, "close --only stale"), "2024-03|acme 2024-03|initech");
    assert_eq!(keys(&project, "close -p 2024-09..2024-10|g*"), "2024-09|globex");
    assert_eq!(project.json("status prices")[0]["total"], 252);
    assert_eq!(tally(&project.json("run +latest_prices")), "succeeded: 6 succeeded");
}
