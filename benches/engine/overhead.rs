//! `make bench`: what orchestration costs, beside the bare machine and beside Dagster.

use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value;

use crate::harness::*;
use crate::server::Server;

const NO_OPS: u32 = 10_000;

/// `count` five-minute partitions.
fn asset(name: &str, count: u32, rest: &str) -> String {
    let end = jiff::civil::date(1920, 1, 1).at(0, 0, 0, 0)
        + jiff::Span::new().minutes(i64::from(count) * 5);
    format!(
        "[assets.{name}]\npartitions = {{ every = '5m', start = '1920', end = '{end}' }}\n{rest}\n"
    )
}

fn no_ops(count: u32) -> String {
    asset("a", count, "command = 'true'")
}

fn xargs_rate() -> f64 {
    let started = Instant::now();
    let script = format!("seq {NO_OPS} | xargs -P8 -n1 sh -c true");
    assert!(Command::new("sh").args(["-c", &script]).status().is_ok_and(|it| it.success()));
    f64::from(NO_OPS) / started.elapsed().as_secs_f64()
}

/// The kinds take turns, so that a change in the machine's load falls on all of them.
pub fn throughput() {
    let rate =
        |project: Project| f64::from(NO_OPS) / project.run("run a --concurrency 8").as_secs_f64();
    let many_open = || {
        let project = Project::new(
            &(0..100)
                .map(|it| asset(&format!("a{it}"), NO_OPS / 100, "command = 'true'"))
                .collect::<String>(),
        );
        (0..100).for_each(|it| _ = project.run(&format!("launch a{it}")));
        f64::from(NO_OPS) / project.run("worker --slots 8 --until-idle").as_secs_f64()
    };
    let round = |_| {
        [
            xargs_rate(),
            rate(Project::new(&no_ops(NO_OPS))),
            many_open(),
            rate(Project::on_postgres(&no_ops(NO_OPS))),
        ]
    };
    let rounds: Vec<[f64; 4]> = (0..3).map(round).collect();
    let column = |index: usize| rounds.iter().map(|round| round[index]).collect::<Vec<f64>>();
    let share = |index: usize, of: usize| {
        rounds.iter().map(|round| 100.0 * round[index] / round[of]).collect()
    };
    row("`xargs -P8 -n1 sh -c true`", "a second", column(0));
    row("No-op commands, 8 at once, on SQLite", "a second", column(1));
    row("The same, of xargs' rate (target: 50 or more)", "%", share(1, 0));
    row("On PostgreSQL, of xargs' rate (target: 25 or more)", "%", share(3, 0));
    row("With 100 backfills open, of the rate with one (target: 80 or more)", "%", share(2, 1));

    let short = || rate(Project::new(&no_ops(NO_OPS)));
    let (before, long) = (short(), Project::new(&no_ops(10 * NO_OPS)));
    let long = f64::from(10 * NO_OPS) / long.run("run a --concurrency 8").as_secs_f64();
    row(
        "Over 100,000 runs, of the rate over 10,000 before and after (target: 80 or more)",
        "%",
        [before, short(), short()].map(|short| 100.0 * long / short).into(),
    );
}

pub fn beside_dagster() {
    let python = std::env::var("DAGSTER_PYTHON").expect("`make bench` installs Dagster");
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/dagster/measure.py");
    let output =
        Command::new(python).arg(script).stderr(Stdio::inherit()).output().expect("Python starts");
    let dagster: Value = serde_json::from_slice(&output.stdout).expect("it prints its figures");
    latency(&dagster);
    status(&dagster);
    idle(&dagster);
}

/// Three rows: infill's milliseconds, Dagster's, and how many times quicker infill is.
fn compare(measure: &str, ours: Vec<Duration>, theirs: &Value, target: u32) {
    let ours: Vec<f64> = ours.iter().map(|it| it.as_secs_f64() * 1e3).collect();
    let theirs: Vec<f64> = serde_json::from_value(theirs.clone()).expect("a list of numbers");
    row(measure, "ms", ours.clone());
    let usual = row("Dagster", "ms", theirs);
    row(
        &format!("Times quicker (target: {target})"),
        "×",
        ours.iter().map(|ours| usual / ours).collect(),
    );
}

fn latency(dagster: &Value) {
    let project = Project::new(&asset("a", 1, "command = ': > started'"));
    let server = Server::start(&project);
    let launch = |_| {
        // Each launch finds the server at rest.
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

/// Ten years of hours with every 50th failed, and a stale stretch in every month.
fn status(dagster: &Value) {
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
        let (answer, took) = server.ask("GET /api/v1/assets?assets=big&strips=true", "", "200");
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
    report("Their whole page", 15, || server.ask("GET /assets/big", "", "200").1);
}

fn idle(dagster: &Value) {
    let project = Project::new("");
    std::fs::remove_file(project.path("infill.toml")).expect("it was just written");
    let mut demo = Worker(
        project.command("demo . --listen 0").stdout(Stdio::piped()).spawn().expect("infill starts"),
    );
    std::io::Read::read_exact(demo.0.stdout.as_mut().expect("it is piped"), &mut [0])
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
    let (mut memory, rest) = (Vec::new(), Duration::from_secs(3));
    report_values("Processor time while idle, of one core", "%", 5, || {
        let before = server.processor_time();
        std::thread::sleep(rest);
        memory.push(server.megabytes());
        100.0 * server.processor_time().saturating_sub(before).as_secs_f64() / rest.as_secs_f64()
    });
    row("Memory while idle (target: under 40)", "MB", memory);
    row(
        "Dagster",
        "MB",
        serde_json::from_value(dagster["memory_mb"].clone()).expect("a list of numbers"),
    );
}

pub fn growth() {
    let first_page = |project: &Project| {
        let server = Server::start(project);
        server.ask("GET /assets/a", "", "200");
        server.megabytes()
    };
    // No two neighbours are alike, so none of them share an entry in memory.
    let versions = r#"awk '{ print "{\"partition\": \"" $0 "\", \"data_version\": \"" $0 "\"}" }' "$INFILL_PARTITIONS_FILE" > "$INFILL_OUTPUT""#;
    let project =
        Project::new(&asset("a", 1_000_000, &format!("batch = 1000\ncommand = '''{versions}'''")));
    project.run("run a");
    report_values(
        "Memory with a million built, each with its own data version (target: under 200)",
        "MB",
        3,
        || first_page(&project),
    );

    let sizes = [("100,000", 100_000), ("1,000,000", 1_000_000), ("10,000,000", 10_000_000)];
    let projects = sizes.map(|(_, count)| {
        let assets =
            asset("a", count, "batch = 1000\ncommand = 'true'") + &asset("other", 1000, "");
        let project = Project::new(&assets);
        project.run("run a");
        project
    });
    // The sizes take turns, as the kinds of run do.
    let round = |_| projects.each_ref().map(|it| [it.run("status a"), it.run("status other")]);
    let rounds: Vec<_> = (0..5).map(round).collect();
    for (size, (name, _)) in sizes.iter().enumerate() {
        let millis =
            |which: usize| rounds.iter().map(|it| it[size][which].as_secs_f64() * 1e3).collect();
        row(&format!("`status` of {name} built in batches of 1,000"), "ms", millis(0));
        row("`status` of another asset beside them", "ms", millis(1));
        report_values("A server's memory with them", "MB", 1, || first_page(&projects[size]));
    }
}
