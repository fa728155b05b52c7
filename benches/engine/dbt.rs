//! Restates a week through six models of `examples/dbt-shop`, with infill and with dbt alone.

use std::process::Command;
use std::time::Instant;

use tempfile::TempDir;

use crate::postgres::Postgres;
use crate::programs::output_of;
use crate::project::binary;
use crate::table::report_row;

const ROUNDS: usize = 5;
const WITH_DBT: &str = "cd shop && dbt build --select stg_orders+ --exclude order_log total_revenue \
    --event-time-start 2024-05-06 --event-time-end 2024-05-13";
const WITH_INFILL: &str =
    "\"$INFILL\" run stg_orders+ --exclude order_log,total_revenue -p 2024-W19 --all";
/// Changes the staging view's code, and none of its rows.
const EDIT: &str = "echo ' and true' >> shop/models/stg_orders.sql";

pub fn beside_plain_dbt() {
    let environments = std::env::var("PYTHON_ENVIRONMENTS").expect("`make bench-dbt` installs dbt");
    let (folder, warehouse) =
        (TempDir::new().expect("a temporary folder"), Postgres::start("timezone = 'UTC'"));
    let seconds_for = |script: &str| {
        let mut shell = Command::new("sh");
        shell
            .args(["-c", &format!("PATH=\"{environments}/dbt/bin:$PATH\"; {script}")])
            .current_dir(folder.path());
        shell
            .env_remove("INFILL_STORE")
            .env("PGPORT", warehouse.address().port().to_string())
            .envs([
                ("INFILL", &*binary()),
                ("INFILL_NOW", "2024-05-13T06:00:00Z"),
                ("EXAMPLE", concat!(env!("CARGO_MANIFEST_DIR"), "/examples/dbt-shop")),
                ("DO_NOT_TRACK", "1"),
                ("PGHOST", "127.0.0.1"),
                ("PGUSER", "infill"),
                ("PGDATABASE", "postgres"),
            ]);
        let started = Instant::now();
        output_of(&mut shell);
        started.elapsed().as_secs_f64()
    };
    seconds_for(
        "cp -R \"$EXAMPLE\"/. . && sh set-up.sh && \"$INFILL\" init --dbt shop && \"$INFILL\" scan",
    );

    for (case, preparation) in [("with no edit", "true"), ("just after an edit", EDIT)] {
        let round = |_| {
            seconds_for(preparation);
            (seconds_for(WITH_INFILL), seconds_for(WITH_DBT))
        };
        let (ours, theirs): (Vec<f64>, Vec<f64>) = (0..ROUNDS).map(round).unzip();
        let shares = ours.iter().zip(&theirs).map(|(ours, theirs)| 100.0 * ours / theirs).collect();
        report_row(&format!("A week through six models, {case}"), "s", ours);
        report_row("dbt alone", "s", theirs);
        report_row("As a share of dbt alone (target: 130)", "%", shares);
    }
}
