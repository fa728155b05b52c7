//! What must hold of each parser for any input. Each function here panics if its promise is broken.
//!
//! `make fuzz` feeds them with libFuzzer, and the tests feed them mutations of the files in `seeds/`.

#[cfg(test)]
mod tests;

use std::sync::{Arc, LazyLock};

use infill_config::{Config, Secrets};
use infill_connectors::RunOutput;
use infill_core::catalog::{Catalog, Graph, KeyLists};
use infill_core::decode::decode;
use infill_core::partition::Span;
use infill_core::status::PartitionOutcome;
use infill_core::time::UnixSeconds;

/// The first instant of 1 June 2024.
const NOW: UnixSeconds = UnixSeconds(1_717_200_000);

/// An asset of each shape, with time zones and keys that are awkward to spell.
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
    LazyLock::new(|| graph_of(Config::parse(ASSETS, NOW).expect("the assets are a constant")));

fn graph_of(config: Config) -> Graph {
    Graph::new(Arc::new(Catalog::new(config.project, &KeyLists::new())), NOW)
}

/// A selection is refused, or it picks partitions that exist. When infill spells those partitions as a
/// selection of its own, that picks the same ones again.
pub fn selection(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    for asset in 0..GRAPH.catalog.assets.len() {
        let select =
            |text: &str| GRAPH.select(&[asset], text).map(|mut selected| selected.sets.remove(0).1);
        let Ok(set) = select(&text) else { continue };
        assert!(set.difference(&GRAPH.all_partitions(asset)).is_empty());
        if !set.is_empty() {
            let spelled = GRAPH.asset(asset).space.selection(&set);
            assert_eq!(select(&spelled), Ok(set), "{spelled}");
        }
    }
}

/// A configuration is refused with its place, or gives a graph whose every edge can be followed.
pub fn configuration(bytes: &[u8]) {
    let Ok(decoded) = decode(bytes).checked() else { return };
    // These keys would make the reader open files on the machine that is fuzzing.
    if ["include", "code_files", "template", "dbt", "sql"]
        .iter()
        .any(|key| decoded.text.contains(key))
    {
        return;
    }
    match Config::parse(&decoded.text, NOW).map(graph_of) {
        Err(error) => assert!(error.message.starts_with("infill.toml:"), "{error}"),
        Ok(graph) => {
            for edge in
                (0..graph.catalog.assets.len()).flat_map(|asset| graph.catalog.inputs(asset))
            {
                let inputs = graph.upstream_of(edge, &graph.all_partitions(edge.downstream));
                assert!(inputs.difference(&graph.all_partitions(edge.upstream)).is_empty());
            }
        }
    }
}

/// Each partition of a run gets one result, and none succeeds on output that cannot be read.
pub fn output(bytes: &[u8]) {
    let (space, run) = (&GRAPH.asset(0).space, Span::new(0, 0..3));
    let was_cut_short = bytes.len() % 2 == 1;
    let output = RunOutput::parse(bytes, space, &run, was_cut_short, &Secrets::default());
    let has_problem = output.problem().is_some();
    let (results, cost) = output.results(&PartitionOutcome::with_data(None));
    assert_eq!(results.len(), 3);
    assert!(cost.is_none_or(|cost| cost.is_finite() && cost >= 0.0));
    assert!(
        !has_problem
            || results
                .iter()
                .all(|result| matches!(result.outcome, PartitionOutcome::Failed { .. }))
    );
}
