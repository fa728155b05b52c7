//! What decides a model's rows beside its own SQL, and the shapes of project that are seldom seen.

use super::code_versions::stale_assets;
use super::project::*;
use crate::support::*;

const TABLE: &str = "materialized='table'";

#[test]
#[ignore = "needs dbt"]
fn variables_meta_sources_versions_and_the_target_all_count_as_code() {
    let mut project = dbt_project(&[
        ("prefixed", TABLE, "select {{ var('pkg:rate', 0) }}"),
        ("named", TABLE, "select {{ var(var_name='rate') }}"),
        ("described", TABLE, "select {{ config.meta_get('fee') }}"),
        ("sourced", TABLE, "from {{ source('other', 'rows') }}"),
        ("versioned_v1", TABLE, "select 1"),
        ("versioned_v2", TABLE, "select 1"),
        ("plain", TABLE, "select 1"),
    ]);
    let write_version = |project: &Project, number: u32| {
        // dbt takes the last of two equal keys.
        let vars = format!("vars: {{ rate: 0 }}\nvars: {{ rate: {number}, 'pkg:rate': {number} }}");
        project.write("shop/dbt_project.yml", format!("name: shop\nprofile: shop\n{vars}"));
        let package = "shop/dbt_packages/tools";
        project.write(
            &format!("{package}/dbt_project.yml"),
            format!("name: tools\nvars: {{ own: {number} }}"),
        );
        project.write(&format!("{package}/models/packaged.sql"), "select {{ var('own') }}");
        project.write(
            "shop/models/more.yml",
            format!(
                "sources: [{{ name: other, schema: schema_{number}, tables: [{{ name: rows }}] }}]
models:
- {{ name: described, config: {{ meta: {{ fee: {number} }} }} }}
- {{ name: plain, config: {{ meta: {{ owner: {number} }} }} }}
- {{ name: versioned, latest_version: {number}, versions: [{{ v: 1 }}, {{ v: 2 }}] }}"
            ),
        );
    };
    write_version(&project, 1);
    project.json("mark * --as materialized");
    write_version(&project, 2);
    assert_eq!(
        stale_assets(&project),
        ["described", "named", "packaged", "prefixed", "sourced", "versioned"]
    );

    // The profile that the environment names wins over the project's own, as it does in dbt.
    let elsewhere = project.read("shop/profiles.yml").replace("shop.duckdb", "elsewhere.duckdb");
    project.write("elsewhere/profiles.yml", elsewhere);
    project.env.push(("DBT_PROFILES_DIR", project.path("elsewhere").display().to_string()));
    assert_eq!(project.grid("plain"), "c");
    project.json("run plain");
    assert!(
        project.path("shop/elsewhere.duckdb").exists()
            && !project.path("shop/shop.duckdb").exists()
    );
}

#[test]
#[ignore = "needs dbt"]
fn a_read_outside_the_window_is_warned_of_until_its_offsets_are_declared() {
    let project = dbt_project(&[
        STAGED_ORDERS,
        ("daily", MICROBATCH, FROM_STAGED),
        ("timeless_view", "materialized='view'", "from {{ ref('daily') }}"),
        ("rolling", MICROBATCH, "from {{ ref('daily').render() }}"),
        ("behind_view", MICROBATCH, "from {{ ref('timeless_view') }}"),
    ]);
    let warnings = &project.json("check")["warnings"];
    assert_eq!(warnings.as_array().unwrap().len(), 2, "{warnings}");
    assert_says(
        warnings,
        "the read of daily by rolling is unbounded, because it calls .render() on daily",
    );
    assert_says(warnings, "by behind_view is unbounded, because timeless_view has no event_time");
    assert_says(&project.json("plan +rolling -p 2024-05-09")["warnings"], "is unbounded");

    let declared =
        |offsets: &str| format!("depends_on = [{{ asset = 'daily', offsets = {offsets} }}]");
    let (rolling, behind_view) = (declared("[-6, 0]"), declared("[0, 0]"));
    add_settings(&project, &format!("[assets]\nrolling.{rolling}\nbehind_view.{behind_view}"));
    assert_eq!(project.json("check")["warnings"].to_string(), "[]");

    // That view is no asset, and stands for its readers.
    let plan = project.json("plan timeless_view+ -p 2024-05-09 --ignore-upstream");
    assert_eq!(column(&plan["assets"], "asset"), ["behind_view"]);
    assert_says(project.refuses("plan timeless_view"), "write `timeless_view+` for those");
}

#[test]
#[ignore = "needs dbt"]
fn a_model_of_another_project_is_a_source_and_a_run_without_batches_is_refused_by_name() {
    let project = dbt_project(&[
        ("theirs", "materialized='view'", "select 1"),
        ("daily", MICROBATCH, ORDERS),
    ]);
    // dbt's plugins add another project's models with no file, and some adapters run no batches.
    let script = r#"dbt "$@"
sed -i 's|"models/theirs.sql"|""|g' "$5/manifest.json"
[ "$1" = parse ] || sed -i 's/"batch_results": {/"ignored": {/' "$5/run_results.json""#;
    project.write("wrapper.sh", script);
    call_dbt_through_wrapper(&project);
    assert_says(&project.json("plan theirs")["warnings"], "theirs is a source, which is never run");
    assert_says(project.failure_of("run daily -p 2024-05-01"), "dbt ran daily without batches");
}
