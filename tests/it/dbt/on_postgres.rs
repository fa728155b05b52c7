//! What a database in dbt's own process would hide: cancels, CASCADE and calls at the same time.

use std::io::Write;

use rustix::process::Signal;

use super::project::{add_settings, call_dbt_through_wrapper, write_starter_configuration};
use crate::servers::postgres::Postgres;
use crate::support::*;

/// `examples/dbt-shop`, with an empty warehouse of its own.
pub struct Shop {
    pub project: Project,
    pub warehouse: Postgres,
}

impl Shop {
    pub fn new() -> Self {
        let warehouse = Postgres::start("fsync = off\ntimezone = 'UTC'");
        let mut project = Project::example("dbt-shop").with_python();
        project.now = "2024-05-13T06:00:00Z".to_owned();
        let port = warehouse.address().port().to_string();
        let connection = [
            ("PGHOST", "127.0.0.1"),
            ("PGPORT", &port),
            ("PGUSER", "infill"),
            ("PGDATABASE", "postgres"),
        ];
        project.env.extend(connection.map(|(name, value)| (name, value.to_owned())));
        Self { project, warehouse }
    }

    /// The shop with its sources loaded, these files added, and an `infill.toml`.
    fn with_files(files: &[(&str, &str)]) -> Self {
        let shop = Self::new();
        shop.warehouse.query(&shop.project.read("sources.sql"));
        files.iter().for_each(|(path, text)| shop.project.write(&format!("shop/{path}"), text));
        write_starter_configuration(&shop.project);
        shop
    }

    fn count_sleeping_queries(&self) -> String {
        self.warehouse.query("select count(*) from pg_stat_activity where wait_event = 'PgSleep'")
    }
}

#[test]
#[ignore = "needs dbt and PostgreSQL"]
fn a_query_is_gone_from_the_warehouse_after_a_cancel_and_after_its_worker_is_killed() {
    let slow = "{{ config(materialized='table') }} select pg_sleep(1000)::text";
    let shop = Shop::with_files(&[("models/slow.sql", slow)]);
    shop.project.json("launch slow");
    let worker = shop.project.spawn("worker");
    until("the query runs", || shop.count_sleeping_queries() == "1");
    shop.project.json("cancel 1");
    shop.project.until_tally(1, "cancelled: 1 cancelled");
    until("the query is cancelled", || shop.count_sleeping_queries() == "0");

    shop.project.json("retry 1");
    until("the query runs again", || shop.count_sleeping_queries() == "1");
    worker.signal(Signal::KILL);
    until("the reaper has had it cancelled", || shop.count_sleeping_queries() == "0");
}

#[test]
#[ignore = "needs dbt and PostgreSQL"]
fn readers_of_one_view_take_turns_and_make_again_the_views_that_they_drop() {
    let reader = "select ordered_at from {{ ref('shared') }}";
    let shop = Shop::with_files(&[
        (
            "models/shared.sql",
            "{{ config(event_time='ordered_at') }} select * from {{ ref('orders') }}",
        ),
        ("models/leaf.sql", "select count(*) from {{ ref('shared') }}"),
        ("models/daily/first.sql", reader),
        ("models/daily/second.sql", reader),
    ]);
    let project = &shop.project;
    add_settings(project, "[assets.orders]\npartitions.end = 2024-05-01");
    project.write("wrapper.sh", "[ -e ../idle ] || exec dbt \"$@\"");
    call_dbt_through_wrapper(project);
    project.json("run +leaf");
    // Two backfills never share a call, and this worker has room for both.
    project.json("launch first -p 2024-04-29");
    project.json("launch second -p 2024-04-29");
    let worker = project.spawn("worker --until-idle");
    let waiting = || {
        [1, 2]
            .map(|id| project.json(&format!("backfills {}", id + 1))["waiting"].to_string())
            .concat()
    };
    until("one waits for the other", || waiting().contains("replaces a view that both use"));
    worker.wait();
    assert_eq!([project.tally(2), project.tally(3)], ["succeeded: 1 succeeded"; 2]);
    assert_eq!(
        (project.grid("leaf"), shop.warehouse.query("table prod.leaf")),
        ("#".into(), "16".into())
    );

    // A call that ends without a word may have dropped the leaf and not made it again.
    project.set("idle");
    project.exits(1, "run first -p 2024-04-30");
    assert_eq!(project.grid("leaf"), "i");
}

#[test]
#[ignore = "needs dbt and PostgreSQL"]
fn an_edit_of_a_materialized_view_or_of_a_function_reaches_the_warehouse() {
    let signature = "functions: [{ name: fee, arguments: [{ name: n, data_type: integer }], returns: { data_type: integer } }]";
    let shop = Shop::with_files(&[
        ("models/kept.sql", "{{ config(materialized='materialized_view') }} select 1 as n"),
        (
            "models/charged.sql",
            "{{ config(materialized='table') }} select {{ function('fee') }}(10) as n",
        ),
        ("functions/fee.sql", "select n + 1"),
        ("functions/fee.yml", signature),
    ]);
    let (project, both) = (&shop.project, "select kept.n, charged.n from prod.kept, prod.charged");
    // dbt finds no schema, and has to wait behind this transaction to create it. So it loses the race for it.
    let mut rival = shop.warehouse.program("psql");
    rival.args(["-XAtq", &shop.warehouse.url()]).stdin(std::process::Stdio::piped());
    let mut rival = rival.spawn().unwrap();
    let mut statements = rival.stdin.take().unwrap();
    let sessions = |condition: &str| {
        shop.warehouse.query(&format!("select count(*) from pg_stat_activity where {condition}"))
    };
    writeln!(statements, "begin; create schema prod;").unwrap();
    until("the schema is half made", || {
        sessions("state = 'idle in transaction' and query like 'create schema%'") == "1"
    });
    let running = project.spawn("run kept charged");
    until("dbt waits for the schema", || sessions("wait_event = 'transactionid'") != "0");
    writeln!(statements, "commit;").unwrap();
    drop(statements);
    rival.wait().unwrap();
    assert_eq!(tally(&running.wait().json(0)), "succeeded: 2 succeeded");
    assert_eq!(shop.warehouse.query(both), "1|11");
    project.edit("shop/models/kept.sql", "select 1", "select 2");
    project.edit("shop/functions/fee.sql", "+ 1", "+ 2");
    std::fs::remove_file(project.path("shop/macros/microbatch.sql")).unwrap();
    assert_eq!(tally(&project.json("run kept charged")), "succeeded: 2 succeeded");
    assert_eq!(shop.warehouse.query(both), "2|12");

    project.json("mark * --as materialized");
    assert_says(
        &project.json("plan revenue --all")["warnings"],
        "dbt-postgres merges each batch of revenue",
    );
}
