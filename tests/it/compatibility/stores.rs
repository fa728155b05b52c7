//! The stores that each release wrote open, and their unfinished backfill goes on to its end.
//!
//! `scripts/make-fixtures` wrote them, and shows what they hold.

use std::fs;
use std::path::Path;

use super::releases_in;
use crate::servers::programs::output_of;
use crate::support::*;

const STORES: &str = "tests/data/stores";

/// The release's worker was killed while one run of backfill 2 was in flight.
fn assert_opens_whole_and_finishes(project: &Project) {
    assert_eq!([project.grid("raw"), project.grid("orders")], ["######", "##F###......"]);
    assert_eq!(project.tally(1), "failed: 1 failed, 5 succeeded");
    assert_eq!(project.run("logs 1").stdout, "built 2024-01-01|north\n");
    assert_eq!(project.json("why orders 2024-01-01|north")["metadata"]["rows"], 24);
    assert_eq!(column(&project.json("token list"), "name"), ["ada"]);
    assert_eq!(project.json("scan")["assets"][0]["changed"], 0);
    assert_says(project.json("activity"), "launched 6 partitions of orders");

    assert_eq!(project.work(2), "succeeded: 13 succeeded");
    assert_eq!([project.grid("orders"), project.grid("report")], ["############", "######"]);
    assert_eq!(project.started("orders").len(), 7);
    assert!(column(&project.json("runs 2"), "state").contains(&"lost".to_owned()));
}

fn restored_on_sqlite(release: &Path) -> Project {
    let project = Project::on_sqlite(fs::read_to_string(release.join("infill.toml")).unwrap());
    project.write(".infill/store.db", fs::read(release.join("sqlite.db")).unwrap());
    project
}

fn restored_on_postgres(release: &Path) -> Project {
    let project = Project::on_postgres(fs::read_to_string(release.join("infill.toml")).unwrap());
    let mut psql = project.program("psql");
    psql.args(["-Xq", "-v", "ON_ERROR_STOP=1", &project.postgres().url(), "-f"]);
    output_of(psql.arg(release.join("postgres.sql")));
    project
}

/// `stall` makes the second migration after 0.1.0 run for ever, and `release` takes that back.
fn assert_survives_a_kill_while_migrating(project: &Project, stall: &str, release: &str) {
    project.query_store(stall);
    project.spawn("status").until_it_says("upgrading the store: step 2 of");
    project.query_store(release);
    assert_eq!(project.query_store("SELECT max(version) FROM infill_migrations"), "1");
    assert_opens_whole_and_finishes(project);
}

#[test]
fn the_sqlite_store_of_each_release_opens_and_finishes() {
    for release in releases_in(STORES) {
        assert_opens_whole_and_finishes(&restored_on_sqlite(&release));
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn the_postgresql_dump_of_each_release_opens_and_finishes() {
    for release in releases_in(STORES) {
        assert_opens_whole_and_finishes(&restored_on_postgres(&release));
    }
}

#[test]
fn a_slow_upgrade_on_sqlite_shows_its_progress_and_survives_a_kill() {
    assert_survives_a_kill_while_migrating(
        &restored_on_sqlite(&in_repository(STORES).join("0.1.0")),
        "CREATE TRIGGER stall AFTER UPDATE ON counters WHEN (SELECT max(version) FROM infill_migrations) = 2 BEGIN
            SELECT (WITH RECURSIVE endless (n) AS (SELECT 1 UNION ALL SELECT n FROM endless) SELECT count(*) FROM endless);
        END",
        "DROP TRIGGER stall",
    );
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_slow_upgrade_on_postgresql_shows_its_progress_and_survives_a_kill() {
    assert_survives_a_kill_while_migrating(
        &restored_on_postgres(&in_repository(STORES).join("0.1.0")),
        "CREATE FUNCTION stall() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
            PERFORM pg_sleep(3600) FROM infill_migrations WHERE version = 2; RETURN NULL;
        END $$;
        CREATE TRIGGER stall AFTER UPDATE ON counters EXECUTE FUNCTION stall()",
        "SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE wait_event = 'PgSleep';
        DROP FUNCTION stall CASCADE",
    );
}
