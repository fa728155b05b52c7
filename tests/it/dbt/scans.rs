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
