//! The root causes that `infill attention` lists, and the repairs that it names.

use serde_json::{Value, json};

use crate::support::*;

/// `a` feeds `b`, which feeds `c`, for three days.
fn chain() -> Project {
    Project::new(
        daily("a", 3, "version = 1")
            + &daily("b", 3, "depends_on = ['a']")
            + &daily("c", 3, "depends_on = ['b']"),
    )
}

/// Each problem as its kind, asset, selection and the number of partitions that it holds up.
fn problems(project: &Project) -> Vec<String> {
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let line = |problem: &Value| {
        let [kind, asset, selection] =
            ["kind", "asset", "selection"].map(|field| text(&problem[field]));
        format!("{kind} {asset} {selection} {}", problem["holds_up"])
    };
    project.json("attention")["problems"].as_array().unwrap().iter().map(line).collect()
}

#[test]
fn only_roots_are_listed_and_each_named_repair_clears_its_own() {
    let project = chain();
    assert_eq!(problems(&project), [""; 0]);
    project.json("run *");
    project.json("run a -p 2024-01-01 --all");
    project.json("mark b -p 2024-01-02 --as stale --reason audit");
    project.set("fail-a");
    project.exits(1, "run a -p 2024-01-03 --all");
    project.unset("fail-a");
    let expected = ["failed a 2024-01-03 2", "changed a 2024-01-01 2", "marked b 2024-01-02 1"];
    for (index, problem) in expected.iter().enumerate() {
        assert_eq!(problems(&project), expected[index..]);
        let words: Vec<&str> = problem.split(' ').collect();
        project.json(&format!("run {} -p {} --upstream --downstream", words[1], words[2]));
    }
    assert_eq!(project.grids("a b c"), "### ### ###");
    assert_eq!(project.json("attention"), json!({ "total": 0, "problems": [] }));
}

#[test]
fn an_edit_is_one_cause_until_a_running_backfill_has_it_in_hand() {
    let project = chain();
    project.json("run *");
    project.edit("infill.toml", "version = 1", "version = 2");
    assert_eq!(problems(&project), ["code a 2024-01-01..2024-01-03 6"]);
    assert_eq!(project.json("attention b")["total"], 0);
    project.json("launch a -p 2024-01-01");
    assert_eq!(problems(&project), ["code a 2024-01-02..2024-01-03 4"]);
    project.json("pause 2");
    assert_eq!(problems(&project), ["code a 2024-01-01..2024-01-03 6"]);
}

#[test]
fn a_broken_scan_needs_attention_until_it_works_and_can_let_the_others_go_on() {
    let project = Project::new(
        daily_without_command("broken", 2, "scan = { command = 'cat listed' }")
            + &daily_without_command("sound", 2, "scan = 'in/{{ start_date }}'")
            + &daily("reader", 2, "depends_on = ['sound']"),
    );
    project.write("in/2024-01-01", "rows");
    let scanned = project.exits(4, "scan --keep-going");
    assert_eq!(column(&scanned["failures"], "asset"), ["broken"]);
    assert_eq!(problems(&project), ["scan broken  0", "missing sound 2024-01-02 1"]);
    let attention = project.json("attention --limit 1");
    assert_eq!(
        (&attention["total"], attention["problems"].as_array().unwrap().len()),
        (&json!(2), 1)
    );
    project.write("listed", "");
    project.json("scan");
    assert_eq!(problems(&project), ["missing sound 2024-01-02 1"]);
}
