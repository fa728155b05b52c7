//! A partition's life: built while its window is open, empty, and at last final.

use serde_json::json;

use crate::support::*;

/// The flag `name` of each partition, as `x` or `-`.
fn flags(project: &Project, asset: &str, name: &str) -> String {
    let rows = project.json(&format!("partitions {asset}"));
    column(&rows, name).iter().map(|flag| if flag == "true" { 'x' } else { '-' }).collect()
}

#[test]
fn half_a_day_turns_stale_at_midnight_and_is_rebuilt_before_anything_is_built_on_it() {
    let mut project = Project::new(
        "[defaults]\ncommand = 'sh job.sh'\n[assets]
         today.partitions = { every = 'day', start = '2024-06-01', end_offset = 1 }
         report = { partitions = { every = 'day', start = '2024-06-01' }, depends_on = ['today'] }",
    );
    project.json("run *");
    assert_eq!(project.grid("today"), "#");
    assert_says(
        &project.json("why today 2024-06-01")["explanation"],
        "turns stale when its window closes",
    );
    project.now = "2024-06-02T00:00:00Z".to_owned();
    assert_eq!(project.grid("today"), "p.");
    assert_eq!(project.json("accept today")["partitions"], 0);
    assert_eq!(project.json("plan report")["blocked"], 1);

    project.unset("ledger");
    project.json("run +report");
    assert_eq!(project.ledger()[1..3], ["end today 2024-06-01", "start report 2024-06-01"]);
    assert_eq!(project.grids("today report"), "#. #");
}

/// Five days up to the present, of which the first three are final, and a reader of them.
fn snapshots() -> Project {
    let project = Project::new(
        "[defaults]\ncommand = 'sh job.sh'\npartitions = { every = 'day', start = '2024-05-27' }
         [assets]\nsnapshot = { final_after = '2d', version = 1 }\nreport.depends_on = ['snapshot']",
    );
    assert_eq!(flags(&project, "snapshot", "final"), "xxx--");
    project
}

#[test]
fn a_final_partition_shows_its_true_status_is_never_rebuilt_and_holds_nothing_up() {
    let project = snapshots();
    project.json("run * --reopen");
    project.edit("infill.toml", "version = 1", "version = 2");
    assert_eq!(project.grids("snapshot report"), "ccccc ###uu");
    let plan = project.json("plan *");
    assert_eq!((&plan["partitions"], &plan["final"]), (&json!(4), &json!(3)));
    assert_says(
        &plan["warnings"],
        "leaves out 3 final partitions of snapshot; --reopen includes them",
    );

    project.unset("ledger");
    project.json("run * --all");
    assert_eq!(project.started_sorted("snapshot"), ["2024-05-30", "2024-05-31"]);
    assert_eq!(project.grids("snapshot report"), "ccc## #####");
    assert_eq!(project.json("plan *")["partitions"], 0);

    project.json("run snapshot -p 2024-05-27 --reopen");
    assert_eq!(project.grids("snapshot report"), "#cc## u####");
}

#[test]
fn a_final_hole_blocks_its_readers_and_the_plan_says_how_to_fill_it() {
    let project = snapshots();
    let plan = project.json("plan +report");
    assert_eq!((&plan["blocked"], &plan["blockers"][0]["final"]), (&json!(3), &json!(true)));
    assert_says(
        &plan["warnings"],
        "mark them with `infill mark snapshot`, or build them with --reopen --upstream",
    );
    project.json("mark snapshot -p ..2024-05-29 --as empty");
    assert_eq!(tally(&project.json("run +report")), "succeeded: 7 succeeded");
}

#[test]
fn a_partition_that_turns_final_while_it_is_queued_is_not_overwritten() {
    let mut project = snapshots();
    project.json("mark * --as materialized");
    project.json("launch snapshot --all");
    project.now = "2024-06-02T12:00:00Z".to_owned();
    assert_eq!(project.work(1), "succeeded: 1 skipped, 1 succeeded");
    assert_eq!(project.started("snapshot"), ["2024-05-31"]);
}

#[test]
fn an_empty_partition_is_materialized_and_is_a_change_only_if_it_had_data() {
    let project = Project::new(daily("a", 2, "") + &daily("b", 2, "depends_on = ['a']"));
    project.json("run a -p 2024-01-01");
    project.json("run b --ignore-upstream");
    project.write("output", r#"{"status": "empty"}"#);
    project.json("run a --all");
    assert_eq!(
        (project.grids("a b"), flags(&project, "a", "empty")),
        ("## u#".into(), "xx".into())
    );
    assert_says(project.run("partitions a").stdout, "2024-01-01\tmaterialized (empty)");
    project.unset("output");
    project.json("run a -p 2024-01-02 --all");
    assert_eq!((project.grid("b"), flags(&project, "a", "empty")), ("uu".into(), "x-".into()));
}

#[test]
fn data_versions_are_compared_as_they_are_written_and_must_be_text() {
    let project = Project::new(daily("a", 1, "") + &daily("b", 1, "depends_on = ['a']"));
    for version in ["20240101120000000001", "20240101120000000002", "1.0", "1.00"] {
        project.write("output", format!("{{\"data_version\": {version}}}"));
        project.json("run a --all");
        assert_ne!(project.grid("b"), "#", "{version}");
        project.json("run b");
    }
    project.json("run a --all");
    assert_eq!(project.grid("b"), "#");
    project.write("output", b"{\"data_version\": \"caf\xE9\"}");
    assert_says(project.failure_of("run a --all"), "is not UTF-8");
}
