//! Groups partitions into runs, the same way for the preview and for the scheduler.

use std::collections::BTreeMap;

use crate::catalog::{AssetId, AssetSets, Flow, Graph, Loop};
use crate::partition::{Partition, PartitionSet, Span};

#[derive(Clone, Debug)]
pub struct Batching {
    pub size: u32,
    /// Where runs must start so that none waits on itself through another. Empty outside loops.
    cuts: PartitionSet,
}

impl Batching {
    pub fn of(size: u32) -> Self {
        Self { size: size.max(1), cuts: PartitionSet::default() }
    }

    pub fn for_plan(
        graph: &Graph,
        planned: &AssetSets,
        size: impl Fn(AssetId) -> u32,
    ) -> BTreeMap<AssetId, Self> {
        let uncut = |(asset, _)| (asset, Self::of(size(asset)));
        let mut all: BTreeMap<AssetId, Self> = planned.iter().map(uncut).collect();
        for cycle in graph.catalog.project.loops.iter().filter(|cycle| can_deadlock(graph, cycle)) {
            if cycle.flow == Flow::Future {
                all.range_mut(cycle.assets.clone()).for_each(|(_, batching)| batching.size = 1);
            } else if all.range(cycle.assets.clone()).any(|(_, batching)| batching.size > 1) {
                cut_loop(graph, cycle, planned, &mut all);
            }
        }
        all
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

    pub fn count_runs(&self, todo: &PartitionSet) -> u64 {
        let runs = |span: Span| match self.cuts.is_empty() {
            true => span.len().div_ceil(self.size.into()),
            false => {
                1 + self
                    .cuts
                    .count_within(&Span::new(span.lane, span.steps.start + 1..span.steps.end))
            }
        };
        todo.spans().map(runs).sum()
    }
}

/// Whether a run reads something in `unfinished` that it does not build itself.
pub fn waits(graph: &Graph, asset: AssetId, run: &Span, unfinished: &AssetSets) -> bool {
    let run = PartitionSet::from(run.clone());
    graph.catalog.inputs(asset).any(|edge| {
        let inputs = graph.upstream_of(edge, &run);
        let others = if edge.upstream == asset { inputs.difference(&run) } else { inputs };
        others.intersects(unfinished.get(edge.upstream))
    })
}

/// One asset that reads only its own key's past is safe in any batches.
fn can_deadlock(graph: &Graph, cycle: &Loop) -> bool {
    let first = cycle.assets.start;
    let crosses_keys =
        graph.catalog.inputs(first).any(|edge| edge.upstream == first && edge.all_keys);
    cycle.assets.len() > 1 || (crosses_keys && graph.asset(first).space.lanes() > 1)
}

/// Plays the loop through from its oldest partitions, and shortens runs only when none can go whole.
fn cut_loop(
    graph: &Graph,
    cycle: &Loop,
    planned: &AssetSets,
    all: &mut BTreeMap<AssetId, Batching>,
) {
    let mut todo: AssetSets =
        cycle.assets.clone().map(|asset| (asset, planned.get(asset).clone())).collect();
    let mut cuts = AssetSets::default();
    while !todo.is_empty() {
        let mut heads: Vec<(AssetId, Span)> = Vec::new();
        for (asset, set) in todo.iter() {
            let firsts = std::iter::successors(set.first_from_lane(0), |it| {
                set.first_from_lane(it.lane + 1)
            });
            heads.extend(firsts.filter_map(|first| Some((asset, all[&asset].run_at(set, first)?))));
        }
        let can_go = |asset: AssetId, run: &Span| !waits(graph, asset, run, &todo);
        let mut ready: Vec<(AssetId, Span)> =
            heads.iter().filter(|(it, run)| can_go(*it, run)).cloned().collect();
        if ready.is_empty() {
            let longest_start = |(asset, run): &(AssetId, Span)| {
                let starts = run
                    .partitions()
                    .map(|last| Span::new(run.lane, run.steps.start..last.step + 1));
                Some((*asset, starts.take_while(|start| can_go(*asset, start)).last()?))
            };
            ready = heads.iter().filter_map(longest_start).collect();
        }
        // The catalog proved that some partition can always go; this only rules out spinning.
        if ready.is_empty() {
            cuts.add_all(&todo);
            break;
        }
        for (asset, run) in ready {
            cuts.add(asset, &run.first().into());
            todo.remove(asset, &run.into());
        }
    }
    for (asset, batching) in all.range_mut(cycle.assets.clone()) {
        batching.cuts = cuts.get(*asset).clone();
    }
}
