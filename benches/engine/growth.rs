//! How the time of a cold command, a server's memory and the store's size grow with the number of built partitions.

use std::process::Command;
use std::time::Duration;

use crate::programs::output_of;
use crate::project::{Project, five_minute_asset};
use crate::server::Server;
use crate::table::{report_row, report_samples};

const ROUNDS: usize = 7;
const COMMANDS: [(&str, &str); 4] = [
    ("status", "status a"),
    ("why", "why a 1920-01-02T00:00"),
    ("plan", "plan a -p 1920-01-01..1920-01-03 --all"),
    ("track", "track a -p 1920-01-02T00:00 -- true"),
];

/// Reports a data version for each partition, and fails one in 97.
const SCATTERED: &str = r#"command = '''awk '{ print "{\"partition\": \"" $0 "\", \"data_version\": \"" $0 "\", \"status\": \"" (NR % 97 ? "materialized" : "failed") "\"}" }' "$INFILL_PARTITIONS_FILE" > "$INFILL_OUTPUT"'''"#;

/// A million real runs would take a quarter of an hour. This gives each partition of a few large runs the revisions
/// that a run of its own would have left.
const AS_SINGLE_RUNS: &str = "import sqlite3
store = sqlite3.connect('.infill/store.db')
own = '2 * (window_start + 1600000000) / 300'
store.execute(f'UPDATE facts SET began = {own}, built = {own} + 1, changed = {own} + 1 WHERE built > 0')
store.execute(f'UPDATE facts SET failed = {own} + 1 WHERE failed > 0')
store.execute('UPDATE counters SET revision = 10000000')
store.execute('DELETE FROM snapshots')
store.commit()";

pub fn cold_commands_and_memory() {
    let in_batches = |count: u32| {
        let project =
            Project::new(&five_minute_asset("a", count, "batch = 10000\ncommand = 'true'"));
        project.run("run a");
        project
    };
    let one_by_one = |count: u32| {
        let project =
            Project::new(&five_minute_asset("a", count, &format!("batch = 1000\n{SCATTERED}")));
        let exit = project.command("run a --max-failures 0").status().expect("infill starts");
        assert_eq!(exit.code(), Some(1), "some partitions fail");
        output_of(
            Command::new("python3").args(["-c", AS_SINGLE_RUNS]).current_dir(project.path("")),
        );
        report_row(
            &format!("`status` of {count} with no snapshot"),
            "ms",
            vec![millis(project.run("status a"))],
        );
        project
    };
    compare("a million built one by one", [1_000, 1_000_000].map(one_by_one));
    compare("10 million built in batches", [1_000, 10_000_000].map(in_batches));

    for count in [1_000, 10_000_000] {
        let project = Project::new(&five_minute_asset("a", count, ""));
        project.run("mark a --as materialized");
        let bytes =
            std::fs::metadata(project.path(".infill/store.db")).expect("the store is there").len();
        report_row(
            &format!("The store with {count} marked at once"),
            "KB",
            vec![bytes as f64 / 1e3],
        );
    }
}

fn millis(took: Duration) -> f64 {
    took.as_secs_f64() * 1e3
}

/// The two projects take turns, so that a change in the machine's load falls on both.
pub fn report_against(
    measure: &str,
    [small, large]: &[Project; 2],
    time: impl Fn(&Project) -> Duration,
) {
    let rounds: Vec<[f64; 2]> =
        (0..ROUNDS).map(|_| [small, large].map(|project| millis(time(project)))).collect();
    report_row(measure, "ms", rounds.iter().map(|[_, large]| *large).collect());
    report_row(
        "Against the small project",
        "times",
        rounds.iter().map(|[small, large]| large / small).collect(),
    );
}

fn compare(case: &str, projects: [Project; 2]) {
    for (name, args) in COMMANDS {
        report_against(&format!("Cold `{name}` of {case}"), &projects, |project| project.run(args));
    }
    report_against(&format!("A server's first page of {case}"), &projects, |project| {
        let server = Server::start(project);
        server.ask("GET /", "", "200");
        server.started.elapsed()
    });
    report_samples(&format!("A server's memory with {case}"), "MB", 3, || {
        let server = Server::start(&projects[1]);
        server.ask("GET /", "", "200");
        server.ask("GET /assets/a", "", "200");
        server.megabytes()
    });
}
