//! Checks partitions and their mappings against the recorded cases in `tests/data/partition-cases`.

use infill_core::catalog::{Direction, Graph};
use infill_core::partition::{Partition, Window};
use infill_core::time;
use jiff::civil::Date;
use serde_json::{Value, json};

use super::{instant, parse_graph, repository_file};

fn read_cases(file: &str) -> Vec<Value> {
    let text = repository_file(&format!("tests/data/partition-cases/{file}"));
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// The graph of `toml` at the time that the case gives.
fn graph_for(case: &Value, toml: &str) -> Graph {
    parse_graph(toml, instant(case["now"].as_str().unwrap())).unwrap()
}

/// A JSON object of plain values, written as TOML.
fn inline_table(scheme: &Value) -> String {
    let entries: Vec<String> =
        scheme.as_object().unwrap().iter().map(|(key, value)| format!("{key} = {value}")).collect();
    format!("{{ {} }}", entries.join(", "))
}

fn window(graph: &Graph, asset: usize, partition: Partition) -> Value {
    let window = graph.asset(asset).space.window(partition);
    json!([time::format_utc(window.start), time::format_utc(window.end)])
}

fn check_keys(case: &Value, answer: &Value) {
    let graph =
        graph_for(case, &format!("assets.a.partitions = {}", inline_table(&case["scheme"])));
    let (from, windows) =
        (answer["from_index"].as_u64().unwrap_or(0), answer["windows"].as_array().unwrap());
    let all = graph.all_partitions(0);
    let found: Vec<Value> = all
        .partitions()
        .skip(from as usize)
        .take(windows.len())
        .map(|partition| window(&graph, 0, partition))
        .collect();
    assert_eq!((json!(all.len()), &found), (answer["count"].clone(), windows), "{}", case["id"]);
}

fn check_mapping(case: &Value, answer: &Value) {
    let (up, down, offsets) =
        (inline_table(&case["upstream"]), inline_table(&case["downstream"]), &case["offsets"]);
    let toml = format!(
        "assets.up.partitions = {up}
         assets.down = {{ partitions = {down}, depends_on = [{{ asset = 'up', offsets = {offsets} }}] }}"
    );
    let graph = graph_for(case, &toml);
    let (from, to, direction) = if case["direction"] == "upstream_of" {
        (1, 0, Direction::Up)
    } else {
        (0, 1, Direction::Down)
    };
    let [start, end] = [0, 1].map(|index| instant(case["window"][index].as_str().unwrap()));
    let span = graph.asset(from).space.locate("", Window { start, end }).unwrap();
    let found = graph.follow(graph.catalog.inputs(1).next().unwrap(), direction, &span.into());
    let [first, last] = [found.oldest(), found.newest()]
        .map(|end| end.map(|partition| window(&graph, to, partition)));
    assert_eq!(
        json!({ "count": found.len(), "first": first, "last": last }),
        *answer,
        "{}",
        case["id"]
    );
}

#[test]
fn each_scheme_has_the_recorded_partitions() {
    let all = read_cases("keys.jsonl");
    assert_eq!(all.len(), 62);
    all.iter().for_each(|case| check_keys(case, case));
}

#[test]
fn dependencies_map_to_the_recorded_partitions_in_both_directions() {
    let all = read_cases("mappings.jsonl");
    assert_eq!(all.len(), 93);
    all.iter().for_each(|case| check_mapping(case, &case["expected"]));
}

#[test]
fn disputed_cases_follow_the_calendar() {
    let all = read_cases("disputed.jsonl");
    assert_eq!(all.len(), 7);
    for case in &all {
        let check = if case["kind"] == "keys" { check_keys } else { check_mapping };
        check(case, &case["calendar"]);
    }
}

#[test]
fn fiscal_periods_agree_with_pandas() {
    let cases = read_cases("fiscal.jsonl");
    assert_eq!(cases.len(), 24);
    for case in cases {
        let toml = format!("[assets.a]\npartitions = {}", inline_table(&case["scheme"]));
        let graph = parse_graph(&toml, instant("2030-01-01T00:00:00Z")).unwrap();
        let axis = graph.asset(0).space.time.as_ref().unwrap();
        let boundaries: Vec<i64> =
            (0..=graph.step_count(0).into()).map(|step| axis.boundary(step).0).collect();
        assert_eq!(json!(boundaries), case["boundaries"], "{toml}");
    }
}

#[test]
fn business_days_and_their_offsets_agree_with_numpy() {
    let cases = read_cases("business_days.jsonl");
    assert_eq!(cases.len(), 3);
    for case in cases {
        let mut scheme = case["scheme"].clone();
        let first_day: Date = scheme["start"].as_str().unwrap().parse().unwrap();
        scheme["calendar"] = json!("business");
        for (offset, distances) in case["distances"].as_object().unwrap() {
            let toml = format!(
                "calendars.business = {}
                 assets.up.partitions = {{ every = 'day', start = '2013', timezone = {} }}
                 assets.down = {{ partitions = {}, depends_on = [{{ asset = 'up', offsets = [{offset}, {offset}] }}] }}",
                inline_table(&case["calendar"]),
                scheme["timezone"],
                inline_table(&scheme)
            );
            let graph = parse_graph(&toml, instant("2030-01-01T00:00:00Z")).unwrap();
            let edge = graph.catalog.inputs(1).next().unwrap();
            let day = |asset: usize, partition: Partition| {
                let date: Date = graph.asset(asset).space.key(partition).parse().unwrap();
                (date - first_day).get_days()
            };
            let distance = |reader: Partition| {
                let read = graph.upstream_of(edge, &reader.into());
                assert_eq!(graph.downstream_of(edge, &read), reader.into());
                assert_eq!(read.len(), 1);
                day(0, read.oldest().unwrap()) - day(1, reader)
            };
            let all: Vec<Partition> = graph.all_partitions(1).partitions().collect();
            assert_eq!(
                json!(Vec::from_iter(all.iter().map(|partition| day(1, *partition)))),
                case["days"]
            );
            assert_eq!(json!(Vec::from_iter(all.into_iter().map(distance))), *distances, "{toml}");
        }
    }
}
