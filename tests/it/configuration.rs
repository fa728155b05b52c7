//! Edits of the configuration, both under a store that has history and under running workers.

use serde_json::json;

use crate::support::*;

#[test]
fn moving_the_start_changing_the_period_or_renaming_never_loses_or_misreads_history() {
    let original = daily("a", 14, "");
    let project = Project::new(&original);
    project.json("run a -p 2024-01-01..2024-01-07");
    let edits = [
        ("'2024-01-01'", "'2023-12-30'", "a", "..#######......."),
        ("'2024-01-01'", "'2024-01-06'", "a", "##......."),
        ("'day'", "'week'", "a", ".."),
        ("'day'", "'day', timezone = 'Asia/Tokyo'", "a", ".............."),
        (" }", ", keys = ['x'] }", "a", ".............."),
        ("assets.a", "assets.renamed", "renamed", ".............."),
    ];
    for (from, to, asset, expected) in edits {
        project.write("infill.toml", original.replace(from, to));
        assert_eq!(
            (&*project.grid(asset), &*project.tally(1)),
            (expected, "succeeded: 7 succeeded"),
            "{to}"
        );
    }
    project.write("infill.toml", &original);
    assert_eq!(project.grid("a"), "#######.......");
}

#[test]
fn a_change_of_period_pauses_a_backfill_in_flight_and_keeps_its_running_work() {
    let project = Project::new(daily("a", 14, ""));
    project.set("hold");
    let run = project.spawn("run a");
    project.until_started("a", 4);
    project.edit("infill.toml", "'day'", "'week'");
    project.unset("hold");
    assert_says(
        &run.wait().json(3)["pause"]["message"],
        "a no longer has the partitions that were planned",
    );
    assert_eq!(project.grid("a"), "..");
    project.edit("infill.toml", "'week', start = '2024-01-01'", "'day', start = '2023-12-31'");
    assert_eq!(project.grid("a"), ".####..........");
    assert_eq!(
        (tally(&project.json("run --backfill 1")), project.started_sorted("a")),
        ("succeeded: 14 succeeded".into(), days(1..=14))
    );
}

#[test]
fn a_worker_reloads_includes_and_keeps_the_last_good_configuration() {
    let project = Project::new(format!(
        "include = ['*.assets.toml']\n{}",
        daily("a", 6, "code_files = ['job.sh']")
    ));
    let worker = project.spawn("worker");
    worker.until_it_says("working");
    project.write("more.assets.toml", daily("b", 2, ""));
    project.json("launch b");
    project.json("wait 1");

    project.set_all(&["hold-a-2024-01-02", "hold-a-2024-01-04"]);
    project.json("launch a --concurrency 1");
    project.until_started("a", 2);
    project.edit("infill.toml", "[assets.a]", "[assets.a");
    worker.until_it_says("infill.toml:2: this is not valid TOML");
    project.unset("hold-a-2024-01-02");
    project.until_started("a", 4);

    // New code must not slip in under the old version while the file is broken.
    project.edit("job.sh", "# The command", "# Edited");
    project.unset("hold-a-2024-01-04");
    project.write("good.toml", daily("a", 6, ""));
    let paused = project.exits(3, "wait 2 --config good.toml");
    assert_eq!(
        (tally(&paused), &paused["pause"]["kind"]),
        ("paused: 2 pending, 4 succeeded".into(), &json!("code"))
    );
}

#[test]
fn keys_from_is_stored_refreshed_on_request_and_kept_when_it_fails() {
    let project =
        Project::new("assets.a = { partitions.keys_from = 'cat tenants', command = 'sh job.sh' }");
    let keys = || column(&project.json("partitions a"), "key");
    assert_says(
        project.run("status").stderr,
        "`keys_from` of a failed (exit code 1: cat: tenants: No such file",
    );
    project.write("tenants", "\u{FEFF}acme\r\n\r\n  globex \r\nacme");
    project.json("run a");
    project.write("tenants", "initech\nglobex\n");
    assert_eq!(keys(), ["acme", "globex"]);
    assert_eq!(project.json("keys a --refresh")[0]["keys"], json!(["initech", "globex"]));
    assert_eq!(project.grid("a"), ".#");

    for (printed, cause) in
        [(&b""[..], "it printed no keys"), (b"a\nb\tc\n", "line 2"), (b"caf\xE9\n", "not UTF-8")]
    {
        project.write("tenants", printed);
        assert_says(&project.exits(4, "keys --refresh")[0]["error"], cause);
        assert_eq!(keys(), ["initech", "globex"]);
    }
    project.write("tenants", "acme");
    project.json("keys --refresh");
    assert_eq!(project.grid("a"), "#");
}

#[test]
fn the_nearest_configuration_is_found_and_the_store_can_be_moved() {
    let project =
        Project::on_sqlite(format!("project.store = 'var/configured.db'\n{}", daily("a", 1, "")));
    project.set("deep/er/file");
    Finished::of(project.command("run a --json").current_dir(project.path("deep/er"))).json(0);
    assert_eq!(
        (project.started("a"), project.path("var/configured.db").exists()),
        (days([1]), true)
    );
    let elsewhere =
        Finished::of(project.command("status --json").env("INFILL_STORE", "other.db")).json(0);
    assert_eq!(elsewhere[0]["missing"], 1);
}
