//! A tracked job and a backfill keep out of each other's way, by the commands' own ledger.

use rustix::process::{Signal, kill_process_group};

use super::{states, track};
use crate::support::*;

/// Runs `job.sh` as the nightly job of the first day, so that it can be held with `hold-nightly`.
const NIGHTLY: &str = "INFILL_ASSET=nightly INFILL_PARTITION=2024-01-01 sh job.sh";
const START: &str = "start a 2024-01-01";
const END: &str = "end a 2024-01-01";
const NIGHTLY_START: &str = "start nightly 2024-01-01";
const NIGHTLY_END: &str = "end nightly 2024-01-01";

fn until_backfill_waits(project: &Project, backfill: u32) {
    until("the backfill waits", || {
        project.json(&format!("backfills {backfill}"))["waiting"]
            .to_string()
            .contains("the outside run")
    });
}

/// `route` has the options by which `track` reaches the store. A worker is running.
fn check_they_never_overlap(project: &Project, route: &str) {
    let nightly =
        |wait: &str| track(project, &format!("a -p 2024-01-01 --wait {wait}{route}"), NIGHTLY);
    let take_ledger = || {
        let ledger = project.ledger();
        project.unset("ledger");
        ledger
    };

    // Each waits for the other, and the job goes ahead of a second backfill that was queued before it.
    project.set_all(&["hold-a", "hold-nightly"]);
    project.json("launch a");
    project.until_started("a", 1);
    project.json("launch a --all");
    let job = nightly("10m");
    job.until_it_says("Waiting up to");
    project.unset("hold-a");
    project.until_started("nightly", 1);
    until_backfill_waits(project, 2);
    project.unset("hold-nightly");
    assert_eq!(job.wait().code, 0);
    project.json("wait 2");
    assert_eq!(take_ledger(), [START, END, NIGHTLY_START, NIGHTLY_END, START, END]);

    // After --wait, the run in its way is stopped and queued again.
    project.set_all(&["hold-a", "hold-nightly"]);
    project.json("launch a --all");
    project.until_started("a", 1);
    let job = nightly("0s");
    project.until_started("nightly", 1);
    project.unset("hold-a");
    assert_says(project.json("runs 3"), "it made way for the outside run");

    // The job outlives an `infill track` that is killed, and so do its locks.
    drop(job);
    until_backfill_waits(project, 3);
    project.unset("hold-nightly");
    project.json("wait 3");
    assert_eq!(take_ledger(), [START, NIGHTLY_START, NIGHTLY_END, START, END]);

    // When the whole job is killed, its partition is in doubt and free at once.
    project.set("hold-nightly");
    let job = nightly("10m");
    project.until_started("nightly", 1);
    kill_process_group(job.pid(), Signal::KILL).unwrap();
    until("it is interrupted", || project.grid("a") == "i");
    project.json("launch a");
    project.json("wait 4");
    assert_eq!(take_ledger(), [NIGHTLY_START, START, END]);
    assert_eq!(
        (project.grid("a"), states(project)),
        ("#".to_owned(), "succeeded interrupted interrupted".to_owned())
    );
}

#[test]
fn a_job_and_a_backfill_never_overlap_on_the_store() {
    let project = Project::new(daily("a", 1, ""));
    let _worker = project.spawn("worker");
    check_they_never_overlap(&project, "");
}

#[cfg(feature = "ssr")]
#[test]
fn a_job_and_a_backfill_never_overlap_through_a_server() {
    let mut project = Project::new(daily("a", 1, ""));
    let token = project.token("nightly", "operator");
    let server = Server::start(&project, 2);
    project.env.push(("INFILL_TOKEN", token));
    check_they_never_overlap(&project, &format!(" --server http://{}", server.address));
    assert_eq!(project.json("outside")[0]["by"], "nightly");
}

#[test]
fn a_job_that_waits_for_a_worker_that_is_killed_goes_on_once_its_run_is_gone() {
    let project = Project::new(daily("a", 1, ""));
    project.set("hold-a");
    let worker = project.spawn("run a");
    project.until_started("a", 1);
    let job = track(&project, "a -p 2024-01-01", NIGHTLY);
    job.until_it_says("run 1 of backfill 1 (a 2024-01-01)");
    drop(worker);
    assert_eq!(job.wait().code, 0);
    project.unset("hold-a");
    assert_eq!(project.work(1), "succeeded: 1 skipped");
    assert_eq!(project.ledger(), [START, NIGHTLY_START, NIGHTLY_END]);
}

#[test]
fn a_job_holds_its_pool_its_inputs_and_its_readers_and_nothing_else() {
    let assets = [
        ("input", ""),
        ("a", "depends_on = ['input']\npool = 'db'"),
        ("reader", "depends_on = ['a']"),
        ("pooled", "pool = 'db'"),
    ];
    let project = Project::new(
        "pools.db = 1\n".to_owned()
            + &assets.map(|(name, settings)| daily(name, 2, settings)).concat(),
    );
    project.json("mark * --as materialized");
    project.set("hold-nightly");
    let job = track(&project, "a -p 2024-01-01", NIGHTLY);
    project.until_started("nightly", 1);
    let _worker = project.spawn("worker");
    project.json("launch input reader pooled --all --keep-downstream");
    project.until_tally(1, "running: 4 pending, 2 succeeded");
    assert_eq!([project.started("input"), project.started("reader")], [days([2]), days([2])]);
    assert_says(&project.json("backfills 1")["waiting"], "the pool `db`");
    project.unset("hold-nightly");
    job.wait();
    project.until_tally(1, "succeeded: 6 succeeded");
}

#[test]
fn two_jobs_that_will_not_wait_for_each_other_leave_the_partition_interrupted() {
    let project = Project::new(daily("a", 1, ""));
    project.set("hold-nightly");
    let first = track(&project, "a -p 2024-01-01", NIGHTLY);
    project.until_started("nightly", 1);
    let strict = track(&project, "a -p 2024-01-01 --wait 0 --strict", "echo ran").wait();
    assert_eq!((strict.code, &*strict.stdout), (4, ""));
    assert_says(
        track(&project, "a -p 2024-01-01 --wait 0", "true").wait().stderr,
        "it would still overlap the outside run 1",
    );
    project.unset("hold-nightly");
    first.wait();
    assert_eq!(project.grid("a"), "i");
    assert_says(project.json("why a 2024-01-01"), "and by another job at once");
}

#[test]
fn a_job_inside_a_run_or_round_one_joins_it() {
    let inner = format!(
        "command = '{BINARY} track a -p $INFILL_PARTITION --strict -- sh job.sh'\npool = 'db'"
    );
    let project = Project::new(format!("pools.db = 1\n{}", daily("a", 2, &inner)));
    project.json("run a -p 2024-01-01");
    assert_eq!((project.grid("a"), states(&project)), ("#.".to_owned(), String::new()));
    let round = track(&project, "a -p 2024-01-02", &format!("{BINARY} run a")).wait();
    assert_eq!((round.code, project.grid("a")), (0, "##".to_owned()), "{}", round.stderr);
}
