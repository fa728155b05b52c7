//! Faults of the machine, injected under real workers: a locked or damaged store, a full disk, runs
//! that cannot start, odd signal settings and a clock that jumps.

use std::ops::RangeInclusive;
use std::time::{Duration, Instant};

use rustix::process::{Resource, Rlimit, prlimit};

use crate::support::*;

/// Checks that the worker says that the fault is over, and that each of eight days ran once.
fn assert_each_ran_once(project: &Project, worker: Process) {
    assert_says(worker.wait().stderr, "the fault has cleared");
    assert_eq!(
        (project.tally(1), project.started_sorted("a")),
        ("succeeded: 8 succeeded".into(), days(1..=8))
    );
}

#[test]
fn a_locked_store_is_reported_and_costs_no_run_however_long_it_lasts() {
    let project = Project::on_sqlite(daily("a", 8, ""));
    project.set_all(&["hold", "hold-a-2024-01-01"]);
    project.json("launch a");
    let worker = project.spawn("worker --until-idle");
    project.until_started("a", 4);
    let lock = until_some("the test holds the store's lock", || try_lock_store(&project));
    project.unset("hold");
    let pause = project.run("pause 1");
    assert_eq!(pause.code, 4);
    assert_says(pause.stderr, "store.db is locked by another process");
    worker.until_it_says("is locked by another process");
    assert_eq!(project.tally(1), "running: 4 pending, 4 running", "readers do not wait");
    drop(lock);
    project.unset("hold-a-2024-01-01");
    assert_each_ran_once(&project, worker);
}

#[test]
fn a_full_disk_is_reported_and_results_are_kept_until_there_is_room() {
    let project = Project::on_sqlite(daily("a", 8, ""));
    project.set("hold");
    project.json("launch a");
    // With the signal ignored, a limit on file sizes makes writes fail as they do on a full disk.
    let worker = Process::of(project.program("sh").args([
        "-c",
        "trap '' XFSZ; exec \"$0\" worker --until-idle",
        BINARY,
    ]));
    project.until_started("a", 4);
    let limit_file_size = |current| {
        prlimit(Some(worker.pid()), Resource::Fsize, Rlimit { current, maximum: None }).unwrap()
    };
    limit_file_size(Some(4096));
    project.unset("hold");
    worker.until_it_says("disk is full");
    assert_eq!(project.started("a").len(), 4);
    limit_file_size(None);
    assert_each_ran_once(&project, worker);
}

/// Puts a folder where the only worker will want to write the file of keys for each of these runs.
fn keep_from_starting(project: &Project, runs: RangeInclusive<u32>) {
    let entries = std::fs::read_dir(project.path(".infill/store.db.workers")).unwrap();
    let lease = entries.map(|entry| entry.unwrap().path()).find(|path| path.is_dir()).unwrap();
    for run in runs {
        std::fs::create_dir(lease.join(format!("{run}.partitions"))).unwrap();
    }
}

#[test]
fn a_run_that_the_machine_cannot_start_waits_and_is_not_failed() {
    let project = Project::on_sqlite(daily("a", 2, ""));
    project.set("hold");
    project.json("launch a --concurrency 1");
    let worker = project.spawn("worker --until-idle");
    project.until_started("a", 1);
    keep_from_starting(&project, 2..=2);
    project.unset("hold");
    assert_says(worker.wait().stderr, "run 2: the machine could not start it");
    assert_eq!(column(&project.json("why a 2024-01-02")["history"], "what"), ["materialized"]);
}

#[test]
fn a_run_that_the_machine_can_never_start_fails_in_the_end() {
    let project = Project::on_sqlite(daily("a", 2, "retry_delay = '0s'"));
    project.set("hold");
    project.json("launch a --concurrency 1");
    let worker = project.spawn("worker --until-idle");
    project.until_started("a", 1);
    keep_from_starting(&project, 2..=11);
    project.unset("hold");
    worker.wait();
    assert_eq!(project.tally(1), "failed: 1 failed, 1 succeeded");
    assert_says(
        &project.json("backfills 1")["failures"][0]["error"],
        "10 runs in a row ended without a result, the last because the machine could not start it",
    );
}

#[test]
fn runs_that_give_no_result_are_delayed_and_counted_until_a_retry() {
    let project =
        Project::new(daily("a", 1, "command = 'sh block.sh'\ncheck = 'true'\nretry_delay = '0s'"));
    // A folder in the place of the run's file keeps its check from starting, for the first 12 runs.
    project.write(
        "block.sh",
        "echo ran >> ledger\n[ $INFILL_RUN_ID -gt 12 ] || { rm $INFILL_PARTITIONS_FILE; mkdir $INFILL_PARTITIONS_FILE; }",
    );
    let started = Instant::now();
    assert_says(project.failure_of("run a"), "10 runs in a row ended without a result");
    assert_eq!(project.ledger().len(), 10);
    // The eight delays double from 10 ms, and each may be a quarter shorter.
    assert!(started.elapsed() >= Duration::from_millis(1900));

    project.json("retry 1");
    assert_eq!((project.work(1), project.ledger().len()), ("succeeded: 1 succeeded".into(), 13));
}

/// Runs `command` for one partition, with SIGCHLD ignored and then with it blocked.
fn assert_runs_once_whatever_sigchld_is(command: &str) {
    for inherited in ["--ignore-signal=CHLD", "--block-signal=CHLD"] {
        let project = Project::new(format!("[assets.a]\ncommand = '{command}'"));
        let mut run =
            Process::of(project.program("env").args([inherited, BINARY, "run", "a", "--json"]));
        until("it ends or repeats", || run.has_ended() || project.ledger().len() > 1);
        assert_eq!(project.ledger(), ["x"], "{inherited}");
        assert_eq!(tally(&run.wait().json(0)), "succeeded: 1 succeeded");
    }
}

#[test]
fn a_command_runs_once_though_sigchld_was_ignored_or_blocked() {
    assert_runs_once_whatever_sigchld_is("echo x >> ledger");
}

#[test]
fn a_shell_keyword_is_no_missing_program_though_sigchld_was_ignored_or_blocked() {
    assert_runs_once_whatever_sigchld_is("for word in x; do echo $word >> ledger; done");
}

#[test]
fn an_unreadable_store_is_named_and_left_as_it_is() {
    let project = Project::on_sqlite(daily("a", 2, ""));
    project.json("run a");
    let good = std::fs::read(project.path(".infill/store.db")).unwrap();
    project.write(".infill/store.db", "not a database, ".repeat(100));
    let status = project.run("status");
    assert_eq!(status.code, 4);
    assert_says(status.stderr, "store.db is damaged, or is not a store");
    assert_eq!(project.read(".infill/store.db"), "not a database, ".repeat(100));
    project.write(".infill/store.db", good);
    assert_eq!(project.grid("a"), "##");
}

#[test]
fn a_clock_that_jumps_is_reported_and_loses_no_lease_or_run() {
    let project = Project::on_sqlite(daily("a", 8, ""));
    project.write("shift.rs", include_str!("../data/shifted_clock.rs"));
    let compiled = Finished::of(project.program("rustc").args([
        "--edition=2024",
        "--crate-type=cdylib",
        "shift.rs",
    ]));
    assert_eq!(compiled.code, 0, "{}", compiled.stderr);
    project.set("hold");
    project.json("launch a --rate 600/min");
    let worker = Process::of(
        project.command("worker --until-idle").env("LD_PRELOAD", project.path("libshift.so")),
    );
    project.until_started("a", 4);
    // This process keeps the true time, and would record the worker as lost if its lease lapsed.
    let _witness = project.spawn(&format!("{SERVE} --slots 0"));
    for (shift, message) in [(3, "jumped forward by 3.0 days"), (-2, "jumped back by 5.0 days")] {
        project.write("clock", (shift * 86_400).to_string());
        worker.until_it_says(message);
    }
    project.unset("hold");
    assert_eq!(worker.wait().code, 0);
    assert_eq!(
        (project.tally(1), project.started_sorted("a")),
        ("succeeded: 8 succeeded".into(), days(1..=8))
    );
}
