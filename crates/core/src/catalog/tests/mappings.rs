use std::collections::BTreeSet;

use crate::catalog::testing::*;
use crate::catalog::{AssetSets, Direction, Graph};

fn neighbours(graph: &Graph, (asset, partition): Cell, direction: Direction) -> BTreeSet<Cell> {
    let edges = graph.catalog.edges(asset, direction);
    let sets: AssetSets = edges
        .map(|edge| (edge.towards(direction), graph.follow(edge, direction, &partition.into())))
        .collect();
    cells_of(&sets).into_iter().collect()
}

#[test]
fn the_two_directions_are_inverse_and_match_a_pairwise_comparison() {
    for_each_seed(100, |rng| {
        let (_, graph) = random_graph(rng, false, |_| String::new());
        let (mut naive, mut up, mut down) = (BTreeSet::new(), BTreeSet::new(), BTreeSet::new());
        for cell in cells(&graph) {
            naive.extend(
                naive_inputs(&graph, cell)
                    .iter()
                    .filter(|it| it.exists)
                    .map(|input| (input.cell, cell)),
            );
            up.extend(
                neighbours(&graph, cell, Direction::Up).into_iter().map(|input| (input, cell)),
            );
            down.extend(
                neighbours(&graph, cell, Direction::Down).into_iter().map(|reader| (cell, reader)),
            );
        }
        assert_eq!(up, naive);
        assert_eq!(down, naive);
    });
}

#[test]
fn in_an_accepted_graph_no_partition_reaches_itself() {
    for_each_seed(60, |rng| {
        let (toml, graph) = random_graph(rng, true, |_| String::new());
        let mut left: BTreeSet<Cell> = cells(&graph).into_iter().collect();
        while !left.is_empty() {
            let is_free = |cell: &&Cell| {
                naive_inputs(&graph, **cell).iter().all(|input| !left.contains(&input.cell))
            };
            let free: BTreeSet<Cell> = left.iter().filter(is_free).copied().collect();
            assert!(!free.is_empty(), "{toml}");
            left = &left - &free;
        }
    });
}

/// `a` reads `b` at the same time, and `b` reads `a` with `offsets`.
fn pair(a: &str, b: &str, offsets: &str) -> Result<Graph, String> {
    let toml = format!(
        "[assets]
         a = {{ partitions = {{ {a}, start = '2024' }}, depends_on = ['b'] }}
         b = {{ partitions = {{ {b}, start = '2024' }}, depends_on = [{{ asset = 'a', offsets = {offsets} }}] }}"
    );
    try_graph(&toml, instant("2024-01-20T00:00:00Z")).map_err(|error| error.message)
}

#[test]
fn a_cycle_is_refused_with_its_path_unless_no_partition_can_depend_on_itself() {
    let (day, month, hour) = ("every = 'day'", "every = 'month'", "every = 'hour'");
    let message = pair(day, day, "[-1, 0]").unwrap_err();
    assert!(message.starts_with("infill.toml:3: this makes a cycle, a -> b -> a,"), "{message}");
    assert!(pair(day, day, "[-1, -1]").is_ok());
    assert!(pair(day, day, "[1, 2]").is_ok());
    assert!(pair(day, month, "[-1, -1]").is_ok());
    assert!(pair(month, day, "[-1, -1]").is_err(), "a day's yesterday is in its own month");
    assert!(pair(month, day, "[-30, -30]").is_err(), "some months have 31 days");
    assert!(pair(month, day, "[-31, -31]").is_ok());
    assert!(pair(day, hour, "[-24, -24]").is_ok());
    let in_berlin = "every = 'day', timezone = 'Europe/Berlin'";
    assert!(pair(in_berlin, hour, "[-24, -24]").is_err(), "October has a day of 25 hours");
    assert!(pair(in_berlin, day, "[-1, -1]").is_err(), "days in two zones overlap");
}

#[test]
fn an_asset_without_time_cannot_be_in_a_cycle() {
    let toml = "[assets]
        a = { depends_on = ['c'] }
        b = { partitions = { every = 'day', start = '2024' }, depends_on = ['a'] }
        c = { partitions = { every = 'day', start = '2024' }, depends_on = [{ asset = 'b', offsets = [-1, -1] }] }";
    assert!(try_graph(toml, 0).unwrap_err().message.contains("a -> c -> b -> a"));
    assert!(try_graph("assets.a.depends_on = ['a']", 0).unwrap_err().message.contains("a -> a"));
}

#[test]
fn a_chain_of_millions_is_followed_in_strides() {
    let toml = "assets.a = { partitions = { every = '1m', start = '2015' }, depends_on = [{ asset = 'a', offsets = [-1, -1] }] }";
    let graph = graph(toml, "2025-01-01T00:00:00Z");
    let offers = std::cell::Cell::new(0);
    let reached = graph.spread(
        AssetSets::one(0, graph.all(0).oldest().unwrap()),
        Direction::Down,
        |_, set| {
            offers.set(offers.get() + 1);
            set
        },
    );
    assert_eq!(reached.get(0), &graph.all(0));
    assert!(offers.get() < 40, "{} steps", offers.get());
}
