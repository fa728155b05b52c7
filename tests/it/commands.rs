//! Assets that are built by a command: what it is given, what it reports, its log, and how it ends.

use serde_json::json;

use crate::support::*;

#[test]
fn a_command_gets_its_half_open_window_in_variables_and_templates() {
    let project = Project::new(
        r#"[assets.a]
        partitions = { every = "day", start = "2024-03-01", timezone = "America/New_York", keys = ["EWR"] }
        command = ["sh", "show.sh", "{{ start_date }}/{{ key | lower }}", "{{ param_limit }}"]
        env = { TARGET = "t_{{ end_date }}" }
        params = { limit = 5 }
        batch = 3"#,
    );
    project
        .write("show.sh", "env > env; cat \"$INFILL_PARTITIONS_FILE\" > keys; echo \"$@\" > args");
    project.json("run a -p 2024-03-09..2024-03-11");
    let expected = [
        "INFILL_ASSET=a",
        "INFILL_PARTITION=2024-03-09|EWR",
        "INFILL_KEY=EWR",
        "INFILL_START=2024-03-09T00:00:00-05:00",
        "INFILL_END=2024-03-12T00:00:00-04:00",
        "INFILL_START_UTC=2024-03-09T05:00:00Z",
        "INFILL_END_UTC=2024-03-12T04:00:00Z",
        "INFILL_START_DATE=2024-03-09",
        "INFILL_END_DATE=2024-03-12",
        "INFILL_RUN_ID=1",
        "INFILL_ATTEMPT=1",
        "INFILL_BACKFILL_ID=1",
        "INFILL_PARAM_LIMIT=5",
        "TARGET=t_2024-03-12",
    ];
    expected.iter().for_each(|line| assert_says(project.read("env"), &format!("{line}\n")));
    assert_eq!(project.read("keys"), "2024-03-09|EWR\n2024-03-10|EWR\n2024-03-11|EWR\n");
    assert_eq!(project.read("args"), "2024-03-09/ewr 5\n");
}

#[test]
fn keys_and_parameters_stay_text() {
    let hostile = "$(touch pwned)';\"{{ 7*7 }}, ../x|*";
    let project = Project::new(format!(
        "[assets.a]\npartitions.keys = [{}]\nparams.p = ''\ncommand = ['printf', '%s\\n', '{{{{ key }}}}', '{{{{ param_p }}}}']",
        json!(hostile)
    ));
    Finished::of(project.command("run a --json --param").arg(format!("p={hostile}"))).json(0);
    assert_eq!(project.run("logs 1").stdout, format!("{hostile}\n{hostile}\n"));
    assert_eq!(
        Finished::of(project.command("why a --json").arg(hostile)).json(0)["status"],
        "materialized"
    );
    assert!(!project.path("pwned").exists());
}

#[test]
fn one_failed_partition_of_a_batch_is_retried_alone() {
    let project = Project::new(daily("a", 100, "batch = 100"));
    project
        .write("output", r#"{"partition": "2024-01-31", "status": "failed", "error": "bad row"}"#);
    let backfill = project.exits(1, "run a");
    assert_eq!(
        (tally(&backfill), column(&backfill["failures"], "error")),
        ("failed: 1 failed, 99 succeeded".into(), vec!["bad row".into()])
    );
    assert_eq!(project.grid("a"), format!("{}F{}", "#".repeat(30), "#".repeat(69)));
    project.unset("output");
    project.json("run --backfill 1");
    assert_eq!(column(&project.json("runs 1"), "partitions"), ["1", "100"]);
}

#[test]
fn a_partition_fails_with_its_input_in_the_same_run() {
    let project = Project::new(daily(
        "a",
        6,
        "batch = 4\ndepends_on = [{ asset = 'a', offsets = [-1, -1] }]",
    ));
    project.write("output", "{\"partition\": \"2024-01-02\", \"status\": \"failed\"}\n{\"partition\": \"2024-01-04\", \"status\": \"materialized\"}");
    assert_eq!(tally(&project.exits(1, "run a")), "failed: 2 blocked, 3 failed, 1 succeeded");
    assert_says(
        &project.json("why a 2024-01-04")["explanation"],
        "its input 2024-01-02 failed in the same run",
    );
}

#[test]
fn what_a_cancelled_batch_reported_as_done_stays_done() {
    let report = r#"echo '{"partition": "2024-01-01", "status": "materialized"}' >> "$INFILL_OUTPUT"; sh job.sh"#;
    let project = Project::new(daily("a", 3, &format!("batch = 3\ncommand = '''{report}'''")));
    project.set("hold");
    let run = project.spawn("run a");
    project.until_started("a", 1);
    project.json("cancel 1");
    assert_eq!(tally(&run.wait().json(1)), "cancelled: 2 cancelled, 1 succeeded");
}

#[test]
fn output_that_cannot_be_understood_fails_the_run_and_is_quoted() {
    let project = Project::new(daily("a", 1, ""));
    project.write("output", "rows=24\n");
    assert_says(
        &project.exits(1, "run a")["failures"][0]["error"],
        "line 1 of $INFILL_OUTPUT, `rows=24`",
    );
    assert_says(project.run("logs 1").stdout, "`rows=24`");
}

#[test]
fn a_failed_check_fails_its_hour_and_blocks_only_its_day() {
    let hourly = "[assets.hours]
        partitions = { every = 'hour', start = '2024-01-01', end = '2024-01-04' }
        command = 'true'
        check = 'test $INFILL_PARTITION != 2024-01-02T05:00 || { echo no rows; exit 3; }'
        batch = 24\n";
    let project = Project::new(hourly.to_owned() + &daily("days", 3, "depends_on = ['hours']"));
    let backfill = project.exits(1, "run *");
    assert_eq!(tally(&backfill), "failed: 1 blocked, 1 failed, 73 succeeded");
    assert_eq!(backfill["failures"][0]["selection"], "2024-01-02T05:00");
    assert_eq!(backfill["failures"][0]["error"], "check failed: exit code 3: no rows");
    assert_eq!(project.grid("days"), "#.#");
}

#[test]
fn a_timeout_fails_the_run_even_if_the_command_then_exits_0() {
    let project = Project::new(
        "assets.a = { command = \"trap 'exit 0' TERM; sleep 600 & wait\", timeout = '200ms' }",
    );
    assert_says(&project.exits(1, "run a")["failures"][0]["error"], "timed out after 0.2 s");
    assert_eq!(project.run_processes(), [""; 0]);
}

#[test]
fn failures_are_retried_as_often_as_allowed() {
    let succeeding_on_attempt = |attempt: u32| {
        format!(
            "retries = 2\nretry_delay = '20ms'\ncommand = 'test $INFILL_ATTEMPT -ge {attempt}'\n"
        )
    };
    let project = Project::new(
        daily("a", 1, &succeeding_on_attempt(3))
            + &daily("b", 1, &(succeeding_on_attempt(4) + "depends_on = 'a'")),
    );
    assert_eq!(tally(&project.exits(1, "run *")), "failed: 1 failed, 1 succeeded");
    assert_eq!(
        column(&project.json("why a 2024-01-01")["history"], "what"),
        ["materialized", "failed", "failed"]
    );
    assert_eq!(column(&project.json("why b 2024-01-01")["history"], "attempt"), ["3", "2", "1"]);
}

#[test]
fn a_partition_that_waits_to_be_retried_holds_no_slot() {
    let project = Project::new(daily("a", 3, "retries = 1\nretry_delay = '1h'"));
    project.set("fail-a-2024-01-01");
    let _run = project.spawn("run a --concurrency 1");
    project.until_started("a", 3);
    project.until_tally(1, "running: 1 pending, 2 succeeded");
    assert_says(&project.json("backfills 1")["waiting"], "the next attempt");
}

#[test]
fn a_log_streams_while_its_run_goes() {
    let project =
        Project::new(daily("a", 1, "command = 'echo one; echo two >&2; sh job.sh; printf three'"));
    project.set("hold");
    let _run = project.spawn("run a");
    project.until_started("a", 1);
    let follower = Process::of(&mut project.command("logs 1 --follow"));
    until("the first lines show", || follower.stdout() == "one\ntwo\n");
    project.unset("hold");
    assert_eq!(follower.wait().stdout, "one\ntwo\nthree");
}

#[test]
fn a_flood_keeps_its_head_and_tail_within_the_cap() {
    let project = Project::new(
        "assets.a.command = 'echo first; head -c 200000000 /dev/zero | tr \"\\0\" x; echo; echo last'",
    );
    project.json("run a");
    let log = project.run("logs 1").stdout;
    assert!((9_800_000..=10_000_000).contains(&log.len()), "{} bytes", log.len());
    assert!(
        log.starts_with("first\nxx")
            && log.ends_with("xx\nlast\n")
            && log.contains("\n[infill dropped 190,")
    );
}

#[test]
fn unruly_commands_neither_hang_the_worker_nor_outlive_their_run() {
    let project = Project::new(
        r#"[assets]
        binary.command = 'printf "a\377\376b\000c"'
        reader.command = "cat; read -r line; echo done"
        daemon = { command = "trap '' TERM; sleep 600 & echo left", grace = "100ms" }
        fifo.command = 'rm "$INFILL_OUTPUT"; mkfifo "$INFILL_OUTPUT"'
        escapee.command = "setsid sh -c 'touch escaped; while [ -e escaped ]; do echo chatter; sleep 0.05; done' & until [ -e escaped ]; do sleep 0.01; done"
        "#,
    );
    assert_eq!(tally(&project.json("run *")), "succeeded: 5 succeeded");
    let run = &project.json("why binary")["history"][0]["run"];
    assert_eq!(project.json(&format!("logs {run}"))["text"], "a\u{FFFD}\u{FFFD}b\0c");
    // The escapee has left its process group, so only the daemon's `sleep 600` can be ended.
    assert!(project.run_processes().iter().all(|command| !command.contains("600")));
}
