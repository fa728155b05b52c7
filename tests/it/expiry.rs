//! Partitions that expire with `keep`, and inputs that slide out of a dependency's `last`.

use crate::support::*;

const KEPT: &str = "[defaults]
command = 'sh job.sh'
batch = 9
[assets]
raw.partitions = { every = 'day', start = 2024-01-01, end = 2024-01-07, keep = '10d' }
clean = { partitions = { every = 'day', start = 2024-01-01, end = 2024-01-07 }, depends_on = ['raw'] }
total = { depends_on = ['raw'] }
";

fn on_day(project: &mut Project, day: u32) {
    project.now = format!("2024-01-{day:02}T12:00:00Z");
}

fn built_before_any_expiry() -> Project {
    let mut project = Project::new(KEPT);
    on_day(&mut project, 8);
    project.json("run *");
    project
}

#[test]
fn expiry_is_no_change_and_makes_the_readers_with_time_final() {
    let mut project = built_before_any_expiry();
    on_day(&mut project, 13);
    assert_eq!(project.grids("raw clean total"), "#### ###### #");
    assert_eq!(
        column(&project.json("partitions clean"), "final").join(" "),
        "true true false false false false"
    );
    assert_eq!(project.json("why total")["upstream"][0]["selection"], "2024-01-03..2024-01-06");
    assert_says(project.refuses("plan raw -p 2024-01-01"), "earlier ones have expired");

    // What has expired will not be rebuilt, so a later edit of its code says nothing of its readers.
    project.edit("infill.toml", "raw.partitions", "raw.version = 2\nraw.partitions");
    assert_eq!(project.grids("raw clean total"), "cccc ##uuuu u");
    assert_eq!(tally(&project.json("run * --all")), "succeeded: 9 succeeded");
}

#[test]
fn what_was_stale_through_an_input_stays_so_when_that_expires() {
    let mut project = built_before_any_expiry();
    project.json("run raw -p 2024-01-01 --all");
    project.json("mark raw -p 2024-01-02 --as stale");
    on_day(&mut project, 13);
    assert_eq!(project.grids("raw clean total"), "#### nn#### n");
    assert_says(
        project.json("why total"),
        "was stale through partitions of raw that it no longer reads",
    );

    assert_eq!(tally(&project.json("run *")), "succeeded: 1 succeeded");
    on_day(&mut project, 20);
    assert_eq!(project.grids("raw clean total"), " nn#### #");
    assert_eq!(project.json("plan *")["final"], 2);
}

#[test]
fn a_backfill_skips_what_expired_while_it_waited_and_a_scan_does_not_miss_it() {
    let mut project = Project::new(KEPT.to_owned() + "raw.scan = 'raw/{{ start_date }}'");
    on_day(&mut project, 8);
    project.set("raw/2024-01-01");
    project.json("scan");
    project.json("run clean -p 2024-01-01");
    project.json("launch raw clean");

    on_day(&mut project, 13);
    project.unset("raw/2024-01-01");
    project.json("scan");
    assert_eq!(project.work(2), "failed: 1 blocked, 1 skipped, 8 succeeded");
    assert_eq!(project.grids("raw clean"), "#### #.####");
}

#[test]
fn a_run_reports_on_a_kept_partition_in_any_spelling() {
    let mut project = Project::new(KEPT);
    on_day(&mut project, 8);
    project.write("output", r#"{"partition": "2024/01/02", "status": "failed"}"#);
    project.exits(1, "run raw");
    assert_eq!(project.grid("raw"), "#F####");
}

#[test]
fn a_table_without_time_reads_the_latest_days_and_stays_stale_when_one_slides_out() {
    let recent = "[assets.recent]\ncommand = 'true'\ndepends_on = [{ asset = 'days', last = 3 }]";
    let mut project = Project::new(daily("days", 30, "batch = 30") + recent);
    on_day(&mut project, 11);
    assert_eq!(tally(&project.json("run +recent")), "succeeded: 4 succeeded");
    let read = &project.json("why recent")["upstream"][0];
    assert_eq!(
        (&read["selection"], &read["reads"]),
        (&"2024-01-08..2024-01-10".into(), &"the latest 3".into())
    );

    project.json("run days -p ..2024-01-07");
    assert_eq!(project.grid("recent"), "#");
    project.json("run days -p 2024-01-08 --all");
    on_day(&mut project, 12);
    assert_eq!(project.grid("recent"), "n");
    assert_eq!(tally(&project.json("run +recent")), "succeeded: 2 succeeded");
    assert_eq!(project.grid("recent"), "#");
}
