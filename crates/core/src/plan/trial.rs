//! Chooses the runs of a trial: a few of each asset, to try a backfill before paying for all of it.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::Batching;
use crate::catalog::{AssetId, AssetSets, Direction, Graph};
use crate::partition::{PartitionSet, Span};

/// An asset is left out of the trial if it would need more runs of its inputs than this.
pub const MAX_INPUT_RUNS: u64 = 100;

/// The part of a plan that runs before the backfill pauses for a person to look.
#[derive(Default)]
pub struct Trial {
    /// The first runs of each asset, and the runs that they need as inputs.
    pub work: AssetSets,
    /// Assets whose trial runs would need too many runs of their inputs.
    pub left_out: Vec<AssetId>,
}

impl Trial {
    /// Chooses `runs` runs of each asset in `work`.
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

/// The partitions of the first `runs` runs of one asset's work, in the order in which they would
/// start.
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
        let newest = || {
            rest.spans().map(|span| span.last()).min_by_key(|last| (Reverse(last.step), last.lane))
        };
        let next = if newest_first { newest() } else { rest.oldest() };
        let Some(run) = next.and_then(|next| batching.run_at(work, next)) else { break };
        rest.remove(&run.into());
    }
    work.difference(&rest)
}

/// `sample` with the runs that build its inputs, or `None` if those are more than
/// [`MAX_INPUT_RUNS`]. Widening an input to a whole run can call for further inputs, so this
/// repeats until none is added.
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
