//! Input that is too large is refused or cut short before it can use up the memory.
//! `make bench-server` times the same refusals.

use crate::support::oversized::{Oversized, WITH_MEMORY_CAP, configurations};
use crate::support::*;

/// Starts infill with too little memory to take in an oversized input whole.
fn spawn_with_memory_cap(project: &Project, args: &str) -> Process {
    Process::of(project.program("sh").args(WITH_MEMORY_CAP).arg(BINARY).args(args.split(' ')))
}

#[test]
fn a_configuration_past_a_limit_is_refused_by_name() {
    for Oversized { description, config, refusal } in configurations() {
        let finished = spawn_with_memory_cap(&Project::on_sqlite(config), "keys --refresh").wait();
        assert!(
            [2, 4].contains(&finished.code) && finished.stderr.contains(refusal),
            "{description}: {}",
            finished.stderr
        );
    }
}

#[test]
fn a_project_right_at_the_limits_opens() {
    let keys: String = (0..100_000).map(|key| format!("{key},")).collect();
    let assets: String = (0..10_000).map(|asset| format!("[assets.a{asset}]\n")).collect();
    let project = Project::on_sqlite(format!("defaults.partitions.keys = [{keys}]\n{assets}"));
    assert_eq!(
        spawn_with_memory_cap(&project, "status a7 --json").wait().json(0)[0]["total"],
        100_000
    );
}

#[test]
fn more_output_than_memory_keeps_its_head_and_tail() {
    let project = Project::on_sqlite(
        "assets.a.command = 'echo head; head -c 600000000 /dev/zero; echo tail'",
    );
    spawn_with_memory_cap(&project, "run a --json").wait().json(0);
    let log = project.run("logs 1").stdout;
    assert!(log.len() <= 10_000_000 && log.starts_with("head\n") && log.ends_with("tail\n"));
}

#[cfg(feature = "ssr")]
#[test]
fn large_and_stalled_requests_leave_the_server_answering() {
    let project = Project::on_sqlite(daily("a", 1, ""));
    let server = Server::of(spawn_with_memory_cap(&project, "serve --listen 127.0.0.1:0 --json"));
    let too_large = server.ask("POST /api/v1/plans", &[], &" ".repeat(1_000_001));
    assert_eq!(too_large.problem(413), "The limit is 1 MB per request.");
    assert_eq!(server.ask("POST /api/v1/plans", &["Content-Length: 99000000000"], "").status, 413);

    let stalled: Vec<_> = (0..200)
        .map(|_| server.send("POST /api/v1/plans", &["Content-Length: 1000000"], "{"))
        .collect();
    assert_eq!([server.get("/healthz").status, server.get("/").status], [200, 200]);
    drop(stalled);
    server.post("/api/v1/plans", serde_json::json!({ "assets": ["a"] })).json(200);
}
