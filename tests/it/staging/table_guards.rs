//! What a staged run of SQL may not do, and the tables that cannot be staged. Live data is never touched.

use super::warehouse::Warehouse;
use crate::support::*;

const OUTSIDE: &str = "it changes rows outside its partitions";
const LIVE_WRITE: &str = "it writes live data";

fn with_orders(warehouse: Warehouse) -> Warehouse {
    warehouse.query(
        "CREATE TABLE orders (day date, id integer UNIQUE, amount integer); CREATE TABLE audit (note text);
         INSERT INTO orders VALUES ('2024-01-01', 1, 10), ('2024-01-02', 2, 20), (NULL, 3, 30)",
    );
    warehouse.add_daily("orders", "", "SELECT 1");
    warehouse
}

#[test]
fn a_run_that_reaches_beyond_its_partitions_fails() {
    for warehouse in Warehouse::of_each_kind().map(with_orders) {
        let mut cases = vec![
            ("DELETE FROM orders", OUTSIDE),
            ("DELETE FROM orders WHERE day = :start_date OR day IS NULL", OUTSIDE),
            ("UPDATE orders SET amount = 0 WHERE orders.id < 3", OUTSIDE),
            ("UPDATE orders SET day = :end_date WHERE day = :start_date", OUTSIDE),
            ("INSERT INTO orders VALUES (NULL, 4, 40)", OUTSIDE),
            (
                "INSERT INTO orders VALUES (:start_date, 2, 0) ON CONFLICT (id) DO UPDATE SET day = excluded.day",
                OUTSIDE,
            ),
            (
                "DROP TABLE orders; CREATE TABLE orders (day date, id integer, amount integer)",
                OUTSIDE,
            ),
            ("INSERT INTO audit VALUES ('rebuilt')", LIVE_WRITE),
            ("DROP TABLE audit", LIVE_WRITE),
            (
                "CREATE TABLE scratch AS SELECT 1 AS one",
                "it leaves behind scratch, which no `writes` declares",
            ),
            ("ALTER TABLE orders DROP COLUMN amount", "the staged table lacks the column amount"),
            (
                "ALTER TABLE orders ADD COLUMN tax integer DEFAULT 5",
                "has the new column tax, which is required or has a default",
            ),
        ];
        if warehouse.postgres.is_some() {
            warehouse.query(
                "CREATE FUNCTION live_total() RETURNS bigint LANGUAGE sql AS 'SELECT sum(amount) FROM public.orders';
                 CREATE FUNCTION note() RETURNS void LANGUAGE sql AS 'INSERT INTO audit VALUES (null)'",
            );
            cases.extend([
                ("DELETE FROM public.orders WHERE day = :start_date", "it names the live public.orders"),
                ("UPDATE orders SET amount = (SELECT max(amount) FROM \"public\" . orders) WHERE day = :start_date", "it names the live public.orders"),
                ("UPDATE orders SET amount = live_total() WHERE day = :start_date", "it would reach the live public.orders through live_total"),
                ("SELECT note()", LIVE_WRITE),
                ("DO $$ BEGIN EXECUTE 'DELETE FROM pub' || 'lic.orders'; END $$", LIVE_WRITE),
                ("TRUNCATE orders", OUTSIDE),
                ("MERGE INTO orders USING (SELECT 2 AS id) AS two ON two.id = orders.id WHEN MATCHED THEN DELETE", OUTSIDE),
                ("ALTER TABLE orders ALTER amount TYPE bigint", "has amount as bigint in place of integer"),
            ]);
        }
        let live = warehouse.dump();
        for (sql, expected) in cases {
            warehouse.project.write("orders.sql", sql);
            assert_says(warehouse.project.failure_of("run orders -p 2024-01-01 --stage"), expected);
        }
        assert_eq!(
            (warehouse.dump(), warehouse.project.grid("orders")),
            (live, "......".to_owned())
        );
        assert_says(warehouse.project.refuses("publish 1"), "did not build everything");

        let tidy = "CREATE TABLE scratch AS SELECT 5 AS n; CREATE TABLE IF NOT EXISTS audit (note text);
            UPDATE orders SET amount = (SELECT n + (SELECT count(*) FROM orders) FROM scratch) WHERE day = :start_date; DROP TABLE scratch";
        warehouse.project.write("orders.sql", tidy);
        warehouse.project.json("run orders -p 2024-01-01 --stage --publish");
        assert_eq!(warehouse.query("SELECT amount FROM orders ORDER BY id"), "8\n20\n30");
    }
}

#[test]
fn a_table_that_cannot_be_swapped_safely_is_refused_at_the_plan() {
    for warehouse in Warehouse::of_each_kind().map(with_orders) {
        let project = &warehouse.project;
        let mut cases = vec![(
            "CREATE TABLE lines (id integer REFERENCES orders (id) ON DELETE CASCADE)",
            "DROP TABLE lines",
            "would cascade",
        )];
        cases.extend(match warehouse.postgres {
            Some(_) => vec![
                ("ALTER TABLE orders ENABLE ROW LEVEL SECURITY", "ALTER TABLE orders DISABLE ROW LEVEL SECURITY", "has row security"),
                ("CREATE TRIGGER quiet BEFORE UPDATE ON orders FOR EACH ROW EXECUTE FUNCTION suppress_redundant_updates_trigger()", "DROP TRIGGER quiet ON orders", "has the trigger quiet"),
            ],
            None => vec![("CREATE TRIGGER noted AFTER DELETE ON orders BEGIN INSERT INTO audit VALUES (1); END", "DROP TRIGGER noted", "has the trigger noted")],
        });
        project.write("orders.sql", "UPDATE orders SET amount = 0 WHERE day = :start_date");
        let (staged, live) = (project.stage("orders"), warehouse.dump());
        for (change, undo, expected) in cases {
            warehouse.query(change);
            // What was staged before the change must not be published after it.
            for command in
                ["plan orders --stage", "launch orders --stage", &format!("publish {staged}")]
            {
                assert_says(project.refuses(command), expected);
            }
            warehouse.query(undo);
        }
        let configuration = project.read("infill.toml");
        for (from, to, expected) in [
            (
                "every = 'day'",
                "every = 'hour'",
                "its column \"day\" holds whole days, and a partition starts at",
            ),
            (
                "time = 'day'",
                "time = 'dya'",
                "names the column `dya`, which its table lacks; did you mean `day`?",
            ),
            (
                "[assets.orders]",
                "[assets.twin]\nsql = 'orders.sql'\nwrites.table = 'ORDERS'\n[assets.orders]",
                "twin writes the table orders too",
            ),
            (
                "writes =",
                "# ",
                "it has no `writes`; add writes = { table = \"orders\", time = \"COLUMN\" }",
            ),
            (
                "[assets.orders]",
                "[assets.export]\ncommand = 'true'\nwrites.path = 'out'\ndepends_on = ['orders']\n[assets.orders]",
                "export cannot be staged, because it would read the live orders",
            ),
        ] {
            project.write("infill.toml", configuration.replace(from, to));
            assert_says(project.refuses("plan orders+ --stage"), expected);
        }
        assert_eq!(warehouse.dump(), live);
    }
}

#[test]
fn a_lock_that_does_not_come_fails_the_publish_and_holds_no_reader_up() {
    let warehouse = with_orders(Warehouse::new(true));
    let (project, postgres) = (&warehouse.project, warehouse.postgres.as_ref().unwrap());
    project.write("orders.sql", "ALTER TABLE orders ADD COLUMN IF NOT EXISTS note text; UPDATE orders SET note = 'x' WHERE day = :start_date");
    project.stage("orders");
    let live = warehouse.dump();
    let _long_reader = Process::of(postgres.program("psql").args([
        &postgres.url(),
        "-c",
        "SELECT pg_sleep(600) FROM orders",
    ]));
    until("the reader has its lock", || {
        warehouse.query("SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep'") == "1"
    });
    let publishing = project.spawn("publish 1");
    until("the publish waits", || {
        warehouse.query("SELECT count(*) FROM pg_locks WHERE NOT granted") == "1"
    });
    // This would wait as long as the long reader, if the publish did.
    assert_eq!(warehouse.query("SELECT count(*) FROM orders"), "3");
    let refused = publishing.wait();
    assert_eq!(refused.code, 2);
    assert_says(refused.stderr, "a long query is using it");
    assert_eq!((warehouse.dump(), project.tally(1)), (live, "staged: 6 succeeded".to_owned()));
}
