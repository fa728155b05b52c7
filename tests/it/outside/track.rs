//! What `infill track` passes through, and what it records.

use rustix::process::Signal;

use super::{states, track};
use crate::support::*;

fn chain() -> Project {
    Project::new(daily("a", 3, "") + &daily("b", 3, "depends_on = ['a']"))
}

#[test]
fn input_output_and_the_exit_code_pass_through_and_the_job_is_in_the_history() {
    let project = chain();
    project.json("run *");
    let script = "echo in | infill track a -p 2024-01-02 --link https://ci.example/7 -- sh -c 'cat; echo oops >&2; exit 7' 2>err; echo $?";
    assert_eq!(
        (project.shell(script), project.read("err")),
        ("in\n7\n".to_owned(), "oops\n".to_owned())
    );
    assert_eq!(project.grids("a b"), "#F# #u#");
    let why = project.json("why a 2024-01-02");
    assert_eq!(why["explanation"], "it failed in the outside run 7 (track): exit code 7: oops");
    assert_eq!(
        (&why["history"][0]["source"], &why["history"][0]["link"]),
        (&"track".into(), &"https://ci.example/7".into())
    );
    assert_says(project.run("logs 7").stdout, "oops");

    assert_eq!(track(&project, "a b -p 2024-01-02", "true").wait().code, 0);
    assert_eq!(project.grids("a b"), "### ###");
    assert_eq!(project.run("track a -p 2024-01-02 -- no-such-program").code, 127);
    assert_eq!(
        (project.grid("a"), states(&project)),
        ("###".to_owned(), "failed succeeded interrupted".to_owned())
    );

    // The run that a status still rests on is kept.
    project.json("gc --older-than 0s");
    assert_eq!(
        (project.grids("a b"), states(&project)),
        ("### ###".to_owned(), "succeeded".to_owned())
    );
}

#[test]
fn a_job_vouches_only_for_what_it_names_or_reports() {
    let project = chain();
    assert_says(track(&project, "a", "true").wait().stderr, "the job named no partition");
    project.write("lines", "{\"asset\": \"a\", \"partition\": \"2024-01-01\", \"data_version\": 1}\n{\"partition\": \"2024/01/03\", \"status\": \"failed\"}\n");
    let report = || track(&project, "a b", "cat lines >> $INFILL_OUTPUT").wait();
    report();
    assert_eq!(project.grids("a b"), "#.F ..F");

    // The same data version is no change to a reader.
    project.json("run b -p 2024-01-01");
    report();
    assert_eq!(project.grids("a b"), "#.F #.F");
    let garbled = track(&project, "a -p 2024-01-02", "echo nonsense > $INFILL_OUTPUT").wait();
    assert_says(garbled.stderr, "line 1 of $INFILL_OUTPUT, `nonsense`, is not a JSON object");
    assert_eq!((garbled.code, project.grid("a")), (0, "#FF".to_owned()));
}

#[test]
fn a_job_is_judged_by_the_code_and_the_inputs_that_it_began_with() {
    let source = daily_without_command("raw", 2, "scan = 'raw/{{ start_date }}'");
    let project = Project::new(source + &daily("a", 2, "depends_on = ['raw']\nversion = 'one'"));
    project.set_all(&["raw/2024-01-01", "raw/2024-01-02"]);
    project.json("scan");
    // What was delivered before the job is seen before it, and so makes nothing stale.
    project.write("raw/2024-01-01", "late rows");
    track(&project, "a -p 2024-01", "true").wait();
    project.json("scan");
    assert_eq!(project.grid("a"), "##");

    track(&project, "a -p 2024-01-01", "echo more > raw/2024-01-01").wait();
    project.json("scan");
    assert_eq!(project.grid("a"), "u#");
    track(&project, "a -p 2024-01-01", "sed -i s/one/two/ infill.toml").wait();
    track(&project, "a -p 2024-01-02", "true").wait();
    assert_eq!(project.grid("a"), "c#");
}

#[test]
fn a_signal_reaches_the_job_and_leaves_its_partitions_interrupted() {
    let project = chain();
    project.json("run a");
    let script = "trap 'echo caught; exit 0' TERM; echo ready >&2; while :; do sleep 0.02; done";
    let job = track(&project, "a -p 2024-01-01", script);
    job.until_it_says("ready");
    job.signal(Signal::TERM);
    let ended = job.wait();
    assert_eq!((ended.code, &*ended.stdout), (0, "caught\n"));
    assert_eq!(track(&project, "a -p 2024-01-02", "kill -KILL $$").wait().code, 137);
    assert_eq!(project.grid("a"), "ii#");
}

#[test]
fn a_process_that_the_job_leaves_behind_neither_holds_it_up_nor_loses_its_output() {
    let project = chain();
    project.set("hold");
    let script = "infill track a -p 2024-01-01 -- sh -c '(while [ -e hold ]; do sleep 0.02; done; echo later) &' > printed 2>&1";
    project.shell(script);
    assert_eq!(project.grid("a"), "#..");
    project.unset("hold");
    until("its output has come", || project.read("printed") == "later\n");
}

#[test]
fn the_job_runs_whatever_is_wrong_with_infill_unless_it_is_strict() {
    let mut project = Project::on_sqlite(daily("a", 1, ""));
    let check = |project: &Project, options: &str, cause: &str, strict_code: i32| {
        let ran = track(project, options, "echo ran; exit 3").wait();
        assert_eq!((ran.code, &*ran.stdout), (3, "ran\n"));
        assert_says(&ran.stderr, "warning: the job runs without infill's locks");
        assert_says(ran.stderr, cause);
        let refused = track(project, &format!("{options} --strict"), "echo ran").wait();
        assert_eq!((refused.code, &*refused.stdout), (strict_code, ""), "{}", refused.stderr);
    };
    check(&project, "typo", "typo", 2);
    check(&project, "a -p 1999", "1999", 2);
    let closed = crate::servers::ports::ReservedPort::new();
    check(&project, &format!("a --server http://{}", closed.address()), "cannot connect", 4);
    project.env.push(("INFILL_STORE", format!("postgres://infill@{}/postgres", closed.address())));
    check(&project, "a", "the store", 4);
    project.write("infill.toml", "[assets");
    check(&project, "a", "infill.toml:1", 2);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_job_that_began_while_the_store_was_down_is_recorded_once_it_is_back() {
    let project = Project::on_postgres(daily("a", 1, ""));
    project.json("status");
    project.postgres().control("stop");
    project.set("hold");
    let job = track(
        &project,
        "a -p 2024-01-01",
        "echo began >&2; while [ -e hold ]; do sleep 0.02; done",
    );
    job.until_it_says("began");
    project.postgres().control("start");
    until("it holds its locks", || states(&project) == "running");
    project.unset("hold");
    assert_eq!((job.wait().code, project.grid("a")), (0, "#".to_owned()));
}

#[test]
fn a_secret_is_masked_in_the_log_and_not_in_the_jobs_own_output() {
    let asset = daily("a", 1, "env.API_TOKEN = '${API_TOKEN}'");
    let mut project = Project::new(format!("project.secrets = ['API_TOKEN']\n{asset}"));
    project.env.push(("API_TOKEN", "hunter2-hunter2".to_owned()));
    let job = track(&project, "a -p 2024-01-01", "echo $API_TOKEN; exit 1").wait();
    assert_eq!(job.stdout, "hunter2-hunter2\n");
    assert_eq!(project.run("logs 1").stdout.lines().count(), 1);
    assert!(!project.stored().contains("hunter2"));
}
