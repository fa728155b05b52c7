//! The cases in `tests/data/partition-cases`.

use infill_core::catalog::testing::{graph, instant};
use infill_core::catalog::{Direction, Graph};
use infill_core::partition::{Partition, Window};
use infill_core::time;
use serde_json::{Value, json};

fn cases(text: &str) -> Vec<Value> {
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn table(scheme: &Value) -> String {
    let entries: Vec<String> =
        scheme.as_object().unwrap().iter().map(|(key, value)| format!("{key} = {value}")).collect();
    format!("{{ {} }}", entries.join(", "))
}

fn window(graph: &Graph, asset: usize, partition: Partition) -> Value {
    let window = graph.asset(asset).space.window(partition);
    json!([time::utc(window.start), time::utc(window.end)])
}

fn check_keys(case: &Value, answer: &Value) {
    let graph = graph(
        &format!("assets.a.partitions = {}", table(&case["scheme"])),
        case["now"].as_str().unwrap(),
    );
    let (from, windows) =
        (answer["from_index"].as_u64().unwrap_or(0), answer["windows"].as_array().unwrap());
    let all = graph.all(0);
    let found: Vec<Value> = all
        .partitions()
        .skip(from as usize)
        .take(windows.len())
        .map(|it| window(&graph, 0, it))
        .collect();
    assert_eq!((json!(all.len()), &found), (answer["count"].clone(), windows), "{}", case["id"]);
}

fn check_mapping(case: &Value, answer: &Value) {
    let (up, down, offsets) =
        (table(&case["upstream"]), table(&case["downstream"]), &case["offsets"]);
    let toml = format!(
        "assets.up.partitions = {up}
         assets.down = {{ partitions = {down}, depends_on = [{{ asset = 'up', offsets = {offsets} }}] }}"
    );
    let graph = graph(&toml, case["now"].as_str().unwrap());
    let (from, to, direction) = if case["direction"] == "upstream_of" {
        (1, 0, Direction::Up)
    } else {
        (0, 1, Direction::Down)
    };
    let [start, end] = [0, 1].map(|index| instant(case["window"][index].as_str().unwrap()));
    let span = graph.asset(from).space.locate("", Window { start, end }).unwrap();
    let found = graph.follow(graph.catalog.inputs(1).next().unwrap(), direction, &span.into());
    let [first, last] =
        [found.oldest(), found.newest()].map(|it| it.map(|it| window(&graph, to, it)));
    assert_eq!(
        json!({ "count": found.len(), "first": first, "last": last }),
        *answer,
        "{}",
        case["id"]
    );
}

#[test]
fn the_partitions_that_exist() {
    let all = cases(include_str!("../../../tests/data/partition-cases/keys.jsonl"));
    assert_eq!(all.len(), 62);
    all.iter().for_each(|case| check_keys(case, case));
}

#[test]
fn mappings_in_both_directions() {
    let all = cases(include_str!("../../../tests/data/partition-cases/mappings.jsonl"));
    assert_eq!(all.len(), 93);
    all.iter().for_each(|case| check_mapping(case, &case["expected"]));
}

#[test]
fn disputed_cases_follow_the_calendar() {
    let all = cases(include_str!("../../../tests/data/partition-cases/disputed.jsonl"));
    assert_eq!(all.len(), 7);
    for case in &all {
        let check = if case["kind"] == "keys" { check_keys } else { check_mapping };
        check(case, &case["calendar"]);
    }
}
