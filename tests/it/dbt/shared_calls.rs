//! Models that one call of dbt builds, and the tests that run after them.

use super::project::*;
use crate::support::*;

const FROM_DAILY: &str = "select day, amount from {{ ref('daily') }}";
const DAILY: (&str, &str, &str) = ("daily", MICROBATCH, "select day, amount from {{ ref('stg') }}");

/// Notes each call's verb in `calls`, and makes it wait for as long as `hold` is there.
fn watch_calls(project: &Project) {
    let script = "[ \"$1\" = parse ] || echo \"$1\" >> ../calls\nwhile [ -e ../hold ]; do sleep 0.05; done\nexec dbt \"$@\"";
    project.write("wrapper.sh", script);
    call_dbt_through_wrapper(project);
}

#[test]
#[ignore = "needs dbt"]
fn models_share_a_call_and_what_changes_during_it_still_makes_them_stale() {
    let reads_both = "select day, amount from {{ ref('daily') }}, {{ ref('regions') }}";
    let mut project = dbt_project(&[
        STAGED_ORDERS,
        DAILY,
        ("next", MICROBATCH, FROM_DAILY),
        ("regional", MICROBATCH, reads_both),
        ("total", "materialized='table'", "select sum(amount) as amount from {{ ref('next') }}"),
    ]);
    project.now = "2024-05-04T00:00:00Z".to_owned();
    watch_calls(&project);
    add_settings(&project, "[assets.regional]\ndepends_on = ['regions']");
    project.json("run regions");
    project.set("hold");
    let run = project.spawn("run daily+");
    until("dbt is called", || project.read("calls").lines().count() == 2);
    project.json("mark regions --as materialized");
    project.unset("hold");
    assert_eq!(tally(&run.wait().json(0)), "succeeded: 10 succeeded");

    assert_eq!(project.read("calls"), "seed\nrun\n");
    assert_eq!(project.grids("daily next total regional"), "### ### # uuu");
    assert_eq!(query(&project, "select amount from total"), "3");
    let runs = project.json("runs 2");
    assert_eq!(runs.as_array().unwrap().len(), 4);
    assert_says(
        project.run(&format!("logs {}", runs[0]["id"])).stdout,
        "with run 2, whose log has",
    );
}

#[test]
#[ignore = "needs dbt"]
fn a_test_that_fails_holds_back_the_dependants_and_one_that_warns_is_kept() {
    let failing_batch = "select day, case when day(day) = 3 then error('bad day') else 1 end as n from {{ ref('stg') }}";
    let mut project = dbt_project(&[
        STAGED_ORDERS,
        DAILY,
        ("next", MICROBATCH, FROM_DAILY),
        ("patchy", MICROBATCH, failing_batch),
    ]);
    project.now = "2024-05-04T00:00:00Z".to_owned();
    project.write(
        "shop/tests/varied.sql",
        "select amount from {{ ref('daily') }} group by 1 having count(*) > 1",
    );
    project
        .write("shop/tests/doubtful.sql", "{{ config(severity='warn') }} from {{ ref('patchy') }}");
    let ended = project.exits(1, "run daily+ patchy");
    assert_eq!(project.grids("daily next patchy"), "FFF ... ##F");
    assert_eq!(tally(&ended), "failed: 3 blocked, 4 failed, 2 succeeded");
    assert_says(&ended["failures"], "a dbt test failed: varied: Got 1 result");
    assert_says(&ended["failures"], "bad day");
    let metadata = &project.json("why patchy 2024-05-01")["metadata"];
    assert_says(&metadata["dbt_warnings"], "doubtful: Got 2 results");

    add_settings(&project, "[assets.daily]\ndbt.tests = false");
    assert_eq!(tally(&project.json("run daily")), "succeeded: 3 succeeded");
}

#[test]
#[ignore = "needs dbt"]
fn a_column_that_dbt_leaves_out_fails_the_run_and_the_plan_says_what_to_set() {
    let mut project = dbt_project(&[STAGED_ORDERS, DAILY, ("next", MICROBATCH, FROM_DAILY)]);
    project.now = "2024-05-02T00:00:00Z".to_owned();
    project.json("run daily+");
    project.edit("shop/models/daily.sql", "amount", "amount, 2 as fee");
    let warnings = &project.json("plan daily+ --full-refresh")["warnings"];
    assert_says(warnings, "if the edit to daily adds a column");
    assert_says(warnings, "--full-refresh applies to nothing");
    assert_says(project.failure_of("run daily+"), "dbt left out the column fee");
    assert_eq!(project.grids("daily next"), "F i");

    project.edit(
        "shop/models/daily.sql",
        "config(",
        "config(on_schema_change='append_new_columns', ",
    );
    project.json("run daily+");
    assert_eq!(
        (project.grids("daily next"), query(&project, "select fee from daily")),
        ("# #".into(), "2".into())
    );
}
