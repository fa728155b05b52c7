//! Which edits of a dbt project change a model's code version, and so make it stale.

use rustix::process::Signal;

use super::project::*;
use crate::support::*;

/// The sorted names of the assets that have a stale partition.
pub fn stale_assets(project: &Project) -> Vec<String> {
    let all = project.json("status");
    let mut stale = column(
        &all.as_array().unwrap().iter().filter(|asset| asset["stale"] != 0).cloned().collect(),
        "asset",
    );
    stale.sort();
    stale
}

#[test]
#[ignore = "needs dbt"]
fn an_edit_makes_stale_what_it_changes_and_a_dimension_does_so_only_on_request() {
    let project = forty_models();
    let mark_all = || project.json("mark * --as materialized");
    let edits = [
        ("macros/money.sql", "round(", "floor(", &["report", "taxed"][..]),
        ("dbt_project.yml", "rate: 2", "rate: 3", &["report", "taxed"]),
        ("models/cleaned.sql", "> 0", "> 1", &["daily", "report", "taxed"]),
    ];
    for (file, from, to, expected) in edits {
        mark_all();
        project.edit(&format!("shop/{file}"), from, to);
        assert_eq!(stale_assets(&project), expected, "{file}");
    }
    mark_all();
    project.json("mark dim_regions --as materialized");
    assert_eq!(stale_assets(&project).len(), 32);
    add_settings(
        &project,
        "[assets.daily]\ndepends_on = ['dim_regions']\nbatch = 7\npartitions.end = 2024-05-15",
    );
    assert_eq!(project.grid("daily"), "u".repeat(14));
    assert_eq!(project.json("plan daily")["runs"], 2);
}

#[test]
#[ignore = "needs dbt"]
fn macros_that_dbt_finds_only_as_it_runs_count_too_and_so_does_a_large_seed() {
    let project = dbt_project(&[
        (
            "dispatching",
            "materialized='table'",
            "select {% if execute %}{{ adapter.dispatch('fee')() }}{% endif %}",
        ),
        ("overriding", "materialized='table'", "select {{ dbt.hash('1') }}"),
        ("custom", "materialized='shelf'", "select 1"),
        ("strategic", "materialized='incremental', incremental_strategy='stack'", "select 1"),
        ("plain", "materialized='table'", "select 1"),
    ]);
    let write_version = |number: u32| {
        let macros = ["duckdb__fee()", "duckdb__hash(x)", "get_incremental_stack_sql(x)"];
        let macros = macros
            .map(|signature| format!("{{% macro {signature} %}}{number}{{% endmacro %}}\n"))
            .concat();
        let shelf =
            format!("{{% materialization shelf, default %}}{number}{{% endmaterialization %}}");
        project.write("shop/macros/more.sql", macros + &shelf);
        project.write("shop/seeds/regions.csv", format!("{number}\n").repeat(600_000));
    };
    write_version(1);
    project.json("mark * --as materialized");
    write_version(2);
    assert_eq!(
        stale_assets(&project),
        ["custom", "dispatching", "overriding", "regions", "strategic"]
    );
}

#[test]
#[ignore = "needs dbt"]
fn a_worker_never_runs_an_edited_model_under_its_old_version() {
    let project = dbt_project(&[("one", "materialized='table'", "select 1 as n")]);
    let worker = project.spawn("worker");
    project.json("launch regions");
    project.json("wait 1");
    // The worker is frozen so that it first sees the backfill after the edit.
    project.freeze_at(&worker, FreezeAt::Rest);
    project.json("launch one");
    project.edit("shop/models/one.sql", "1 as n", "2 as n");
    worker.signal(Signal::CONT);
    assert_eq!(project.exits(3, "wait 2")["pause"]["kind"], "code");

    project.edit("shop/models/one.sql", "2 as n", "{{ ref('nothing') }}");
    worker.until_it_says("`dbt parse` failed");
    assert_says(project.refuses("status"), "depends on a node named 'nothing'");
}
