//! Scans that ask the warehouse, through dbt, which partitions it holds.

use super::project::*;
use crate::support::*;

#[test]
#[ignore = "needs dbt"]
fn a_scan_adopts_what_the_warehouse_has_and_notices_what_changes_there() {
    let orders = "select * from {{ source('raw', 'orders') }}";
    let project = dbt_project(&[
        ("stg", "materialized='ephemeral', event_time='day'", orders),
        ("daily", MICROBATCH, "select * from {{ ref('stg') }} s where day(day) <> 4"),
        ("next", MICROBATCH, "select * from {{ ref('daily') }} d"),
        ("whole", "materialized='table'", orders),
    ]);
    add_settings(
        &project,
        "[assets]\ndaily.partitions.end = 2024-05-06\nnext.partitions.end = 2024-05-06",
    );
    let grids = || ["daily", "next", "whole", "regions"].map(|asset| project.grid(asset));
    let change = |sql: &str| query(&project, &format!("{sql}; select 1"));
    change(
        "create table daily as select timestamp '2024-05-01' + to_days(n) as day, 1 as amount from unnest([0, 1, 2, 20]) t (n); \
        create table next as from daily; create table whole as from daily",
    );
    project.json("scan");
    assert_eq!(grids(), ["###..", "###..", "#", "."]);

    project.json("run daily -p 2024-05-04");
    change(
        "insert into daily values ('2024-05-02 09:30', 1); delete from daily where day(day) = 3; drop table whole",
    );
    project.json("scan");
    assert_eq!(grids(), ["##.#.", "#uu..", ".", "."]);

    change("alter table daily rename day to other");
    assert_says(
        project.run("scan").stderr,
        "the scan of the dbt project failed, and changed nothing",
    );
    // A scan calls `dbt compile`, for which this wrapper does nothing and exits 0.
    project.write("wrapper.sh", "[ \"$1\" = compile ] || exec dbt \"$@\"");
    call_dbt_through_wrapper(&project);
    assert_says(project.run("scan").stderr, "dbt exited 0 without an answer");
    assert_eq!(grids(), ["##.#.", "#uu..", ".", "."]);
}

#[test]
#[ignore = "needs dbt"]
fn a_scan_of_sources_sees_updated_and_deleted_rows_and_can_be_kept_to_a_range() {
    let daily = MICROBATCH.replace("event_time='day'", "event_time='\"Order Day\"'");
    let mut project = dbt_project(&[
        (
            "daily",
            &daily,
            "select sales.* from {{ source('main', 'sales') }} sales, {{ source('main', 'rates') }}",
        ),
        ("folder/whole", "materialized='table'", "from {{ source('main', 'rates') }}"),
    ]);
    project.now = "2024-05-05T00:00:00Z".to_owned();
    let tables = "{ name: sales, config: { event_time: Order Day } }, { name: rates }, { name: absent }, \
        { name: large }, { name: loaded, config: { loaded_at_field: loaded_on } }";
    project
        .write("shop/models/main.yml", format!("sources: [{{ name: main, tables: [{tables}] }}]"));
    let strategy = "models: { shop: { folder: { +incremental_strategy: microbatch } } }\nvars:";
    project.edit("shop/dbt_project.yml", "vars:", strategy);
    let change = |sql: &str| query(&project, &format!("{sql}; select 1"));
    change(
        "create table sales as select timestamp '2024-05-01' + to_days(n::int) as \"Order Day\", n from range(4) t (n); \
        create table rates as select 1 as rate; create table daily as from sales; create table whole as from rates; \
        create view large as from range(1000001); create table loaded as select date '2024-05-01' as loaded_on",
    );
    assert_says(
        &project.json("scan")["warnings"],
        "main.large has over 1,000,000 rows, so they are only counted",
    );
    assert_eq!(project.grids("main.sales main.rates main.absent daily whole"), "#### # . #### #");

    change(
        "update sales set n = 9 where n in (0, 1); delete from sales where n = 2; update rates set rate = 2; \
        update loaded set loaded_on = '2024-05-02'",
    );
    let scanned = project.json("scan -p 2024-05-02..");
    assert_eq!(project.grids("main.sales daily whole"), "##.# #uu# u");
    assert_eq!(scanned["leaves_stale"], 3);
    let changed =
        scanned["assets"].as_array().unwrap().iter().filter(|asset| asset["changed"] != 0);
    assert_eq!(
        column(&changed.cloned().collect(), "asset"),
        ["main.loaded", "main.rates", "main.sales"]
    );
    assert_says(
        &scanned["warnings"],
        "main.rates has changed, and the history of daily, which reads it, stays as it is",
    );
    let plan = project.json("plan main.sales+");
    assert_eq!(column(&plan["assets"], "selection"), ["2024-05-02..2024-05-03"]);
    assert_eq!(plan["blocked"], 0);
}
