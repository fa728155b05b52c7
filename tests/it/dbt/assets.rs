//! How a dbt project's models become assets, and are built.

use super::project::*;
use crate::support::*;

#[test]
#[ignore = "needs dbt"]
fn a_project_of_forty_models_becomes_assets_and_builds_from_nothing() {
    let project = forty_models();
    let assets = column(&project.json("status"), "asset");
    assert_eq!(assets.len(), 40);
    assert!(
        ["raw.orders", "regions", "latest"].iter().all(|name| assets.contains(&name.to_string()))
    );
    assert_eq!(column(&project.json("status tag:dims"), "asset"), ["dim_regions"]);
    let inputs = project.json("why taxed 2024-05-11")["upstream"].clone();
    assert_eq!([column(&inputs, "asset"), column(&inputs, "first")], [["daily"], ["2024-05-11"]]);

    let built = project.json("run +taxed -p 2024-05-11..2024-05-13");
    assert_eq!(
        (tally(&built), project.json("runs 1").as_array().unwrap().len()),
        ("succeeded: 9 succeeded".to_owned(), 5)
    );
    assert_eq!(
        query(&project, "select min(day)::date, max(day)::date, sum(amount)::int from taxed"),
        "2024-05-11 2024-05-13 6"
    );
    assert_eq!(
        query(&project, "select count(*) from duckdb_tables() where table_name = 'report'"),
        "0"
    );
    assert!(!project.path("shop/target").exists());
}

#[test]
#[ignore = "needs dbt"]
fn a_failed_batch_fails_its_day_alone_even_if_dbt_exits_0() {
    let daily = "select day, case when day(day) = 12 then error('bad day') else 1 end as n from {{ ref('stg') }} s";
    let project = dbt_project(&[
        (
            "stg",
            "materialized='ephemeral', event_time='day'",
            "select * from {{ source('raw', 'orders') }}",
        ),
        ("daily", MICROBATCH, daily),
        ("next", MICROBATCH, "select * from {{ ref('daily') }} d"),
    ]);
    // The wrapper notes each `dbt run`, skips it if `idle` is set, and always exits 0.
    project.write("wrapper.sh", "[ \"$1\" = run ] || exec dbt \"$@\"\necho \"$*\" >> ../calls\n[ -e ../idle ] || dbt \"$@\"\nexit 0");
    call_dbt_through_wrapper(&project);
    let ended = project.exits(1, "run daily+ -p 2024-05-11..2024-05-12");
    assert_eq!(tally(&ended), "failed: 1 blocked, 1 failed, 2 succeeded");
    assert_says(&ended["failures"][0]["error"], "bad day");
    let calls = project.read("calls");
    let windows: Vec<&str> =
        calls.lines().map(|call| call.split_once("--event-time-start ").unwrap().1).collect();
    assert_eq!(
        windows,
        [
            "2024-05-11T00:00:00 --event-time-end 2024-05-13T00:00:00",
            "2024-05-11T00:00:00 --event-time-end 2024-05-12T00:00:00"
        ]
    );

    project.set("idle");
    assert_eq!(
        project.failure_of("run daily -p 2024-05-01"),
        "dbt exited 0, but wrote no run_results.json"
    );
}

#[test]
fn a_missing_dbt_or_project_is_named_and_init_leaves_no_file() {
    let mut project = Project::empty();
    assert_says(project.refuses("init --dbt shop"), "its dbt_project.yml cannot be read");
    project.write("shop/dbt_project.yml", "name: shop");
    project.env.push(("PATH", "/nowhere".to_owned()));
    assert_says(
        project.refuses("init --dbt shop"),
        "cannot start `dbt` (No such file or directory (os error 2)); install dbt",
    );
    assert!(!project.path("infill.toml").exists());
}
