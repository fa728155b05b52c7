//! Leaving assets out, quarters and weeks, and what a `+` means after a source or an asset without time.

use serde_json::{Value, json};

use crate::support::*;

/// The source `raw` and the timeless `rates` feed `daily`, which feeds the timeless `total`.
fn project() -> Project {
    let assets = [
        daily_without_command("raw", 14, ""),
        "[assets.rates]\ncommand = 'sh job.sh'\n".to_owned(),
        daily("daily", 14, "depends_on = ['raw', 'rates']"),
        daily("next", 14, "depends_on = ['daily']"),
        "[assets.total]\ncommand = 'sh job.sh'\ndepends_on = ['daily']\n".to_owned(),
    ];
    Project::new(assets.concat())
}

fn work(plan: &Value) -> Vec<String> {
    let assets = plan["assets"].as_array().unwrap().iter();
    let mut work: Vec<String> = assets
        .map(|asset| format!("{} {}", asset["asset"].as_str().unwrap(), asset["partitions"]))
        .collect();
    work.sort();
    work
}

#[test]
fn an_excluded_asset_is_never_planned_and_blocks_what_reads_it() {
    let project = project();
    project.json("mark * --exclude rates,daily+ --as materialized");
    let plan = project.json("plan * --exclude rates");
    assert_eq!((&plan["partitions"], &plan["blocked"]), (&json!(0), &json!(29)));
    assert_says(&plan["warnings"], "missing partition of rates, which is excluded");
    assert_eq!(work(&project.json("plan +next --exclude rates")), ["daily 0", "next 0"]);
    assert_eq!(
        work(&project.json("plan rates+ --exclude next")),
        ["daily 14", "rates 1", "total 1"]
    );
    assert_says(project.refuses("plan rates --exclude r*"), "--exclude leaves no asset");
    assert_says(
        project.refuses("plan * --exclude nxt"),
        "--exclude: there is no asset `nxt`; did you mean `next`?",
    );
    assert_eq!(
        column(&project.json("status --exclude r* --exclude total"), "asset"),
        ["daily", "next"]
    );

    project.json("launch * --exclude total");
    assert_says(project.json("activity"), "with --exclude total");
    project.json("cancel 1");
    assert_eq!(project.json("retry 1 --exclude next")["counts"]["cancelled"], 14);
}

#[cfg(feature = "ssr")]
#[test]
fn the_api_takes_exclude_wherever_it_takes_assets() {
    let project = project();
    let server = Server::start(&project, 0);
    let mark = json!({ "assets": ["*"], "exclude": ["next", "total"], "partitions": "", "as": "materialized" });
    assert_eq!(server.post("/api/v1/marks", mark).json(200)["partitions"], 29);
    let plan =
        server.post("/api/v1/plans", json!({ "assets": ["*"], "exclude": ["next"] })).json(200);
    assert_eq!(work(&plan), ["total 1"]);
    let listed = server.get("/api/v1/assets?exclude=daily%2B,raw").json(200);
    assert_eq!(column(&listed, "asset"), ["rates"]);
}

#[test]
fn a_range_after_an_asset_without_time_bounds_its_dependants() {
    let project = project();
    project.json("mark * --as materialized");
    project.json("mark rates --as stale");
    let plan = project.json("plan rates+ -p 2024-W02");
    assert_eq!(work(&plan), ["daily 7", "next 7", "rates 1"]);
    assert_eq!((&plan["blocked"], &plan["leaves_stale"]), (&json!(0), &json!(15)));
    assert_says(&plan["warnings"], "since the range bounds it; without -p it rebuilds them too");
    assert_says(project.refuses("plan rates -p 2024-W02"), "or add + after an asset's name");
    let unbounded = project.json("plan +daily -p 2024-W02 --downstream");
    assert_says(&unbounded["warnings"], "this goes past -p, to 7 partitions of daily");

    project.json("run rates+ -p 2024-W02");
    assert_eq!(project.grids("daily total"), "uuuuuuu####### u");
    project.json("run rates+ -p 2024-W01");
    assert_eq!(project.grids("daily total"), "############## #");
}

#[test]
fn a_source_with_a_plus_means_the_dependants_of_what_it_has() {
    let project = project();
    project.json("run rates");
    project.json("mark raw -p 2024-01-01..2024-01-03 --as materialized");
    assert_eq!(work(&project.json("plan raw+ --exclude total")), ["daily 3", "next 3"]);
}

#[test]
fn a_quarter_and_an_iso_week_select_their_days() {
    let project = Project::new(
        "[assets.days]\npartitions = { every = 'day', start = 2020-01-01 }\ncommand = 'true'",
    );
    let cases = [
        ("2024-Q1", "2024-01-01..2024-03-31"),
        ("2023q4", "2023-10-01..2023-12-31"),
        ("2024-W05", "2024-01-29..2024-02-04"),
        ("2020-w53..2021W1", "2020-12-28..2021-01-10"),
    ];
    for (typed, days) in cases {
        assert_eq!(
            column(&project.json(&format!("plan days -p {typed}"))["assets"], "selection"),
            [days]
        );
    }
    assert_says(project.refuses("plan days -p 2023-W53"), "2023 has the weeks W01 to W52");
    assert_says(project.refuses("plan days -p 2023-Q5"), "quarters are Q1 to Q4");
}

#[cfg(feature = "ssr")]
#[test]
fn the_dashboard_previews_a_bounded_plan_without_an_excluded_asset() {
    let project = project();
    project.json("mark * --as materialized");
    project.json("mark rates --as stale");
    let page = Server::start(&project, 0).get("/?assets=rates%2B,!next&p=2024-W02").body;
    assert_says(&page, "8 partitions selected in 2 assets");
    assert_says(&page, "Backfill 8 partitions");
}
