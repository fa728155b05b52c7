//! Scans, which adopt the data that is already there and notice when it changes.

use serde_json::{Value, json};

use crate::support::*;

/// For each scanned asset, how many partitions were found, new, changed and vanished.
fn counts(scanned: &Value) -> Vec<[u64; 4]> {
    let counts = |asset: &Value| {
        ["found", "new", "changed", "vanished"].map(|field| asset[field].as_u64().unwrap())
    };
    scanned["assets"].as_array().unwrap().iter().map(counts).collect()
}

/// The grids of the three assets of `examples/scan`.
fn grids(project: &Project) -> [String; 3] {
    ["drops", "totals", "three_day_totals"].map(|asset| project.grid(asset))
}

#[test]
fn a_folder_is_adopted_with_no_run_and_a_replaced_file_makes_exactly_its_dependants_stale() {
    let project = Project::example("scan");
    let preview = project.json("scan --dry-run");
    assert_eq!(
        (counts(&preview), project.grid("drops")),
        (vec![[4, 4, 0, 0], [3, 3, 0, 0]], ".....".to_owned())
    );
    project.json(&format!("scan --expect {}", preview["digest"].as_str().unwrap()));
    assert_eq!(
        (grids(&project), project.json("backfills")),
        (["####.", "###..", "....."].map(str::to_owned), json!([]))
    );
    assert_says(&project.json("why drops 2024-01-01")["explanation"], "by a scan");

    // What infill has built itself is no news to the next scan.
    project.json("run * -p ..2024-01-04");
    assert_eq!(counts(&project.json("scan")), [[4, 0, 0, 0], [4, 0, 0, 0]]);

    project.write("landing/dt=2024-01-03/orders.csv", "tea,100\n");
    assert_eq!(project.json("scan --dry-run")["leaves_stale"], 3);
    assert_says(
        project.refuses(&format!("scan --expect {}", preview["digest"].as_str().unwrap())),
        "nothing was recorded",
    );
    project.json("scan");
    assert_eq!(grids(&project), ["####.", "##u#.", "##uu."]);
    project.json("run * -p ..2024-01-04");
    project.json("scan");
    assert_eq!(
        (grids(&project), project.read("totals/2024-01-03.txt")),
        (["####."; 3].map(str::to_owned), "100\n".to_owned())
    );

    project.unset("landing/dt=2024-01-01/orders.csv");
    project.write("landing/dt=2024-01-05/.orders.csv", "still being written");
    assert_eq!(counts(&project.json("scan drops")), [[3, 0, 0, 1]]);
    assert_eq!(grids(&project), [".###.", "u###.", "uuu#."]);
}

#[test]
fn a_scan_that_fails_changes_nothing() {
    let listed = "scan = { command = 'cat listed; sh trouble', timeout = '10m' }";
    let project = Project::new(
        daily_without_command("files", 2, "scan = 'data/{{ start_date }}'")
            + &daily_without_command("rows", 2, listed),
    );
    project.write("data/2024-01-01/part/0", "");
    project.write("listed", "2024-01-01\tv1\r\n2023-12-31\n");
    project.write("trouble", "");
    assert_says(
        &project.json("scan")["warnings"],
        "1 row named a time or key that rows does not have",
    );
    let before = project.json("activity");

    project.write("data/2024-01-02", "");
    project.edit("infill.toml", "scan = 'data", "depends_on = ['rows']\nscan = 'data");
    project.write("listed", "2024-01-02\n");
    let error_when = |trouble: &str| {
        project.write("trouble", trouble);
        let finished = project.run("scan");
        assert_eq!(finished.code, 4);
        finished.stderr
    };
    assert_says(error_when("echo no credentials >&2; exit 3"), "exit code 3: no credentials");
    assert_says(error_when("echo Listing..."), "line 2: `Listing...` is not a date");
    assert_says(
        error_when("echo 2024-01-01T05:00"),
        "is not the start of a partition; they are daily in UTC",
    );
    // Only the command that hangs gets a short timeout, which a busy machine could trip by itself.
    project.edit("infill.toml", "'10m'", "'1s'");
    assert_says(error_when("sleep 600"), "it took over 1.0 s");
    project.edit("infill.toml", "'1s'", "'10m'");
    assert_says(error_when("rm -r data"), "the folder data is not there");
    assert_eq!(
        (project.json("activity"), project.grid("files") + &project.grid("rows")),
        (before, "#.#.".to_owned())
    );
}

#[test]
fn a_command_may_quote_its_columns_and_is_told_that_commas_do_not_separate_them() {
    let project = Project::new(daily_without_command("a", 3, "scan.command = 'cat rows'"));
    project.write("rows", "2024-01-02,7\n");
    assert_says(project.run("scan").stderr, "put tabs between the columns");
    project.write("rows", "\"2024-01-02\"\t\"7\"\n");
    project.json("scan");
    assert_eq!(project.grid("a"), ".#.");
}

#[test]
fn a_scan_adopts_no_partition_that_is_failed_half_written_stale_or_marked_missing() {
    let project = Project::new(daily("a", 5, "scan.command = 'cat listed'\ncommand = 'sh job.sh'"));
    let list_all_days_at = |version: &str| {
        project.write(
            "listed",
            days(1..=5).iter().map(|day| format!("{day}\t{version}\n")).collect::<String>(),
        )
    };
    project.set("fail-a-2024-01-01");
    project.exits(1, "run a -p 2024-01-01");
    project.set("hold");
    let _worker = project.spawn("worker");
    project.json("launch a -p 2024-01-02");
    project.until_started("a", 2);
    list_all_days_at("v1");
    project.json("scan");
    project.json("cancel 2");
    project.exits(1, "wait 2");
    project.json("mark a -p 2024-01-03 --as stale");
    project.json("mark a -p 2024-01-04 --as missing");
    project.json("scan");
    assert_eq!(project.grid("a"), "F.m.#");
    list_all_days_at("v2");
    assert_eq!(
        (counts(&project.json("scan")), project.grid("a")),
        (vec![[5, 1, 2, 0]], "F.m##".to_owned())
    );
}

#[test]
fn a_first_scan_or_another_way_to_scan_makes_nothing_stale_and_content_ignores_a_touch() {
    let project = Project::new(
        daily_without_command("raw", 1, "scan = { path = 'raw/{{ start_date }}' }")
            + &daily("b", 1, "depends_on = ['raw']"),
    );
    project.write("raw/2024-01-01", "same");
    project.json("run b --ignore-upstream");
    project.json("scan");
    project.edit("infill.toml", "{ path", "{ content = true, path");
    project.json("scan");
    project.write("raw/2024-01-01", "same");
    project.json("scan");
    assert_eq!(project.grid("b"), "#");
    project.write("raw/2024-01-01", "else");
    project.json("scan");
    assert_eq!(project.grid("b"), "u");
}

#[test]
fn a_key_is_neither_a_wildcard_nor_a_way_out_of_the_folder() {
    let project = Project::new(
        "[assets.a]\npartitions.keys = ['*', 'x', '[y]']\nscan = 'data/{{ key }}.csv'",
    );
    project.write("data/x.csv", "");
    project.write("data/[y].csv", "");
    project.json("scan");
    assert_eq!(project.grid("a"), ".##");
    project.edit("infill.toml", "'x'", "'../x'");
    assert_says(project.run("scan").stderr, "`../x` would lead to another folder");
    project.edit("infill.toml", "{{ key }}", "all");
    assert_says(
        project.refuses("check"),
        "infill.toml:3: `scan` is the same for many partitions; put {{ key }} in it",
    );
}

#[test]
fn a_server_repeats_a_scan_so_that_late_data_shows_up_by_itself() {
    let project = Project::example("scan");
    project.edit("infill.toml", "1m", "100ms");
    let _server = project.spawn(SERVE);
    until("the first scan is recorded", || project.grid("drops") == "####.");
    project.json("run totals -p ..2024-01-04");
    project.write("landing/dt=2024-01-02/late.csv", "milk,1\n");
    until("the late file is seen", || project.grid("totals") == "#u##.");
}
