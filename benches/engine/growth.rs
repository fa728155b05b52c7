//! How a server's memory and the time of `status` grow with the number of built partitions.

use std::time::Duration;

use crate::project::{Project, five_minute_asset};
use crate::server::Server;
use crate::table::{report_row, report_samples};

const SIZES: [(&str, u32); 3] =
    [("100,000", 100_000), ("1,000,000", 1_000_000), ("10,000,000", 10_000_000)];

/// The times of `status` in one project, in milliseconds.
#[derive(Default)]
struct StatusTimes {
    of_the_large_asset: Vec<f64>,
    of_another_asset: Vec<f64>,
}

pub fn memory_and_status() {
    with_distinct_data_versions();
    with_growing_sizes();
}

/// No two neighbouring partitions are alike, so none of them can share an entry in memory.
fn with_distinct_data_versions() {
    let versions = r#"awk '{ print "{\"partition\": \"" $0 "\", \"data_version\": \"" $0 "\"}" }' "$INFILL_PARTITIONS_FILE" > "$INFILL_OUTPUT""#;
    let project = Project::new(&five_minute_asset(
        "a",
        1_000_000,
        &format!("batch = 1000\ncommand = '''{versions}'''"),
    ));
    project.run("run a");
    report_samples(
        "Memory with a million built, each with its own data version (target: under 200)",
        "MB",
        3,
        || megabytes_after_first_page(&project),
    );
}

fn with_growing_sizes() {
    let projects = SIZES.map(|(_, count)| {
        let large = five_minute_asset("a", count, "batch = 1000\ncommand = 'true'");
        let project = Project::new(&(large + &five_minute_asset("other", 1000, "")));
        project.run("run a");
        project
    });
    // The sizes take turns, so that a change in the machine's load falls on all of them.
    let mut times = SIZES.map(|_| StatusTimes::default());
    let millis = |took: Duration| took.as_secs_f64() * 1e3;
    for _ in 0..5 {
        for (project, times) in projects.iter().zip(&mut times) {
            times.of_the_large_asset.push(millis(project.run("status a")));
            times.of_another_asset.push(millis(project.run("status other")));
        }
    }
    for (((size, _), project), times) in SIZES.iter().zip(&projects).zip(times) {
        let measure = format!("`status` of {size} built in batches of 1,000");
        report_row(&measure, "ms", times.of_the_large_asset);
        report_row("`status` of another asset beside them", "ms", times.of_another_asset);
        report_samples("A server's memory with them", "MB", 1, || {
            megabytes_after_first_page(project)
        });
    }
}

/// A server reads an asset's facts only when it first needs them, which the asset's page makes it do.
fn megabytes_after_first_page(project: &Project) -> f64 {
    let server = Server::start(project);
    server.ask("GET /assets/a", "", "200");
    server.megabytes()
}
