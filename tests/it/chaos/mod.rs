//! Kills and freezes real workers at random, then holds the store against the commands' own ledger.
//!
//! `INFILL_CHAOS_KILLS` sets the number of kills, and `--nocapture` shows the figures.

pub mod audit;
mod every_writer;
mod faults;

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use self::audit::{RunStates, check_ledger, run_states};
use self::faults::{Faults, kill_and_freeze_workers};
use crate::support::*;

/// Three assets of 62 partitions each: 31 days, with two keys.
const CONFIG: &str = "
[defaults]
partitions = { every = 'day', start = '2024-01-01', end = '2024-02-01', keys = ['x', 'y'] }
command = 'exec sh chaos.sh'
grace = '2s'
[assets]
a = {}
b = { depends_on = [{ asset = 'a', offsets = [-2, 0] }], batch = 3 }
c = { depends_on = ['b', { asset = 'c', offsets = [-1, -1] }], batch = 2 }
";

fn wanted_kills() -> u32 {
    std::env::var("INFILL_CHAOS_KILLS").map_or(30, |kills| kills.parse().unwrap())
}

/// What the test saw of the store while the workers were being killed.
struct Observed {
    /// How many backfills were launched, which is also the id of the last.
    backfills: u32,
    successful_runs: BTreeSet<u64>,
}

/// Until `is_over`, notes the runs that succeed, and launches or retries a backfill whenever the
/// last one has ended, so that the workers always have work.
fn observe_and_supply_work(
    project: &Project,
    a_run_was_lost: &AtomicBool,
    is_over: impl Fn() -> bool,
) -> Observed {
    let mut observed = Observed { backfills: 1, successful_runs: BTreeSet::new() };
    while !is_over() {
        for (run, state) in run_states(project, observed.backfills) {
            if state == "succeeded" {
                observed.successful_runs.insert(run);
            } else if state == "lost" {
                a_run_was_lost.store(true, Ordering::Relaxed);
            }
        }
        // A write can time out behind frozen workers. The next round then tries it again.
        match project.json("backfills --limit 1")[0]["state"].as_str().unwrap() {
            "succeeded" => {
                let launch = project.run("launch * --all --concurrency 6");
                observed.backfills += u32::from(launch.code == 0);
            }
            "failed" => drop(project.run(&format!("retry {}", observed.backfills))),
            _ => std::thread::sleep(Duration::from_millis(300)),
        }
    }
    observed
}

#[test]
fn no_success_is_lost_or_repeated_and_no_run_overlaps_or_survives() {
    let kills = wanted_kills();
    let project = Project::new(CONFIG);
    project.write("chaos.sh", audit::COMMAND);
    project.json("launch * --concurrency 6");

    let a_run_was_lost = AtomicBool::new(false);
    let (Observed { backfills, successful_runs }, faults) = std::thread::scope(|scope| {
        let faults = scope.spawn(|| kill_and_freeze_workers(&project, kills, &a_run_was_lost));
        let observed = observe_and_supply_work(&project, &a_run_was_lost, || faults.is_finished());
        (observed, faults.join().unwrap())
    });
    project.json("worker --until-idle");
    project.json(&format!("run --backfill {backfills}"));
    assert_eq!(project.run_processes(), [""; 0]);
    assert_eq!(column(&project.json("status"), "materialized"), ["62"; 3]);

    let recorded: RunStates =
        (1..=backfills).flat_map(|backfill| run_states(&project, backfill)).collect();
    assert!(
        successful_runs.iter().all(|run| recorded[run] == "succeeded"),
        "a recorded success was lost"
    );
    let partitions = check_ledger(&project.ledger(), &recorded);
    assert_eq!(partitions, 3 * 62 * backfills as usize);

    let count = |wanted: &str| recorded.values().filter(|state| *state == wanted).count();
    assert!(count("lost") > 0, "no kill hit a run");
    let Faults { kills, short_freezes, long_freezes, abandoned_starts } = faults;
    println!(
        "{kills} kills, {short_freezes} short and {long_freezes} long freezes, {abandoned_starts} abandoned starts; \
         {partitions} partitions in {backfills} backfills; {} runs succeeded, {} were lost and {} failed",
        count("succeeded"),
        count("lost"),
        count("failed")
    );
}
