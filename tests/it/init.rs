//! `infill init` writes a configuration that fits what is in the folder.

use serde_json::json;

use crate::support::*;

fn folder_with(files: &str) -> Project {
    let project = Project::empty();
    files.split_whitespace().for_each(|file| project.write(file, "1"));
    project
}

/// Each asset that `init` and a scan find, with the partitions that are there.
fn found_in(files: &str) -> String {
    let project = folder_with(files);
    let written = project.json("init");
    assert_eq!(
        (&written["kind"], &written["next"]),
        (&json!("files"), &json!("infill scan")),
        "{files}"
    );
    project.json("scan");
    let assets = column(&project.json("check")["assets"], "asset");
    let describe = |asset: &String| {
        let keys = column(&project.json(&format!("partitions {asset} --only materialized")), "key");
        format!("{asset}: {}", keys.join(" "))
    };
    assets.iter().map(describe).collect::<Vec<_>>().join("; ")
}

#[test]
fn the_starter_runs_and_nothing_is_overwritten() {
    let project = Project::empty();
    assert_eq!(project.json("init")["kind"], "starter");
    assert_eq!(column(&project.json("check")["assets"], "asset"), ["events", "summary"]);
    assert_eq!(tally(&project.json("run *")), "succeeded: 60 succeeded");
    assert_says(project.refuses("init"), "exists already");
}

#[test]
fn each_usual_layout_by_date_is_found_by_the_scan_that_init_writes() {
    for (files, expected) in [
        ("dt=2024-03-01/a.csv", "files: 2024-03-01"),
        (
            "lake/orders/dt=2024-03-01/part-0.parquet lake/orders/dt=2024-03-03/x/y",
            "orders: 2024-03-01 2024-03-03",
        ),
        ("2024/03/01.csv 2024/03/02.csv 2024/04/11.csv", "files: 2024-03-01 2024-03-02 2024-04-11"),
        ("in/2024/03/01/a.json in/2024/03/02/b.json", "in: 2024-03-01 2024-03-02"),
        ("t/year=2023/month=12/day=31/a t/year=2024/month=1/day=2/a", "t: 2023-12-31 2024-01-02"),
        ("t/year=2024/month=03/day=01/hour=07/a", "t: 2024-03-01T07:00"),
        ("t/dt=2024-05-31/hr=00/a t/dt=2024-05-31/hr=23/a", "t: 2024-05-31T00:00 2024-05-31T23:00"),
        ("t/2024-03-01/0.csv t/2024-03-01/1.csv t/2024-03-02/0.csv", "t: 2024-03-01 2024-03-02"),
        ("Sales_20240301.CSV Sales_20240302.CSV", "sales: 2024-03-01 2024-03-02"),
        ("x/2024_03_01_part1.csv.gz x/2024_03_02_part22.csv.gz", "x: 2024-03-01 2024-03-02"),
        ("bills/2024-01.xlsx bills/2024-03.xlsx", "bills: 2024-01 2024-03"),
        ("m/2024-01-01.csv m/2024-02-01.csv m/2024-04-01.csv", "m: 2024-01 2024-02 2024-04"),
        ("2023/12/o_2023-12-31.csv 2024/01/o_2024-01-01.csv", "o: 2023-12-31 2024-01-01"),
        (
            "s/Region=eu/dt=2024-03-01/a s/Region=us/dt=2024-03-02/a",
            "s: 2024-03-01|eu 2024-03-02|us",
        ),
        ("a/o/dt=2024-03-01/f b/o/dt=2024-03-02/f", "o: 2024-03-01; b_o: 2024-03-02"),
        ("größe/dt=2024-03-01/f", "größe: 2024-03-01"),
        (
            "d/2024-03-01-orders.csv d/2024-03-02-orders.csv d/2024-03-02-users.csv d/2024-03-03-users.csv",
            "orders: 2024-03-01 2024-03-02; users: 2024-03-02 2024-03-03",
        ),
    ] {
        assert_eq!(found_in(files), expected, "{files}");
    }
}

#[test]
fn dated_names_that_are_not_data_get_the_starter_and_so_does_anyone_who_asks() {
    let project = folder_with(
        "migrations/20240301_a.sql migrations/20240302_b.sql notes/2024-03-01.md notes/2024-03-02.md \
         export-2024-03-01.csv ids/2024-13-01.csv ids/2024-14-01.csv .cache/dt=2024-03-01/a \
         {{x}}/dt=2024-03-01/a dbt_packages/utils/dbt_project.yml",
    );
    let written = project.run("init --json");
    assert_eq!((written.json(0)["kind"].as_str(), &*written.stderr), (Some("starter"), ""));
    assert_eq!(folder_with("dt=2024-03-01/a").json("init --starter")["kind"], "starter");
}

#[test]
fn a_dbt_project_that_cannot_be_read_is_named_and_a_script_still_gets_the_starter() {
    let mut project = Project::empty();
    project.write("analytics/shop/dbt_project.yml", "name: shop");
    project.env.push(("PATH", "/nowhere".to_owned()));
    let written = project.run("init --json");
    assert_eq!(written.json(0)["kind"], "starter");
    assert_says(&written.stderr, "found a dbt project in analytics/shop, but wrote the starter");
    assert_says(&written.stderr, "install dbt");
}

#[test]
#[ignore = "needs dbt"]
fn a_dbt_project_is_found_with_the_dbt_of_the_environment_that_infill_is_installed_in() {
    let project =
        crate::dbt::project::dbt_project(&[("one", "materialized='table'", "select 1 as n")]);
    std::fs::remove_file(project.path("infill.toml")).unwrap();
    project.write(".venv/pyvenv.cfg", "");
    project.write("decoy/dbt", "#!/bin/sh\nexit 7");
    let installed = project.shell(
        "chmod +x decoy/dbt && mkdir .venv/bin && cp \"$(command -v infill)\" .venv/bin && ln -s \"$(command -v dbt)\" .venv/bin",
    );
    assert_eq!(installed, "");
    let unactivated =
        |args: &str| project.shell(&format!("PATH=$PWD/decoy .venv/bin/infill {args}"));

    assert_eq!(
        unactivated("init"),
        "Found a dbt project in shop.\nWrote infill.toml, with 3 assets. Find what the warehouse has with `infill scan`, then try `infill serve`.\n"
    );
    assert_says(unactivated("doctor"), "shop.duckdb does not exist, so no connection was tried");
    assert!(!project.path("shop/shop.duckdb").exists());
    assert_says(unactivated("run one"), "succeeded: 1 succeeded");
    assert_says(unactivated("doctor"), "reaches duckdb with the target t");
    assert_says(unactivated("track one -- dbt --help"), "Usage: dbt");
}
