//! An edit that takes an input away does not take away the staleness that came through it.

use super::{replace_all, with_a_rebuilt_input};
use crate::support::*;

#[test]
fn what_was_stale_through_an_input_stays_so_until_the_edit_is_undone_or_it_is_rebuilt() {
    let project = with_a_rebuilt_input();
    let original = project.read("infill.toml");
    let edits = [
        original.replace("raw", "landed"),
        original.replace("depends_on = ['raw']", ""),
        original.replacen("start = '2024-01-01'", "start = '2024-01-02'", 1),
        original.replacen("'day'", "'hour'", 1),
    ];
    for edited in &edits {
        project.write("infill.toml", edited);
        assert_eq!(project.grids("clean report"), "n## u##", "{edited}");
        project.write("infill.toml", &original);
        assert_eq!(project.grids("clean report"), "u## u##", "{edited}");
    }
    project.write("infill.toml", &edits[1]);
    assert_eq!(
        project.json("why report 2024-01-01")["explanation"],
        "stale because clean 2024-01-01 was stale through raw when an edit took that input away"
    );
    assert_eq!(tally(&project.json("run *")), "succeeded: 2 succeeded");
    project.write("infill.toml", &original);
    assert_eq!(project.grids("clean report"), "### ###");
}

#[test]
fn staleness_by_an_inputs_code_outlasts_that_inputs_rename() {
    let project = with_a_rebuilt_input();
    project.edit("infill.toml", "sh job.sh", "sh ./job.sh");
    assert_eq!(project.grids("raw clean"), "ccc uuu");
    replace_all(&project, "raw", "landed");
    assert_eq!(project.grids("landed clean"), "... nnn");
}

#[test]
fn a_run_that_is_in_flight_when_its_changed_input_is_dropped_ends_up_stale() {
    let project = Project::new(
        daily_without_command("raw", 2, "") + &daily("clean", 2, "depends_on = ['raw']"),
    );
    project.json("mark raw --as materialized");
    project.set("hold");
    let run = project.spawn("run clean");
    project.until_started("clean", 2);
    project.json("mark raw -p 2024-01-02 --as materialized");
    project.edit("infill.toml", "depends_on = ['raw']", "");
    project.json("status");
    project.unset("hold");
    run.wait();
    assert_eq!(project.grid("clean"), "#n");
}

#[test]
fn saying_outright_that_an_input_makes_nothing_stale_clears_its_staleness() {
    let project = with_a_rebuilt_input();
    project.edit("infill.toml", "['raw']", "[{ asset = 'raw', stales = false }]");
    assert_eq!(project.grids("clean report"), "### ###");
}

/// `total` adds up the keys of `parts`, which the file `keys` lists.
fn total_of_keys(depends_on: &str) -> Project {
    let project = Project::new(format!(
        "[defaults]\ncommand = 'sh job.sh'\n[assets]\nparts.partitions.keys_from = 'cat keys'\n\
         total.depends_on = [{depends_on}]"
    ));
    project.write("keys", "x\ny\n");
    project.json("run parts");
    project.json("run total");
    project
}

fn list_keys(project: &Project, keys: &str) {
    project.write("keys", keys);
    project.json("keys --refresh");
}

#[test]
fn what_read_a_key_that_has_gone_is_stale_until_the_key_is_back() {
    let project = total_of_keys("'parts'");
    list_keys(&project, "x\n");
    assert_eq!(project.grid("total"), "n");
    assert_says(
        &project.json("why total")["explanation"],
        "read the key y of parts, which has since gone",
    );
    list_keys(&project, "x\ny\n");
    assert_eq!(project.grid("total"), "#");
}

#[test]
fn what_was_built_without_a_key_is_stale_when_that_key_comes_back_with_its_data() {
    let project = total_of_keys("'parts'");
    list_keys(&project, "x\n");
    project.json("run *");
    assert_eq!(project.grid("total"), "#");
    list_keys(&project, "x\ny\n");
    assert_eq!(project.grids("parts total"), "## n");
}

#[test]
fn a_dependency_that_is_declared_late_makes_nothing_stale_but_its_keys_count_from_then_on() {
    let project = total_of_keys("");
    project.edit("infill.toml", "[]", "['parts']");
    assert_eq!(project.grid("total"), "#");
    list_keys(&project, "x\n");
    assert_eq!(project.grid("total"), "n");
}

#[test]
fn dropping_a_dependency_that_was_added_by_mistake_leaves_no_trace() {
    let project =
        Project::new(daily("a", 1, "") + &daily("b", 1, "depends_on = []") + &daily("c", 1, ""));
    project.json("run b");
    project.json("run a");
    project.edit("infill.toml", "[]", "['a']");
    assert_eq!(project.grid("b"), "u");
    project.json("run c");
    project.edit("infill.toml", "['a']", "[]");
    assert_eq!(project.grid("b"), "#");

    project.edit("infill.toml", "[]", "['a']");
    project.json("run a --all");
    project.edit("infill.toml", "['a']", "[]");
    assert_eq!(project.grid("b"), "n");
}
