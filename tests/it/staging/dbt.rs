//! Staging dbt models, with real dbt-core on DuckDB and on PostgreSQL.

use crate::dbt::project::{MICROBATCH, add_settings, call_dbt_through_wrapper, dbt_project};
use crate::servers::postgres::Postgres;
use crate::servers::programs::output_of;
use crate::support::*;

struct Shop {
    project: Project,
    postgres: Option<Postgres>,
}

impl Shop {
    /// A microbatch model over four days of orders, a view over that, and a whole table over the view.
    fn new(postgres: Option<Postgres>) -> Self {
        let config =
            format!("{MICROBATCH}{}", if postgres.is_some() { ", unique_key='day'" } else { "" });
        let orders = "select day::timestamp as day, amount, refund from raw.orders";
        let mut project = dbt_project(&[
            ("daily", &config, "select day, amount from {{ ref('orders') }}"),
            ("orders", "materialized='ephemeral', event_time='day'", orders),
            ("large", "materialized='view'", "select * from {{ ref('daily') }} where amount > 10"),
            (
                "total",
                "materialized='table', schema='marts'",
                "select sum(amount) as amount from {{ ref('large') }}",
            ),
        ]);
        project.now = "2024-05-05T06:00:00Z".to_owned();
        let connection = match &postgres {
            Some(server) => format!(
                "type: postgres, host: 127.0.0.1, port: {}, user: infill, password: '', dbname: postgres",
                server.address().port()
            ),
            None => "type: duckdb, path: warehouse.duckdb, settings: { TimeZone: UTC }".to_owned(),
        };
        project.write("shop/profiles.yml", format!("shop: {{ target: t, outputs: {{ t: {{ {connection}, schema: shop }}, stage: {{ {connection}, schema: stage }} }} }}"));
        project.write("shop/models/sources.yml", "");
        project.write("infill.toml", "[dbt]\ndir = 'shop'\nstage_target = 'stage'\n");
        let shop = Self { project, postgres };
        shop.query("create schema raw; create table raw.orders as select * from (values (date '2024-05-01', 10, 0), ('2024-05-02', 20, 5), ('2024-05-03', 30, 0), ('2024-05-04', 40, 0)) o (day, amount, refund)");
        shop
    }

    fn query(&self, sql: &str) -> String {
        let script = "import duckdb, sys\nfor row in duckdb.connect('shop/warehouse.duckdb').execute(sys.argv[1]).fetchall(): print(*row, sep='|')";
        self.postgres
            .as_ref()
            .map_or_else(
                || output_of(self.project.program("python").args(["-c", script, sql])),
                |server| server.query(sql),
            )
            .trim()
            .to_owned()
    }

    /// The days of `daily`, the count of `large`, the total, and the columns of all live relations.
    fn live(&self) -> String {
        self.query(
            "select (select string_agg(amount::text, ' ' order by day) from shop.daily), (select count(*) from shop.large), (select amount from shop_marts.total),
                (select count(*) from information_schema.columns where table_schema like 'shop%')",
        )
    }

    fn stage_schemas(&self) -> String {
        self.query(
            "select count(*) from information_schema.schemata where schema_name like 'stage%'",
        )
    }
}

/// dbt takes seconds for each call, so one story has to show it all.
fn stage_publish_and_undo(shop: &Shop) {
    let project = &shop.project;
    project.json("run daily total");
    assert_eq!(shop.live(), "10 20 30 40|3|90|5");
    project.edit("shop/models/daily.sql", "day, amount", "day, amount - refund as amount");
    project.edit("shop/models/large.sql", "> 10", "> 5");
    project.edit("shop/models/total.sql", "as amount", "as amount, count(*) as days");
    call_dbt_through_wrapper(project);
    // These switches kill infill just before dbt switches the data, and as soon as the warehouse has committed that.
    project.write(
        "wrapper.sh",
        r#"crash() { case "$2" in *infill_notes*) test ! -e "../$1" || { rm "../$1"; kill -9 $PPID; exit; };; esac; }
        crash early "$*"; dbt "$@"; code=$?; crash late "$*"; exit $code"#,
    );
    let switch_through_crashes = |command: &str, time_field: &str| {
        project.set_all(&["early", "late"]);
        assert_eq!(project.run(command).code, -1);
        until("another process has finished it", || {
            let shown = project.run("backfills 2 --json");
            shown.code == 0 && shown.json(0)["stage"][time_field].is_string()
        });
        assert!(!project.path("late").exists());
    };

    assert_says(
        &project.json("plan daily")["warnings"],
        "the current batch of daily is no partition",
    );
    project.stage("daily total");
    assert_eq!(
        (shop.live(), project.grids("daily total")),
        ("10 20 30 40|3|90|5".to_owned(), "cccc c".to_owned())
    );
    let diff = project.json("diff 2");
    assert_eq!(column(&diff["assets"], "selection")[0], "2024-05-02");
    let amounts = &diff["assets"][0]["columns"][1];
    assert_eq!(
        (&amounts["sum_before"], &amounts["sum_after"], &amounts["changed"]),
        (&100.0.into(), &95.0.into(), &true.into())
    );
    // The rows are paired by dbt's `unique_key` on PostgreSQL, and by `writes.unique` on DuckDB.
    let sample = &diff["assets"][0]["samples"][0];
    assert_eq!([&sample["before"]["amount"], &sample["after"]["amount"]], ["20", "15"]);

    shop.query("update shop.daily set amount = 41 where amount = 40");
    assert_says(project.refuses("publish 2"), "the live data of daily 2024-05-04 changed");
    assert_eq!(shop.live(), "10 20 30 41|3|90|5");
    project.json("run --backfill 2");

    switch_through_crashes("publish 2", "published_at");
    // These are what a direct run of the edited models gives.
    assert_eq!(
        (shop.live(), project.grids("daily total")),
        ("10 15 30 40|4|95|6".to_owned(), "#### #".to_owned())
    );
    switch_through_crashes("undo 2", "undone_at");
    assert_says(project.run("backfills 2").stdout, "Backfill 2 is undone");
    project.json("gc");
    assert_eq!(
        (shop.live(), project.grids("daily total"), shop.stage_schemas()),
        ("10 20 30 41|3|90|5".to_owned(), "cccc c".to_owned(), "0".to_owned())
    );
    project.json("run daily total");
    assert_eq!(shop.live(), "10 15 30 40|4|95|6");
}

#[test]
#[ignore = "needs dbt"]
fn on_duckdb() {
    let shop = Shop::new(None);
    add_settings(&shop.project, "[assets.daily]\nwrites = { unique = ['day'] }");
    stage_publish_and_undo(&shop);
}

#[test]
#[ignore = "needs dbt and PostgreSQL"]
fn on_postgres() {
    stage_publish_and_undo(&Shop::new(Some(Postgres::start("fsync = off\ntimezone = 'UTC'"))));
}

#[test]
#[ignore = "needs dbt"]
fn what_could_reach_live_data_is_refused() {
    let shop = Shop::new(None);
    let project = &shop.project;
    project.write(
        "shop/macros/schemas.sql",
        "{% macro generate_schema_name(custom, node) %}{{ custom or target.schema }}{% endmacro %}",
    );
    project.edit("shop/models/daily.sql", "config(", "config(post_hook='select 1', ");
    assert_says(
        project.refuses("run daily --stage"),
        "daily has a hook, which could write live data",
    );
    add_settings(project, "stage_hooks = true");
    assert_says(
        project.refuses("run daily total --stage"),
        "would build total outside the stage, perhaps over the live marts.total",
    );
    project.edit("infill.toml", "stage_target = 'stage'", "");
    assert_says(project.refuses("plan daily --stage"), "[dbt] has no `stage_target`");
    assert_eq!(
        shop.query("select count(*) from information_schema.tables where table_schema <> 'raw'"),
        "0"
    );

    add_settings(project, "stage_target = 'stage'");
    shop.query("create schema shop; create table shop.daily as select day::timestamp as day, amount from raw.orders");
    for (sql, expected) in [
        (
            "select day, amount from shop.daily",
            "it reads the live shop.daily in place of the staged one",
        ),
        (
            "{{ config(post_hook='delete from {{ this }}') }} select day, amount from {{ ref('orders') }}",
            "it changes rows outside its partitions",
        ),
    ] {
        project.write("shop/models/daily.sql", format!("{{{{ config({MICROBATCH}) }}}}{sql}"));
        assert_says(project.failure_of("run daily -p 2024-05-02 --stage"), expected);
    }
    assert_eq!(shop.query("select sum(amount) from shop.daily"), "100");
}
