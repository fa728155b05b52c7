//! What stress and awkward surroundings must not turn into a wrong answer.

use std::fs;

use serde_json::json;

use crate::support::*;

#[test]
fn a_backfills_exit_code_is_its_own_though_nobody_reads_the_output() {
    let project = Project::new(daily("a", 3, ""));
    let exit_code = |args: &str| {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let mut command = project.command(args);
        command.stdout(writer.try_clone().unwrap()).stderr(writer).status().unwrap().code()
    };
    assert_eq!(exit_code("run a --trial 1"), Some(3));
    project.set("fail");
    assert_eq!(exit_code("run --backfill 1"), Some(1));
    assert_eq!(exit_code("wait 1"), Some(1));
}

#[test]
fn a_worker_whose_store_is_removed_ends_its_runs_and_stops() {
    let project = Project::on_sqlite(daily(
        "a",
        1,
        "command = 'trap \"touch ended; exit\" TERM; sh job.sh & wait'",
    ));
    project.set("hold");
    let worker = project.spawn("worker");
    project.json("launch a");
    project.until_started("a", 1);
    fs::remove_dir_all(project.path(".infill")).unwrap();
    let finished = worker.wait();
    assert_eq!((finished.code, project.path("ended").exists()), (4, true));
    assert_says(
        finished.stderr,
        "was removed, replaced or emptied while this process was using it",
    );
    project.unset("hold");
    assert_eq!(tally(&project.json("run a")), "succeeded: 1 succeeded");
}

#[cfg(feature = "ssr")]
#[test]
fn a_server_without_slots_does_not_go_on_in_a_store_that_was_replaced() {
    let project = Project::on_sqlite(daily("a", 1, ""));
    let server = Server::start(&project, 0);
    fs::remove_dir_all(project.path(".infill")).unwrap();
    project.json("run a");
    assert_eq!(server.process.wait().code, 4);
    assert_eq!(project.grid("a"), "#");
}

#[test]
fn a_store_that_has_been_cut_to_nothing_is_reported() {
    let project = Project::on_sqlite(daily("a", 1, ""));
    project.json("run a");
    project.write(".infill/store.db", "");
    let finished = project.run("status");
    assert_eq!(finished.code, 4);
    assert_says(finished.stderr, "was in use, and is now an empty file");
    project.unset(".infill/store.db");
    assert_eq!(project.grid("a"), ".");
}

#[test]
fn keys_that_were_never_listed_are_an_error_for_that_asset_and_its_readers_alone() {
    let project = Project::new(
        "[defaults]\ncommand = 'sh job.sh'\n[assets]
         a.partitions.keys_from = 'exit 1'\nreader.depends_on = ['a']\nother = {}",
    );
    for asset in ["a", "reader"] {
        assert_says(
            project.refuses(&format!("run {asset}")),
            "`keys_from` of a has never succeeded",
        );
    }
    assert_eq!(project.run("run *").code, 2);
    assert_eq!(project.grids("reader other"), ". #");
}

#[test]
fn a_table_that_is_printed_for_people_is_no_list_of_keys() {
    let project = Project::new("assets.a.partitions.keys_from = 'cat keys'");
    project.write("keys", "x\n");
    project.json("keys");
    for (printed, line) in [(" name\n------\n x\n y\n(2 rows)\n", 2), ("x\ny\n(2 rows)\n", 3)] {
        project.write("keys", printed);
        let listed = &project.exits(4, "keys --refresh")[0];
        assert_says(&listed["error"], &format!("line {line}, "));
        assert_says(&listed["error"], "part of a table for people to read");
        assert_eq!(listed["keys"], json!(["x"]));
    }
}

#[test]
fn a_pause_for_an_edit_lifts_itself_when_that_edit_is_undone_but_a_persons_does_not() {
    let config = daily("a", 4, "") + &daily("b", 1, "");
    let project = Project::new(&config);
    project.set("hold");
    let _worker = project.spawn("worker");
    project.json("launch a --concurrency 1");
    project.until_started("a", 1);
    let until_state = |state: &str| {
        until(&format!("it is {state}"), || project.json("backfills 1")["state"] == state);
    };
    for edited in [daily("b", 1, ""), config.replace("sh job.sh", "sh ./job.sh")] {
        project.write("infill.toml", edited);
        until_state("paused");
        project.write("infill.toml", &config);
        until_state("running");
    }

    project.write("infill.toml", daily("b", 1, ""));
    until_state("paused");
    project.json("pause 1");
    project.write("infill.toml", &config);
    project.unset("hold");
    project.json("launch b");
    project.json("wait 2");
    assert_eq!(project.exits(3, "wait 1")["pause"]["kind"], "person");
}

#[test]
fn an_asset_that_outgrows_the_limit_is_warned_of_and_then_refused_alone() {
    let mut project = Project::new(
        "[defaults]\ncommand = 'true'\n[assets]\nsmall = {}
         large.partitions = { every = 'day', start = '2023-04-01', keys_from = 'seq 20000' }",
    );
    let warning = "large will pass the limit of 10,000,000 partitions on 2024-08-14";
    assert_says(project.run("status").stderr, warning);
    assert_says(&project.json("plan large -p 2024-01-01|1")["warnings"], warning);
    project.now = "2024-08-15T00:00:00Z".to_owned();
    assert_says(project.refuses("plan large"), "the limit is 10,000,000 per asset");
    assert_eq!(tally(&project.json("run small")), "succeeded: 1 succeeded");
    assert_eq!(project.json("status small")[0]["materialized"], 1);
}

#[test]
fn overlap_with_many_backfills_takes_one_line() {
    let project = Project::new(daily("a", 12, ""));
    for day in days(1..=12) {
        project.json(&format!("launch a -p {day}"));
    }
    let warnings = project.json("plan a")["warnings"].clone();
    assert_eq!(warnings.as_array().unwrap().len(), 1);
    assert_says(&warnings[0], "this overlaps 12 backfills (1, 2, ");
}

#[cfg(feature = "ssr")]
#[test]
fn the_stated_limit_on_headers_is_the_real_one() {
    let project = Project::new("");
    let server = Server::start(&project, 0);
    let status_with = |kilobytes: usize| {
        let header = format!("X-Padding: {}", "x".repeat(kilobytes * 1024));
        server.ask("GET /healthz", &[&header], "").status
    };
    assert_eq!([63, 65, 100].map(status_with), [200, 431, 431]);
}
