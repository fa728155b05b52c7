//! Groups partitions into runs, in the same way for the preview and for the scheduler.
//!
//! A run is up to `size` adjacent partitions of one asset and one key, and it waits until all of
//! them have their inputs. Where assets read each other's past, two such runs could each wait for a
//! partition of the other. There the runs are cut in advance, at places where that cannot happen.

use std::collections::BTreeMap;

use crate::catalog::{AssetId, AssetLoop, AssetSets, Graph, LoopFlow};
use crate::partition::{Partition, PartitionSet, Span};

/// How one asset's partitions are grouped into runs.
#[derive(Clone, Debug)]
pub struct Batching {
    /// The most partitions in one run.
    pub size: u32,
    /// The partitions at which runs must start, so that none waits on itself through another. It is
    /// empty for an asset that is in no loop of dependencies.
    cuts: PartitionSet,
}

impl Batching {
    /// Runs of up to `size` partitions, with no cuts.
    pub fn of(size: u32) -> Self {
        Self { size: size.max(1), cuts: PartitionSet::default() }
    }

    /// The batching of each planned asset, given the batch size that each asks for.
    pub fn for_plan(
        graph: &Graph,
        planned: &AssetSets,
        size: impl Fn(AssetId) -> u32,
    ) -> BTreeMap<AssetId, Self> {
        let uncut = |(asset, _)| (asset, Self::of(size(asset)));
        let mut batchings: BTreeMap<AssetId, Self> = planned.iter().map(uncut).collect();
        for cycle in graph.catalog.project.loops.iter().filter(|cycle| can_deadlock(graph, cycle)) {
            if cycle.flow == LoopFlow::Future {
                // The search for cuts goes oldest first, which does not suit a loop that reads
                // later partitions. Runs of one partition are always safe.
                batchings
                    .range_mut(cycle.assets.clone())
                    .for_each(|(_, batching)| batching.size = 1);
            } else if batchings.range(cycle.assets.clone()).any(|(_, batching)| batching.size > 1) {
                cut_loop(graph, cycle, planned, &mut batchings);
            }
        }
        batchings
    }

    /// The run that holds `partition`, if the partitions left to do are `todo`.
    pub fn run_at(&self, todo: &PartitionSet, partition: Partition) -> Option<Span> {
        let Span { lane, steps } = todo.span_at(partition)?;
        let (step, size) = (partition.step, self.size);
        let cut_before = self.cuts.within(&Span::new(lane, steps.start..step + 1)).next_back();
        let from = cut_before.map_or(steps.start, |cuts| cuts.last().step);
        let start = from + (step - from) / size * size;
        let end = start.saturating_add(size).min(steps.end);
        let cut_after = self.cuts.within(&Span::new(lane, step + 1..end)).next();
        Some(Span::new(lane, start..cut_after.map_or(end, |cuts| cuts.steps.start)))
    }

    /// How many runs it takes to build `todo`.
    pub fn count_runs(&self, todo: &PartitionSet) -> u64 {
        let runs = |span: Span| {
            if self.cuts.is_empty() {
                span.len().div_ceil(self.size.into())
            } else {
                // With cuts, every run starts at one, apart perhaps from the first of a span.
                let after_first = Span::new(span.lane, span.steps.start + 1..span.steps.end);
                1 + self.cuts.count_within(&after_first)
            }
        };
        todo.spans().map(runs).sum()
    }
}

/// Whether a run reads something in `unfinished` that it does not build itself.
pub fn waits_for_inputs(graph: &Graph, asset: AssetId, run: &Span, unfinished: &AssetSets) -> bool {
    let run = PartitionSet::from(run.clone());
    graph.catalog.inputs(asset).any(|edge| {
        let inputs = graph.upstream_of(edge, &run);
        let others = if edge.upstream == asset { inputs.difference(&run) } else { inputs };
        others.intersects(unfinished.get(edge.upstream))
    })
}

/// Whether runs of a loop's assets could wait for each other. They cannot if the loop is a single
/// asset in which each key reads only itself.
fn can_deadlock(graph: &Graph, cycle: &AssetLoop) -> bool {
    let first = cycle.assets.start;
    let crosses_keys = graph
        .catalog
        .inputs(first)
        .any(|edge| edge.upstream == first && (edge.all_keys || !edge.key_mapping.is_empty()));
    cycle.assets.len() > 1 || (crosses_keys && graph.asset(first).space.lane_count() > 1)
}

/// Finds the cuts for the assets of a loop by simulating their runs, oldest first, and noting where
/// each run starts.
fn cut_loop(
    graph: &Graph,
    cycle: &AssetLoop,
    planned: &AssetSets,
    batchings: &mut BTreeMap<AssetId, Batching>,
) {
    let mut todo: AssetSets =
        cycle.assets.clone().map(|asset| (asset, planned.get(asset).clone())).collect();
    let mut cuts = AssetSets::default();
    while !todo.is_empty() {
        let ready = startable_runs(graph, &next_runs(&todo, batchings), &todo);
        // The catalog has proved that some partition can always start. This only guards against an
        // endless loop, by giving each remaining partition a run of its own.
        if ready.is_empty() {
            cuts.add_all(&todo);
            break;
        }
        for (asset, run) in ready {
            cuts.add(asset, &run.first().into());
            todo.remove(asset, &run.into());
        }
    }
    for (asset, batching) in batchings.range_mut(cycle.assets.clone()) {
        batching.cuts = cuts.get(*asset).clone();
    }
}

/// The oldest run that is left in each lane of each asset.
fn next_runs(todo: &AssetSets, batchings: &BTreeMap<AssetId, Batching>) -> Vec<(AssetId, Span)> {
    let mut runs = Vec::new();
    for (asset, set) in todo.iter() {
        let firsts = std::iter::successors(set.first_from_lane(0), |first| {
            set.first_from_lane(first.lane + 1)
        });
        runs.extend(
            firsts.filter_map(|first| Some((asset, batchings[&asset].run_at(set, first)?))),
        );
    }
    runs
}

/// Those of `runs` that wait for nothing in `todo`. Only if there are none does it shorten runs,
/// each to its longest beginning that waits for nothing.
fn startable_runs(
    graph: &Graph,
    runs: &[(AssetId, Span)],
    todo: &AssetSets,
) -> Vec<(AssetId, Span)> {
    let can_start = |asset: AssetId, run: &Span| !waits_for_inputs(graph, asset, run, todo);
    let whole: Vec<_> =
        runs.iter().filter(|(asset, run)| can_start(*asset, run)).cloned().collect();
    if !whole.is_empty() {
        return whole;
    }
    let longest_prefix = |(asset, run): &(AssetId, Span)| {
        let prefixes =
            run.partitions().map(|last| Span::new(run.lane, run.steps.start..last.step + 1));
        Some((*asset, prefixes.take_while(|prefix| can_start(*asset, prefix)).last()?))
    };
    runs.iter().filter_map(longest_prefix).collect()
}
