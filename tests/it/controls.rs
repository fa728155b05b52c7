//! Steering a backfill after its launch: cancel, retry, pause, resume and new settings.

use rustix::process::Signal;

use crate::support::*;

#[test]
fn cancel_ends_every_descendant_even_of_a_command_that_ignores_sigterm() {
    let project = Project::new(
        "[assets.a]
         partitions = { every = 'hour', start = '2023-01-01', end = '2023-07-28T08:00' }
         command = \"trap '' TERM; sleep 600 & echo start a x >> ledger; wait\"
         grace = '300ms'",
    );
    let run = project.spawn("run a");
    project.until_started("a", 4);
    assert_eq!(project.json("cancel 1")["counts"]["pending"], 0);
    assert_eq!(tally(&run.wait().json(1)), "cancelled: 5000 cancelled");
    assert_eq!((project.run_processes(), project.started("a").len()), (vec![], 4));
}

#[test]
fn a_backfill_of_a_removed_asset_can_be_cancelled_and_looked_at() {
    let project = Project::new(daily("a", 10, ""));
    project.set("hold");
    let _server = project.spawn(SERVE);
    project.json("launch a");
    project.until_started("a", 4);
    project.write("infill.toml", daily("other", 1, ""));
    project.until_tally(1, "paused: 6 pending, 4 running");
    assert_says(&project.json("backfills 1")["pause"], "a is no longer in the configuration");
    project.json("cancel 1");
    let backfill = project.exits(1, "wait 1");
    assert_eq!(
        (tally(&backfill), column(&backfill["progress"], "asset")),
        ("cancelled: 10 cancelled".into(), vec!["a".into()])
    );
}

#[test]
fn retry_runs_exactly_what_is_unfinished() {
    let project = Project::new(daily("a", 10, ""));
    project.set("fail-a-2024-01-03");
    project.set("hold-a-2024-01-06");
    let run = project.spawn("run a --concurrency 1");
    project.until_started("a", 6);
    project.json("cancel 1");
    assert_eq!(tally(&run.wait().json(1)), "cancelled: 5 cancelled, 1 failed, 4 succeeded");
    assert_eq!(project.grid("a"), "##F##.....");
    project.unset_all(&["fail-a-2024-01-03", "hold-a-2024-01-06", "ledger"]);
    assert_eq!(tally(&project.json("retry 1")), "running: 6 pending, 4 succeeded");
    assert_eq!(project.work(1), "succeeded: 10 succeeded");
    assert_eq!(project.started("a"), days([3, 6, 7, 8, 9, 10]));
}

#[test]
fn retry_of_chosen_partitions_also_takes_up_what_they_block() {
    let project = Project::new(daily("a", 3, "") + &daily("b", 3, "depends_on = ['a']"));
    project.set("fail-a");
    project.exits(1, "run *");
    project.unset("fail-a");
    assert_says(project.refuses("retry 1 c"), "in backfill 1: there is no asset `c`");
    project.json("retry 1 a -p 2024-01-02");
    assert_eq!(project.work(1), "failed: 2 blocked, 2 failed, 2 succeeded");
    assert_eq!([project.grid("a"), project.grid("b")], ["F#F", ".#."]);
}

#[test]
fn a_retry_after_pause_and_cancel_starts_at_once() {
    let project = Project::new(daily("a", 6, ""));
    project.set("hold");
    let _worker = project.spawn("worker");
    project.json("launch a");
    project.until_started("a", 4);
    for args in ["pause 1", "cancel 1", "retry 1"] {
        project.json(args);
    }
    project.unset("hold");
    assert_eq!(tally(&project.json("wait 1")), "succeeded: 6 succeeded");
}

#[test]
fn a_pause_outlasts_a_restart_and_resume_runs_each_remaining_partition_once() {
    let project = Project::new(daily("a", 10, "") + &daily("other", 1, ""));
    project.set("hold");
    let worker = project.spawn("worker");
    project.json("launch a");
    project.until_started("a", 4);
    project.json("pause 1");
    project.unset("hold");
    assert_eq!(tally(&project.exits(3, "wait 1")), "paused: 6 pending, 4 succeeded");
    worker.signal(Signal::TERM);
    worker.wait().json(0);

    // That a later backfill runs to its end shows that the new worker has looked at this one.
    project.json("launch other");
    assert_eq!((project.work(2), project.started("a").len()), ("succeeded: 1 succeeded".into(), 4));
    project.json("resume 1");
    assert_eq!(
        (project.work(1), project.started_sorted("a")),
        ("succeeded: 10 succeeded".into(), days(1..=10))
    );
}

#[test]
fn retry_keeps_the_original_windows_and_parameters() {
    let mut project = Project::new(
        "[assets.a]
         partitions = { every = 'day', start = '2024-01-01' }
         params = { mode = 'default' }
         command = 'echo $INFILL_START $INFILL_END $INFILL_PARAM_MODE $INFILL_ATTEMPT >> seen; sh job.sh'",
    );
    project.set("fail");
    project.exits(1, "run a -p last~4d --param mode=special --concurrency 1");
    let first = project.read("seen");
    assert!(
        first.starts_with("2024-05-28T00:00:00+00:00 2024-05-29T00:00:00+00:00 special 1\n")
            && first.lines().count() == 4
    );
    project.now = "2024-06-05T12:00:00Z".to_owned();
    project.edit("infill.toml", "'default'", "'other'");
    project.unset_all(&["fail", "seen"]);
    project.json("run --backfill 1");
    assert_eq!(project.read("seen"), first.replace("special 1", "special 2"));
}

#[test]
fn concurrency_and_order_change_while_it_runs() {
    let project = Project::new(daily("a", 9, ""));
    project.set("hold");
    let _run = project.spawn("run a --concurrency 1");
    project.until_started("a", 1);
    assert_says(&project.json("backfills 1")["waiting"], "concurrency of 1 run");
    project.json("set 1 --concurrency 3 --newest-first --name Renamed");
    project.until_started("a", 3);
    assert_eq!(project.started_sorted("a"), days([1, 8, 9]));
    assert_eq!(column(&project.json("backfills"), "name"), ["Renamed"]);
}

#[test]
fn editing_the_code_midway_pauses_until_a_resume_adopts_it() {
    let project =
        Project::new(daily("a", 6, "command = 'sh job.sh; sh code.sh'\ncode_files = ['code.sh']"));
    project.write("code.sh", "echo old >> code");
    project.set("hold-a-2024-01-03");
    let run = project.spawn("run a --concurrency 1");
    project.until_started("a", 3);
    project.write("code.sh", "echo new >> code");
    project.unset("hold-a-2024-01-03");
    let paused = run.wait().json(3);
    assert_eq!(
        (tally(&paused), project.started("a")),
        ("paused: 3 pending, 3 succeeded".into(), days(1..=3))
    );
    assert_says(&paused["pause"]["message"], "the code of a changed");

    assert_says(
        project.run("resume 1").stdout,
        "infill plan a -p 2024-01-01..2024-01-03 --downstream",
    );
    assert_eq!(
        (project.work(1), project.grid("a")),
        ("succeeded: 6 succeeded".into(), "ccc###".into())
    );
}

#[test]
fn work_with_no_worker_says_so_and_cancelling_it_changes_no_status() {
    let project = Project::new(daily("a", 3, ""));
    project.json("run a -p 2024-01-01");
    project.json("launch a --all");
    assert_says(&project.json("backfills 2")["waiting"][0]["reason"], "a worker");
    assert_eq!(
        (tally(&project.json("cancel 2")), project.grid("a")),
        ("cancelled: 3 cancelled".into(), "#..".into())
    );
    assert_says(project.refuses("resume 2"), "`infill retry 2`");
}
