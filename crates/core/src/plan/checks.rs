//! Refuses requests that contradict themselves, or whose runs would not do what was asked.

use infill_wire::{Error, Request, Result, split_patterns};

use super::RestatementRefusal;
use crate::catalog::{AssetId, AssetSets, Graph, LoopFlow};
use crate::status::Statuses;

/// Refuses options that make no sense, whatever the assets.
pub(super) fn check_options(request: &Request) -> Result<()> {
    let problem = if request.all && request.only.is_some() {
        "--all and --only contradict each other; keep one"
    } else if request.only.as_ref().is_some_and(Vec::is_empty) {
        "--only names no status; choose from missing, failed and stale"
    } else if request.publish && !request.stage {
        "--publish applies only to a staged backfill; add --stage"
    } else if request.batch == Some(0) {
        "--batch must be at least 1"
    } else if request.trial == Some(0) {
        "--trial must be at least 1; leave it out for no trial"
    } else {
        return Ok(());
    };
    Err(Error::invalid(problem))
}

/// Takes the unusable assets out of `assets`, and returns the reason for each, so that one of them
/// does not stop the work on all that `*` matches. It fails if one of `patterns` names such an asset
/// outright, or if no other is left.
pub fn leave_out_unusable(
    graph: &Graph,
    assets: &mut Vec<AssetId>,
    patterns: &[String],
) -> Result<Vec<String>> {
    let is_named = |asset: AssetId| {
        split_patterns(patterns).any(|name| name.trim_matches('+') == graph.asset(asset).spec.name)
    };
    let mut refusals = Vec::new();
    for asset in std::mem::take(assets) {
        match graph.check_usable(asset) {
            Ok(()) => assets.push(asset),
            Err(refusal) if is_named(asset) => return Err(refusal),
            Err(refusal) => refusals.push(refusal),
        }
    }
    if assets.is_empty() && !refusals.is_empty() {
        return Err(refusals.swap_remove(0));
    }
    Ok(refusals.into_iter().map(|refusal| refusal.message).collect())
}

/// The planned partitions of the dbt models that a run would not restate. It fails if the request
/// chose no other asset, since then it asks for nothing that can be done.
pub(super) fn find_unrestatable(
    statuses: &Statuses,
    chosen: &[AssetId],
    planned: &AssetSets,
    request: &Request,
) -> Result<AssetSets> {
    let refusal = |asset: AssetId| RestatementRefusal::of(statuses, asset, request.full_refresh);
    let refused = planned.map(|asset, set| refusal(asset).map(|_| set.clone()).unwrap_or_default());
    if chosen.iter().all(|asset| !refused.get(*asset).is_empty())
        && let Some(refusal) = chosen.first().and_then(|asset| refusal(*asset))
    {
        return Err(Error::invalid(refusal.notice.message));
    }
    Ok(refused)
}

/// Refuses newest-first where the work builds on its own past.
pub fn check_newest_first(graph: &Graph, work: &AssetSets) -> Result<()> {
    for cycle in graph.catalog.project.loops.iter().filter(|cycle| cycle.flow == LoopFlow::Past) {
        let edges = cycle.assets.clone().flat_map(|asset| graph.catalog.inputs(asset));
        for edge in edges
            .filter(|edge| cycle.assets.contains(&edge.upstream) && edge.time.offsets.first < 0)
        {
            if !graph
                .readers_among(edge, work.get(edge.downstream), work.get(edge.upstream))
                .is_empty()
            {
                let name = &graph.asset(edge.downstream).spec.name;
                return Err(Error::invalid(format!(
                    "--newest-first cannot apply: {name} builds on its own past, so it has to run \
                     oldest first; drop the option, or leave {name} out"
                )));
            }
        }
    }
    Ok(())
}
