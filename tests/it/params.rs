//! A backfill's parameters are checked against what its assets allow. They and partition keys come
//! from outside, so they must reach a command as plain text.

use serde_json::json;

use crate::support::*;

/// One parameter for each way in which an asset can restrict its values.
const RESTRICTED: &str = "[assets.a.params]
    days = { default = 7, type = 'integer', min = 1, max = 30 }
    ratio = { default = 0.5, type = 'number' }
    dry = { default = false, type = 'boolean' }
    since = { default = 2024-01-01, type = 'date' }
    mode = { default = 'merge', choices = ['merge', 'replace'] }
    table = { default = 'orders', pattern = '[a-z]+|x_[0-9]' }";

#[test]
fn a_parameter_takes_only_the_values_that_its_asset_allows() {
    let project = Project::new(daily("a", 1, RESTRICTED));
    let refused = [
        ("days=31", "`days` of a must be a whole number, at least 1, at most 30, not \"31\""),
        ("days=1.5", "a whole number"),
        ("ratio=NaN", "a number"),
        ("dry=yes", "true or false"),
        ("since=2024-02-30", "a date"),
        ("mode=Merge", "one of merge, replace"),
        ("table=orders;drop", "a match for [a-z]+|x_[0-9]"),
        ("table=orders\n", "a match for"),
    ];
    for (param, expected) in refused {
        assert_says(project.refuses(&format!("launch a --param {param}")), expected);
    }
    let allowed =
        ["days=30", "ratio=-1e3", "dry=true", "since=2024-02-29", "mode=replace", "table=x_1"];
    project.json(&format!("launch a --param {}", allowed.join(" --param ")));

    project.edit("infill.toml", "max = 30", "max = 10");
    assert_eq!(project.work(1), "failed: 1 failed");
    assert!(project.ledger().is_empty());
    project.edit("infill.toml", "max = 10", "max = 5");
    assert_says(
        project.refuses("check"),
        "infill.toml:5: `default` must be a whole number, at least 1, at most 5, not 7",
    );
}

#[test]
fn a_parameter_that_no_planned_asset_declares_is_refused() {
    let project = Project::new(daily("a", 1, "params.mode = 'x'") + &daily("b", 1, ""));
    assert_says(project.refuses("plan b --param mode=y"), "no planned asset declares `mode`");
    project.json("run a --param mode=y");
    assert_eq!(project.json("run a --param mode=y")["id"], json!(null));
    assert_says(project.refuses("plan * --param mode=y"), "a does, but has nothing to build");
}

#[test]
fn hostile_keys_and_parameters_stay_text_in_commands_and_never_become_paths() {
    let keys = [
        "../../escaped",
        "$(touch pwned)",
        "`touch pwned`; '\"",
        "<b>{{ asset }}</b> ${HOME}",
        "-rf",
    ];
    let project = Project::new(
        r#"[assets.a]
        partitions.keys_from = "cat keys"
        params.note = ""
        env.NOTE = "{{ param_note }}"
        command = ["sh", "show.sh", "{{ key }}", "{{ param_note }}"]"#,
    );
    project.write("keys", keys.join("\n"));
    project.write("show.sh", r#"printf '%s\0' "$1" "$INFILL_KEY" "$2" "$NOTE" "$INFILL_PARAM_NOTE" "${INFILL_OUTPUT#"$PWD"}" > "got-$INFILL_RUN_ID""#);
    let note = keys.join("\n");
    Finished::of(
        project.command("run a --concurrency 1 --json --param").arg(format!("note={note}")),
    )
    .json(0);
    for (run, key) in (1..).zip(keys) {
        let got = project.read(&format!("got-{run}"));
        let got: Vec<&str> = got.split('\0').collect();
        assert_eq!(got[..5], [key, key, &note, &note, &note]);
        assert!(got[5].ends_with(&format!("/{run}.output")) && !got[5].contains(".."));
    }
    assert!(!project.path("pwned").exists());
}
