//! The order in which a backfill starts its partitions, and how it cuts them into batches.

use crate::support::*;

/// The setting by which each day of `a` reads the day before it.
const OWN_PAST: &str = "depends_on = [{ asset = 'a', offsets = [-1, -1] }]";

#[test]
fn each_partition_waits_for_its_own_input_and_a_failure_blocks_only_its_dependants() {
    let project = Project::new(daily("a", 5, "") + &daily("b", 5, "depends_on = ['a']"));
    project.json("run *");
    project.unset("ledger");
    project.set("fail-a-2024-01-03");
    let backfill = project.exits(1, "run * --all");
    assert_eq!(tally(&backfill), "failed: 1 blocked, 1 failed, 8 succeeded");
    assert_eq!(project.started_sorted("b"), days([1, 2, 4, 5]));
    let place_in_ledger =
        |text: String| project.ledger().iter().position(|line| *line == text).unwrap();
    for day in project.started("b") {
        assert!(
            place_in_ledger(format!("end a {day}")) < place_in_ledger(format!("start b {day}"))
        );
    }
    assert_eq!(
        backfill["blockers"][0]["message"],
        "1 partition of b is blocked by 1 failed partition of a (2024-01-03)"
    );
    assert_eq!([project.grid("a"), project.grid("b")], ["##F##", "##u##"]);
}

#[test]
fn a_dependant_starts_while_later_inputs_are_still_running() {
    let project = Project::new(daily("a", 3, "") + &daily("b", 3, "depends_on = ['a']"));
    project.set("hold-a-2024-01-03");
    let _run = project.spawn("run *");
    project.until_started("b", 2);
    project.until_tally(1, "running: 1 pending, 1 running, 4 succeeded");
    assert_eq!(project.json("backfills 1")["waiting"][0]["reason"], "inputs from a");
}

#[test]
fn an_asset_that_builds_on_its_own_past_goes_one_at_a_time_oldest_first() {
    let project = Project::new(daily("a", 8, OWN_PAST));
    assert_says(project.refuses("run a --newest-first"), "a builds on its own past");
    project.set("fail-a-2024-01-06");
    assert_eq!(
        tally(&project.exits(1, "run a --concurrency 8")),
        "failed: 2 blocked, 1 failed, 5 succeeded"
    );
    assert_eq!((project.started("a"), project.most_runs_at_once()), (days(1..=6), 1));
}

#[test]
fn the_chosen_order_holds_across_keys_after_a_restart_and_in_a_retry() {
    for (flag, order) in [("--oldest-first", [1, 2, 3, 4]), ("--newest-first", [4, 3, 2, 1])] {
        let project = Project::new(daily("a", 4, "").replace(" }", ", keys = ['x', 'y'] }"));
        let keys: Vec<String> =
            days(order).iter().flat_map(|day| [format!("{day}|x"), format!("{day}|y")]).collect();
        project.set("fail");
        project.set(&format!("hold-a-{}", keys[3]));
        let run = project.spawn(&format!("run a --concurrency 1 {flag}"));
        project.until_started("a", 4);
        drop(run);
        until("its run is gone", || project.run_processes().is_empty());
        project.unset(&format!("hold-a-{}", keys[3]));
        assert_eq!(project.work(1), "failed: 8 failed");
        project.unset("fail");
        project.json("run --backfill 1");
        // The three parts are the killed worker, its successor and the retry.
        assert_eq!(project.started("a"), [&keys[..4], &keys[3..], &keys[..]].concat());
    }
}

#[test]
fn batches_are_cut_where_they_would_wait_on_themselves() {
    let reading_each_other =
        daily("a", 12, "batch = 5\ndepends_on = [{ asset = 'b', offsets = [-1, -1] }]")
            + &daily("b", 12, "batch = 5\ndepends_on = ['a']");
    let all_keys = daily(
        "a",
        12,
        "batch = 5\ndepends_on = [{ asset = 'a', offsets = [-1, -1], keys = 'all' }]",
    )
    .replacen(" }", ", keys = ['x', 'y'] }", 1);
    let a_week_apart = reading_each_other.replace("[-1, -1]", "[-7, -7]");
    for (config, runs) in [(reading_each_other, 24), (all_keys, 24), (a_week_apart, 6)] {
        let project = Project::new(config);
        assert_eq!(project.json("plan *")["runs"], runs);
        assert_eq!(tally(&project.json("run *")), "succeeded: 24 succeeded");
        assert_eq!(project.ledger().len(), 2 * runs);
    }
}

#[test]
fn one_slow_partition_leaves_no_other_slot_idle() {
    let project = Project::new(daily("a", 41, ""));
    project.set("hold-a-2024-01-01");
    project.set("hold");
    let _run = project.spawn("run a");
    project.until_started("a", 4);
    project.unset("hold");
    project.until_tally(1, "running: 1 running, 40 succeeded");
    assert_eq!(project.most_runs_at_once(), 4);
}

#[test]
fn a_huge_backfill_is_stored_as_ranges_and_starts_at_once() {
    let project = Project::on_sqlite(
        "assets.a = { partitions = { every = '1m', start = '2020' }, command = 'sh job.sh' }",
    );
    project.set("hold");
    let _worker = project.spawn(SERVE);
    assert_eq!(tally(&project.json("launch a")), "running: 2323440 pending");
    project.until_tally(1, "running: 2323436 pending, 4 running");
    assert_eq!(column(&project.json("runs 1"), "id").len(), 4);
    project.json("backup copy.db");
    assert!(project.path("copy.db").metadata().unwrap().len() < 500_000);
}
