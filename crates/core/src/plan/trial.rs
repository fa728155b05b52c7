//! A few runs of each asset, to try a backfill before paying for all of it.

use std::collections::BTreeMap;

use super::Batching;
use crate::catalog::{AssetId, AssetSets, Direction, Graph};
use crate::partition::{PartitionSet, Span};

pub const MAX_INPUT_RUNS: u64 = 100;

#[derive(Default)]
pub struct Trial {
    pub work: AssetSets,
    /// Assets whose trial runs would need too many runs of their inputs.
    pub left_out: Vec<AssetId>,
}

impl Trial {
    pub fn new(
        graph: &Graph,
        work: &AssetSets,
        batching: &BTreeMap<AssetId, Batching>,
        runs: u32,
        newest_first: bool,
    ) -> Self {
        let mut trial = Self::default();
        for (asset, set) in work.iter() {
            let sample =
                AssetSets::one(asset, first_runs(set, &batching[&asset], runs, newest_first));
            match with_inputs(graph, &sample, work, batching) {
                Some(needed) => trial.work.add_all(&needed),
                None => trial.left_out.push(asset),
            }
        }
        trial
    }
}

fn first_runs(
    work: &PartitionSet,
    batching: &Batching,
    runs: u32,
    newest_first: bool,
) -> PartitionSet {
    if batching.count_runs(work) <= runs.into() {
        return work.clone();
    }
    let mut rest = work.clone();
    for _ in 0..runs {
        let newest =
            || rest.spans().map(|it| it.last()).min_by_key(|it| (u32::MAX - it.step, it.lane));
        let next = if newest_first { newest() } else { rest.oldest() };
        let Some(run) = next.and_then(|next| batching.run_at(work, next)) else { break };
        rest.remove(&run.into());
    }
    work.difference(&rest)
}

/// `sample` with the whole runs that it needs, unless those are too many.
fn with_inputs(
    graph: &Graph,
    sample: &AssetSets,
    work: &AssetSets,
    batching: &BTreeMap<AssetId, Batching>,
) -> Option<AssetSets> {
    let mut needed = sample.clone();
    loop {
        let inputs = graph.spread(needed.clone(), Direction::Up, |edge, set| {
            set.intersection(work.get(edge.upstream))
        });
        let whole_runs = inputs.map(|asset, set| {
            let run_at = |partition| batching[&asset].run_at(work.get(asset), partition);
            let widen = |span: Span| {
                Some(Span::new(
                    span.lane,
                    run_at(span.first())?.steps.start..run_at(span.last())?.steps.end,
                ))
            };
            set.spans().filter_map(widen).collect()
        });
        let extra = whole_runs.difference(sample);
        if extra.iter().map(|(asset, set)| batching[&asset].count_runs(set)).sum::<u64>()
            > MAX_INPUT_RUNS
        {
            return None;
        }
        if whole_runs == needed {
            return Some(needed);
        }
        needed = whole_runs;
    }
}
