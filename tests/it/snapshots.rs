//! Large assets, whose facts are kept in snapshots and in ranges.

use crate::support::*;

/// `raw` has 2,976 partitions, which is enough for a snapshot. Each day of `report` reads 96 of them.
fn large_project() -> Project {
    Project::new(
        "[assets.raw]
        partitions = { every = '15m', start = '2024-01-01', end = '2024-02-01' }
        command = 'true'
        batch = 1000
        [assets.report]
        partitions = { every = 'day', start = '2024-01-01', end = '2024-02-01' }
        depends_on = ['raw']
        command = 'true'
        batch = 31",
    )
}

fn count_rows(project: &Project, table: &str) -> String {
    project.query_store(&format!("SELECT count(*) FROM {table}"))
}

fn counts(project: &Project, asset: &str) -> [u64; 3] {
    let status = &project.json(&format!("status {asset}"))[0];
    ["materialized", "stale", "missing"].map(|name| status[name].as_u64().unwrap())
}

#[test]
fn a_snapshot_that_is_old_damaged_or_missing_changes_no_answer() {
    let project = large_project();
    project.json("run *");
    assert_eq!(count_rows(&project, "snapshots"), "2");
    project.json("mark raw -p 2024-01-05T10 --as missing");
    project.json("run raw -p 2024-01-09T10 --all");
    let answers = || ["status", "why report 2024-01-09", "plan *"].map(|args| project.json(args));
    let through_old_snapshots = answers();
    assert_eq!((counts(&project, "raw"), counts(&project, "report")), ([2972, 0, 4], [29, 2, 0]));

    for harm in ["UPDATE snapshots SET bytes = substr(bytes, 1, 60)", "DELETE FROM snapshots"] {
        project.query_store(harm);
        assert_eq!(answers(), through_old_snapshots);
        assert_eq!(count_rows(&project, "snapshots WHERE length(bytes) > 60"), "1");
    }

    // With its rows out of the way, only the snapshot can tell that they were built.
    project.query_store("DELETE FROM facts WHERE asset = 'raw'");
    assert_eq!(counts(&project, "raw"), [2972, 0, 4]);
    project.edit("infill.toml", "command = 'true'", "command = 'true again'");
    assert_eq!(counts(&project, "raw"), [0, 2972, 4]);
}

#[test]
fn a_mark_of_many_partitions_is_one_range_that_no_edit_reinterprets() {
    let project = large_project();
    project.json("run raw -p 2024-01-02T00:00..2024-01-02T00:15");
    project.json("mark raw --as materialized");
    project.json("mark raw -p 2024-01-03 --as missing");
    project.json("mark raw -p 2024-01-03T05 --as materialized");
    assert_eq!([count_rows(&project, "facts"), count_rows(&project, "fact_ranges")], ["6", "2"]);
    let counts_after = |old: &str, new: &str, asset: &str| {
        project.edit("infill.toml", old, new);
        project.query_store("DELETE FROM snapshots");
        counts(&project, asset)
    };
    assert_eq!(counts_after("start = '2024-01-01'", "start = '2023-12-31'", "raw"), [2884, 0, 188]);
    assert_eq!(counts_after("every = '15m'", "every = '30m'", "raw"), [0, 0, 1536]);
    // Another calendar that has the same windows finds them.
    assert_eq!(counts_after("every = '30m'", "cron = '*/15 * * * *'", "raw"), [2884, 0, 188]);
    project.edit("infill.toml", "['raw']", "['landed']");
    assert_eq!(
        counts_after("[assets.raw]", "[assets.landed]\nwas = 'raw'", "landed"),
        [2884, 0, 188]
    );
}

#[test]
fn when_two_histories_are_merged_the_later_fact_wins_whether_it_is_a_range_or_a_row() {
    let project = large_project();
    project.json("run raw -p 2024-01-01T00");
    project.json("mark raw -p 2024-01-02 --as materialized");
    project.write("infill.toml", project.read("infill.toml").replace("raw", "landed"));
    project.json("mark landed -p 2024-01-01 --as materialized");
    project.json("mark landed -p 2024-01-01 --as missing");
    project.edit("infill.toml", "[assets.landed]", "[assets.landed]\nwas = 'raw'");
    assert_eq!(counts(&project, "landed"), [96, 0, 2880]);
}

#[test]
fn a_snapshot_of_many_pieces_is_read_whole() {
    let project = Project::new(
        r#"[assets.raw]
        partitions = { every = '5m', start = '2023', end = '2024' }
        command = '''sed 's/.*/{"partition": "&", "data_version": "&"}/' "$INFILL_PARTITIONS_FILE" > "$INFILL_OUTPUT"'''
        batch = 10000"#,
    );
    project.json("run raw --yes");
    assert!(count_rows(&project, "snapshots").parse::<u32>().unwrap() > 16);
    project.query_store("DELETE FROM facts");
    assert_eq!(counts(&project, "raw"), [105_120, 0, 0]);
}
