//! The REST API, and the command line when it works through that API with `--server`.

#![cfg(feature = "ssr")]

use serde_json::{Value, json};

use crate::servers::ports::ReservedPort;
use crate::servers::python_programs;
use crate::support::*;

/// Three days of `a`, which has two keys and a parameter, and of `b`, which reads `a`.
fn two_assets() -> Project {
    let keyed = daily("a", 3, "params.mode = 'x'").replace("every", "keys = ['x', 'y'], every");
    Project::new(keyed + &daily("b", 3, "depends_on = ['a']"))
}

#[test]
fn a_backfill_is_previewed_launched_once_and_steered() {
    let project = two_assets();
    let server = Server::start(&project, 0);
    let mut request = json!({ "assets": ["a"], "partitions": "2024-01-02..", "budget": 50, "params": { "mode": 7 } });
    let plan = server.post("/api/v1/plans", request.clone()).json(200);
    assert_eq!(plan, project.json("plan a -p 2024-01-02.. --budget 50 --param mode=7"));

    request["expect"] = json!("outdated");
    assert_eq!(server.post("/api/v1/backfills", request.clone()).json(409)["plan"], plan);
    request["expect"] = Value::Null;
    let launch = |request: &Value| {
        server.ask("POST /api/v1/backfills", &["Idempotency-Key: k"], &request.to_string())
    };
    let answers: Vec<_> = std::thread::scope(|scope| {
        [(); 4]
            .map(|()| scope.spawn(|| launch(&request)))
            .map(|thread| thread.join().unwrap())
            .into()
    });
    assert!(
        answers.iter().all(|answer| answer.json(201)["id"] == 1
            && answer.header("location") == "/api/v1/backfills/1")
    );
    assert_says(
        launch(&json!({ "assets": ["b"] })).problem(409),
        "launched backfill 1 with another request",
    );

    let steps =
        [("pause", "paused"), ("resume", "running"), ("cancel", "cancelled"), ("retry", "running")];
    for (verb, state) in steps {
        assert_eq!(
            server.ask(&format!("POST /api/v1/backfills/1/{verb}"), &[], "").json(200)["state"],
            state
        );
    }
    server.post("/api/v1/backfills/1/set", json!({ "budget": "none" })).json(200);
    assert_eq!(project.work(1), "succeeded: 4 succeeded");
    assert_eq!(launch(&request).json(201)["state"], "succeeded");
    assert_eq!(server.post("/api/v1/backfills", request).json(200)["id"], Value::Null);
}

#[test]
fn a_bad_request_is_a_problem_that_names_its_cause_and_stores_nothing() {
    let project = two_assets();
    let server = Server::start(&project, 0);
    let cases = [
        (
            "POST /api/v1/backfills",
            r#"{"assets": ["a"], "partition": "2024-01-01"}"#,
            400,
            "did you mean `partitions`?",
        ),
        (
            "POST /api/v1/backfills",
            r#"{"assets": ["a"], "concurrency": "many"}"#,
            400,
            "`concurrency`: invalid type",
        ),
        ("POST /api/v1/backfills", "assets=a", 400, "not a JSON object"),
        ("POST /api/v1/backfills", "", 400, "no asset is chosen"),
        (
            "POST /api/v1/backfills?all=true",
            r#"{"assets": ["a"]}"#,
            400,
            "`all` is not a parameter",
        ),
        ("POST /api/v1/backfills", r#"{"assets": ["aa"]}"#, 404, "did you mean `a`?"),
        ("POST /api/v1/materializations", r#"{"asset": "a"}"#, 400, "`partitions` is missing"),
        ("GET /api/v1/backfills?limit=0", "", 400, "`limit`: it must be from 1 to 10000"),
        ("GET /api/v1/backfills/7", "", 404, "there is no backfill 7"),
        ("GET /api/v1/assets/%FF", "", 400, "UTF-8"),
        ("GET /api/v1/nothing", "", 404, "no such endpoint"),
        ("DELETE /api/v1/backfills", "", 405, "another method"),
    ];
    for (request, body, status, expected) in cases {
        assert_says(server.ask(request, &[], body).problem(status), expected);
    }
    assert_eq!(project.json("activity"), json!([]));
}

#[test]
fn following_each_lists_links_gives_what_the_command_line_prints() {
    let project = two_assets();
    project.set("fail-a-2024-01-02|x");
    project.exits(1, "run *");
    project.json("launch a");
    let server = Server::start(&project, 0);
    let lists = [
        ("assets?", "status"),
        ("assets/a/partitions?", "partitions a"),
        (
            "assets/a/partitions?only=materialized&partitions=2024-01-02..&",
            "partitions a --only materialized -p 2024-01-02..",
        ),
        ("backfills?", "backfills"),
        ("backfills/1/runs?", "runs 1"),
        ("events?", "activity"),
    ];
    for (path, args) in lists {
        let (mut next, mut items) = (Some(format!("/api/v1/{path}limit=1")), Vec::new());
        while let Some(page) = next.map(|path| server.get(&path)) {
            items.extend(page.json(200).as_array().unwrap().clone());
            next = page.header("link").split(['<', '>']).nth(1).map(str::to_owned);
        }
        assert!(items.len() > 1);
        assert_eq!(json!(items), project.json(args), "{path}");
    }
    assert_eq!(server.get("/api/v1/lineage").json(200)[0]["downstream"], json!(["b"]));
}

#[test]
fn an_outside_job_reports_a_build_and_only_new_data_makes_dependants_stale() {
    let project =
        Project::new(daily_without_command("raw", 2, "") + &daily("b", 2, "depends_on = ['raw']"));
    let server = Server::start(&project, 0);
    let report = |day: &str, version: &str| {
        let built = json!({ "asset": "raw", "partitions": day, "data_version": version, "metadata": { "rows": 24 } });
        server.post("/api/v1/materializations", built).json(200)["leaves_stale"].clone()
    };
    report("2024-01", "v1");
    project.json("run b");
    assert_eq!([report("2024-01-01", "v1"), report("2024-01-02", "v2")], [0, 1]);
    assert_eq!(project.grid("b"), "#u");
    let why = project.json("why raw 2024-01-02");
    assert_eq!(
        [&why["metadata"], &why["history"][0]["data_version"]],
        [&json!({ "rows": 24 }), &json!("v2")]
    );
}

#[test]
fn the_command_line_gives_the_same_answers_through_a_server() {
    let project = two_assets();
    // This makes each log too long for one reply of the API.
    project.edit("job.sh", "is_set()", "seq 100000\nis_set()");
    project.set("fail-b-2024-01-03");
    let (operator, viewer) = (project.token("ada", "operator"), project.token("bo", "viewer"));
    let server = Server::start(&project, 2);
    let mut laptop = Project::empty();
    let remotely = |args: &str| format!("{args} --server http://{}", server.address);
    assert_says(laptop.refuses(&remotely("status")), "INFILL_TOKEN");
    laptop.env.push(("INFILL_TOKEN", viewer));
    assert_says(laptop.refuses(&remotely("launch a")), "bo is a viewer");
    laptop.env.push(("INFILL_TOKEN", operator));

    assert_eq!(tally(&laptop.exits(1, &remotely("run a+"))), "failed: 1 failed, 8 succeeded");
    for args in [
        "status",
        "partitions a -p |y",
        "why b 2024-01-03",
        "plan b",
        "backfills",
        "backfills 1",
        "runs 1",
        "logs 1",
        "keys",
        "activity",
    ] {
        for args in [args.to_owned(), format!("{args} --json")] {
            let (there, here) = (laptop.run(&remotely(&args)), project.run(&args));
            assert_eq!((there.code, there.stdout), (0, here.stdout), "{args}: {}", there.stderr);
        }
    }
    assert!(laptop.run(&remotely("logs 1")).stdout.ends_with("99999\n100000\n"));
    project.unset("fail-b-2024-01-03");
    assert_eq!(tally(&laptop.json(&remotely("run --backfill 1"))), "succeeded: 9 succeeded");
    assert_eq!(laptop.json(&remotely("mark a -p 2024-01-01 --as stale"))["leaves_stale"], 1);
    assert_says(laptop.run(&remotely("launch a --expect outdated")).stderr, "the plan has changed");
    let cut = "partitions a -p 2000..2100";
    assert_says(project.run(cut).stderr, "warning: ");
    assert_eq!(laptop.run(&remotely(cut)).stderr, project.run(cut).stderr);
    assert_says(laptop.refuses(&remotely("worker")), "--server");
    assert!(!laptop.path(".infill").exists());
}

#[test]
fn the_command_line_names_a_server_that_it_cannot_reach() {
    let closed_port = ReservedPort::new();
    let mut laptop = Project::empty();
    laptop.env.push(("INFILL_TOKEN", "infill_unused".to_owned()));
    let finished = laptop.run(&format!("status --server http://{}", closed_port.address()));
    assert_eq!(finished.code, 4);
    assert_says(finished.stderr, "cannot connect to http://127.0.0.1:");
}

#[test]
#[ignore = "needs schemathesis"]
fn schemathesis_finds_no_server_error_and_no_mismatch() {
    let project = two_assets();
    project.set("fail-a-2024-01-02|x");
    project.exits(1, "run *");
    project.write("schemathesis.toml", include_str!("../data/schemathesis.toml"));
    let token = format!("Authorization: Bearer {}", project.token("ada", "operator"));
    let server = Server::start(&project, 1);
    let examples = std::env::var("INFILL_TEST_SEEDS").unwrap_or("10".to_owned());
    let mut command =
        project.program(python_programs("schemathesis").join("schemathesis").to_str().unwrap());
    command.args([
        "run",
        &format!("http://{}/api/openapi.json", server.address),
        "--header",
        &token,
    ]);
    // By default it fails when an answer or the making of examples is slow, as on a busy machine.
    let patience = HANG_LIMIT.as_secs().to_string();
    command.args(["--request-timeout", &patience, "--suppress-health-check", "too_slow"]);
    let output = command.args(["--seed", "1", "--max-examples", &examples]).output().unwrap();
    println!("{}", String::from_utf8_lossy(&output.stdout));
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    assert!(!server.process.stderr().contains("panicked"));
}
