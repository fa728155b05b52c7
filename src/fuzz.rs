//! What must hold of each parser for any input. `fuzz/` and the seeded tests both feed these.

use std::sync::Arc;
use std::sync::LazyLock;

use infill_core::catalog::Catalog;
use infill_config::Config;
use infill_core::catalog::Graph;
use infill_core::catalog::KeyLists;
use infill_connectors::Output;
use infill_core::partition::Span;
use infill_core::status::Outcome;

/// 2024-06-01.
const NOW: i64 = 1_717_200_000;

const ASSETS: &str = r#"
    [assets]
    days.partitions = { every = "day", start = 2023-01-01, timezone = "America/New_York", keys = ["EWR", "a,b", "x|y"] }
    hours.partitions = { every = "hour", start = 2023-10-01, timezone = "Australia/Lord_Howe" }
    weeks.partitions = { every = "week", start = 2020-01-01, end = 2024-01-01 }
    shifts.partitions = { cron = "30 2,14 * * 1-5", start = 2024-01-01, timezone = "Europe/Berlin" }
    regions.partitions = { keys = ["EWR", "*", "2024"] }
    whole = {}
"#;

static GRAPH: LazyLock<Graph> =
    LazyLock::new(|| graph(Config::parse(ASSETS, NOW).expect("a constant")));

fn graph(config: Config) -> Graph {
    Graph::new(Arc::new(Catalog::new(Arc::new(config), &KeyLists::new())), NOW)
}

/// What a selection picks exists, and is picked again by the way that infill spells it.
pub fn selection(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    for asset in 0..GRAPH.catalog.assets.len() {
        let Ok(mut selected) = GRAPH.select(&[asset], &text) else { continue };
        let set = selected.sets.remove(0).1;
        assert!(set.difference(&GRAPH.all(asset)).is_empty());
        if !set.is_empty() {
            let spelled = GRAPH.asset(asset).space.selection(&set);
            assert_eq!(
                GRAPH.select(&[asset], &spelled).map(|mut it| it.sets.remove(0).1),
                Ok(set),
                "{spelled}"
            );
        }
    }
}

/// A configuration is refused with its place, or gives a graph whose every edge can be followed.
pub fn configuration(bytes: &[u8]) {
    let Ok(text) = infill_core::text::decode(bytes) else { return };
    // These read the files that they name.
    if ["include", "code_files", "template", "dbt", "sql"].iter().any(|key| text.contains(key)) {
        return;
    }
    infill_config::secrets::forget_all();
    match Config::parse(&text, NOW).map(graph) {
        Err(error) => assert!(error.message.starts_with("infill.toml:"), "{error}"),
        Ok(graph) => {
            for edge in
                (0..graph.catalog.assets.len()).flat_map(|asset| graph.catalog.inputs(asset))
            {
                let inputs = graph.upstream_of(edge, &graph.all(edge.downstream));
                assert!(inputs.difference(&graph.all(edge.upstream)).is_empty());
            }
        }
    }
}

/// Each partition gets one result, and none succeeds on output that cannot be read.
pub fn output(bytes: &[u8]) {
    let output =
        Output::parse(bytes, &GRAPH.asset(0).space, &Span::new(0, 0..3), bytes.len() % 2 == 1);
    let has_problem = output.problem().is_some();
    let (results, cost) = output.results(&Outcome::Materialized { data_version: None });
    assert_eq!(results.len(), 3);
    assert!(cost.is_none_or(|cost| cost.is_finite() && cost >= 0.0));
    assert!(!has_problem || results.iter().all(|it| matches!(it.outcome, Outcome::Failed { .. })));
}

#[cfg(test)]
mod tests {
    use infill_core::catalog::testing::for_each_seed;
    use infill_core::catalog::testing::pick;

    /// Splices the fuzzer's own seeds into each other.
    fn mutate_and_check(name: &str, check: fn(&[u8])) {
        let file = format!("{}/fuzz/seeds/{name}.txt", env!("CARGO_MANIFEST_DIR"));
        let text = std::fs::read_to_string(file).unwrap();
        let seeds: Vec<&[u8]> = text.trim_end().split("\n---\n").map(str::as_bytes).collect();
        seeds.iter().for_each(|seed| check(seed));
        for_each_seed(1000, |rng| {
            let mut input = pick(rng, &seeds).to_vec();
            for _ in 0..rng.u32(1..4) {
                let (donor, at) = (pick(rng, &seeds), rng.usize(..=input.len()));
                let (from, cut) =
                    (rng.usize(..donor.len()), rng.usize(..=(input.len() - at).min(4)));
                let piece = donor[from..].iter().take(rng.usize(..8)).copied();
                input.splice(at..at + cut, piece.chain((rng.u32(..10) == 0).then(|| rng.u8(..))));
            }
            check(&input);
        });
    }

    #[test]
    fn any_selection_is_refused_or_picks_partitions_that_exist() {
        mutate_and_check("selection", super::selection);
    }

    #[test]
    fn any_configuration_is_refused_with_its_place_or_is_usable() {
        mutate_and_check("configuration", super::configuration);
    }

    #[test]
    fn any_output_gives_each_partition_a_result() {
        mutate_and_check("output", super::output);
    }
}
