//! Upgrading from 0.1.0 changes no status, although code versions are now worked out differently.
//!
//! `tests/data/upgrade/record.sh` made the stores with that release, and kept what it said of them.

use std::fs;

use serde_json::{Value, json};

use crate::servers::programs::output_of;
use crate::support::*;

const ASSETS: [&str; 6] = ["raw", "rated", "summed", "edited", "daily", "total"];

/// A project with the recorded files, and no store yet.
fn with_recorded_files(project: Project) -> Project {
    let files = in_repository("tests/data/upgrade/project/.");
    output_of(project.program("cp").arg("-R").arg(files).arg("."));
    project.with_python()
}

fn assert_no_status_changes_and_later_edits_are_seen(project: &Project) {
    for asset in ASSETS {
        let rows = project.json(&format!("partitions {asset}"));
        let rows: Vec<Value> = rows
            .as_array()
            .unwrap()
            .iter()
            .map(|row| json!([row["key"], row["status"], row["cause"]]))
            .collect();
        let recorded =
            fs::read_to_string(in_repository(&format!("tests/data/upgrade/statuses/{asset}.json")));
        let recorded: Vec<Value> = serde_json::from_str(&recorded.unwrap()).unwrap();
        let recorded: Vec<Value> =
            recorded.iter().map(|row| json!([row["key"], row["status"], row["cause"]])).collect();
        assert_eq!(rows, recorded, "{asset}");
    }
    assert_eq!(project.grids("rated summed edited daily total"), "#uF. #uu. cc.. ##.. #");

    // The backfill that was running when the old worker was killed goes on without a pause.
    assert_eq!(project.work(4), "succeeded: 2 succeeded");
    assert_eq!(project.grids("rated summed"), "#uF# #uu#");

    project.edit("summed.sql", "-- Adds", "-- Sums");
    project.edit("shop/models/daily.sql", "{# One row", "{# A row");
    project.edit("infill.toml", "echo edited", "echo original");
    assert_eq!(project.grids("summed edited daily"), "#uu# ##.. ##..");

    project.edit("infill.toml", "RATE = \"1\"", "RATE = \"2\"");
    project.edit("summed.sql", "1 + 1", "1 + 2");
    project.edit("shop/models/daily.sql", "1 as amount", "2 as amount");
    assert_eq!(project.grids("rated summed daily total"), "ccFc cccc cc.. u");
    let old = project.json("why summed 2024-01-01");
    assert_says(&old["explanation"], "its code was not kept");
    assert_eq!(old["code_change"], json!([]));
    assert_says(&project.json("why summed 2024-01-04")["code_change"], "+SELECT 1 + 2");
}

#[test]
#[ignore = "needs dbt"]
fn an_upgrade_changes_no_status_on_sqlite() {
    let project = with_recorded_files(Project::on_sqlite(""));
    project.write(
        ".infill/store.db",
        fs::read(in_repository("tests/data/upgrade/sqlite.db")).unwrap(),
    );
    assert_no_status_changes_and_later_edits_are_seen(&project);
}

#[test]
#[ignore = "needs dbt and PostgreSQL"]
fn an_upgrade_changes_no_status_on_postgresql() {
    let project = with_recorded_files(Project::on_postgres(""));
    let dump = in_repository("tests/data/upgrade/postgres.sql");
    let options = ["-Xq", "-v", "ON_ERROR_STOP=1", &project.postgres().url(), "-f"];
    output_of(project.program("psql").args(options).arg(dump));
    assert_no_status_changes_and_later_edits_are_seen(&project);
}
