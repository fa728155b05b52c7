//! Commands that report through Dagster Pipes, with the real `dagster-pipes` package.

use serde_json::json;

use crate::support::*;

/// A project whose asset `a` runs `script` inside an open Pipes session named `pipes`. Each further
/// line of the script must be indented by one space.
fn project_with_script(partitions: &str, settings: &str, script: &str) -> Project {
    let config = format!(
        "[assets.a]\npartitions = {{ {partitions} }}\ncommand = ['python', 'script.py']\n{settings}"
    );
    let project = Project::new(config).with_python();
    project.write("script.py", format!("from dagster_pipes import *\nimport os, time\nwith open_dagster_pipes() as pipes:\n {script}"));
    project
}

const THREE_DAYS: &str = "every = 'day', start = '2024-01-01', end = '2024-01-04'";

#[test]
#[ignore = "needs dagster-pipes"]
fn a_script_gets_its_window_and_its_logs_metadata_version_and_checks_arrive() {
    let project = Project::example("pipes").with_python();
    assert_eq!(
        project.failure_of("run * -p 2013-02-11..2013-02-12 --concurrency 1"),
        "the check plausible_wind failed"
    );
    assert_says(project.run("logs 1").stdout, "INFO 72 readings for 2013-02-11\n");
    project.json("run * -p 2013-02-12,2013-06-07 --param strongest_wind=2000");
    assert_eq!(
        project.json("why wettest_airport 2013-02-12")["metadata"]["check.plausible_wind.mph"],
        1048.4
    );
    let why = project.json("why wettest_airport 2013-06-07");
    assert_eq!(
        [&why["metadata"]["check.plausible_wind"], &why["history"][0]["data_version"]],
        [&json!(true), &why["metadata"]["airport"]]
    );
}

#[test]
#[ignore = "needs dagster-pipes"]
fn keys_are_spelled_as_dagster_spells_them() {
    let show = "pipes.report_asset_materialization({'key': pipes.partition_key, 'nan': float('nan')}, asset_key='lake/a')";
    let settings = "pipes = { asset_key = 'lake/a' }";
    let hours = "every = 'hour', start = '2023-11-05T00:00', end = '2023-11-05T02:00', timezone = 'America/New_York', keys = ['x']";
    let cases = [
        (hours, "2023-11-05T01:00-04:00|x", "2023-11-05-01:00|x"),
        (hours, "2023-11-05T01:00-05:00|x", "2023-11-05-01:00-0500|x"),
        ("every = 'month', start = '2024'", "2024-02", "2024-02-01"),
    ];
    for (partitions, key, expected) in cases {
        let project = project_with_script(partitions, settings, show);
        project.json(&format!("run a -p {key}"));
        assert_eq!(
            project.json(&format!("why a {key}"))["metadata"],
            json!({ "key": expected, "nan": null })
        );
    }
}

#[test]
#[ignore = "needs dagster-pipes"]
fn a_script_that_exits_0_and_reports_nothing_has_materialized_and_the_backfill_ends() {
    let project = project_with_script(
        THREE_DAYS,
        "pipes = true",
        "pipes.report_asset_check('fresh', False, severity='WARN')",
    );
    assert_eq!(tally(&project.json("run a -p 2024-01-01")), "succeeded: 1 succeeded");
    project.write(
        "script.py",
        "import os\nfrom dagster_pipes import *\nopen_dagster_pipes()\nos._exit(0)",
    );
    assert_eq!(tally(&project.json("run a -p 2024-01-02")), "succeeded: 1 succeeded");
    project.write("script.py", "");
    assert_eq!(tally(&project.json("run a -p 2024-01-03")), "succeeded: 1 succeeded");
    assert_says(project.run("logs 3").stdout, "never opened Pipes");
}

#[test]
#[ignore = "needs dagster-pipes"]
fn a_batch_reports_each_partition_and_an_exception_is_the_error() {
    let script = "first = pipes.partition_key_range['start']
 pipes.report_custom_message({'infill': {'partition': first, 'status': 'materialized'}})
 raise ValueError('no data after ' + first)";
    let project = project_with_script(THREE_DAYS, "pipes = true\nbatch = 3", script);
    assert_eq!(project.failure_of("run a"), "ValueError: no data after 2024-01-01");
    assert_eq!(project.grid("a"), "#FF");
}

#[test]
#[ignore = "needs dagster-pipes"]
fn logs_arrive_while_it_runs_and_a_cancel_stops_it() {
    let project = project_with_script(
        THREE_DAYS,
        "pipes = true",
        "pipes.log.warning('still going'); time.sleep(600)",
    );
    let running = project.spawn("run a -p 2024-01-01");
    until("the line arrives", || project.run("logs 1").stdout.contains("WARNING still going"));
    project.json("cancel 1");
    assert_eq!(tally(&running.wait().json(1)), "cancelled: 1 cancelled");
    assert!(project.run_processes().is_empty());
}

#[test]
#[ignore = "needs dagster-pipes"]
fn named_dimensions_are_ordered_by_name() {
    let show = "pipes.report_asset_materialization({'key': pipes.partition_key})";
    for (name, expected) in [("country", "de|2024-01-01"), ("region", "2024-01-01|de")] {
        let settings = format!("pipes.dimensions = {{ time = 'date', key = '{name}' }}");
        let project =
            project_with_script("every = 'day', start = '2024', keys = ['de']", &settings, show);
        project.json("run a -p 2024-01-01");
        assert_eq!(project.json("why a 2024-01-01|de")["metadata"]["key"], expected);
    }
}
