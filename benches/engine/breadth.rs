//! What it costs that a project has many keys or many assets.

use std::time::{Duration, Instant};

use crate::growth::report_against;
use crate::project::Project;
use crate::server::Server;
use crate::table::{report_durations, report_row};

const DAYS: &str = "every = 'day', start = '2024-01-01', end = '2024-01-31'";
/// The rate is taken over this long, once the worker has had as long to get going.
const MEASURED_TIME: Duration = Duration::from_secs(3);

/// An asset with this many keys, a dependant with the same keys, and one with none.
fn with_keys(count: u32) -> Project {
    let keys: Vec<String> = (0..count).map(|number| format!("k{number}")).collect();
    Project::new(&format!(
        "defaults = {{ command = 'true', partitions = {{ {DAYS}, keys = {keys:?} }} }}
        assets.a0 = {{}}
        assets.keyed.depends_on = ['a0']
        assets.total = {{ depends_on = ['a0'], partitions = {{ {DAYS} }} }}"
    ))
}

/// A chain of this many assets.
fn with_assets(count: u32) -> Project {
    let chain: String = (1..count)
        .map(|number| format!("assets.a{number}.depends_on = ['a{}']\n", number - 1))
        .collect();
    Project::new(&format!(
        "defaults = {{ command = 'true', partitions = {{ {DAYS} }} }}\nassets.a0 = {{}}\n{chain}"
    ))
}

pub fn many_keys_and_assets() {
    let cases = [
        ("50,000 keys", with_keys as fn(u32) -> Project, 50_000),
        ("5,000 assets", with_assets, 5_000),
    ];
    for (case, project, count) in cases {
        let shares =
            (0..3).map(|_| 100.0 * runs_a_second(&project(count)) / runs_a_second(&project(500)));
        report_row(
            &format!("Runs a second with {case}, of the rate with 500 (target: 80)"),
            "%",
            shares.collect(),
        );
        let project = project(count);
        project.run("mark * --as materialized");
        report_durations(&format!("Cold `status` of one asset, with {case}"), 7, || {
            project.run("status a0")
        });
    }

    let projects = [50, 5_000].map(with_assets);
    for project in &projects {
        project.run("mark * --as materialized");
        project.run("mark a10 a20 a30 -p 2024-01-10 --as stale");
    }
    report_against("The overview of 5,000 assets, with its root causes", &projects, |project| {
        let server = Server::start(project);
        server.ask("GET /", "", "200");
        server.ask("GET /", "", "200").took
    });
}

fn runs_a_second(project: &Project) -> f64 {
    project.run("launch * --concurrency 8");
    let _worker = project.worker("--slots 8");
    let last_run = || {
        std::thread::sleep(MEASURED_TIME);
        let query = "import sqlite3; print(*sqlite3.connect('.infill/store.db').execute('SELECT last_run FROM counters').fetchone())";
        let mut python = std::process::Command::new("python3");
        let printed =
            crate::programs::output_of(python.args(["-c", query]).current_dir(project.path("")));
        (printed.trim().parse::<f64>().expect("a number"), Instant::now())
    };
    let ((first, began), (last, ended)) = (last_run(), last_run());
    (last - first) / (ended - began).as_secs_f64()
}
