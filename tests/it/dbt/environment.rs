//! dbt reads its options from `DBT_*` variables too. Those that a worker inherits must not change
//! what a run builds.

use super::project::*;
use crate::support::*;

#[test]
#[ignore = "needs dbt"]
fn no_inherited_variable_changes_the_rows_that_a_run_builds() {
    let project = dbt_project(&[STAGED_ORDERS, ("daily", MICROBATCH, FROM_STAGED)]);
    project.json("run daily -p 2024-05-01");
    let options = [
        ("FULL_REFRESH", "true"),
        ("EMPTY", "true"),
        ("SAMPLE", "{'start': '2024-05-20', 'end': '2024-05-21'}"),
    ];
    let mut expected = "1".to_owned();
    for (day, (option, value)) in (2..).zip(options) {
        let mut run = project.command(&format!("run daily -p 2024-05-0{day} --json"));
        run.env(format!("DBT_{option}"), value).env(format!("DBT_ENGINE_{option}"), value);
        Finished::of(&mut run).json(0);
        expected += &format!(",{day}");
        assert_eq!(query(&project, DAYS_IN_DAILY), expected, "{option}");
    }
}

#[test]
#[ignore = "needs dbt"]
fn inherited_options_reach_no_parse_run_or_scan() {
    let mut project = dbt_project(&[("one", "materialized='table'", "select 1 as n")]);
    project.write("wrapper.sh", "echo $1 $(env | grep ^DBT_) >> ../calls\nexec dbt \"$@\"");
    call_dbt_through_wrapper(&project);
    let inherited = [
        ("DBT_DEFER", "true"),
        ("DBT_ENGINE_FAVOR_STATE", "true"),
        ("DBT_STATE", "elsewhere"),
        ("DBT_ENGINE_EXCLUDE_RESOURCE_TYPES", "model"),
        ("DBT_ENGINE_INDIRECT_SELECTION", "empty"),
        ("DBT_INTROSPECT", "false"),
        ("DBT_ENGINE_WRITE_JSON", "false"),
        ("DBT_PASSWORD", "passed-on"),
    ];
    project.env.extend(inherited.map(|(name, value)| (name, value.to_owned())));
    project.json("run one");
    project.json("scan");
    let expected =
        ["parse", "run", "compile"].map(|verb| format!("{verb} DBT_PASSWORD=passed-on\n"));
    assert_eq!(project.read("calls"), expected.concat());
}

#[test]
#[ignore = "needs dbt"]
fn either_spelling_of_the_target_decides_the_manifest_and_the_newer_one_wins() {
    let project = dbt_project(&[("one", "tags=['on_' ~ target.name]", "select 1 as n")]);
    project.edit(
        "shop/profiles.yml",
        "outputs: {",
        "outputs: { prod: { type: duckdb, path: prod.duckdb },",
    );
    let cases = [
        (&[][..], "t"),
        (&[("DBT_ENGINE_TARGET", "prod")], "prod"),
        (&[("DBT_TARGET", "prod")], "prod"),
        (&[("DBT_TARGET", "prod"), ("DBT_ENGINE_TARGET", "t")], "t"),
    ];
    for (variables, target) in cases {
        let mut status = project.command(&format!("status tag:on_{target} --json"));
        let tagged = Finished::of(status.envs(variables.iter().copied())).json(0);
        assert_eq!(column(&tagged, "asset"), ["one"], "{variables:?}");
    }
}
