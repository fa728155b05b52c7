//! Assets that are built by a file of SQL, and scans by a query, on real SQLite and PostgreSQL.

use rustix::process::Signal;
use serde_json::json;

use crate::servers::ports::ReservedPort;
use crate::servers::postgres::Postgres;
use crate::servers::programs::output_of;
use crate::support::*;

/// `examples/sql`, with an asset `any` that runs whatever a test puts in `any.sql`. `database` is a
/// URL, or empty for the example's own SQLite file.
fn example_on(database: &str) -> Project {
    let mut project = Project::example("sql");
    project.env.push(("WAREHOUSE", database.to_owned()));
    project.write("any.sql", "SELECT 1");
    let any = "[assets.any]\nsql = 'any.sql'\nparams.text = ''\n";
    project.write("infill.toml", project.read("infill.toml") + any);
    project
}

/// Builds the example, and checks that values are bound and that a failed file changes nothing.
/// It leaves four rows in `daily_sales`.
fn assert_builds_binds_and_rolls_back(project: &Project) {
    assert_eq!(tally(&project.json("run tables+ --param smallest=6")), "succeeded: 7 succeeded");
    project.json("scan");
    let again = "run daily_sales -p 2024-01-01|north --all";
    project.json(again);
    let metadata = json!({ "rows_affected": 2, "rows_deleted": 1, "rows_inserted": 1 });
    assert_eq!(project.json("why daily_sales 2024-01-01|north")["metadata"], metadata);

    // Each of these deletes a row only if the totals are right.
    project.write("any.sql", "DELETE FROM daily_sales WHERE total = 25 AND shop = 'north';\nDELETE FROM daily_sales WHERE total = 30 AND shop = :param_text;");
    project.json("run any --param text=x'~OR~1=1;--");
    assert_eq!(project.json("why any")["metadata"]["rows_deleted"], 1);
    project.json("run any --all --param text=o'hare");
    project.json("scan");
    assert_eq!(project.grid("daily_sales"), ".####.");

    project.write("any.sql", "DELETE FROM daily_sales;\n\nSELECT * FROM absent;");
    let error = project.failure_of("run any");
    assert!(error.starts_with("any.sql:3: ") && error.contains("absent"), "{error}");
    assert_eq!(project.json("scan")["assets"][0]["found"], 4);
}

/// `endless` is a statement that never returns. It follows one that deletes every row.
fn assert_cancel_and_timeout_roll_back(project: &Project, endless: &str) {
    project.write("any.sql", format!("DELETE FROM daily_sales;\n{endless}"));
    let running = project.spawn("run any");
    until("the first statement is done", || {
        let backfill = &project.json("backfills --limit 1")[0];
        let run = &project.json(&format!("runs {}", backfill["id"]))[0];
        backfill["state"] == "running"
            && !run.is_null()
            && project.run(&format!("logs {}", run["id"])).stdout.contains("DELETE, 4 rows")
    });
    project.json(&format!("cancel {}", project.json("backfills")[0]["id"]));
    assert_eq!(tally(&running.wait().json(1)), "cancelled: 1 cancelled");
    project.edit("infill.toml", "sql = 'any.sql'", "sql = 'any.sql'\ntimeout = '500ms'");
    assert_eq!(project.failure_of("run any"), "timed out after 0.5 s");
    assert_eq!(project.json("scan")["assets"][0]["found"], 4);
}

#[test]
fn on_sqlite_a_file_is_one_transaction_with_bound_values() {
    let project = example_on("");
    assert_builds_binds_and_rolls_back(&project);
    assert_cancel_and_timeout_roll_back(
        &project,
        "WITH RECURSIVE n AS (SELECT 1 UNION ALL SELECT 1 FROM n) SELECT count(*) FROM n",
    );
}

#[test]
#[ignore = "needs PostgreSQL"]
fn on_postgresql_a_file_is_one_transaction_with_bound_values() {
    let server = Postgres::start("fsync = off");
    let project = example_on(&server.url());
    assert_builds_binds_and_rolls_back(&project);
    assert_cancel_and_timeout_roll_back(&project, "SELECT pg_sleep(600)");
    let sleepers =
        || server.query("SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep'");
    assert_eq!(sleepers(), "0");

    project.edit("infill.toml", "timeout = '500ms'", "");
    let worker = project.spawn("run any");
    until("the query runs", || sleepers() == "1");
    worker.signal(Signal::KILL);
    until("the server ends it", || sleepers() == "0");
    assert_eq!(server.query("SELECT count(*) FROM daily_sales"), "4");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_window_is_bound_as_instants_and_a_query_finds_them_again() {
    let server = Postgres::start("fsync = off");
    server.query("CREATE TABLE hours (start timestamptz, length interval)");
    let project = Project::new(format!(
        "[assets.hours]
        partitions = {{ every = 'hour', start = '2023-11-05', end = '2023-11-05T03:00', timezone = 'America/New_York' }}
        database = '{}'
        sql = 'hours.sql'
        scan.query = 'SELECT start FROM hours'",
        server.url()
    ));
    project.write("hours.sql", "INSERT INTO hours VALUES (:start, :end - :start_utc)");
    project.json("run hours");
    assert_eq!(
        server.query("SELECT count(DISTINCT start), min(length), max(length) FROM hours"),
        "4|01:00:00|01:00:00"
    );
    server.query("DELETE FROM hours WHERE start = '2023-11-05 01:00-05'");
    project.json("scan");
    assert_eq!(project.grid("hours"), "##.#");
    project.edit("infill.toml", "SELECT start FROM hours", "DELETE FROM hours RETURNING start");
    assert_says(project.run("scan").stderr, "read-only transaction");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_refused_connection_or_a_wrong_password_is_named_without_the_password() {
    let server = Postgres::start("");
    server.query("ALTER USER infill PASSWORD 'right'");
    std::fs::write(server.path("pg_hba.conf"), "host all all 127.0.0.1/32 scram-sha-256").unwrap();
    server.control("restart");
    let closed_port = ReservedPort::new();
    let cases = [
        (server.url().replace("infill@", "infill:mistaken@"), "password authentication failed"),
        (format!("postgres://infill:mistaken@127.0.0.1:{closed_port}/x"), "Connection refused"),
    ];
    for (url, expected) in cases {
        let project = example_on(&url);
        assert_says(project.failure_of("run any"), expected);
        assert!(!project.stored().contains("mistaken"));
    }
}

#[test]
#[ignore = "needs DuckDB"]
fn another_warehouse_is_reached_through_a_command() {
    let project = Project::example("duckdb").with_python();
    project.json("run daily_rain -p 2013-06");
    let sum = "$1 ~ /^2013-06-08/ { sum += $5 } END { print sum }";
    let expected = output_of(project.program("awk").args(["-F,", sum, "../weather/readings.csv"]));
    assert_eq!(
        project.json("why daily_rain 2013-06-08")["metadata"]["inches"].to_string(),
        expected
    );
}

#[test]
fn deleting_a_day_in_sqlite_leaves_the_rows_that_refer_to_it() {
    let project =
        Project::new(daily_without_command("a", 1, "sql = 'a.sql'\ndatabase = 'shop.db'"));
    project.write(
        "a.sql",
        "CREATE TABLE days (day TEXT PRIMARY KEY);
         CREATE TABLE notes (day TEXT REFERENCES days ON DELETE CASCADE);
         INSERT INTO days VALUES (:start_date);
         INSERT INTO notes VALUES (:start_date);
         DELETE FROM days WHERE day = :start_date;
         UPDATE notes SET day = day",
    );
    project.json("run a");
    assert_eq!(project.json("why a 2024-01-01")["metadata"]["rows_updated"], 1);
}
