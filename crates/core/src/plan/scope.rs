//! Decides which partitions a request covers.
//!
//! It starts from the selected partitions with the wanted statuses, adds their dependants for
//! `--downstream`, and then their inputs for `--upstream`. Building those can make more of the
//! selection stale, so this repeats until nothing is added. That is why a plan that has succeeded
//! leaves nothing for the same request to plan.

use infill_wire::{Request, Result, Status};

use super::blocked::left_stale_by;
use crate::catalog::{AssetId, AssetSets, ChosenAssets, Direction};
use crate::partition::PartitionSet;
use crate::status::Statuses;

/// The partitions that a request covers, and why each is there.
pub struct Scope {
    /// What the selection picked, whatever its status.
    pub selected: AssetSets,
    /// What is rebuilt even if it is fresh when its turn comes.
    pub forced: AssetSets,
    /// Everything in the plan. What is neither selected nor downstream is there as an input.
    pub planned: AssetSets,
    /// The planned partitions that are there only because of `--downstream`.
    pub downstream: AssetSets,
    /// What the user should know about the selection, such as that a range was cut.
    pub warnings: Vec<String>,
}

impl Scope {
    pub fn new(statuses: &Statuses, chosen: &ChosenAssets, request: &Request) -> Result<Self> {
        let graph = &statuses.graph;
        let selection = graph.select(&chosen.assets, &request.partitions)?;
        let selected: AssetSets = selection.sets.into_iter().collect();
        let candidates = selected.map(|asset, set| unless_source(statuses, asset, set.clone()));
        let having =
            |status: Status| candidates.map(|asset, set| statuses.with_status(asset, status, set));

        let only =
            request.only.as_deref().unwrap_or(&[Status::Missing, Status::Failed, Status::Stale]);
        let forced = if request.all {
            candidates.clone()
        } else if only.contains(&Status::Materialized) {
            having(Status::Materialized)
        } else {
            AssetSets::default()
        };
        let mut wanted = forced.clone();
        only.iter().for_each(|status| wanted.add_all(&having(*status)));

        loop {
            let mut planned = wanted.clone();
            if chosen.downstream {
                planned = with_dependants(statuses, planned);
            }
            let downstream = planned.difference(&wanted);
            let left_stale = if chosen.upstream {
                add_needed_inputs(statuses, &mut planned, request.keep_downstream)
            } else {
                left_stale_by(statuses, &planned, request.keep_downstream)
            };
            let turning_stale = candidates.intersection(&left_stale);
            if turning_stale.is_empty() || !only.contains(&Status::Stale) {
                return Ok(Self {
                    selected,
                    forced,
                    planned,
                    downstream,
                    warnings: selection.warnings,
                });
            }
            wanted.add_all(&turning_stale);
        }
    }
}

/// A source is never planned, since there is no way to build it.
fn unless_source(statuses: &Statuses, asset: AssetId, set: PartitionSet) -> PartitionSet {
    if statuses.graph.asset(asset).spec.is_source() { PartitionSet::default() } else { set }
}

/// `planned` and all that depends on it. Across a dependency with `stales = false`, it adds only
/// the dependants that are not materialized.
fn with_dependants(statuses: &Statuses, planned: AssetSets) -> AssetSets {
    statuses.graph.spread(planned, Direction::Down, |edge, set| {
        let needed =
            if edge.stales { set } else { statuses.not_materialized(edge.downstream, &set) };
        unless_source(statuses, edge.downstream, needed)
    })
}

/// Adds to `planned` the inputs that are not materialized, or that it would leave stale. Each
/// addition can leave more inputs stale, so this repeats. Returns what is left stale in the end.
fn add_needed_inputs(
    statuses: &Statuses,
    planned: &mut AssetSets,
    keep_downstream: bool,
) -> AssetSets {
    loop {
        let left_stale = left_stale_by(statuses, planned, keep_downstream);
        let grown = statuses.graph.spread(planned.clone(), Direction::Up, |edge, set| {
            let mut needed = statuses.not_materialized(edge.upstream, &set);
            needed.add(&set.intersection(left_stale.get(edge.upstream)));
            unless_source(statuses, edge.upstream, needed)
        });
        if grown == *planned {
            return left_stale;
        }
        *planned = grown;
    }
}
