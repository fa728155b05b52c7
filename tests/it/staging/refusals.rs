//! A publish or an undo is refused when what it would replace, or what was read, is no longer what it was.

use super::warehouse::{ALL_ASSETS, Warehouse};
use crate::support::*;

fn staged_shop(warehouse: Warehouse) -> Warehouse {
    let warehouse = warehouse.with_shop();
    warehouse.project.edit("infill.toml", "[assets.daily]", "[assets.raw]\npartitions = { every = 'day', start = 2024-01-01, end = 2024-01-07 }\n[assets.daily]\ndepends_on = ['raw']");
    warehouse.project.json("mark raw --as materialized");
    warehouse.project.json("run *");
    warehouse.subtract_refunds();
    warehouse.project.stage("daily+");
    warehouse
}

/// Checks that the command is refused with this message, and changes no row and no status.
#[track_caller]
fn assert_refused(warehouse: &Warehouse, command: &str, expected: &str) {
    let state = || (warehouse.dump(), warehouse.project.grids(ALL_ASSETS));
    let before = state();
    assert_says(warehouse.project.refuses(command), expected);
    assert_eq!(state(), before);
}

#[test]
fn a_write_that_infill_was_not_told_of_stops_a_publish_and_an_undo() {
    for warehouse in Warehouse::of_each_kind().map(staged_shop) {
        let project = &warehouse.project;
        let reviewed = project.json("diff 2")["digest"].as_str().unwrap().to_owned();
        // Someone makes the same fix by hand, so the day will now come out the same. Its readers have not seen that.
        warehouse.query("UPDATE daily SET amount = 26 WHERE amount = 30");
        assert_refused(
            &warehouse,
            "publish 2",
            "the live data of daily 2024-01-03|north changed after being staged; `infill retry 2`",
        );
        assert_eq!(project.json("retry 2")["counts"]["pending"], 10);
        assert_eq!(project.work(2), "staged: 5 skipped, 21 succeeded");
        assert_refused(
            &warehouse,
            &format!("publish 2 --expect {reviewed}"),
            "no longer what was reviewed",
        );
        project.json("publish 2");
        assert_eq!(warehouse.query("SELECT amount FROM monthly"), "212");

        warehouse.query("INSERT INTO balance VALUES ('2024-01-05', NULL)");
        assert_refused(
            &warehouse,
            "undo 2",
            "the live data of balance 2024-01-05 is no longer what was published",
        );
        warehouse.query("DELETE FROM balance WHERE amount IS NULL");
        project.json("undo 2");
        assert_eq!(warehouse.query("SELECT amount FROM monthly"), "216");
        assert_refused(&warehouse, "undo 2", "has been undone");
    }
}

#[test]
fn of_two_staged_backfills_that_overlap_the_second_has_to_be_staged_again() {
    let warehouse = staged_shop(Warehouse::new(true));
    let project = &warehouse.project;
    warehouse.query("UPDATE raw SET refund = 9 WHERE amount = 30");
    project.stage("daily+");
    project.json("publish 3");
    assert_says(&project.json("backfills 2")["warnings"], "changed after being staged");
    assert_refused(&warehouse, "publish 2", "changed after being staged");
    assert_eq!(project.json("run --backfill 2")["state"], "staged");
    assert_eq!(column(&project.json("diff 2")["assets"], "changed"), ["0"; 5]);
    project.json("publish 2");
    assert_eq!(warehouse.query("SELECT amount FROM monthly"), "207");
}

#[test]
fn a_changed_input_stops_a_publish_unless_its_readers_may_be_stale() {
    let warehouse = staged_shop(Warehouse::new(false));
    let project = &warehouse.project;
    project.json("mark raw -p 2024-01-06 --as materialized");
    assert_refused(
        &warehouse,
        "publish 2",
        "its input raw 2024-01-06 changed after daily 2024-01-06 read it",
    );
    project.json("publish 2 --allow-stale");
    assert_eq!(project.grids(ALL_ASSETS), "##########uu #####u #####u u u");
}

#[test]
fn an_edit_cannot_hide_a_changed_input_or_redirect_a_publish() {
    let warehouse = staged_shop(Warehouse::new(false));
    let project = &warehouse.project;
    project.json("mark raw -p 2024-01-06 --as materialized");
    project.edit("infill.toml", "depends_on = ['raw']", "");
    project.edit("infill.toml", "table = 'top'", "table = 'raw'");
    assert_refused(
        &warehouse,
        "publish 2",
        "top no longer has the partitions, `writes` or `database` that backfill 2 staged it with",
    );
    project.edit("infill.toml", "table = 'raw'", "table = 'top'");
    project.json("publish 2");
    assert_eq!(project.grid("daily"), "##########nn");
}

#[test]
fn a_stage_that_someone_has_emptied_does_not_empty_the_live_table() {
    let warehouse = staged_shop(Warehouse::new(true));
    let name = warehouse.project.json("backfills 2")["stage"]["name"].as_str().unwrap().to_owned();
    assert_eq!(warehouse.query(&format!("SELECT amount FROM {name}.daily")), "26");
    warehouse.query(&format!("TRUNCATE {name}.daily"));
    assert_refused(
        &warehouse,
        "publish 2",
        "the staged data of daily 2024-01-03|north has been changed or removed",
    );
    warehouse.project.json("run --backfill 2");
    warehouse.project.json("publish 2");
    assert_eq!(warehouse.query("SELECT amount FROM monthly"), "212");
}

#[test]
fn after_an_undo_only_what_was_built_from_the_published_rows_is_stale() {
    let warehouse = Warehouse::new(false).with_shop();
    let project = &warehouse.project;
    project.json("run *");
    warehouse.query("UPDATE raw SET amount = 0 WHERE amount = 30");
    project.json("run daily --all --stage --publish");
    assert_eq!(project.grids("trailing balance"), "##uuu# ##uuuu");
    project.json("run trailing");
    project.json("undo 2");
    assert_eq!(project.grids(ALL_ASSETS), "############ ##uuu# ###### # #");
    assert_says(project.run("why trailing 2024-01-03").stdout, "was put back by");
}

/// `source` and `copy` each write one file. `copy` reads that of `source`, and says so only if `is_declared`.
fn source_and_copy(is_declared: bool) -> Project {
    let depends_on = if is_declared { "depends_on = ['source']" } else { "" };
    let project = Project::new(format!(
        r#"[assets.source]
        command = 'cd "$INFILL_ROOT" && cp input source.txt'
        writes.path = 'source.txt'
        scan = 'source.txt'
        [assets.copy]
        command = 'cd "$INFILL_ROOT" && cp source.txt copy.txt'
        writes.path = 'copy.txt'
        {depends_on}"#
    ));
    project.write("input", "old");
    project.json("run source");
    project.json("run copy");
    project.write("input", "newer");
    project.json("run source copy --all --stage --publish");
    project
}

#[test]
fn the_first_scan_after_a_publish_sees_only_what_has_changed_since() {
    let project = source_and_copy(true);
    project.write("source.txt", "written behind infill's back");
    project.json("scan");
    assert_eq!(project.grids("source copy"), "# u");

    let project = source_and_copy(true);
    project.json("undo 3");
    project.json("scan");
    assert_eq!(project.grids("source copy"), "# #");
}

#[test]
fn a_dependency_that_is_declared_after_a_publish_leaves_its_reader_stale() {
    let project = source_and_copy(false);
    assert_eq!(project.grids("source copy"), "# #");
    project.edit("infill.toml", "[assets.copy]", "[assets.copy]\ndepends_on = ['source']");
    assert_eq!(project.json("why copy")["status"], "stale");
}
