//! Refuses requests that contradict themselves, or whose runs would not do what was asked.

use infill_wire::{Error, Request, Result};

use crate::catalog::{AssetId, AssetSets, Graph, LoopFlow};
use crate::status::Statuses;

/// Refuses options that make no sense, whatever the assets.
pub(super) fn check_options(request: &Request) -> Result<()> {
    let problem = if request.all && request.only.is_some() {
        "--all and --only contradict each other; keep one"
    } else if request.only.as_ref().is_some_and(Vec::is_empty) {
        "--only names no status; choose from missing, failed and stale"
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
        let mut names = patterns.iter().flat_map(|list| list.split([',', ' ']));
        names.any(|name| name.trim_matches('+') == graph.asset(asset).spec.name)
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

/// Refuses a dbt model whose run for some partitions would drop all the others.
pub(super) fn check_overwrites(graph: &Graph, planned: &AssetSets) -> Result<()> {
    let refusal = planned.iter().find_map(|(asset, _)| graph.asset(asset).spec.overwrite_refusal());
    refusal.map_or(Ok(()), |refusal| Err(Error::invalid(refusal)))
}

/// Refuses to rebuild an ordinary incremental dbt model without a full refresh. dbt would leave its
/// old rows as they are and still exit 0, which would be recorded as a rebuild.
pub(super) fn check_restatements(
    statuses: &Statuses,
    planned: &AssetSets,
    request: &Request,
) -> Result<()> {
    for (id, set) in planned.iter() {
        let asset = statuses.graph.asset(id);
        let Some(model) = asset.spec.needs_full_refresh() else { continue };
        let was_built =
            set.partitions().any(|partition| statuses.fact(id, partition).built.is_some());
        let remedy = match (request.full_refresh, model.allows_full_refresh) {
            (true, true) => continue,
            (false, _) if !was_built => continue,
            (_, true) => "pass --full-refresh to rebuild it from scratch",
            (_, false) => "drop the full_refresh=false that makes dbt ignore a full refresh",
        };
        return Err(Error::invalid(format!(
            "{} is an ordinary incremental dbt model, so a run would restate nothing; {remedy}, give it \
             `partitions`, or leave it out",
            asset.spec.name
        )));
    }
    Ok(())
}

/// Refuses newest-first where the work builds on its own past.
pub fn check_newest_first(graph: &Graph, work: &AssetSets) -> Result<()> {
    for cycle in graph.catalog.project.loops.iter().filter(|cycle| cycle.flow == LoopFlow::Past) {
        let edges = cycle.assets.clone().flat_map(|asset| graph.catalog.inputs(asset));
        for edge in
            edges.filter(|edge| cycle.assets.contains(&edge.upstream) && edge.offsets.first < 0)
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
