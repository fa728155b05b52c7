//! When a partition counts as materialized, stale or missing, and how that is explained.

use serde_json::json;

use crate::support::*;

/// Output by which a run reports that its data came out as it did before.
const SAME_DATA: &str = "{\"data_version\": \"same\"}";

/// A project in which `b` reads `a` and `c` reads `b`. All is built, and the ledger is empty.
fn built_chain(days: u32) -> Project {
    let config = daily("a", days, "version = 'a1'")
        + &daily("b", days, "version = 'b1'\ndepends_on = ['a']")
        + &daily("c", days, "depends_on = ['b']");
    let project = Project::new(config);
    project.write("output", SAME_DATA);
    project.json("run *");
    project.unset("ledger");
    project
}

fn grids(project: &Project) -> [String; 3] {
    ["a", "b", "c"].map(|asset| project.grid(asset))
}

#[test]
fn a_new_version_makes_its_asset_and_all_downstream_stale() {
    let project = built_chain(3);
    project.edit("infill.toml", "b1", "b2");
    assert_eq!(grids(&project), ["###", "ccc", "uuu"]);
    let why = project.json("why c 2024-01-02");
    assert_eq!(
        why["explanation"],
        "stale because b 2024-01-02 was built with code version b1, and the code is now b2"
    );
    assert_eq!(column(&project.json("plan a b --only stale")["assets"], "asset"), ["b"]);
}

#[test]
fn marking_as_missing_changes_only_those_partitions_and_keeps_their_history() {
    let project = built_chain(30);
    assert_eq!(project.json("mark a -p 2024-01-05..2024-01-07 --as missing")["leaves_stale"], 6);
    let around = |middle: &str| format!("####{middle}{}", "#".repeat(23));
    assert_eq!(grids(&project), [around("..."), around("uuu"), around("uuu")]);
    let history = &project.json("why a 2024-01-06")["history"];
    assert_eq!(
        (column(history, "what"), &history[0]["by"]),
        (vec!["marked missing".into(), "materialized".into()], &json!("tester"))
    );
    assert_says(
        &project.json("why c 2024-01-06")["explanation"],
        "stale because a 2024-01-06 was marked missing by tester at 20",
    );
}

#[test]
fn a_rebuild_with_the_same_data_leaves_its_dependants_fresh() {
    let project = built_chain(3);
    assert_eq!(tally(&project.json("run a+ --all")), "succeeded: 6 skipped, 3 succeeded");
    project.write("output", "{\"data_version\": \"other\"}");
    project.json("run a -p 2024-01-02 --all");
    assert_eq!(grids(&project), ["###", "#u#", "#u#"]);
    project.write("output", SAME_DATA);
    assert_eq!(tally(&project.json("run *")), "succeeded: 1 skipped, 1 succeeded");
    assert_eq!((project.started("b"), project.started("c")), (days([2]), vec![]));
}

#[test]
fn a_new_column_with_keep_downstream_never_reruns_its_dependants() {
    let project = built_chain(3);
    project.unset("output");
    project.edit("infill.toml", "a1", "a2");
    assert_eq!(project.json("plan a --keep-downstream")["leaves_stale"], 0);
    assert_eq!(
        tally(&project.json("run * --keep-downstream")),
        "succeeded: 6 skipped, 3 succeeded"
    );
    assert_eq!((grids(&project), project.started("b")), (["###"; 3].map(String::from), vec![]));
}

#[test]
fn a_dependency_with_stales_false_orders_the_runs_but_makes_nothing_stale() {
    let project = Project::new(
        daily("a", 1, "") + &daily("b", 1, "depends_on = [{ asset = 'a', stales = false }]"),
    );
    project.json("run a+");
    assert_eq!(project.ledger()[1..3], ["end a 2024-01-01", "start b 2024-01-01"]);
    assert_eq!(
        (tally(&project.json("run a+ --all")), project.grid("b")),
        ("succeeded: 1 succeeded".into(), "#".into())
    );
}

#[test]
fn what_was_built_on_a_half_written_input_is_stale_even_if_the_input_comes_out_the_same() {
    let project = built_chain(1);
    project.set("hold-a");
    let rebuild = project.spawn("run a --all");
    project.until_started("a", 1);
    project.json("cancel 2");
    rebuild.wait().json(1);
    assert_eq!(grids(&project), ["i", "u", "u"]);
    assert_eq!(project.json("plan b")["assets"][0]["blocked"], 1);
    project.json("run b --ignore-upstream");
    project.unset("hold-a");
    project.json("run --backfill 2");
    assert_eq!(grids(&project), ["#", "u", "u"]);
}

#[test]
fn a_mark_made_during_a_run_outlives_its_success() {
    let project = Project::new(daily("a", 3, ""));
    project.set("hold");
    let run = project.spawn("run a");
    project.until_started("a", 3);
    project.json("mark a -p 2024-01-01 --as missing");
    project.json("mark a -p 2024-01-02 --as stale");
    project.unset("hold");
    run.wait().json(0);
    assert_eq!(project.grid("a"), ".m#");
}

#[test]
fn adopted_history_runs_no_command_and_records_who_adopted_it() {
    let project = Project::new(
        "[defaults]\npartitions = { every = 'day', start = '2021-01-01', end = '2024-01-03' }\ncommand = 'sh job.sh'
         [assets]\na = {}\nb.depends_on = ['a']",
    );
    let marked = project.json("mark * -p 2021..2023 --as materialized");
    assert_eq!(
        (&marked["partitions"], &marked["leaves_stale"], project.ledger()),
        (&json!(2190), &json!(0), vec![])
    );
    assert_says(
        &project.json("why b 2022-06-01")["explanation"],
        "was marked materialized by tester",
    );
    project.json("run * --only missing");
    assert_eq!(project.started_sorted("b"), days([1, 2]));
}

#[test]
fn a_month_sees_a_change_in_any_one_of_its_hours() {
    let project = Project::new(
        "[assets]
         hours.partitions = { every = 'hour', start = '2024-01-01', end = '2024-03-01' }
         months = { partitions = { every = 'month', start = '2024-01-01', end = '2024-03-01' }, depends_on = ['hours'] }",
    );
    project.json("mark * --as materialized");
    assert_eq!(project.json("mark hours -p 2024-01-31T23:00 --as materialized")["leaves_stale"], 1);
    assert_eq!(project.grid("months"), "u#");
    let upstream = &project.json("why months 2024-01")["upstream"][0];
    assert_eq!(
        [&upstream["count"], &upstream["first"], &upstream["last"]],
        [&json!(744), &json!("2024-01-01T00:00"), &json!("2024-01-31T23:00")]
    );
}

#[test]
fn the_day_after_the_clocks_change_reads_a_day_of_23_hours() {
    let project = Project::new(
        "[assets.a]
         partitions = { every = 'day', start = '2024-03-01', timezone = 'America/New_York' }
         depends_on = [{ asset = 'a', offsets = [-1, -1] }]",
    );
    let upstream = &project.json("why a 2024-03-11")["upstream"][0];
    assert_eq!((&upstream["count"], &upstream["first"]), (&json!(1), &json!("2024-03-10")));
    let expected = json!([{"key": "2024-03-10", "start": "2024-03-10T05:00:00Z", "end": "2024-03-11T04:00:00Z", "status": "missing", "cause": null, "empty": false, "final": false}]);
    assert_eq!(project.json("partitions a -p 2024-03-10"), expected);
}

#[test]
fn a_batch_does_not_turn_green_on_an_own_input_that_was_marked_missing_meanwhile() {
    let project = Project::new(daily(
        "a",
        2,
        "batch = 2\ndepends_on = [{ asset = 'a', offsets = [-1, -1] }]",
    ));
    project.set("hold");
    let run = project.spawn("run a");
    project.until_started("a", 1);
    project.json("mark a -p 2024-01-01 --as missing");
    project.unset("hold");
    assert_eq!(tally(&run.wait().json(1)), "failed: 1 blocked, 1 succeeded");
    assert_eq!(project.grid("a"), "..");
}
