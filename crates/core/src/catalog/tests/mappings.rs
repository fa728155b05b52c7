//! Which partitions depend on which, and which loops of assets are refused as cycles.

use std::collections::{BTreeMap, BTreeSet};

use crate::catalog::testing::property::check_property_and_prune;
use crate::catalog::testing::random_projects::{Project, ProjectOptions, projects};
use crate::catalog::testing::shapes::{AssetShape, TimeShape, asset, every, graph, try_graph};
use crate::catalog::testing::{
    Cell, all_cells, cells_of, instant, naive_inputs, reads_the_expired,
};
use crate::catalog::{AssetSets, Direction, Graph};
use crate::partition::{Partition, PartitionSet, Period, Span, Window};
use crate::time::UnixSeconds;

/// The partitions that are one dependency away from `cell`.
fn neighbours(graph: &Graph, cell: Cell, direction: Direction) -> Vec<Cell> {
    let start = cell.partition.into();
    let edges = graph.catalog.edges(cell.asset, direction);
    let sets: AssetSets = edges
        .map(|edge| (edge.towards(direction), graph.follow(edge, direction, &start)))
        .collect();
    cells_of(&sets)
}

/// The key and window of each partition that `shape` has at `now`, found by trying every window of its period.
fn listed_one_by_one(shape: &AssetShape, now: UnixSeconds) -> Vec<(String, Window)> {
    let windows: Vec<Window> = shape.time.as_ref().map_or(vec![Window::default()], |time| {
        let axis = TimeShape { days: None, ..time.clone() }.axis();
        let exists = |window: &Window| {
            (if time.has_open_window { window.start } else { window.end }) <= now
                && time.keep_hours.is_none_or(|hours| now < window.end + hours * 3600)
        };
        let window_of =
            |step: i64| Window { start: axis.boundary(step), end: axis.boundary(step + 1) };
        (0..axis.max_step_count().min(60)).map(window_of).filter(exists).collect()
    });
    let keys = if shape.keys.is_empty() { &[""][..] } else { &shape.keys };
    let pairs = keys.iter().flat_map(|key| windows.iter().map(move |window| (*key, *window)));
    pairs
        .filter(|(key, window)| shape.admits(key, *window))
        .map(|(key, window)| (key.to_owned(), window))
        .collect()
}

#[test]
fn the_partitions_that_exist_are_those_that_calendars_lifetimes_and_keep_leave() {
    let projects = projects(ProjectOptions { lifecycles: true, ..ProjectOptions::default() });
    check_property_and_prune(60, projects, Project::pruned, |Project { assets, graph }| {
        // These hours reach from before the weekend to the Monday after the next.
        for now in (-120..140).step_by(13).map(|hours| graph.now + hours * 3600) {
            let graph = Graph::new(graph.catalog.clone(), now);
            for shape in assets {
                let id = graph.catalog.find(&shape.name).unwrap();
                let (space, all) = (&graph.asset(id).space, graph.all_partitions(id));
                let describe = |partition: Partition| {
                    (space.lane_name(partition.lane).to_owned(), space.window(partition))
                };
                assert_eq!(
                    all.partitions().map(describe).collect::<Vec<_>>(),
                    listed_one_by_one(shape, now)
                );

                let every_third: PartitionSet =
                    all.partitions().step_by(3).map(Span::from).collect();
                for set in [all, every_third].iter().filter(|set| !set.is_empty()) {
                    assert_eq!(&graph.select(&[id], &space.selection(set)).unwrap().sets[0].1, set);
                    let stored = space.to_stored_spans(set);
                    assert_eq!(
                        &stored
                            .iter()
                            .flat_map(|span| space.restore(span))
                            .collect::<PartitionSet>(),
                        set
                    );
                    assert_eq!(
                        &stored
                            .iter()
                            .flat_map(|span| space.restore_nearest(span))
                            .collect::<PartitionSet>(),
                        set
                    );
                }
            }
        }
    });
}

#[test]
fn the_two_directions_are_inverse_and_match_a_pairwise_comparison() {
    let projects = projects(ProjectOptions { lifecycles: true, ..ProjectOptions::default() });
    check_property_and_prune(200, projects, Project::pruned, |Project { graph, .. }| {
        // Each set holds pairs of an input and its reader.
        let mut expected = BTreeSet::new();
        let mut found_going_up = BTreeSet::new();
        let mut found_going_down = BTreeSet::new();
        for cell in all_cells(graph) {
            let edges = || graph.catalog.inputs(cell.asset);
            let alone = cell.partition.into();
            let waits = edges().any(|edge| graph.reading_the_future(edge, &alone).is_some());
            assert_eq!(
                waits,
                naive_inputs(graph, cell).iter().any(|input| !input.exists),
                "{}",
                cell.describe(graph)
            );
            let is_too_late =
                edges().any(|edge| !graph.reading_the_expired(edge, &alone).is_empty());
            assert_eq!(is_too_late, reads_the_expired(graph, cell), "{}", cell.describe(graph));

            let existing = naive_inputs(graph, cell).into_iter().filter(|input| input.exists);
            expected.extend(existing.map(|input| (input.cell, cell)));
            let inputs = neighbours(graph, cell, Direction::Up);
            found_going_up.extend(inputs.into_iter().map(|input| (input, cell)));
            let readers = neighbours(graph, cell, Direction::Down);
            found_going_down.extend(readers.into_iter().map(|reader| (cell, reader)));
        }
        assert_eq!(found_going_up, expected);
        assert_eq!(found_going_down, expected);

        // A whole range leads to just what its partitions do one by one.
        for (asset, direction) in (0..graph.catalog.assets.len())
            .flat_map(|id| [(id, Direction::Up), (id, Direction::Down)])
        {
            let all = graph.all_partitions(asset);
            for edge in graph.catalog.edges(asset, direction) {
                let one_by_one = all
                    .partitions()
                    .map(|partition| graph.follow(edge, direction, &partition.into()));
                let one_by_one = one_by_one.reduce(|sum, set| sum.union(&set)).unwrap_or_default();
                assert_eq!(graph.follow(edge, direction, &all), one_by_one);
            }
        }
    });
}

#[test]
fn in_an_accepted_graph_no_partition_reaches_itself() {
    let options = ProjectOptions { loops_across_calendars: true, ..ProjectOptions::default() };
    check_property_and_prune(
        60,
        projects(options),
        Project::pruned,
        |Project { graph, .. }| {
            // Removing, again and again, the partitions with no input left gets stuck only on a cycle.
            let mut remaining: BTreeMap<Cell, _> = all_cells(graph)
                .into_iter()
                .map(|cell| (cell, naive_inputs(graph, cell)))
                .collect();
            while !remaining.is_empty() {
                let before: BTreeSet<Cell> = remaining.keys().copied().collect();
                remaining
                    .retain(|_, inputs| inputs.iter().any(|input| before.contains(&input.cell)));
                assert!(remaining.len() < before.len(), "there is a cycle among {before:?}");
            }
        },
    );
}

/// Loads a loop in which `a` reads its own window of `b`, and `b` reads `a` with `offsets`.
fn loop_of_two(a: &TimeShape, b: &TimeShape, offsets: [i64; 2]) -> Result<Graph, String> {
    let assets = [
        asset("a").with_time(a.clone()).reading("b"),
        asset("b").with_time(b.clone()).reading_offsets("a", offsets),
    ];
    try_graph(&assets, instant("2024-01-20T00:00:00Z")).map_err(|error| error.message)
}

#[test]
fn a_cycle_is_refused_with_its_path_unless_no_partition_can_depend_on_itself() {
    let [day, month, hour] =
        &[Period::Day, Period::Month, Period::Minutes(60)].map(|period| every(period, "2024"));
    // Line 3 is that of `b`, whose dependency closes the cycle.
    let message = loop_of_two(day, day, [-1, 0]).unwrap_err();
    assert!(message.starts_with("infill.toml:3: this makes a cycle, a -> b -> a,"), "{message}");
    assert!(loop_of_two(day, day, [-1, -1]).is_ok());
    assert!(loop_of_two(day, day, [1, 2]).is_ok());
    assert!(loop_of_two(day, month, [-1, -1]).is_ok());
    assert!(loop_of_two(month, day, [-1, -1]).is_err(), "a day's yesterday is in its own month");
    assert!(loop_of_two(month, day, [-30, -30]).is_err(), "some months have 31 days");
    assert!(loop_of_two(month, day, [-31, -31]).is_ok());
    assert!(loop_of_two(day, hour, [-24, -24]).is_ok());
    let berlin_day = &day.clone().in_zone("Europe/Berlin");
    assert!(loop_of_two(berlin_day, hour, [-24, -24]).is_err(), "October has a day of 25 hours");
    assert!(loop_of_two(berlin_day, day, [-1, -1]).is_err(), "days in two zones overlap");
}

#[test]
fn an_asset_without_time_cannot_be_in_a_cycle() {
    let refusal = |assets: &[AssetShape]| try_graph(assets, UnixSeconds(0)).unwrap_err().message;
    let assets = [
        asset("a").reading("c"),
        asset("b").with_time(every(Period::Day, "2024")).reading("a"),
        asset("c").with_time(every(Period::Day, "2024")).reading_offsets("b", [-1, -1]),
    ];
    assert!(refusal(&assets).contains("a -> c -> b -> a"));
    assert!(refusal(&[asset("a").reading("a")]).contains("a -> a"));
}

#[test]
fn millions_of_partitions_that_each_read_the_one_before_are_crossed_in_a_few_strides() {
    let every_minute = every(Period::Minutes(1), "2015");
    let chain = asset("a").with_time(every_minute).reading_offsets("a", [-1, -1]);
    let graph = graph(&[chain], "2025-01-01T00:00:00Z");
    let oldest = AssetSets::one(0, graph.all_partitions(0).oldest().unwrap());
    let strides = std::cell::Cell::new(0);
    let reached = graph.spread(oldest, Direction::Down, |_, offered| {
        strides.set(strides.get() + 1);
        offered
    });
    assert_eq!(reached.get(0), &graph.all_partitions(0));
    assert!(strides.get() < 40, "{} strides", strides.get());
}
