//! Snapshots of what scripts rely on: the commands' JSON, the help, the configuration's keys and the
//! OpenAPI document. Each is checked twice.
//!
//! 1. It must have lost nothing that a release had. `tests/data/releases/` holds each release's
//!    files, which are never rewritten, so no setting makes this check pass.
//! 2. It must equal its snapshot in `tests/data/snapshots/`, so that every change shows in a review.
//!    To record an addition or a rewording, run these tests with `INSTA_UPDATE=always`.

use std::collections::BTreeSet;

use serde_json::Value;

use super::promises::{Listing, RELEASES};
use super::releases_in;
use crate::support::*;

#[track_caller]
fn assert_keeps_every_release_and_matches_its_snapshot(listing: Listing, today: &str) {
    for release in releases_in(RELEASES) {
        let released = release.join(listing.file_name());
        let lost = listing.lost(&std::fs::read_to_string(&released).unwrap(), today);
        assert!(
            lost.is_empty(),
            "{} has these, now lost:\n{}",
            released.display(),
            lost.join("\n")
        );
    }
    insta::with_settings!({
        snapshot_path => in_repository("tests/data/snapshots"),
        prepend_module_to_snapshot => false,
        omit_expression => true,
    }, {
        insta::assert_snapshot!(listing.file_name(), today);
    });
}

/// The path and the type of everything in a JSON value, as lines such as `.assets[].name: string`.
/// The values are left out, since times and hashes differ from run to run.
fn shape(value: &Value, path: &str) -> BTreeSet<String> {
    let line = |suffix: &str| BTreeSet::from([format!("{path}{suffix}")]);
    match value {
        Value::Object(fields) => fields
            .iter()
            .flat_map(|(name, field)| shape(field, &format!("{path}.{name}")))
            .collect(),
        Value::Array(items) if items.is_empty() => line("[]"),
        Value::Array(items) => {
            items.iter().flat_map(|item| shape(item, &format!("{path}[]"))).collect()
        }
        Value::String(_) => line(": string"),
        Value::Number(_) => line(": number"),
        Value::Bool(_) => line(": boolean"),
        Value::Null => line(": null"),
    }
}

#[test]
fn the_json_of_each_command_keeps_its_shape() {
    let config = std::fs::read_to_string(in_repository("tests/data/stores/infill.toml")).unwrap();
    let project = Project::on_sqlite(config);
    project.set("fail");
    // Each command finds the store as those before it have left it, so add new ones at the end.
    let commands = [
        "check",
        "scan",
        "keys",
        "run orders -p ..2024-01-03",
        "mark orders -p 2024-01-01 --as stale",
        "accept orders",
        "status",
        "partitions orders",
        "why orders 2024-01-01|north",
        "plan report",
        "launch report --upstream --budget 9 --rate 60 --name n",
        "pause 2",
        "set 2 --priority 1",
        "resume 2",
        "cancel 2",
        "wait 2",
        "backfills",
        "runs 1",
        "logs 1",
        "token create ada --role viewer",
        "token list",
        "token revoke ada",
        "activity",
        "worker --until-idle",
        "retry 2",
        "gc",
        "backup copy.db",
        "outside",
        "outside --unmatched",
    ];
    let sections = commands.map(|command| {
        if command == "outside" {
            project.run("track orders -p 2024-01-01 --link https://ci.example/1 -- false");
        }
        let printed = project.run(&format!("{command} --json")).stdout;
        let lines = shape(&serde_json::from_str(&printed).expect(command), "");
        format!("$ infill {command} --json\n{}\n\n", Vec::from_iter(lines).join("\n"))
    });
    assert_keeps_every_release_and_matches_its_snapshot(Listing::Json, &sections.concat());
}

/// The help of a command, followed by that of each command under it. The empty command is `infill`.
fn help_with_subcommands(project: &Project, command: &str) -> String {
    let help = project.run(format!("{command} --help").trim()).stdout;
    let subcommands = help
        .lines()
        .skip_while(|line| *line != "Commands:")
        .skip(1)
        .map_while(|line| line.split_whitespace().next())
        .filter(|name| *name != "help");
    let their_help: String = subcommands
        .map(|name| help_with_subcommands(project, format!("{command} {name}").trim()))
        .collect();
    format!("$ infill {command} --help\n{help}\n{their_help}")
}

#[test]
fn the_help_keeps_every_command_and_option() {
    let help = help_with_subcommands(&Project::empty(), "");
    assert_keeps_every_release_and_matches_its_snapshot(Listing::Help, &help);
}

#[test]
fn the_configuration_keeps_every_key() {
    // In the JSON Schema of infill.toml, the keys are the things that have a description.
    let schema = shape(&Project::empty().json("schema"), "");
    let paths_in_schema =
        schema.iter().filter_map(|line| line.strip_suffix(".description: string"));
    let path_in_toml = |path: &str| {
        path.replace(".properties", "")
            .replace(".additionalProperties", ".*")
            .replace(".anyOf[]", "")
            .replace(".items", "[]")
    };
    let keys: String = paths_in_schema.map(|path| path_in_toml(path) + "\n").collect();
    assert_keeps_every_release_and_matches_its_snapshot(Listing::Configuration, &keys);
}

#[cfg(feature = "ssr")]
#[test]
fn the_openapi_document_keeps_every_route_and_type() {
    let project = Project::on_sqlite("");
    let mut document = Server::start(&project, 0).get("/api/openapi.json").json(200);
    // The version is meant to change with each release.
    document["info"]["version"] = Value::Null;
    document.sort_all_objects();
    let document = format!("{document:#}\n");
    assert_keeps_every_release_and_matches_its_snapshot(Listing::OpenApi, &document);
}
