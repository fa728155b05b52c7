//! Plans: which partitions a request selects, what blocks them, and what the preview says.

use serde_json::json;

use crate::support::*;

#[test]
fn of_a_thousand_selected_only_those_that_qualify_are_previewed_and_run() {
    let project = Project::new(
        "assets.a = { partitions = { every = 'hour', start = '2024', end = '2024-02-11T16:00' }, command = 'sh job.sh', batch = 4 }",
    );
    project.json("mark a --as materialized");
    project.json("mark a -p 2024-01-10T00..2024-01-10T09 --as stale");
    project.json("mark a -p 2024-02-01T12 --as missing");
    let plan = project.json("plan a");
    assert_eq!(
        (&plan["selected"]["total"], &plan["assets"][0]["partitions"], &plan["runs"]),
        (&json!(1000), &json!(11), &json!(4))
    );
    assert_eq!(
        plan["assets"][0]["selection"],
        "2024-01-10T00:00..2024-01-10T09:00,2024-02-01T12:00"
    );
    assert_eq!(tally(&project.json("run a")), "succeeded: 11 succeeded");
    assert_eq!(
        project.started_sorted("a"),
        ["2024-01-10T00:00", "2024-01-10T04:00", "2024-01-10T08:00", "2024-02-01T12:00"]
    );
}

#[test]
fn keys_are_inclusive_and_the_window_is_half_open_in_any_callers_zone() {
    let project = Project::new(
        "assets.a = { partitions = { every = 'day', start = '2024' }, command = 'echo $INFILL_END_DATE > end', batch = 9 }",
    );
    let plans = ["America/Los_Angeles", "Asia/Tokyo"].map(|zone| {
        Finished::of(project.command("plan a -p 2024-05-11..2024-05-13 --json").env("TZ", zone))
            .json(0)
    });
    assert_eq!(plans[0], plans[1]);
    assert_eq!(plans[0]["assets"][0]["selection"], "2024-05-11..2024-05-13");
    assert_eq!(
        plans[0]["assets"][0]["window"],
        "2024-05-11T00:00:00+00:00 up to 2024-05-14T00:00:00+00:00"
    );
    assert_eq!(tally(&project.json("run a -p 2024-05-11..2024-05-13")), "succeeded: 3 succeeded");
    assert_eq!(project.read("end"), "2024-05-14\n");
}

#[test]
fn a_launch_is_refused_with_the_new_plan_if_the_work_has_changed() {
    let project = Project::new(daily("a", 3, ""));
    let digest = |plan: serde_json::Value| plan["digest"].as_str().unwrap().to_owned();
    let previewed = digest(project.json("plan a"));
    project.json("mark a -p 2024-01-01 --as materialized");
    let current = digest(project.exits(2, &format!("launch a --expect {previewed}")));
    assert_eq!(project.json("backfills"), json!([]));

    // Two launches of the same preview, as from a double click, make one backfill.
    let twice = [(); 2].map(|()| project.spawn(&format!("launch a --expect {current}")));
    assert_eq!(twice.map(|launch| launch.wait().json(0)["id"].clone()), [1, 1]);
}

#[test]
fn missing_inputs_block_until_they_are_included_ignored_or_filled() {
    let source = "[assets.raw]\npartitions = { every = 'day', start = '2024-01-01' }\n";
    let project = Project::new(
        source.to_owned()
            + &daily("a", 3, "depends_on = ['raw']")
            + &daily("b", 3, "depends_on = ['a']"),
    );
    project.json("mark raw -p 2024-01-01..2024-01-02 --as materialized");
    // For each planned asset, the partitions that would be built, and then those that are blocked.
    let counts = |args: &str| {
        let plan = project.json(args);
        (
            column(&plan["assets"], "partitions").join(" "),
            column(&plan["assets"], "blocked").join(" "),
        )
    };
    assert_eq!(counts("plan b"), ("0".into(), "3".into()));
    assert_eq!(counts("plan b --ignore-upstream"), ("3".into(), "0".into()));
    assert_eq!(counts("plan +b"), ("2 2".into(), "1 1".into()));
    assert_says(&project.json("plan +b")["warnings"], "raw is a source, so mark it");

    assert_eq!(tally(&project.exits(1, "run +b")), "failed: 2 blocked, 4 succeeded");
    assert_eq!(tally(&project.json("retry 1")), "failed: 2 blocked, 4 succeeded");
    project.json("mark raw -p 2024-01-03 --as materialized");
    assert_eq!(tally(&project.json("run --backfill 1")), "succeeded: 6 succeeded");
}

#[test]
fn an_input_that_goes_bad_after_the_launch_blocks_at_its_turn() {
    let project = Project::new(daily("a", 3, "") + &daily("b", 3, "depends_on = ['a']"));
    project.json("run a");
    project.json("launch b");
    project.json("mark a -p 2024-01-02 --as stale");
    assert_eq!(
        (project.work(2), project.grid("b")),
        ("failed: 1 blocked, 2 succeeded".into(), "#.#".into())
    );
}

#[test]
fn a_plan_says_what_it_would_leave_stale_and_downstream_reaches_beyond_the_range() {
    let project = Project::new(
        daily("a", 20, "")
            + &daily("trend", 20, "depends_on = [{ asset = 'a', offsets = [-6, 0] }]"),
    );
    project.json("mark * --as materialized");
    let plan = project.json("plan a -p 2024-01-10 --all");
    assert_eq!(
        (&plan["leaves_stale"], &plan["notices"][0]["fix"]),
        (&json!(7), &json!("downstream"))
    );
    let plan = project.json("plan a+ -p 2024-01-10 --all");
    assert_eq!(
        (&plan["leaves_stale"], column(&plan["assets"], "selection")),
        (&json!(0), vec!["2024-01-10".into(), "2024-01-10..2024-01-16".into()])
    );
}

#[test]
fn an_open_window_blocks_until_it_closes_and_an_absent_input_is_a_warning() {
    let project = Project::new(
        "[defaults]\ncommand = 'true'
         [assets]
         a.partitions = { every = 'day', start = '2024-05-30' }
         b = { partitions = { every = 'day', start = '2024-05-27' }, depends_on = [{ asset = 'a', offsets = [0, 1] }] }",
    );
    let warnings = &project.json("plan * -p 2024-05")["warnings"];
    assert_says(
        warnings,
        "1 partition of b is blocked by a window of a that is open until 2024-06-02T00:00:00+00:00",
    );
    assert_says(warnings, "a has nothing for 2 partitions of b (2024-05-27..2024-05-28)");
    assert_says(warnings, "`2024-05` was cut to the partitions that exist");
}

#[test]
fn the_estimate_comes_from_earlier_runs_and_says_when_there_are_none() {
    let project = Project::new(daily("a", 10, "tags = ['raw']") + &daily("b", 10, ""));
    assert_eq!(
        project.json("plan tag:raw")["estimate"]["summary"],
        "No estimate: there are no earlier runs to go by"
    );
    project.write("output", "{\"cost\": 0.25}");
    project.json("run a -p 2024-01-01..2024-01-02");
    let estimate = &project.json("plan * --rate 1/min")["estimate"];
    assert_eq!(
        [&estimate["cost"], &estimate["runs"], &estimate["unknown"], &estimate["seconds"]],
        [&json!(2.0), &json!(2), &json!(["b"]), &json!(17.0 * 60.0)]
    );
}

#[test]
fn downstream_of_a_rebuilt_partition_plans_the_dependants_that_it_left_stale() {
    let project = Project::new(
        daily("a", 3, "")
            + &daily("b", 3, "depends_on = ['a']")
            + &daily("c", 3, "depends_on = ['b']"),
    );
    project.json("run * -p ..2024-01-02");
    project.json("run a --all");
    assert_eq!(project.grids("a b c"), "### uu. uu.");
    assert_eq!(project.json("plan a --downstream --only missing")["partitions"], 0);
    project.json("run a -p 2024-01-02.. --downstream");
    assert_eq!(project.grids("a b c"), "### u#. u#.");
}
