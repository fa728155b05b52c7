//! What a scan may conclude when files vanish, return, change behind a run, or were never written.

use std::fs;
use std::time::{Duration, SystemTime};

use serde_json::json;

use crate::support::*;

/// `a` feeds `b`, which feeds `c`, for two days. The command of `b` writes the file that is scanned,
/// unless the file `quiet-DAY` is there.
fn with_a_scanned_asset() -> Project {
    let writes = "depends_on = ['a']\ncommand = 'sh b.sh'\nscan = 'out/{{ start_date }}'";
    let project = Project::new(
        daily("a", 2, "") + &daily("b", 2, writes) + &daily("c", 2, "depends_on = ['b']"),
    );
    project.write(
        "b.sh",
        "mkdir -p out; sh job.sh; [ -e quiet-$INFILL_PARTITION ] || echo rows > out/$INFILL_PARTITION",
    );
    project
}

fn move_and_scan(project: &Project, from: &str, to: &str) {
    fs::rename(project.path(from), project.path(to)).unwrap();
    project.json("scan");
}

#[test]
fn what_vanishes_and_returns_is_what_it_was_and_so_are_its_dependants() {
    let project = with_a_scanned_asset();
    project.json("run *");
    project.json("run a -p 2024-01-01 --all");
    for (day, while_away) in [("out/2024-01-01", ".# u#"), ("out/2024-01-02", "u. uu")] {
        move_and_scan(&project, day, "away");
        assert_eq!(project.grids("b c"), while_away);
        move_and_scan(&project, "away", day);
        assert_eq!(project.grids("b c"), "u# u#");
    }
}

#[test]
fn what_was_built_while_its_input_was_away_is_stale_when_that_returns() {
    let project = with_a_scanned_asset();
    project.json("run *");
    move_and_scan(&project, "out/2024-01-02", "away");
    project.json("run c --ignore-upstream");
    move_and_scan(&project, "away", "out/2024-01-02");
    assert_eq!(project.grids("b c"), "## #u");
}

#[test]
fn a_partition_rewritten_during_an_edit_and_its_dependants_stay_stale_when_the_edit_is_undone() {
    let project = with_a_scanned_asset();
    project.json("run *");
    project.edit("infill.toml", "scan =", "version = 2\nscan =");
    project.write("out/2024-01-01", "other rows");
    project.json("scan");
    assert_eq!(project.grid("b"), "cc");
    project.edit("infill.toml", "version = 2\n", "");
    assert_eq!(project.grids("b c"), "c# u#");
    assert_says(project.json("why b 2024-01-01"), "was written by an outside job");
    project.json("accept b");
    assert_eq!(project.grids("b c"), "## u#");
}

#[test]
fn a_file_that_changes_between_its_run_and_the_first_scan_is_seen() {
    let project = with_a_scanned_asset();
    project.json("run *");
    project.write("out/2024-01-02", "other rows");
    assert_eq!(project.json("scan")["assets"][0]["changed"], 1);
    assert_eq!(project.grids("b c"), "## #u");
}

#[test]
fn a_day_that_rightly_has_no_file_is_empty_and_is_not_run_every_night() {
    for (quiet_day, expected) in
        [("2024-01-01", ["true", "false"]), ("2024-01-02", ["false", "true"])]
    {
        let project = with_a_scanned_asset();
        project.set(&format!("quiet-{quiet_day}"));
        project.json("run * --concurrency 1");
        assert_eq!(column(&project.json("partitions b"), "empty"), expected);
        project.json("scan");
        assert_eq!(
            (project.grids("b c"), &project.json("run *")["id"]),
            ("## ##".into(), &json!(null))
        );

        project.write(&format!("out/{quiet_day}"), "late rows");
        project.json("scan");
        assert_eq!(project.json(&format!("why c {quiet_day}"))["cause"], "upstream");
    }
}

#[test]
fn runs_that_leave_nothing_where_nothing_shows_the_path_to_be_right_are_warned_of() {
    let project = with_a_scanned_asset();
    project.edit("infill.toml", "'out/", "'elsewhere/");
    assert_says(&project.json("run +b")["warnings"], "probably wrong");
    assert_eq!(column(&project.json("partitions b"), "empty"), ["false", "false"]);
}

#[test]
fn a_run_that_leaves_nothing_where_there_was_data_fails() {
    let project = with_a_scanned_asset();
    project.json("run *");
    project.unset("out/2024-01-01");
    project.set("quiet-2024-01-01");
    assert_says(
        project.failure_of("run b --all"),
        "left nothing at out/2024-01-01, where there was data before",
    );
    assert_eq!(project.grids("b c"), "F# uu");
}

#[test]
fn a_reader_that_is_older_than_its_input_is_stale_but_a_first_scan_only_warns() {
    let project = Project::new(
        daily_without_command("raw", 2, "scan = 'raw/{{ start_date }}'")
            + &daily("b", 2, "depends_on = ['raw']\nscan = 'b/{{ start_date }}'"),
    );
    let write_files = |times: [u64; 4]| {
        let files = ["raw/2024-01-01", "b/2024-01-01", "raw/2024-01-02", "b/2024-01-02"];
        for (file, seconds) in files.into_iter().zip(times) {
            project.set(file);
            let time = SystemTime::UNIX_EPOCH + Duration::from_secs(seconds);
            fs::File::open(project.path(file)).unwrap().set_modified(time).unwrap();
        }
    };
    write_files([2, 1, 1, 2]);
    assert_says(
        &project.json("scan")["warnings"],
        "1 partition of b (2024-01-01) are older than those of their input raw; a copy can",
    );
    assert_eq!(project.grid("b"), "##");
    write_files([3, 4, 4, 3]);
    project.json("scan");
    assert_eq!(project.grids("raw b"), "## #u");
}

#[test]
fn a_scan_none_of_whose_rows_match_records_nothing() {
    let project =
        Project::new("[assets.a]\npartitions.keys = ['x', 'y']\nscan.command = 'cat rows'");
    project.write("rows", "x\t1\ny\t1\n");
    project.json("scan");
    for (rows, cause) in
        [("x,1\ny,1\n", "put tabs between the columns"), ("p\t1\n", "`p` is not a key")]
    {
        project.write("rows", rows);
        assert_says(project.run("scan").stderr, cause);
        assert_eq!(project.grid("a"), "##");
    }
    project.write("infill.toml", daily_without_command("a", 2, "scan.command = 'cat rows'"));
    project.json("mark a --as materialized");
    project.write("rows", "2023-01-01\n");
    assert_says(&project.json("scan")["warnings"], "nothing is recorded of it");
    assert_eq!(project.grid("a"), "##");
}

#[test]
fn a_path_is_judged_by_the_paths_that_it_really_gives() {
    let sliced =
        "scan = 'in/{{ start_date[:4] }}/{{ start_date[5:7] }}/{{ start_date[8:10] }}.csv'";
    let project = Project::new(daily_without_command("a", 2, sliced));
    project.set("in/2024/01/02.csv");
    assert_eq!(project.json("check")["warnings"], json!([]));
    project.json("scan");
    assert_eq!(project.grid("a"), ".#");
    project.edit("infill.toml", "'day'", "'hour'");
    assert_says(
        &project.json("check")["warnings"],
        "infill.toml:4: `scan` gives the same path for",
    );
}

#[test]
fn an_input_that_is_dropped_while_its_stale_reader_is_away_leaves_it_stale() {
    let project = with_a_scanned_asset();
    project.json("run *");
    project.json("run a -p 2024-01-01 --all");
    move_and_scan(&project, "out/2024-01-01", "away");
    project.edit("infill.toml", "depends_on = ['a']", "");
    move_and_scan(&project, "away", "out/2024-01-01");
    assert_eq!(project.grid("b"), "n#");
}
