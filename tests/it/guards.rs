//! The guards that make a backfill pause by itself: failures in a row, a trial and a budget.

use crate::support::*;

#[test]
fn failures_in_a_row_pause_a_backfill_and_the_rest_finish_after_a_resume() {
    let mut project = Project::new(daily("a", 60, ""));
    project.now = "2025-01-01T00:00:00Z".to_owned();
    project.set("hold-a-2024-01-11");
    let run = project.spawn("run a --max-failures 5 --concurrency 1");
    project.until_started("a", 11);
    project.set("fail");
    project.unset("hold-a-2024-01-11");
    let paused = run.wait().json(3);
    assert_eq!(tally(&paused), "paused: 5 failed, 45 pending, 10 succeeded");
    assert_says(
        &paused["pause"]["message"],
        "5 runs failed in a row, the last with: exit code 1: 503 Service Unavailable",
    );
    assert_eq!(column(&paused["failures"], "selection"), ["2024-01-11..2024-01-15"]);

    project.unset("fail");
    assert_eq!(
        project.exits(3, "run a --max-failures 5 --concurrency 1")["id"],
        1,
        "repeating the command got past the guard"
    );
    project.json("resume 1");
    assert_eq!(project.work(1), "failed: 5 failed, 55 succeeded");
}

#[test]
fn twenty_five_failures_in_a_row_pause_a_backfill_by_default() {
    let project = Project::new(daily("a", 30, ""));
    project.set("fail");
    assert_eq!(tally(&project.exits(3, "run a --concurrency 1")), "paused: 25 failed, 5 pending");
}

#[test]
fn a_trial_runs_a_little_of_each_asset_then_shows_what_the_rest_would_take() {
    let weekly = "[assets.week]\npartitions = { every = 'week', start = '2024-01-01', end = '2024-05-01' }\n\
        command = 'sh job.sh'\ndepends_on = ['a']\n";
    let project = Project::new(
        daily("a", 140, "") + weekly + "[assets.total]\ncommand = 'sh job.sh'\ndepends_on = ['a']",
    );
    project.write("output", "{\"cost\": 0.5}");
    let finished = project.run("run * --trial 1 --json");
    assert_says(&finished.stderr, "the trial leaves out total, which would need over 100 runs");
    assert_eq!((project.started_sorted("a"), project.started("week")), (days(1..=7), days([1])));
    let paused = finished.json(3);
    // 133 days and 16 weeks are left. No run of `total` has given a cost.
    assert_eq!(paused["estimate"]["cost"], (133.0 + 16.0) * 0.5);
    assert_says(&paused["pause"]["message"], "leaving out total");
    assert_says(&paused["pause"]["message"], "a cost of 74.50, from 8 earlier runs");
    assert_eq!(tally(&project.json("run --backfill 1")), "succeeded: 158 succeeded");
}

#[test]
fn a_budget_counts_the_runs_in_flight_and_can_be_raised() {
    let project = Project::new(daily("a", 30, ""));
    project.write("output", "{\"cost\": 0.1}");
    let paused = project.exits(3, "run a --budget 1 --concurrency 8");
    assert_eq!(tally(&paused), "paused: 20 pending, 10 succeeded");
    assert_says(&paused["pause"]["message"], "it has spent 1.00 of its budget of 1.00");
    assert_eq!(project.json("resume 1")["state"], "paused");
    assert_eq!(
        tally(&project.exits(3, "run --backfill 1 --budget 1.5")),
        "paused: 15 pending, 15 succeeded"
    );
    project.json("set 1 --budget none");
    assert_eq!(tally(&project.json("run --backfill 1")), "succeeded: 30 succeeded");
}

#[test]
fn a_budget_pauses_when_a_run_has_no_known_cost_and_cost_per_hour_gives_one() {
    let project = Project::new(daily("a", 9, ""));
    let paused = project.exits(3, "run a --budget 1");
    assert_eq!(tally(&paused), "paused: 8 pending, 1 succeeded");
    assert_says(&paused["pause"]["message"], "no cost known");
    project.edit("infill.toml", "command", "cost_per_hour = 1e9\ncommand");
    assert_eq!(project.exits(3, "run --backfill 1")["pause"]["kind"], "budget");
    assert_eq!(project.tally(1), "paused: 7 pending, 2 succeeded");
}
