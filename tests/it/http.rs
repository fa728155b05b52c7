//! Assets that are built by an HTTP request, against endpoints that each test scripts.

use std::collections::{HashMap, HashSet};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use rustix::process::Signal;
use serde_json::json;

use crate::servers::endpoint::{Endpoint, Response};
use crate::servers::ports::ReservedPort;
use crate::support::*;

/// The settings of work that is triggered, polled and can be cancelled.
const POLLED: &str = "url = '${API}/jobs'\npoll = '${API}/jobs/{{ reply.id }}'\ncancel = '${API}/cancel/{{ reply.id }}'\npoll_every = '20ms'";

/// A project whose asset `a` has these `http` settings, in which `${API}` is `url`.
fn project_calling(url: &str, days: u32, http: &str) -> Project {
    let mut project = Project::new(daily_without_command(
        "a",
        days,
        &format!("retry_delay = '10ms'\n[assets.a.http]\n{http}"),
    ));
    project.env.push(("API", url.to_owned()));
    project
}

#[test]
#[ignore = "needs Python"]
fn the_example_triggers_and_polls_each_partition() {
    let (mut project, port) = (Project::example("http").with_python(), ReservedPort::new());
    let _service = Process::of(project.program("python").args(["service.py", &port.to_string()]));
    until("the service listens", || port.has_listener());
    project.env.push(("EXPORTS_URL", format!("http://127.0.0.1:{port}")));
    assert_eq!(tally(&project.json("run exports")), "succeeded: 14 succeeded");
    assert_eq!(
        project.json("why exports 2024-01-03|a/b~&~c")["metadata"],
        json!({ "shop": "a/b & c" })
    );
}

#[test]
fn each_value_is_escaped_for_where_it_lands() {
    let endpoint = Endpoint::start(|_| Response::status("204 No Content"));
    let project = project_calling(
        &endpoint.url,
        1,
        "url = '${API}/run/{{ param_text }}?from={{ start }}'
        headers = { X-Text = 'is {{ param_text }}' }
        json = { text = 'is {{ param_text }}', n = '{{ param_n }}', fixed = [1.5, true] }
        [assets.a.params]
        text = ''
        n = { default = 3, type = 'integer' }",
    );
    let text = "../a?b=\"é\"&c#\r\nX-Evil: 1";
    Finished::of(project.command("run a --json --param").arg(format!("text={text}"))).json(0);
    let request = &endpoint.received("")[0];
    assert_eq!(
        request.line,
        "POST /run/..%2Fa%3Fb%3D%22%C3%A9%22%26c%23%0D%0AX-Evil%3A%201?from=2024-01-01T00%3A00%3A00%2B00%3A00"
    );
    assert_eq!(request.headers["x-text"], "is ../a?b=\"%C3%A9\"&c#%0D%0AX-Evil: 1");
    assert_eq!(
        request.json(),
        json!({ "text": format!("is {text}"), "n": 3, "fixed": [1.5, true] })
    );
    assert_says(project.failure_of("run a --all --param text=.."), "would lead to another address");
    project.edit("infill.toml", "${API}/run/", "http://");
    assert_says(project.refuses("check"), "must give its scheme and host before any template");
}

#[test]
fn a_reply_that_does_not_say_success_fails_the_run_with_its_cause() {
    let (plain, with_status) =
        ("url = '${API}'", "url = '${API}'\nstatus = '/state'\nerror = '/why'");
    let cases = [
        (plain, "401 Unauthorized", "bad token", "it answered 401 Unauthorized: bad token"),
        (plain, "302 Found\r\nLocation: /login", "", "redirects are not followed"),
        (plain, "202 Accepted", "", "add `poll`"),
        (plain, "503 Down", "", "it answered 503 Service Unavailable, on the last of 5 tries"),
        (with_status, "200 OK", "", "its reply was empty (200 OK), where JSON was expected"),
        (with_status, "200 OK", "<html>", "its reply was not JSON (200 OK: <html>)"),
        (with_status, "200 OK", "{}", "its reply has nothing at /state"),
        (with_status, "200 OK", r#"{"state": "odd"}"#, "its state is `odd`, which is unknown"),
        (
            with_status,
            "200 OK",
            r#"{"state": "FAILED", "why": "no disk"}"#,
            "the work ended FAILED: no disk",
        ),
        (POLLED, "200 OK", "", "its reply was empty"),
        (POLLED, "200 OK", r#"{"id": 7}"#, "its reply has nothing at /status"),
        (
            "url = '${API}'\npoll = {}",
            "202 Accepted\r\nLocation: http://127.0.0.1:1/",
            "",
            "no Location on the same host",
        ),
    ];
    for (http, status, body, expected) in cases {
        let endpoint = Endpoint::start(move |_| Response::with(status, body));
        assert_says(project_calling(&endpoint.url, 1, http).failure_of("run a"), expected);
    }
    let closed_port = ReservedPort::new();
    assert_says(
        project_calling(&format!("http://127.0.0.1:{closed_port}"), 1, plain).failure_of("run a"),
        "Connection refused",
    );
}

#[test]
fn a_reply_gives_each_partition_of_a_batch_its_result() {
    let results = json!({ "days": [{ "partition": "2024-01-02", "status": "failed", "error": "gap" }, { "cost": 2 }] });
    let endpoint = Endpoint::start(move |_| Response::ok(results.clone()));
    let project = project_calling(&endpoint.url, 3, "url = '${API}'\nresults = '/days'");
    assert_eq!(project.failure_of("run a --batch 3"), "gap");
    assert_eq!(
        (project.grid("a"), &project.json("backfills 1")["spend"]),
        ("#F#".to_owned(), &json!(2.0))
    );
}

#[test]
fn passing_faults_and_a_kill_between_trigger_and_record_start_no_work_twice() {
    // The first four triggers and the first four polls meet these, from the last to the first.
    let faults = || {
        vec![
            Response::HangUp,
            Response::Never,
            Response::status("503 Down"),
            Response::status("429 Slow\r\nRetry-After: 1"),
        ]
    };
    let mut faults = HashMap::from([("POST", faults()), ("GET", faults())]);
    let (jobs, is_done) = (Arc::new(Mutex::new(HashSet::new())), Arc::new(AtomicBool::new(false)));
    let (started, may_end) = (jobs.clone(), is_done.clone());
    // A trigger starts its work even when its answer is then lost.
    let endpoint = Endpoint::start(move |request| {
        started.lock().unwrap().extend(request.headers.get("idempotency-key").cloned());
        let status = if may_end.load(Ordering::SeqCst) { "done" } else { "running" };
        let (method, _path) = request.line.split_once(' ').unwrap();
        faults
            .get_mut(method)
            .unwrap()
            .pop()
            .unwrap_or(Response::ok(json!({ "id": 7, "status": status })))
    });
    // The retries are counted, so the timeout is long enough that only the silences overrun it.
    let project = project_calling(&endpoint.url, 1, &format!("{POLLED}\nrequest_timeout = '5s'"));
    let first = project.spawn("run a");
    endpoint.until_received("GET /jobs/7", 5);
    until("the log is stored", || {
        project.run("logs 1").stdout.matches("trying again").count() == 8
    });
    let log = project.run("logs 1").stdout;
    for fault in [
        "429 Too Many Requests; trying again in 1.0 s",
        "503 Service Unavailable",
        "did not answer within 5.0 s",
        "sent no whole reply",
    ] {
        assert_eq!(log.matches(fault).count(), 2, "{fault} in {log}");
    }
    first.signal(Signal::KILL);
    first.wait();
    is_done.store(true, Ordering::SeqCst);
    assert_eq!(tally(&project.json("run a")), "succeeded: 1 succeeded");
    assert_eq!((jobs.lock().unwrap().len(), endpoint.received("POST /jobs").len()), (1, 6));
    assert_eq!(column(&project.json("runs 1"), "state"), ["succeeded"]);
}

#[test]
fn a_request_that_is_still_being_served_after_a_kill_is_waited_for() {
    let mut answers =
        [Response::Never, Response::status("409 Conflict"), Response::status("200 OK")].into_iter();
    let endpoint = Endpoint::start(move |_| answers.next().unwrap());
    let project = project_calling(&endpoint.url, 1, "url = '${API}'");
    let first = project.spawn("run a");
    endpoint.until_received("POST", 1);
    first.signal(Signal::KILL);
    first.wait();
    assert_eq!(tally(&project.json("run a")), "succeeded: 1 succeeded");
    let keys: HashSet<String> = endpoint
        .until_received("POST", 3)
        .iter()
        .map(|request| request.headers["idempotency-key"].clone())
        .collect();
    assert_eq!(keys.len(), 1);
}

#[test]
fn a_cancel_and_a_timeout_reach_the_remote_work() {
    let (mut last_id, mut cancelled) = (0, 0);
    let endpoint = Endpoint::start(move |request| {
        last_id += u32::from(request.line == "POST /jobs");
        cancelled += u32::from(request.line.starts_with("POST /cancel"));
        Response::ok(
            json!({ "id": last_id, "status": if cancelled == last_id { "cancelled" } else { "running" } }),
        )
    });
    let project = project_calling(&endpoint.url, 1, POLLED);
    let running = project.spawn("run a");
    endpoint.until_received("GET /jobs/1", 1);
    project.json("cancel 1");
    assert_eq!(tally(&running.wait().json(1)), "cancelled: 1 cancelled");
    project.edit("infill.toml", "retry_delay", "timeout = '300ms'\nretry_delay");
    assert_eq!(project.failure_of("run a"), "timed out after 0.3 s");
    assert_eq!(
        endpoint.received("POST /cancel").iter().map(|request| &*request.line).collect::<Vec<_>>(),
        ["POST /cancel/1", "POST /cancel/2"]
    );
}

#[test]
fn an_endpoint_that_goes_down_pauses_the_backfill_which_finishes_after_a_resume() {
    let mut served = 0;
    let endpoint = Endpoint::start(move |_| {
        served += 1;
        Response::status(if (101..=105).contains(&served) { "503 Down" } else { "200 OK" })
    });
    let mut project = project_calling(&endpoint.url, 500, "url = '${API}'\ntries = 1");
    project.now = "2026-01-01T00:00:00Z".to_owned();
    let paused = project.exits(3, "run a --max-failures 5 --concurrency 1");
    assert_eq!(tally(&paused), "paused: 5 failed, 395 pending, 100 succeeded");
    assert_says(
        &paused["pause"]["message"],
        "5 runs failed in a row, the last with: the request failed: it answered 503",
    );
    assert_eq!(
        tally(&project.exits(1, "run --backfill 1 --concurrency 8")),
        "failed: 5 failed, 495 succeeded"
    );
    assert_eq!(tally(&project.json("run --backfill 1")), "succeeded: 500 succeeded");
}

#[test]
fn a_request_that_timed_out_is_not_retried_while_its_work_may_go_on() {
    let endpoint = Endpoint::start(|_| Response::Never);
    let project = project_calling(&endpoint.url, 1, "url = '${API}'");
    project.edit("infill.toml", "retry_delay", "timeout = '1s'\nretries = 1\nretry_delay");
    assert_says(
        project.failure_of("run a"),
        "the work may still be running, so it is not retried automatically",
    );
    assert_eq!(project.json("runs 1").as_array().unwrap().len(), 1);
}

#[test]
fn a_run_is_not_started_again_under_other_settings_by_the_worker_that_adopts_it() {
    let endpoint = Endpoint::start(|_| Response::ok(json!({ "id": 1, "status": "running" })));
    let project = project_calling(&endpoint.url, 1, POLLED);
    let first = project.spawn("worker");
    project.json("launch a");
    endpoint.until_received("GET /jobs/1", 1);
    drop(first);
    project.edit("infill.toml", "/jobs'", "/other'");
    let _second = project.spawn("worker");
    assert_says(&project.exits(1, "wait 1")["failures"], "cannot be followed");
    assert_eq!(endpoint.received("POST").len(), 1);
}

#[test]
fn a_poll_outlasts_a_52x_and_follows_a_303_on_its_own_host_alone() {
    let cases = [
        ("/result", r#"{"rows": 5}"#, None),
        ("/result", r#"{"status": "failed"}"#, Some("the work ended failed")),
        ("/result", "<html>Sign in</html>", Some("its reply was not JSON")),
        ("http://127.0.0.1:1/result", "", Some("with no Location on the same host")),
        ("/jobs/7", "", Some("redirected more than 5 times")),
    ];
    for (location, result, error) in cases {
        let mut polls = 0;
        let endpoint = Endpoint::start(move |request| match &*request.line {
            "GET /jobs/7"
                if {
                    polls += 1;
                    polls == 1
                } =>
            {
                Response::status("522 Connection timed out")
            }
            "GET /jobs/7" => Response::status(&format!("303 See Other\r\nLocation: {location}")),
            "GET /result" => Response::with("200 OK", result),
            _ => Response::ok(json!({ "id": 7 })),
        });
        let project = project_calling(&endpoint.url, 1, POLLED);
        match error {
            Some(error) => assert_says(project.failure_of("run a"), error),
            None => assert_eq!(tally(&project.json("run a")), "succeeded: 1 succeeded"),
        }
    }
}
