//! Nights of a real `dbt build`, tracked or imported.

use super::until_clocks_can_tell;
use crate::dbt::project::{MICROBATCH, ORDERS, STAGED_ORDERS, add_settings, dbt_project};
use crate::support::*;

/// A shop whose orders are in a file for each day. `daily` is built by the day, `total` whole, and `log` by adding rows.
fn shop() -> Project {
    let log = "select day from {{ ref('daily') }} {% if is_incremental() %} where day > (select max(day) from {{ this }}) {% endif %}";
    let project = dbt_project(&[
        STAGED_ORDERS,
        ("daily", MICROBATCH, "select day, amount::int as amount from {{ ref('stg') }} s"),
        ("total", "materialized='table'", "select sum(amount) as amount from {{ ref('daily') }}"),
        ("log", "materialized='incremental'", log),
    ]);
    let files = "read_csv('../orders/*.csv', columns = {'day': 'timestamp', 'amount': 'text'}, header = false)";
    project.write("shop/models/sources.yml", format!("sources: [{{ name: raw, tables: [{{ name: orders, meta: {{ external_location: \"{files}\", formatter: template }} }}] }}]"));
    add_settings(
        &project,
        "[assets.'raw.orders']\npartitions = { every = 'day', start = 2024-05-01 }\nscan = 'orders/{{ start_date }}.csv'",
    );
    project
}

fn deliver(project: &Project, day: u32, amount: &str) {
    project.write(
        &format!("orders/2024-05-{day:02}.csv"),
        format!("2024-05-{day:02} 00:00:00,{amount}\n"),
    );
}

#[test]
#[ignore = "needs dbt"]
fn ten_nights_tracked_or_imported_leave_exactly_the_right_statuses() {
    let mut project = shop();
    deliver(&project, 1, "1");
    // Each night builds its own day and the one before. That takes in most late data, but not that of 2 May on the
    // sixth night. A backfill repairs it, which adding rows to `log` cannot follow.
    let mornings = [
        "## # #",
        "### # #",
        "#### # #",
        "##### # #",
        "###### # #",
        "#u##### u u",
        "######## # u",
        "########F u u",
        "########## # u",
        "ccccccccc## u u",
    ];
    for (day, morning) in (2..).zip(mornings) {
        project.now = format!("2024-05-{:02}T02:00:00Z", day + 1);
        deliver(&project, day, if day == 9 { "spoiled" } else { "1" });
        match day {
            4 | 5 | 10 => deliver(&project, day - 1, "33"),
            7 => deliver(&project, 2, "22"),
            8 => drop(project.json("run daily -p 2024-05-02")),
            11 => project.edit("shop/models/daily.sql", "amount::int", "2 * amount::int"),
            _ => {}
        }
        let window = format!(
            "--event-time-start 2024-05-{:02} --event-time-end 2024-05-{:02}",
            day - 1,
            day + 1
        );
        let build = format!("dbt build --quiet {window} > ../printed");
        let keep = format!(
            "mkdir -p ../nights/{day} && cp target/run_results.json target/manifest.json ../nights/{day}"
        );
        if day % 2 == 0 {
            assert_eq!(
                project.shell(&format!("cd shop; infill track --dbt -- {build}; {keep}")),
                ""
            );
        } else {
            project.json("scan raw.orders");
            until_clocks_can_tell();
            project.shell(&format!("cd shop; {build}; {keep}"));
            let import = format!("import nights/{day}/run_results.json");
            let (previewed, imported) =
                (project.json(&format!("{import} --dry-run")), project.json(&import));
            let (partitions, skipped) = if day == 9 { (3, 2) } else { (5, 0) };
            assert_eq!(
                [
                    &imported["runs"],
                    &imported["partitions"],
                    &imported["skipped"],
                    &previewed["partitions"]
                ],
                [1, partitions, skipped, partitions]
            );
        }
        assert_eq!(
            project.grids("daily total log"),
            morning,
            "after the night of {day} May: {}",
            project.read("printed")
        );
    }

    // A scan of the tables that dbt has just rebuilt finds no news.
    project.json("scan");
    let all_nights = [7, 2, 11, 9, 4, 3, 10, 5, 8, 6].map(|day| format!("nights/{day}")).join(" ");
    assert_eq!(project.json(&format!("import {all_nights}"))["runs"], 0);
    assert_eq!(project.grids("daily total log"), mornings[9]);
    project.json("gc --older-than 0s");
    project.json(&format!("import {all_nights}"));
    assert_eq!(project.grids("daily total log"), mornings[9]);

    check_a_new_store_makes_the_same_of_them(&project);
    check_foreign_results_are_refused(&project);
}

/// The nights come one at a time and out of order. Those before the edit ran other code than today's.
fn check_a_new_store_makes_the_same_of_them(project: &Project) {
    project.shell("rm .infill/store.db*");
    for day in [9, 11, 4, 10, 2, 6, 8] {
        project.json(&format!("import nights/{day}"));
    }
    assert_eq!(project.grids("daily total log regions"), "ccccccccc## u u #");
}

fn check_foreign_results_are_refused(project: &Project) {
    let runs = project.json("outside");
    for (file, from, to, message) in [
        (
            "manifest.json",
            "\"project_name\": \"shop\"",
            "\"project_name\": \"bank\"",
            "it is of the dbt project `bank`, and this one is `shop`",
        ),
        (
            "run_results.json",
            "\"which\"",
            "\"target\": \"dev\", \"which\"",
            "built with the target `dev`, and this project's is `t`",
        ),
        (
            "manifest.json",
            "\"schema\": \"main\"",
            "\"schema\": \"mine\"",
            "builds into shop.mine, and this project's target `t` into shop.main",
        ),
        ("run_results.json", "\"invocation_id\"", "\"id\"", "missing field `invocation_id`"),
    ] {
        project.shell("rm -rf foreign; cp -R nights/5 foreign");
        let path = format!("foreign/{file}");
        project.write(&path, project.read(&path).replace(from, to));
        let refusal = project.refuses("import nights/3 foreign");
        assert_says(&refusal, "foreign/run_results.json");
        assert_says(refusal, message);
    }
    assert_eq!(project.json("outside"), runs);
    project.shell("cp nights/5/* foreign");
    project.edit(
        "foreign/run_results.json",
        "\"which\": \"build\"",
        "\"which\": \"compile\", \"target\": \"dev\"",
    );
    assert_says(
        &project.json("import foreign --allow-target dev")["warnings"],
        "`dbt compile` builds nothing",
    );

    #[cfg(feature = "ssr")]
    {
        let server = Server::start(project, 0);
        assert_eq!(
            project.json(&format!("import nights/3 --server http://{}", server.address))["runs"],
            1
        );
    }
}

#[test]
#[ignore = "needs dbt"]
fn a_night_leaves_an_incremental_model_stale_if_it_may_have_skipped_late_rows() {
    let mut project = shop();
    let appending = "{{ config(materialized='incremental') }} select * from {{ ref('orders') }}
        {% if is_incremental() %} where day > (select max(day) from {{ this }}) {% endif %}";
    project
        .write("shop/models/orders.sql", format!("{{{{ config(materialized='view') }}}} {ORDERS}"));
    for model in ["appending", "declared"] {
        project.write(&format!("shop/models/{model}.sql"), appending);
    }
    add_settings(&project, "[assets.declared]\ndbt.takes_late_rows = true");
    let mut night = |day: u32, late_day: Option<u32>| {
        project.now = format!("2024-05-{:02}T02:00:00Z", day + 1);
        deliver(&project, day, "1");
        late_day.into_iter().for_each(|day| deliver(&project, day, "22"));
        project.shell("cd shop; infill track --dbt -- dbt run --quiet --select orders+");
        project.grids("appending declared")
    };
    assert_eq!(night(2, Some(1)), "# #");
    assert_eq!(night(3, None), "# #");
    assert_eq!(night(4, Some(1)), "u #");
    assert_eq!(night(5, None), "u #");
    project.json("run appending --full-refresh");
    assert_eq!(project.grids("appending"), "#");
}
