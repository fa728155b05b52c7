//! The dashboard as plain HTTP, which must work even in a build without the browser bundle.

#![cfg(feature = "ssr")]

use std::io::Read;

use rustix::process::Signal;
use serde_json::Value;

use crate::support::*;

/// Posts a form as a browser without JavaScript does. Returns the status and where it is sent next.
fn post_form(server: &Server, path: &str, form: &str) -> (u16, String) {
    let referer = format!("Referer: http://{}/backfills/1", server.address);
    let answer = server.ask(&format!("POST {path}"), &["Accept: text/html", &referer], form);
    (answer.status, answer.header("location").to_owned())
}

#[test]
fn forms_preview_launch_cancel_and_retry() {
    let project = Project::new(daily("a", 5, ""));
    let server = Server::start(&project, 0);
    let page = server.get("/assets/a?p=2024-01-02..2024-01-04").body;
    assert_says(&page, "Backfill 3 partitions");
    let button = page.split_once(r#"name="digest" value=""#).unwrap().1;
    let digest = button.split('"').next().unwrap();

    let form = format!("asset=a&p=2024-01-02..2024-01-04&digest={digest}");
    for _ in 0..2 {
        assert_eq!(post_form(&server, "/ui/launch", &form), (302, "/backfills/1".into()));
    }
    assert_eq!(post_form(&server, "/ui/cancel", "id=1").0, 302);
    assert_eq!(project.tally(1), "cancelled: 3 cancelled");
    assert_eq!(post_form(&server, "/ui/retry", "id=1").0, 302);
    assert_eq!(project.work(1), "succeeded: 3 succeeded");
    assert_eq!(project.started_sorted("a"), days(2..=4));
    assert_says(server.get("/backfills/1").body, "3 of 3");
}

#[test]
fn a_form_whose_selection_is_missing_or_misspelt_changes_nothing() {
    let project = Project::new(daily("a", 5, ""));
    project.json("launch a -p 2024-01-01..2024-01-02");
    project.json("cancel 1");
    let server = Server::start(&project, 0);
    let forms = [
        ("launch", "asset=a"),
        ("accept", "asset=a&fingerprint=1&version=1"),
        ("mark", "asset=a&fingerprint=1&as=materialized"),
        ("retry-failures", "id=1&asset=a"),
    ];
    let activity = project.json("activity");
    for (action, fields) in forms {
        for selection in ["", "&partitions=2024-01-01"] {
            let form = format!("{fields}{selection}");
            let answer = server.ask(&format!("POST /ui/{action}"), &[], &form);
            assert_says(answer.json(400), "missing field `p`");
        }
    }
    assert_eq!(project.json("activity"), activity);
}

#[test]
fn a_field_that_cannot_be_used_is_refused_with_its_cause() {
    let project = Project::new(daily("a", 5, ""));
    project.json("launch a");
    let server = Server::start(&project, 0);
    let refusals = [
        ("cancel", "id=x", "there is no backfill `x`; its id is a number"),
        (
            "adjust",
            "id=1&max_failures=x",
            "failures in a row: `x` cannot be used; write a whole number",
        ),
        (
            "launch",
            "asset=a&p=&batch=x",
            "Partitions per run: `x` cannot be used; write a whole number",
        ),
        ("launch", "asset=a&p=&only=x", "`x` is not one of"),
        ("mark", "asset=a&p=*&fingerprint=1&as=x", "`x` is not one of"),
        ("mark", "asset=a&p=&fingerprint=1&as=stale", "no partition is selected"),
        ("adjust", "id=1&budget=x", "“Budget”: `x` is not an amount"),
        ("raise-budget", "id=1&budget=+", "Type the new budget"),
    ];
    for (action, form, cause) in refusals {
        assert_says(server.ask(&format!("POST /ui/{action}"), &[], form).json(400), cause);
    }
}

#[test]
fn a_plain_launch_of_a_changed_plan_goes_back_to_the_same_view() {
    let project = Project::new(daily("a", 5, "params.mode = 'x'"));
    let server = Server::start(&project, 0);
    let form = "asset=a&p=2024-01&cells=months&param.mode=y&upstream=on&batch=2&name=&digest=old.1";
    let same_view = "/assets/a?batch=2&cells=months&changed=on&p=2024-01&param.mode=y&upstream=on";
    assert_eq!(post_form(&server, "/ui/launch", form), (302, same_view.into()));
}

#[test]
fn an_open_event_stream_does_not_keep_the_server_from_stopping() {
    let project = Project::new(daily("a", 1, ""));
    let server = Server::start(&project, 1);
    let mut events = server.send("GET /ui/events", &[], "");
    let mut status = [0; 12];
    events.read_exact(&mut status).unwrap();
    assert!(status.ends_with(b"200"));
    server.process.signal(Signal::TERM);
    assert_eq!(server.process.wait().code, 0);
}

#[test]
fn every_page_keeps_answering_while_a_large_backfill_runs_flat_out() {
    let project = Project::new(
        "assets.a = { partitions = { every = 'hour', start = '2018', end = '2023-09-15T08:00' }, command = ['true'] }",
    );
    let server = Server::start(&project, 8);
    assert_eq!(project.json("launch a --concurrency 8")["counts"]["total"], 50_000);
    let succeeded = || project.json("backfills 1")["counts"]["succeeded"].as_u64().unwrap();
    until("runs are ending", || succeeded() > 0);
    let before = succeeded();
    let pages = [
        "/",
        "/assets/a",
        "/assets/a?colour=duration",
        "/backfills",
        "/backfills/1",
        "/runs/1",
        "/lineage",
        "/activity",
    ];
    for page in pages {
        assert_eq!(server.get(page).status, 200, "{page}");
    }
    until("it has gone on meanwhile", || succeeded() > before);
    assert_eq!(project.json("backfills 1")["state"], "running");
}

#[test]
fn a_form_is_never_sent_on_to_another_site() {
    let project = Project::new(daily("a", 1, ""));
    let server = Server::start(&project, 0);
    let answer = server.ask(
        "POST /ui/cancel",
        &["Accept: text/html", "Referer: https://evil.example/x"],
        "id=1",
    );
    assert!(answer.header("location").starts_with("/x?"), "{answer:?}");
    assert_eq!(server.get("/sign-in?next=//evil.example").header("location"), "/");
}

#[test]
fn pages_allow_only_their_own_scripts_and_files_are_compressed_and_kept() {
    let project = Project::new(daily("a", 1, ""));
    let server = Server::start(&project, 0);
    let page = server.get("/");
    for directive in [
        "default-src 'none'",
        "script-src 'self' 'nonce-",
        "style-src 'self';",
        "frame-ancestors 'none'",
    ] {
        assert_says(page.header("content-security-policy"), directive);
    }
    assert!(!server.get("/api/v1/assets").header("content-security-policy").contains("script-src"));

    let styles = page.body.split('"').find(|value| value.ends_with("infill.css")).unwrap();
    let (plain, packed) = (
        server.get(styles),
        server.ask(&format!("GET {styles}"), &["Accept-Encoding: deflate, gzip"], ""),
    );
    assert_eq!([plain.header("content-encoding"), packed.header("content-encoding")], ["", "gzip"]);
    let preferred = server.ask(&format!("GET {styles}"), &["Accept-Encoding: gzip, br"], "");
    assert_eq!(preferred.header("content-encoding"), "br");
    assert!(packed.header("content-length").parse::<usize>().unwrap() < plain.body.len() / 3);
    assert_says(packed.header("cache-control"), "immutable");
}

#[test]
fn metrics_count_what_is_there_and_the_log_has_a_field_for_each_fact() {
    let mut project = Project::new(daily("a", 3, ""));
    project.env.push(("INFILL_LOG_FORMAT", "json".to_owned()));
    project.set("fail-a-2024-01-02");
    let server = Server::start(&project, 2);
    server.post("/api/v1/backfills", serde_json::json!({ "assets": ["a"] })).json(201);
    server.process.until_it_says("it failed");

    let metrics = server.get("/metrics").body;
    let samples = [
        r#"infill_partitions{asset="a",status="materialized"} 2"#,
        r#"infill_partitions{asset="a",status="failed"} 1"#,
        r#"infill_backfills{state="failed"} 1"#,
        "infill_runs_started_total 3",
        "infill_worker_slots 2",
        r#"infill_http_responses_total{status="2xx"} 1"#,
    ];
    samples.iter().for_each(|sample| assert_says(&metrics, &format!("\n{sample}\n")));

    server.process.signal(Signal::TERM);
    let log = server.process.wait().stderr;
    let lines: Vec<Value> = log.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let failure = lines.iter().find(|line| line["message"] == "run failed").unwrap();
    assert_eq!(
        [&failure["asset"], &failure["partition"], &failure["level"]],
        ["a", "2024-01-02", "INFO"]
    );
    assert!(lines.iter().any(|line| line["action"] == "launch" && line["address"] == "127.0.0.1"));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_server_without_its_store_is_alive_but_not_ready_and_lets_nobody_in() {
    let project = Project::on_postgres(daily("a", 1, ""));
    let server = Server::start(&project, 0);
    let statuses =
        || ["/healthz", "/healthz/ready", "/api/v1/assets"].map(|path| server.get(path).status);
    assert_eq!(statuses(), [200, 200, 200]);
    project.postgres().control("stop");
    assert_eq!(statuses(), [200, 503, 503]);
    project.postgres().control("start");
    until("it is ready again", || statuses() == [200, 200, 200]);
}
