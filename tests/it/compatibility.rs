//! What earlier releases stored must open, and what they printed must not change unnoticed.
//!
//! A snapshot may gain lines but not lose any. `INFILL_TEST_UPDATE=1` rewrites the snapshots.

use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::servers::postgres::output_of;
use crate::support::*;

fn data(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/data").join(path)
}

#[track_caller]
fn assert_snapshot(name: &str, text: &str) {
    let path = data("snapshots").join(name);
    if std::env::var_os("INFILL_TEST_UPDATE").is_some() {
        std::fs::write(&path, text).unwrap();
    }
    let kept = std::fs::read_to_string(path).unwrap();
    let difference = kept.lines().zip(text.lines()).find(|(kept, now)| kept != now);
    assert!(kept == text, "{name} differs, first at {difference:?}; see this file's first lines");
}

/// The project of a release's fixtures, which `scripts/make-fixtures` wrote.
fn project_of(release: &Path, new: fn(String) -> Project) -> Project {
    new(std::fs::read_to_string(release.join("infill.toml")).unwrap())
}

fn releases() -> Vec<PathBuf> {
    let releases: Vec<PathBuf> = std::fs::read_dir(data("stores"))
        .unwrap()
        .map(|it| it.unwrap().path())
        .filter(|it| it.is_dir())
        .collect();
    assert!(!releases.is_empty());
    releases
}

/// Its worker was killed with one run of backfill 2 in flight.
fn opens_whole_and_finishes(project: &Project) {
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
    for release in releases() {
        let project = project_of(&release, Project::on_sqlite);
        project.write(".infill/store.db", std::fs::read(release.join("sqlite.db")).unwrap());
        opens_whole_and_finishes(&project);
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn the_postgresql_dump_of_each_release_opens_and_finishes() {
    for release in releases() {
        let project = project_of(&release, Project::on_postgres);
        output_of(
            project
                .program("psql")
                .args(["-Xq", "-v", "ON_ERROR_STOP=1", &project.postgres().url(), "-f"])
                .arg(release.join("postgres.sql")),
        );
        opens_whole_and_finishes(&project);
    }
}

/// Every field's path and type, since values such as times differ from run to run.
fn shape(value: &Value, path: &str, lines: &mut std::collections::BTreeSet<String>) {
    match value {
        Value::Object(fields) => {
            fields.iter().for_each(|(name, it)| shape(it, &format!("{path}.{name}"), lines))
        }
        Value::Array(items) if !items.is_empty() => {
            items.iter().for_each(|it| shape(it, &format!("{path}[]"), lines))
        }
        Value::Array(_) => drop(lines.insert(format!("{path}[]"))),
        Value::String(_) => drop(lines.insert(format!("{path}: string"))),
        Value::Number(_) => drop(lines.insert(format!("{path}: number"))),
        Value::Bool(_) => drop(lines.insert(format!("{path}: boolean"))),
        Value::Null => drop(lines.insert(format!("{path}: null"))),
    }
}

#[test]
fn the_json_of_each_command_keeps_its_shape() {
    let project = Project::on_sqlite(std::fs::read_to_string(data("stores/infill.toml")).unwrap());
    project.set("fail");
    let commands = [
        "check",
        "scan",
        "keys",
        "run orders -p ..2024-01-03",
        "mark orders -p 2024-01-01 --as stale",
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
    ];
    let mut text = String::new();
    for command in commands {
        let mut lines = Default::default();
        shape(
            &serde_json::from_str(&project.run(&format!("{command} --json")).stdout)
                .expect(command),
            "",
            &mut lines,
        );
        text += &format!("$ infill {command} --json\n{}\n\n", Vec::from_iter(lines).join("\n"));
    }
    assert_snapshot("json.txt", &text);
}

#[test]
fn the_help_and_the_configuration_keys_stay() {
    fn help_of(project: &Project, command: &str) -> String {
        let help = project.run(format!("{command} --help").trim()).stdout;
        let listed = help
            .split("Commands:\n")
            .skip(1)
            .flat_map(|rest| rest.lines().take_while(|line| !line.is_empty()));
        let names =
            listed.filter_map(|line| line.split_whitespace().next()).filter(|name| *name != "help");
        let others: String =
            names.map(|name| help_of(project, format!("{command} {name}").trim())).collect();
        format!("$ infill {command} --help\n{help}\n{others}")
    }
    let project = Project::empty();
    assert_snapshot("help.txt", &help_of(&project, ""));
    let mut keys = Default::default();
    shape(&project.json("schema"), "", &mut keys);
    let keys = keys.iter().filter_map(|line: &String| line.strip_suffix(".description: string"));
    let key = |path: &str| {
        path.replace(".properties", "")
            .replace(".additionalProperties", ".*")
            .replace(".anyOf[]", "")
            .replace(".items", "[]")
            + "\n"
    };
    assert_snapshot("configuration.txt", &keys.map(key).collect::<String>());
}

#[cfg(feature = "ssr")]
#[test]
fn the_openapi_document_stays() {
    let project = Project::on_sqlite("");
    let mut document = Server::start(&project, 0).get("/api/openapi.json").json(200);
    document["info"]["version"].take();
    document.sort_all_objects();
    assert_snapshot("openapi.json", &format!("{document:#}\n"));
}
