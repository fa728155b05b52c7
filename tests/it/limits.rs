//! What may run at the same time, across backfills and processes: concurrency, pools, priorities,
//! rates, and runs that use the same data.

use crate::support::*;

/// A project whose assets, each given as a name and a number of days, share one pool of `size` slots.
fn project_with_pool(assets: &[(&str, u32)], size: u32) -> Project {
    let assets: String =
        assets.iter().map(|(name, days)| daily(name, *days, "pool = 'db'")).collect();
    Project::new(format!("pools.db = {size}\n{assets}"))
}

fn assert_all_succeed(processes: impl IntoIterator<Item = Process>) {
    for process in processes {
        process.wait().json(0);
    }
}

fn asset_of_each_start(project: &Project) -> Vec<String> {
    let ledger = project.ledger();
    ledger
        .iter()
        .filter_map(|line| Some(line.strip_prefix("start ")?.split(' ').next()?.to_owned()))
        .collect()
}

#[test]
fn two_workers_on_one_store_run_every_partition_once() {
    let mut project = Project::new(daily("a", 200, ""));
    project.now = "2025-01-01T00:00:00Z".to_owned();
    project.set("hold");
    project.json("launch a --concurrency 4");
    let workers = [(); 2].map(|()| project.spawn("worker --slots 2 --until-idle"));
    project.until_started("a", 4);
    project.unset("hold");
    assert_all_succeed(workers);
    assert_eq!(project.started_sorted("a"), column(&project.json("partitions a"), "key"));
    assert_eq!(
        (project.tally(1), project.most_runs_at_once()),
        ("succeeded: 200 succeeded".into(), 4)
    );
}

#[test]
fn many_processes_can_create_the_store_at_once() {
    let project = Project::new(daily("a", 8, ""));
    let runs: Vec<Process> =
        days(1..=8).iter().map(|day| project.spawn(&format!("run a -p {day}"))).collect();
    assert_all_succeed(runs);
    assert_eq!(project.grid("a"), "########");
}

#[test]
fn the_first_run_of_a_new_table_goes_alone() {
    // This behaves like CREATE TABLE AS on several connections at once: each run that finds no table
    // replaces it, and so loses the rows of the others.
    let create_or_insert = "if [ -e table ]; then mode=insert; fi; sh job.sh; \
        if [ -n \"$mode\" ]; then echo $INFILL_PARTITION >> table; else echo $INFILL_PARTITION > table; fi";
    let project = Project::new(daily(
        "a",
        12,
        &format!("first_run_alone = true\ncommand = '{create_or_insert}'"),
    ));
    project.set("hold");
    let run = project.spawn("run a --concurrency 8");
    project.until_started("a", 1);
    assert_says(&project.json("backfills 1")["waiting"], "first run");
    project.unset("hold");
    run.wait().json(0);
    assert_eq!(project.ledger()[..2], ["start a 2024-01-01", "end a 2024-01-01"]);
    assert_eq!(project.read("table").lines().count(), 12);
}

#[test]
fn an_assets_limit_holds_across_backfills_and_processes() {
    let project = Project::new(daily("a", 10, "concurrency = 1"));
    project.set("hold");
    let runs = ["2024-01-01..2024-01-07", "2024-01-04..2024-01-10"]
        .map(|range| project.spawn(&format!("run a --all -p {range}")));
    project.until_started("a", 1);
    until("both are launched", || column(&project.json("backfills"), "id").len() == 2);
    project.unset("hold");
    assert_all_succeed(runs);
    assert_eq!((project.started("a").len(), project.most_runs_at_once()), (14, 1));
}

#[test]
fn overlapping_backfills_share_the_work_unless_their_parameters_differ() {
    for (mode, runs) in [("x", 6), ("y", 12)] {
        let project = Project::new(daily("a", 6, "params.mode = 'x'"));
        project.json("launch a");
        assert_says(
            project.run(&format!("launch a --param mode={mode}")).stderr,
            "overlaps backfill 1",
        );
        project.json("worker --until-idle");
        assert_eq!(column(&project.json("backfills"), "state"), ["succeeded"; 2]);
        assert_eq!(project.started("a").len(), runs);
        for day in days(1..=6) {
            let lines: Vec<String> =
                project.ledger().into_iter().filter(|line| line.ends_with(&day)).collect();
            assert!(
                lines
                    .chunks(2)
                    .all(|pair| pair[0].starts_with("start") && pair[1].starts_with("end")),
                "{lines:?}"
            );
        }
    }
}

#[test]
fn an_input_is_not_rewritten_while_another_backfill_reads_it() {
    let project = Project::new(daily("a", 2, "") + &daily("b", 2, "depends_on = ['a']"));
    project.json("run a");
    project.set("hold-b");
    let _worker = project.spawn("worker");
    project.json("launch b -p 2024-01-01");
    project.until_started("b", 1);
    project.json("launch a --all");
    project.until_tally(3, "running: 1 pending, 1 succeeded");
    assert_says(&project.json("backfills 3")["waiting"], "another backfill");
    project.unset("hold-b");
    project.json("wait 3");
}

#[test]
fn a_higher_priority_takes_the_next_free_slot_even_from_another_process() {
    let project = project_with_pool(&[("big", 100), ("urgent", 1)], 2);
    project.set_all(&["hold-big-2024-01-01", "hold-big-2024-01-02"]);
    let _big = project.spawn("run big");
    project.until_started("big", 2);
    let urgent = project.spawn("run urgent --priority 5");
    until("it waits for the pool", || {
        project.run("backfills 2").stdout.contains("the pool `db` (2 of 2 in use)")
    });
    project.unset("hold-big-2024-01-01");
    urgent.wait().json(0);
    assert_eq!(asset_of_each_start(&project)[..3], ["big", "big", "urgent"]);
    assert_eq!(project.most_runs_at_once(), 2);
}

#[test]
fn equal_priorities_take_turns_however_many_small_ones_arrive() {
    let project = project_with_pool(&[("large", 30), ("small", 5), ("single", 6)], 1);
    project.set("hold-small-2024-01-02");
    project.json("launch large");
    project.json("launch small");
    let worker = project.spawn("worker --until-idle");
    project.until_started("small", 2);
    for day in days(1..=6) {
        project.json(&format!("launch single -p {day}"));
    }
    assert_says(&project.json("backfills 1")["waiting"], "the pool `db`");
    project.unset("hold-small-2024-01-02");
    worker.wait().json(0);
    let starts = asset_of_each_start(&project);
    assert_eq!(starts[..6], ["large", "small"].repeat(3));
    assert_eq!(starts[6..12], ["single"; 6]);
    assert_eq!(starts[12..16], ["large", "small"].repeat(2));
}

#[test]
fn a_rate_holds_runs_back_until_it_is_lifted() {
    let project = Project::new(daily("a", 5, ""));
    let run = project.spawn("run a --rate 1/h");
    project.until_started("a", 1);
    project.until_tally(1, "running: 4 pending, 1 succeeded");
    assert_eq!(project.json("backfills 1")["waiting"][0]["reason"], "its rate limit");
    project.json("set 1 --rate 600/min");
    assert_eq!(tally(&run.wait().json(0)), "succeeded: 5 succeeded");
}
