//! The stores that each release wrote open, and their unfinished backfill goes on to its end.
//!
//! `scripts/make-fixtures` wrote them, and shows what they hold.

use std::fs;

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

#[test]
fn the_sqlite_store_of_each_release_opens_and_finishes() {
    for release in releases_in(STORES) {
        let project = Project::on_sqlite(fs::read_to_string(release.join("infill.toml")).unwrap());
        project.write(".infill/store.db", fs::read(release.join("sqlite.db")).unwrap());
        assert_opens_whole_and_finishes(&project);
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn the_postgresql_dump_of_each_release_opens_and_finishes() {
    for release in releases_in(STORES) {
        let project =
            Project::on_postgres(fs::read_to_string(release.join("infill.toml")).unwrap());
        output_of(
            project
                .program("psql")
                .args(["-Xq", "-v", "ON_ERROR_STOP=1", &project.postgres().url(), "-f"])
                .arg(release.join("postgres.sql")),
        );
        assert_opens_whole_and_finishes(&project);
    }
}
