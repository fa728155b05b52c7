//! A backfill goes on to its end after its worker is told to stop, is killed or freezes.

use rustix::process::{Signal, kill_process, kill_process_group};

use crate::support::*;

/// The switches that keep the third and the fourth day in flight.
const HOLDS: [&str; 2] = ["hold-a-2024-01-03", "hold-a-2024-01-04"];

/// A backfill of ten days, two at a time, and the process that `args` start to work on it. The
/// first two days have succeeded, and the next two are in flight until [`HOLDS`] are unset.
fn midway(args: &str) -> (Project, Process) {
    let project = Project::new(daily("a", 10, ""));
    project.set_all(&HOLDS);
    if !args.starts_with("run") {
        project.json("launch a --concurrency 2");
    }
    let process = project.spawn(args);
    project.until_started("a", 4);
    (project, process)
}

/// The days that start if the two runs in flight are lost, and nothing else runs twice.
fn once_each_but_the_two_in_flight() -> Vec<String> {
    days([1, 2, 3, 3, 4, 4, 5, 6, 7, 8, 9, 10])
}

#[test]
fn sigterm_drains_and_a_restart_runs_nothing_twice() {
    let (project, server) = midway(SERVE);
    server.signal(Signal::TERM);
    server.until_it_says("Letting the runs in flight finish");
    project.unset_all(&HOLDS);
    assert_eq!(
        (server.wait().code, project.tally(1)),
        (0, "running: 6 pending, 4 succeeded".into())
    );
    let _server = project.spawn(SERVE);
    project.json("wait 1");
    assert_eq!(project.started_sorted("a"), days(1..=10));
}

#[test]
fn after_a_kill_the_runs_are_gone_unprompted_and_a_restart_finishes_the_rest() {
    for args in [SERVE, "worker", "run a --concurrency 2"] {
        let (project, process) = midway(args);
        kill_process_group(process.pid(), Signal::KILL).unwrap();
        until("its runs are gone", || project.run_processes().is_empty());
        project.unset_all(&HOLDS);
        let _again = project.spawn(args);
        assert_eq!(tally(&project.json("wait 1")), "succeeded: 10 succeeded");
        assert_eq!(project.started_sorted("a"), once_each_but_the_two_in_flight());
        let states = column(&project.json("runs 1"), "state");
        assert_eq!(states.iter().filter(|state| *state == "lost").count(), 2);
        assert_eq!(column(&project.json("backfills"), "id"), ["1"]);
    }
}

#[test]
fn a_cancel_ends_even_if_its_worker_is_dead() {
    let (project, worker) = midway("worker");
    drop(worker);
    project.json("cancel 1");
    assert_eq!(tally(&project.exits(1, "wait 1")), "cancelled: 8 cancelled, 2 succeeded");
}

#[test]
fn ctrl_c_pauses_and_the_same_command_continues() {
    for presses in [1, 2] {
        let (project, run) = midway("run a --concurrency 2");
        kill_process_group(run.pid(), Signal::INT).unwrap();
        project.until_tally(1, "paused: 6 pending, 2 running, 2 succeeded");
        if presses == 2 {
            kill_process_group(run.pid(), Signal::INT).unwrap();
            project.until_tally(1, "paused: 8 pending, 2 succeeded");
        }
        project.unset_all(&HOLDS);
        let finished = run.wait();
        assert_eq!(finished.json(3)["counts"]["running"], 0);
        assert_says(finished.stderr, "infill run --backfill 1");
        assert_eq!(project.json("run a --concurrency 2")["id"], 1);
        assert_eq!(
            project.started_sorted("a"),
            if presses == 1 { days(1..=10) } else { once_each_but_the_two_in_flight() }
        );
    }
}

#[test]
fn a_frozen_workers_runs_end_before_their_replacements_and_it_changes_nothing_on_waking() {
    // When this command is told to stop, it takes its time and then claims success. A replacement
    // that started too soon would come before its last line in the ledger.
    let stubborn = "trap 'sleep 0.5; echo end a stopped >> ledger; exit 0' TERM; sh job.sh & wait";
    let project =
        Project::new(daily("a", 1, &format!("command = \"{stubborn}\"")) + &daily("b", 1, ""));
    project.set("hold-a");
    project.json("launch a");
    let frozen = project.spawn("worker");
    project.until_started("a", 1);
    project.freeze_at(&frozen, FreezeAt::Rest);
    let successor = project.spawn("worker --slots 1");
    project.until_started("a", 2);
    assert_eq!(project.ledger(), ["start a 2024-01-01", "end a stopped", "start a 2024-01-01"]);

    frozen.signal(Signal::CONT);
    frozen.until_it_says("lost its lease");
    assert_eq!(
        (column(&project.json("runs 1"), "state"), project.grid("a")),
        (vec!["running".into(), "lost".into()], ".".into())
    );
    // The successor's only slot is taken, so this shows that the woken worker works again.
    project.json("launch b");
    project.json("wait 2");
    drop(successor);
}

#[test]
fn a_worker_whose_reaper_is_killed_ends_its_runs_and_goes_on_under_a_new_lease() {
    let (project, worker) = midway("worker --until-idle");
    kill_process(worker.reaper(), Signal::KILL).unwrap();
    project.until_started("a", 6);
    project.unset_all(&HOLDS);
    worker.wait().json(0);
    assert_eq!(project.started_sorted("a"), once_each_but_the_two_in_flight());
}

#[test]
fn a_run_that_keeps_killing_its_worker_fails_alone() {
    // The other days last a moment, so that any which ran beside the second would be lost with it.
    let project = Project::new(daily(
        "a",
        4,
        "command = 'test $INFILL_PARTITION != 2024-01-02 || kill -9 $PPID; sleep 0.2'",
    ));
    project.json("launch a");
    let kills = (0..20).take_while(|_| project.run("worker --until-idle").code != 0).count();
    assert_eq!((kills, project.grid("a")), (5, "#F##".into()));
    assert_says(
        &project.json("backfills 1")["failures"][0]["error"],
        "its worker died 5 times in a row",
    );
}
