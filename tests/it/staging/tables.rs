//! Staging tables gives exactly what running the same SQL directly does.

use std::sync::atomic::{AtomicBool, Ordering};

use super::warehouse::{ALL_ASSETS, Warehouse};
use crate::support::*;

const GREEN: &str = "############ ###### ###### # #";

#[test]
fn publishing_gives_the_rows_of_a_direct_run_and_undoing_or_discarding_the_old_ones() {
    for warehouse in Warehouse::of_each_kind().map(Warehouse::with_shop) {
        let project = &warehouse.project;
        project.json("run *");
        warehouse.subtract_refunds();
        let (old_rows, old_statuses) = (warehouse.dump(), project.grids(ALL_ASSETS));
        assert_eq!(old_statuses, "cccccccccccc uuuuuu uuuuuu u u");
        let assert_all_is_old = || {
            assert_eq!(
                (warehouse.dump(), project.grids(ALL_ASSETS)),
                (old_rows.clone(), old_statuses.clone())
            )
        };

        project.stage("daily+");
        // What reads only days that came out the same is skipped.
        assert_eq!(project.tally(2), "staged: 5 skipped, 21 succeeded");
        assert_all_is_old();
        assert_eq!(project.json("discard 2")["state"], "cancelled");
        assert_all_is_old();
        warehouse.assert_no_stage_is_left();

        project.stage("daily+");
        let diff = project.json("diff 3");
        assert_eq!(column(&diff["assets"], "changed"), ["1", "3", "4", "1", "1"]);
        let published =
            project.json(&format!("publish 3 --expect {}", diff["digest"].as_str().unwrap()));
        assert!(published["stage"]["undo_until"].is_string(), "{published}");
        assert_eq!(
            (project.tally(3), project.grids(ALL_ASSETS)),
            ("succeeded: 5 skipped, 21 succeeded".to_owned(), GREEN.to_owned())
        );
        let new_rows = warehouse.dump();
        assert_ne!(new_rows, old_rows);

        assert!(project.json("undo 3")["stage"]["undone_at"].is_string());
        assert_all_is_old();
        warehouse.assert_no_stage_is_left();
        project.json("run daily+");
        assert_eq!(warehouse.dump(), new_rows);
    }
}

#[test]
fn tables_and_columns_that_publishing_adds_are_those_of_a_direct_run_and_an_undo_drops_them() {
    for warehouse in Warehouse::of_each_kind().map(Warehouse::with_shop) {
        let project = &warehouse.project;
        let indexes = || {
            warehouse.query(if warehouse.postgres.is_some() {
                "SELECT indexdef FROM pg_indexes WHERE schemaname = 'public' ORDER BY 1"
            } else {
                "SELECT name FROM sqlite_schema ORDER BY 1"
            })
        };
        let empty = warehouse.dump();
        assert_eq!(project.json("run * --stage --publish")["state"], "succeeded");
        let published = (warehouse.dump(), indexes());
        project.json("undo 1");
        assert_eq!(
            (warehouse.dump(), project.grids("daily top")),
            (empty, "............ .".to_owned())
        );
        project.json("run * --concurrency 1");
        assert_eq!((warehouse.dump(), indexes()), published);

        project.write("monthly.sql", "ALTER TABLE monthly ADD COLUMN note text; UPDATE monthly SET note = 'closed' WHERE month = :start_date");
        project.stage("monthly");
        assert_says(&project.json("diff 3")["findings"], "monthly gained the column `note`");
        assert_eq!(warehouse.dump(), published.0);
        project.json("publish 3");
        assert_eq!(warehouse.query("SELECT note FROM monthly"), "closed");
        project.json("undo 3");
        assert_eq!(warehouse.dump(), published.0);
    }
}

#[test]
fn ids_come_from_the_live_sequence_and_are_no_change_by_themselves() {
    let warehouse = Warehouse::new(true);
    warehouse.query(
        "CREATE SCHEMA shop; CREATE ROLE analyst;
         CREATE TABLE shop.\"Or\"\"ders\" (id int GENERATED ALWAYS AS IDENTITY, \"the day\" timestamptz, amount int, twice int GENERATED ALWAYS AS (2 * amount) STORED) PARTITION BY RANGE (\"the day\");
         CREATE TABLE shop.any_year PARTITION OF shop.\"Or\"\"ders\" DEFAULT; GRANT SELECT ON shop.\"Or\"\"ders\" TO analyst; CREATE TABLE bonus (day date)",
    );
    warehouse.add(
        "orders",
        "partitions = { every = 'day', start = 2024-01-01, end = 2024-01-04 }\nwrites = { table = 'shop.\"Or\"\"ders\"', time = 'the day' }",
        "SET search_path TO shop, public; DELETE FROM \"Or\"\"ders\" o WHERE o.\"the day\" = :start;
         INSERT INTO shop.\"Or\"\"ders\" (\"the day\", amount) SELECT :start, 1 + count(*) FROM bonus WHERE day = :start_date",
    );
    warehouse.project.json("run orders --concurrency 1");
    warehouse.query("INSERT INTO bonus VALUES ('2024-01-02')");
    warehouse.project.json("run orders --all --stage --publish --concurrency 1");
    assert_eq!(warehouse.project.json("diff 2")["assets"][0]["selection"], "2024-01-02");
    assert_eq!(
        warehouse.query("SELECT id, twice FROM shop.any_year ORDER BY \"the day\""),
        "1|2\n5|4\n3|2"
    );
    assert_eq!(
        warehouse.query("SELECT has_table_privilege('analyst', 'shop.\"Or\"\"ders\"', 'select')"),
        "t"
    );
}

#[test]
fn a_day_in_tokyo_is_that_day_whatever_the_column_holds() {
    for warehouse in Warehouse::of_each_kind() {
        let project = &warehouse.project;
        let (instant, wall_clock) = if warehouse.postgres.is_some() {
            ("timestamptz", "timestamp")
        } else {
            ("text", "text")
        };
        // Each table has a row in the first and in the last hour of each day in Tokyo.
        for (name, sql_type, zone, times) in [
            ("dates", "date", "", ["2024-01-01", "2024-01-01", "2024-01-02", "2024-01-02"]),
            (
                "instants",
                instant,
                "",
                [
                    "2023-12-31T15:00:00Z",
                    "2024-01-01T14:30:00Z",
                    "2024-01-02T00:00:00+09:00",
                    "2024-01-02T14:30:00Z",
                ],
            ),
            (
                "in_utc",
                wall_clock,
                ", timezone = 'UTC'",
                [
                    "2023-12-31 15:00:00",
                    "2024-01-01 14:30:00",
                    "2024-01-01 15:00:00",
                    "2024-01-02 14:30:00",
                ],
            ),
            (
                "in_tokyo",
                wall_clock,
                ", timezone = 'Asia/Tokyo'",
                [
                    "2024-01-01 00:00:00",
                    "2024-01-01 23:30:00",
                    "2024-01-02 00:00:00",
                    "2024-01-02 23:30:00",
                ],
            ),
        ] {
            let rows: Vec<String> = times
                .iter()
                .zip([1, 1, 2, 2])
                .map(|(time, day)| format!("('{time}', '2024-01-0{day}', 0)"))
                .collect();
            warehouse.query(&format!("CREATE TABLE {name} (at {sql_type}, label text, n integer); INSERT INTO {name} VALUES {}", rows.join(", ")));
            let settings = format!(
                "partitions = {{ every = 'day', start = 2024-01-01, end = 2024-01-03, timezone = 'Asia/Tokyo' }}\nwrites = {{ table = '{name}', time = 'at'{zone} }}"
            );
            warehouse.add(
                name,
                &settings,
                &format!("UPDATE {name} SET n = 1 WHERE label = :partition"),
            );
            let id = project.stage(&format!("{name} -p 2024-01-02"));
            assert_eq!(
                project.json(&format!("diff {id}"))["assets"][0]["rows_before"],
                2,
                "{name}"
            );
            project.json(&format!("publish {id}"));
            assert_eq!(
                warehouse.query(&format!("SELECT label FROM {name} WHERE n = 1")),
                "2024-01-02\n2024-01-02"
            );
        }
        project.edit("infill.toml", ", timezone = 'UTC'", "");
        assert_says(
            project.refuses("plan in_utc --stage"),
            "holds times without a zone, and the asset is not in UTC",
        );
    }
}

#[test]
fn a_reader_never_sees_a_year_half_restated_unless_that_runs_directly() {
    let warehouse = Warehouse::new(true);
    let (project, postgres) = (&warehouse.project, warehouse.postgres.as_ref().unwrap());
    warehouse.query(
        "CREATE TABLE daily (day date, amount int); CREATE TABLE monthly (month date, amount int)",
    );
    let year = |every: &str| {
        format!("partitions = {{ every = '{every}', start = 2023-01-01, end = 2024-01-01 }}")
    };
    warehouse.add(
        "daily",
        &format!("{}\nbatch = 31\nwrites = {{ table = 'daily', time = 'day' }}", year("day")),
        "DELETE FROM daily WHERE day >= :start_date AND day < :end_date; INSERT INTO daily SELECT day, 1 FROM generate_series(:start_date, :end_date - 1, '1 day') AS day",
    );
    warehouse.add(
        "monthly",
        &format!("{}\ndepends_on = ['daily']\nwrites = {{ table = 'monthly', time = 'month' }}", year("month")),
        "DELETE FROM monthly WHERE month = :start_date; INSERT INTO monthly SELECT :start_date, sum(amount) FROM daily WHERE day >= :start_date AND day < :end_date",
    );
    project.json("run *");
    project.edit("daily.sql", "day, 1", "day, 2");

    // Returns each pair of totals that a reader in a tight loop has seen meanwhile, in order.
    let watch = |commands: &[&str]| {
        let has_ended = AtomicBool::new(false);
        let read = async {
            let mut connection =
                <sqlx::PgConnection as sqlx::Connection>::connect(&postgres.url()).await.unwrap();
            let mut seen: Vec<(i64, i64)> = Vec::new();
            loop {
                let is_last = has_ended.load(Ordering::SeqCst);
                seen.push(
                    sqlx::query_as(
                        "SELECT (SELECT sum(amount) FROM daily), (SELECT sum(amount) FROM monthly)",
                    )
                    .fetch_one(&mut connection)
                    .await
                    .unwrap(),
                );
                seen.dedup();
                if is_last {
                    return seen;
                }
            }
        };
        std::thread::scope(|scope| {
            let reader = scope.spawn(|| {
                tokio::runtime::Builder::new_current_thread()
                    .enable_all()
                    .build()
                    .unwrap()
                    .block_on(read)
            });
            let codes: Vec<i32> =
                commands.iter().map(|command| project.run(command).code).collect();
            has_ended.store(true, Ordering::SeqCst);
            assert_eq!(codes, vec![0; commands.len()]);
            reader.join().unwrap()
        })
    };
    assert_eq!(
        watch(&["run daily+ --stage", "publish 2", "status", "undo 2"]),
        [(365, 365), (730, 730), (365, 365)]
    );
    let seen = watch(&["run daily+ --rate 1200/min"]);
    assert!(seen.iter().any(|(daily, monthly)| daily != monthly), "{seen:?}");
}
