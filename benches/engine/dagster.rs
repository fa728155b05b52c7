//! Measures infill and Dagster on the same tasks. `benches/dagster/measure.py` does Dagster's half.

use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value;

use crate::project::{Background, Project, five_minute_asset, until};
use crate::server::{Answer, Server};
use crate::table::{report_durations, report_row, report_samples};

pub fn beside_dagster() {
    let python = std::env::var("DAGSTER_PYTHON").expect("`make bench` installs Dagster");
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/dagster/measure.py");
    let output =
        Command::new(python).arg(script).stderr(Stdio::inherit()).output().expect("Python starts");
    let dagster: Value = serde_json::from_slice(&output.stdout).expect("it prints its figures");
    launch_latency(&dagster);
    status_of_a_large_asset(&dagster);
    start_and_idle_cost(&dagster);
}

/// Prints three rows: infill's milliseconds, Dagster's, and how many times quicker infill is.
fn compare(measure: &str, ours: Vec<Duration>, theirs: &Value, target: u32) {
    let ours: Vec<f64> = ours.iter().map(|took| took.as_secs_f64() * 1e3).collect();
    let theirs: Vec<f64> = serde_json::from_value(theirs.clone()).expect("a list of numbers");
    report_row(measure, "ms", ours.clone());
    let their_median = report_row("Dagster", "ms", theirs);
    report_row(
        &format!("Times quicker (target: {target})"),
        "×",
        ours.iter().map(|ours| their_median / ours).collect(),
    );
}

fn launch_latency(dagster: &Value) {
    let project = Project::new(&five_minute_asset("a", 1, "command = ': > started'"));
    let server = Server::start(&project);
    let launch = |_| {
        // The pause lets the last run end, so that each launch finds the server at rest.
        std::thread::sleep(Duration::from_millis(200));
        std::fs::remove_file(project.path("started")).ok();
        let started = Instant::now();
        let _answer = server.send("POST /api/v1/backfills", r#"{"assets": ["a"], "all": true}"#);
        until(|| project.path("started").exists());
        started.elapsed()
    };
    compare(
        "Launch to first process, by the API",
        (0..15).map(launch).collect(),
        &dagster["launch_ms"],
        100,
    );
}

/// The asset has ten years of hours. Every 50th has failed, and one day of each month is stale.
fn status_of_a_large_asset(dagster: &Value) {
    let hours = "partitions = { every = 'hour', start = '2015', end = '2024-12-29' }";
    let fail_some = r#"awk 'NR % 50 == 0 { print "{\"partition\": \"" $0 "\", \"status\": \"failed\"}" }' "$INFILL_PARTITIONS_FILE" > "$INFILL_OUTPUT""#;
    let project = Project::new(&format!(
        "[defaults]\n{hours}\n[assets.raw]\n[assets.big]\ndepends_on = ['raw']\nbatch = 1000\ncommand = '''{fail_some}'''"
    ));
    project.run("mark raw --as materialized");
    project.command("run big --max-failures 0").status().expect("infill starts");
    let days: Vec<String> = (2015..2025)
        .flat_map(|year| (1..=12).map(move |month| format!("{year}-{month:02}-05")))
        .collect();
    project.run(&format!("mark raw -p {} --as materialized", days.join(",")));
    let server = Server::start(&project);
    let ask = |_| {
        let Answer { text: answer, took } =
            server.ask("GET /api/v1/assets?assets=big&strips=true", "", "200");
        assert!(
            answer.contains(r#""total":87600"#)
                && !answer.contains(r#""stale":0"#)
                && !answer.contains(r#""failed":0"#)
        );
        took
    };
    compare(
        "Status of 87,600 partitions, staleness included",
        (0..16).map(ask).skip(1).collect(),
        &dagster["status_ms"],
        50,
    );
    report_durations("Their whole page", 15, || server.ask("GET /assets/big", "", "200").took);
}

fn start_and_idle_cost(dagster: &Value) {
    let project = Project::new("");
    std::fs::remove_file(project.path("infill.toml")).expect("it was just written");
    // The demo prints its address once it has built its data, which is all that is wanted of it.
    let mut demo = Background::start(project.command("demo . --listen 0").stdout(Stdio::piped()));
    std::io::Read::read_exact(demo.child.stdout.as_mut().expect("it is piped"), &mut [0])
        .expect("the demo is built");
    drop(demo);

    let start = |_| {
        let server = Server::start(&project);
        server.ask("GET /", "", "200");
        server.started.elapsed()
    };
    compare(
        "Start to first page, with the demo",
        (0..9).map(start).collect(),
        &dagster["start_ms"],
        10,
    );
    let server = Server::start(&project);
    server.ask("GET /", "", "200");
    let (mut memory, idle_time) = (Vec::new(), Duration::from_secs(3));
    report_samples("Processor time while idle, of one core", "%", 5, || {
        let before = server.processor_time();
        std::thread::sleep(idle_time);
        memory.push(server.megabytes());
        100.0 * server.processor_time().saturating_sub(before).as_secs_f64()
            / idle_time.as_secs_f64()
    });
    report_row("Memory while idle (target: 25)", "MB", memory);
    report_row(
        "Dagster",
        "MB",
        serde_json::from_value(dagster["memory_mb"].clone()).expect("a list of numbers"),
    );
}
