//! The weather example and the demo, on their real data. The expected figures were computed
//! separately, in Python.

use rustix::process::Signal;
use serde_json::json;

use crate::support::*;

/// A copy of the example's files, without the folders that running it by hand leaves behind.
pub fn example() -> Project {
    let project = Project::empty();
    for file in std::fs::read_dir(in_repository("examples/weather")).unwrap().flatten() {
        if file.path().is_file() {
            std::fs::copy(file.path(), project.path(file.file_name().to_str().unwrap())).unwrap();
        }
    }
    project
}

#[test]
fn one_bad_reading_fails_one_partition_and_dropping_it_builds_only_the_rest() {
    let project = example();
    let first = project.exits(1, "run *");
    assert_eq!(tally(&first), "failed: 330 blocked, 1 failed, 10965 succeeded");
    assert_eq!(
        column(&project.json("partitions daily_weather --only failed"), "key"),
        ["2013-02-12|EWR"]
    );
    assert_says(&first["failures"][0]["error"], "1048.4");
    let missing =
        |asset: &str| column(&project.json(&format!("partitions {asset} --only missing")), "key");
    assert_eq!(
        missing("weekly_trend"),
        (12..=18).map(|day| format!("2013-02-{day}|EWR")).collect::<Vec<_>>()
    );
    assert_eq!((missing("rain_to_date").len(), &*missing("rain_to_date")[0]), (322, "2013-02-12"));
    assert_eq!(missing("monthly_report"), ["2013-02"]);

    assert_eq!(tally(&project.json("run * --param bad_readings=drop")), "succeeded: 331 succeeded");
    assert_eq!(project.json("run *")["id"], json!(null));
    let answers = [
        ("2013-03-10|JFK", 23.0, 43.0, 0.0),
        ("2013-06-07|EWR", 24.0, 64.4, 3.71),
        ("2013-07-18|LGA", 24.0, 99.0, 0.0),
        ("2013-11-03|JFK", 24.0, 54.0, 0.0),
    ];
    for (key, readings, highest, rain) in answers {
        let metadata = &project.json(&format!("why daily_weather {key}"))["metadata"];
        let found =
            ["readings", "max_temp_f", "precip_in"].map(|field| metadata[field].as_f64().unwrap());
        assert_eq!(found, [readings, highest, rain], "{key}");
    }
    let june = project.read("data/monthly_report/2013-06.csv");
    let rain: Vec<&str> =
        june.lines().skip(1).map(|line| line.rsplit(',').next().unwrap()).collect();
    assert_eq!(rain, ["8.73", "7.95", "8.16"]);

    project.json("run hourly_readings -p 2013-03-10T05:00 --all");
    let explanation =
        "stale because hourly_readings 2013-03-10T05:00-04:00 was rebuilt by backfill 3";
    assert_eq!(project.json("why rain_to_date 2013-12-30")["explanation"], explanation);
    // The days come out the same, so nothing beyond them runs.
    assert_eq!(tally(&project.json("run *")), "succeeded: 318 skipped, 3 succeeded");
}

#[test]
fn the_demo_shows_all_four_statuses_from_real_runs() {
    let project = Project::empty();
    let demo = project.spawn("demo . --listen 127.0.0.1:0");
    until("it serves", || demo.stdout().contains("http://127.0.0.1:"));
    let daily = &project.json("status daily_weather")[0];
    let expected = json!({"asset": "daily_weather", "total": 1092, "materialized": 500, "stale": 42, "failed": 1, "missing": 549});
    assert_eq!(*daily, expected);
    assert_says(project.read("data/daily_weather/EWR/2013-06-07.csv"), "3.71");
    demo.signal(Signal::TERM);
    assert_eq!(demo.wait().code, 0);
}

#[test]
fn the_demo_never_overwrites_another_project() {
    let project = Project::new("# mine");
    assert_says(project.refuses("demo . --listen 127.0.0.1:0"), "infill.toml of its own");
    assert_eq!(
        (project.read("infill.toml"), project.read("readings.csv")),
        ("# mine".to_owned(), String::new())
    );
}
