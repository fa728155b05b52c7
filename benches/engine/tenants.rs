//! Ten years of trading days by 5,000 keys that each have a lifetime, beside one month of the same.

use std::time::Duration;

use jiff::ToSpan;
use jiff::civil::date;

use crate::project::Project;
use crate::server::Server;
use crate::table::{report_durations, report_row, report_samples};

const TENANTS: u32 = 5000;
const ROUNDS: usize = 9;

const CONFIG: &str = "project.timezone = 'America/New_York'
[calendars.trading]
days = ['mon', 'tue', 'wed', 'thu', 'fri']
except_from = 'holidays.txt'
[defaults]
command = 'true'
[assets.prices]
partitions = { every = 'day', start = 2015-01-01, end = 2025-01-01, calendar = 'trading' }
[assets.positions]
partitions = { every = 'day', start = 2015-01-01, end = 2025-01-01, calendar = 'trading', KEYS }
depends_on = [{ asset = 'prices', offsets = [-1, 0] }]
batch = 20
[assets.close]
partitions = { every = 'month', start = 2015-01-01, end = 2025-01-01, KEYS }
depends_on = ['positions']
";
const KEYS: &str = "keys_from = { command = 'cat tenants.tsv', columns = ['key', 'start', 'end'] }";

fn project() -> Project {
    let project = Project::new(&CONFIG.replace("KEYS", KEYS));
    let mut random = fastrand::Rng::with_seed(1);
    let mut holidays = String::new();
    for (year, month) in (2015..2025).flat_map(|year| (1..=12).map(move |month| (year, month))) {
        holidays += &format!("{}\n", date(year, month, random.i8(1..=28)));
    }
    // Each tenant misses about a year at either end, which keeps the total just under the limit.
    let tenant = |number: u32| {
        let (start, end) = (
            date(2015, 1, 1) + random.i32(0..800).days(),
            date(2025, 1, 1) - random.i32(0..800).days(),
        );
        format!("tenant-{number}\t{start}\t{end}\n")
    };
    let tenants: String = (0..TENANTS).map(tenant).collect();
    for (name, text) in [("holidays.txt", holidays), ("tenants.tsv", tenants)] {
        std::fs::write(project.path(name), text).expect("the folder is writable");
    }
    project.run("keys");
    project
}

pub fn plan_and_serve() {
    let project = project();
    let milliseconds = |took: Duration| took.as_secs_f64() * 1e3;
    let round = |_| {
        ["plan * -p 2020-03 --upstream", "plan * --upstream"]
            .map(|plan| milliseconds(project.run(plan)))
    };
    let rounds: Vec<[f64; 2]> = (0..ROUNDS).map(round).collect();
    report_row(
        "`plan` of a month of 5,000 tenants",
        "ms",
        rounds.iter().map(|[month, _]| *month).collect(),
    );
    report_row("`plan` of ten years of them", "ms", rounds.iter().map(|[_, all]| *all).collect());
    report_row(
        "The same, against the month",
        "times",
        rounds.iter().map(|[month, all]| all / month).collect(),
    );

    let server = Server::start(&project);
    let status = server.ask("GET /api/v1/assets?assets=positions", "", "200").text;
    let total =
        status.split("\"total\":").nth(1).and_then(|rest| rest.split(',').next()?.parse().ok());
    report_row("Their daily partitions", "", vec![total.expect("the status has a total")]);
    for (layout, path) in
        [("a row for each key", "positions"), ("all keys together", "positions?layout=calendar")]
    {
        let page = || server.ask(&format!("GET /assets/{path}"), "", "200");
        report_durations(&format!("Their page, with {layout}"), ROUNDS, || page().took);
        report_samples("Its size, not compressed", "KB", 1, || page().text.len() as f64 / 1e3);
    }
}
