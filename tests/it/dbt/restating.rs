//! A run must restate its own partitions and no others. Where dbt would do nothing, or would replace
//! more than that, infill refuses.

use serde_json::json;

use super::project::*;
use crate::support::*;

#[test]
#[ignore = "needs dbt"]
fn an_ordinary_incremental_model_is_restated_only_by_partitions_or_a_full_refresh() {
    let (config, orders) = (
        "materialized='incremental', unique_key='day'",
        "select day, amount * 1 as amount from {{ source('raw', 'orders') }}",
    );
    let project = dbt_project(&[
        (
            "appended",
            config,
            &(orders.to_owned()
                + "{% if is_incremental() %} where day > (select max(day) from {{ this }}) {% endif %}"),
        ),
        (
            "windowed",
            config,
            &(orders.to_owned()
                + " where day >= '{{ var(\"start_date\") }}' and day < '{{ var(\"until\") }}'"),
        ),
    ]);
    project.json("run appended");
    project.edit("shop/models/appended.sql", "* 1", "* 5");
    assert_says(
        project.refuses("plan appended"),
        "so a run would restate nothing; pass --full-refresh",
    );
    let beside_another = project.exits(1, "run appended regions");
    assert_eq!(tally(&beside_another), "failed: 1 blocked, 1 succeeded");
    assert_eq!(column(&beside_another["blockers"], "problem"), ["not_restatable"]);
    assert_eq!(tally(&project.exits(1, "run --backfill 2")), "failed: 1 blocked, 1 succeeded");
    project.json("run appended --full-refresh");
    assert_eq!(query(&project, "select sum(amount) from appended"), "155");

    add_settings(
        &project,
        "[assets.windowed]\npartitions = { every = 'day', start = 2024-05-01 }\nbatch = 2\ndbt.vars.until = '{{ end_date }}'",
    );
    project.json("run windowed -p 2024-05-01..2024-05-02,2024-05-09 --full-refresh");
    assert_eq!(
        query(&project, "select string_agg(day(day)::text order by day) from windowed"),
        "1,2,9"
    );
    add_settings(&project, "[assets.appended]\npartitions = { every = 'day', start = 2024-05-01 }");
    assert_says(
        project.refuses("check"),
        "would restate nothing, because the model does not read them",
    );
}

#[test]
#[ignore = "needs dbt"]
fn partitions_that_would_rewrite_their_neighbours_are_refused() {
    let hourly = MICROBATCH.replace("size='day'", "size='hour'");
    let project = dbt_project(&[
        ("daily", MICROBATCH, "select 1"),
        ("hourly", &hourly, "select 1"),
        ("whole", "materialized='table'", "select 1"),
        ("inner", "materialized='ephemeral'", "select 1"),
    ]);
    let base = project.read("infill.toml") + "[project]\ntimezone = 'Asia/Tokyo'\n";
    let cases = [
        (
            "daily.partitions.timezone = 'Asia/Tokyo'",
            "this model's dbt batches are daily in UTC, and dbt widens a window",
        ),
        ("daily.partitions.every = 'hour'", "a run would rewrite its neighbours"),
        ("daily.partitions.keys = ['a']", "cannot have keys"),
        (
            "whole.partitions = { every = 'day', start = 2024-01-01 }",
            "each run replaces this model whole",
        ),
        ("inner.retries = 1", "is built as part of the models that read it"),
        ("other.dbt = 'dialy'", "did you mean `daily`?"),
    ];
    for (setting, expected) in cases {
        project.write("infill.toml", format!("{base}[assets]\n{setting}"));
        assert_says(project.refuses("check"), expected);
    }
    project.write("infill.toml", format!("{base}[assets]\nlocal = {{ dbt = 'hourly', partitions = {{ every = 'day', timezone = 'Asia/Tokyo' }} }}"));
    let first_start =
        |asset: &str| project.json(&format!("partitions {asset}"))[0]["start"].clone();
    assert_eq!(
        [first_start("daily"), first_start("local")],
        [json!("2024-05-01T00:00:00Z"), json!("2024-05-01T15:00:00Z")]
    );
}

#[test]
#[ignore = "needs dbt"]
fn a_partitioned_model_is_refused_wherever_its_full_refresh_is_set() {
    let with_full_refresh = |value: &str| format!("{MICROBATCH}, full_refresh={value}");
    let project = dbt_project(&[
        STAGED_ORDERS,
        ("inline", &with_full_refresh("true"), FROM_STAGED),
        ("described", MICROBATCH, FROM_STAGED),
        ("folder/inheriting", MICROBATCH, FROM_STAGED),
        ("folder/exempt", &with_full_refresh("false"), FROM_STAGED),
        ("folder/whole", "materialized='incremental'", ORDERS),
        (
            "folder/windowed",
            "materialized='incremental'",
            "select '{{ var('start_date') }}' as day",
        ),
        ("switched", &with_full_refresh("var('rebuild', 'no') == 'yes'"), FROM_STAGED),
    ]);
    project.write(
        "shop/models/described.yml",
        "models: [{ name: described, config: { full_refresh: true } }]",
    );
    project.edit(
        "shop/dbt_project.yml",
        "vars:",
        "models: { shop: { folder: { +full_refresh: true } } }\nvars:",
    );
    add_settings(
        &project,
        "[assets]\nwindowed.partitions = { every = 'day', start = 2024-05-01 }\nswitched.params.rebuild = 'no'",
    );
    for model in ["inline", "described", "inheriting", "windowed"] {
        for verb in ["plan", "launch", "run"] {
            let refusal = project.refuses(&format!("{verb} {model} -p 2024-05-04"));
            assert_says(&refusal, &format!("a run of {model} could replace its whole table"));
            assert_says(&refusal, "has full_refresh=true; remove that");
        }
    }
    assert_says(project.refuses("plan switched"), "its full_refresh depends on `rebuild`");
    assert_eq!(tally(&project.json("run exempt -p 2024-05-04")), "succeeded: 1 succeeded");
    assert_eq!(tally(&project.json("run whole")), "succeeded: 1 succeeded");
}

#[test]
#[ignore = "needs dbt"]
fn a_full_refresh_that_is_set_after_the_launch_drops_no_rows() {
    let project = dbt_project(&[STAGED_ORDERS, ("daily", MICROBATCH, FROM_STAGED)]);
    project.json("run daily -p 2024-05-01..2024-05-03");
    project.json("launch daily -p 2024-05-04");
    project.edit("shop/dbt_project.yml", "vars:", "models: { +full_refresh: true }\nvars:");
    assert_eq!(project.work(2), "failed: 1 failed");
    assert_says(&project.json("backfills 2")["failures"][0]["error"], "has full_refresh=true");
    assert_eq!(query(&project, DAYS_IN_DAILY), "1,2,3");
}

#[test]
#[ignore = "needs dbt"]
fn an_insert_overwrite_of_the_whole_table_is_refused() {
    let config = "materialized='incremental', incremental_strategy='insert_overwrite'";
    let sql = "select '{{ var('start_date') }}' as day";
    let project = dbt_project(&[
        ("whole", config, sql),
        ("split", &format!("{config}, partition_by='day'"), sql),
    ]);
    // A plan needs only the manifest, so DuckDB's stands in for that of a warehouse.
    project.write(
        "wrapper.sh",
        r#"dbt "$@" && sed -i 's/"adapter_type": *"duckdb"/"adapter_type": "spark"/' "$5/manifest.json""#,
    );
    call_dbt_through_wrapper(&project);
    let partitions = "partitions = { every = 'day', start = 2024-05-01 }";
    add_settings(&project, &format!("[assets]\nwhole.{partitions}\nsplit.{partitions}"));
    assert_says(project.refuses("plan whole"), "its incremental_strategy is insert_overwrite");
    assert_eq!(project.json("plan split -p 2024-05-04")["runs"], 1);
}
