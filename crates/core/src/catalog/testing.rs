//! Graphs for tests, and a partition-by-partition reading of them to check the range arithmetic.

use std::sync::Arc;

use fastrand::Rng;
use infill_wire::Result;

use super::{AssetId, AssetSets, Catalog, Config, Graph, KeyLists};
use crate::partition::Partition;

pub type Cell = (AssetId, Partition);

pub fn instant(text: &str) -> i64 {
    text.parse::<jiff::Timestamp>().unwrap().as_second()
}

pub fn try_graph(toml: &str, now: i64) -> Result<Graph> {
    let config = Arc::new(Config::parse(toml, now)?);
    Ok(Graph::new(Arc::new(Catalog::new(config, &KeyLists::new())), now))
}

pub fn graph(toml: &str, now: &str) -> Graph {
    try_graph(toml, instant(now)).unwrap()
}

/// `count` seeds, or as many as INFILL_TEST_SEEDS says. A failure names its seed.
pub fn for_each_seed(count: u64, test: impl Fn(&mut Rng)) {
    let number = |name| std::env::var(name).ok().map(|it| it.parse::<u64>().unwrap());
    let first = number("INFILL_TEST_FIRST_SEED").unwrap_or(0);
    for seed in first..first + number("INFILL_TEST_SEEDS").unwrap_or(count) {
        let run = std::panic::AssertUnwindSafe(|| test(&mut Rng::with_seed(seed)));
        assert!(std::panic::catch_unwind(run).is_ok(), "seed {seed} failed");
    }
}

pub fn chance(rng: &mut Rng, percent: u32) -> bool {
    rng.u32(..100) < percent
}

pub fn pick<T: Clone>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())].clone()
}

/// A few days around New York's spring change, with the last partitions still to come.
pub const RANDOM_NOW: &str = "2024-03-13T07:00:00Z";

/// One line for each asset, `a0`, `a1` and so on. Its graph may hold a cycle.
pub fn random_assets(
    rng: &mut Rng,
    mixed_loops: bool,
    extra: impl Fn(&mut Rng) -> String,
) -> String {
    let periods = ["every = 'day'", "every = 'day'", "every = '12h'", "cron = '0 0 * * 1,4,6'", ""];
    let count = rng.usize(1..=5);
    let clocks: Vec<(&str, &str)> = (0..count)
        .map(|_| (pick(rng, &periods), pick(rng, &["UTC", "America/New_York", "America/New_York"])))
        .collect();
    let mut toml = "[pools]\nshared = 2\n[assets]\n".to_owned();
    for (index, (period, zone)) in clocks.iter().enumerate() {
        let mut axes = Vec::new();
        if !period.is_empty() {
            axes.push(format!(
                "{period}, timezone = '{zone}', start = '2024-03-0{}'",
                rng.u32(6..=8)
            ));
            axes.extend(chance(rng, 30).then(|| "end = '2024-03-12T12:00'".to_owned()));
        }
        axes.extend(
            pick(rng, &[None, None, Some("keys = ['x', 'y']"), Some("keys = ['y', 'z']")])
                .map(str::to_owned),
        );
        let mut inputs = Vec::new();
        for other in 0..count {
            let both_timed = !period.is_empty() && !clocks[other].0.is_empty();
            let may_loop = both_timed && (mixed_loops || clocks[other] == clocks[index]);
            let offsets = match other < index {
                true if !chance(rng, 55) => continue,
                true if both_timed => {
                    pick(rng, &["0, 0", "0, 0", "0, 0", "-2, 0", "-1, -1", "0, 1"])
                }
                true => "0, 0",
                false if may_loop && chance(rng, 25) => {
                    pick(rng, &["-1, -1", "-1, -1", "-2, -1", "-3, -3", "1, 1"])
                }
                false => continue,
            };
            let (keys, stales) = (pick(rng, &["same", "same", "all"]), chance(rng, 85));
            inputs.push(format!("{{ asset = 'a{other}', offsets = [{offsets}], keys = '{keys}', stales = {stales} }}"));
        }
        let command = if inputs.is_empty() && chance(rng, 20) { "" } else { "command = 'true', " };
        let (axes, inputs, batch, extra) =
            (axes.join(", "), inputs.join(", "), pick(rng, &[1, 1, 2, 3, 5]), extra(rng));
        toml += &format!(
            "a{index} = {{ {command}version = 'v0', batch = {batch}, params = {{ mode = 'a' }}, {extra}\
             partitions = {{ {axes} }}, depends_on = [{inputs}] }}\n"
        );
    }
    toml
}

pub fn random_graph(
    rng: &mut Rng,
    mixed_loops: bool,
    extra: impl Fn(&mut Rng) -> String,
) -> (String, Graph) {
    loop {
        let toml = random_assets(rng, mixed_loops, &extra);
        match try_graph(&toml, instant(RANDOM_NOW)) {
            Ok(graph) => return (toml, graph),
            Err(error) => assert!(
                error.message.contains("cycle") || error.message.contains("no whole"),
                "{error}"
            ),
        }
    }
}

pub fn cells(graph: &Graph) -> Vec<Cell> {
    cells_of(&(0..graph.catalog.assets.len()).map(|asset| (asset, graph.all(asset))).collect())
}

pub fn cells_of(sets: &AssetSets) -> Vec<Cell> {
    sets.iter().flat_map(|(asset, set)| set.partitions().map(move |it| (asset, it))).collect()
}

pub struct Input {
    pub cell: Cell,
    pub stales: bool,
    /// False if its window has not closed.
    pub exists: bool,
}

/// Compares `cell` with every partition upstream, one pair of windows and keys at a time.
pub fn naive_inputs(graph: &Graph, (asset, partition): Cell) -> Vec<Input> {
    let down = &graph.asset(asset).space;
    let mut inputs = Vec::new();
    for edge in graph.catalog.inputs(asset) {
        let (up, len) = (&graph.asset(edge.upstream).space, graph.len(edge.upstream));
        let times = down.time.as_ref().zip(up.time.as_ref());
        let steps = times.map_or(len, |(_, up)| up.limit().min(i64::from(len) + 12) as u32);
        for other in up.across(0..steps).partitions() {
            let overlaps = times.is_none_or(|(time, _)| {
                let step = i64::from(partition.step);
                let (start, end) = (
                    time.boundary(step + edge.offsets.0),
                    time.boundary(step + edge.offsets.1 + 1),
                );
                up.window(other).start < end && start < up.window(other).end
            });
            let joins = edge.all_keys
                || up.keys.is_none()
                || down.keys.is_none()
                || up.lane_name(other.lane) == down.lane_name(partition.lane);
            if overlaps && joins {
                inputs.push(Input {
                    cell: (edge.upstream, other),
                    stales: edge.stales,
                    exists: other.step < len,
                });
            }
        }
    }
    inputs
}
