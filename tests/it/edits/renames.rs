//! `was`, by which a renamed asset takes over all that is known of it.

use super::{replace_all, with_a_rebuilt_input};
use crate::support::*;

fn rename(project: &Project, old: &str, new: &str) {
    let renamed = project.read("infill.toml").replace(old, new);
    let heading = format!("[assets.{new}]");
    project.write("infill.toml", renamed.replace(&heading, &format!("{heading}\nwas = '{old}'")));
}

#[test]
fn a_renamed_asset_keeps_its_history_failures_and_staleness_and_undoing_gives_them_back() {
    let project = with_a_rebuilt_input();
    project.set("fail-clean");
    project.exits(1, "run clean -p 2024-01-03 --all");
    let (original, history) =
        (project.read("infill.toml"), project.json("why clean 2024-01-03")["history"].clone());
    rename(&project, "clean", "tidy");
    assert_eq!(project.grids("raw tidy report"), "### u#F u#u");
    assert_eq!(project.json("why tidy 2024-01-03")["history"], history);
    assert_eq!(project.json("check")["warnings"], serde_json::json!([]));

    project.write("infill.toml", original);
    assert_eq!(project.grids("raw clean report"), "### u#F u#u");
}

#[test]
fn check_points_out_a_history_without_an_asset_and_was_takes_it_over_even_later() {
    let project = with_a_rebuilt_input();
    replace_all(&project, "raw", "landed");
    assert_says(
        project.run("check").stderr,
        "the store has the history of raw, which is no longer an asset; if it is now landed, give that `was = \"raw\"`",
    );
    project.json("run landed -p 2024-01-02");
    assert_eq!(project.grids("landed clean"), ".#. nu#");
    project.edit("infill.toml", "[assets.landed]", "[assets.landed]\nwas = ['first', 'raw']");
    assert_eq!(project.grids("landed clean"), "### uu#");
}

#[test]
fn a_rename_keeps_the_fingerprints_of_scans() {
    let project = Project::new(
        daily_without_command("raw", 2, "scan = 'in/{{ start_date }}'")
            + &daily("b", 2, "depends_on = ['raw']"),
    );
    project.set_all(&["in/2024-01-01", "in/2024-01-02"]);
    project.json("scan");
    project.json("run b");
    rename(&project, "raw", "landed");
    project.write("in/2024-01-02", "late");
    project.json("scan");
    assert_eq!(project.grids("landed b"), "## #u");
}

#[test]
fn an_open_backfill_goes_on_under_the_new_name_and_its_run_in_flight_counts() {
    let project =
        Project::new(daily("orders", 3, "") + &daily("report", 3, "depends_on = ['orders']"));
    project.set("hold-orders");
    let _worker = project.spawn("worker");
    project.json("launch * --concurrency 1");
    project.until_started("orders", 1);
    rename(&project, "orders", "sales");
    project.json("status");
    project.unset("hold-orders");
    assert_eq!(tally(&project.json("wait 1")), "succeeded: 6 succeeded");
    assert_eq!(project.grids("sales report"), "### ###");
    assert_eq!((project.started("orders"), project.started("sales")), (days([1]), days([2, 3])));
}

#[test]
fn a_was_that_names_a_live_asset_or_is_claimed_twice_is_refused_with_its_line() {
    let project = Project::new(daily("a", 1, "") + &daily("b", 1, "was = 'a'"));
    assert_says(
        project.refuses("check"),
        "infill.toml:8: `was` names `a`, which is still an asset",
    );
    project.write("infill.toml", daily("a", 1, "was = 'old'") + &daily("b", 1, "was = ['old']"));
    assert_says(
        project.refuses("status"),
        "infill.toml:8: `was` names `old`, which a claims already at infill.toml:4",
    );
}
