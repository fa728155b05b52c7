//! Decides which partitions a request covers.

use infill_wire::{Request, Result, Status};

use super::holes::left_stale_by;
use crate::catalog::{AssetId, AssetSets, Chosen, Direction, Edge};
use crate::partition::PartitionSet;
use crate::status::Statuses;

pub struct Scope {
    /// What the selection picked, whatever its status.
    pub selected: AssetSets,
    /// Rebuilt even if fresh.
    pub forced: AssetSets,
    /// Everything in the plan. What is neither selected nor downstream is there as an input.
    pub planned: AssetSets,
    pub downstream: AssetSets,
    pub warnings: Vec<String>,
}

impl Scope {
    pub fn new(statuses: &Statuses, chosen: &Chosen, request: &Request) -> Result<Self> {
        let graph = &statuses.graph;
        let selection = graph.select(&chosen.assets, &request.partitions)?;
        let selected: AssetSets = selection.sets.into_iter().collect();
        let runnable = |asset: AssetId, set: PartitionSet| {
            if graph.asset(asset).spec.is_source() { PartitionSet::default() } else { set }
        };
        let candidates = selected.map(|asset, set| runnable(asset, set.clone()));
        let having =
            |status: Status| candidates.map(|asset, set| statuses.having(asset, status, set));

        let only =
            request.only.as_deref().unwrap_or(&[Status::Missing, Status::Failed, Status::Stale]);
        let forced = match request.all {
            true => candidates.clone(),
            false if only.contains(&Status::Materialized) => having(Status::Materialized),
            false => AssetSets::default(),
        };
        let mut wanted = forced.clone();
        only.iter().for_each(|status| wanted.add_all(&having(*status)));

        // An edge that only orders spares the dependants that are materialized.
        let dependants = |edge: &Edge, set: PartitionSet| {
            runnable(
                edge.downstream,
                if edge.stales { set } else { statuses.unsound(edge.downstream, &set) },
            )
        };
        // Each addition can make more of the selection stale, so this repeats until none does.
        loop {
            let mut planned = wanted.clone();
            if chosen.downstream {
                planned = graph.spread(planned, Direction::Down, dependants);
            }
            let downstream = planned.difference(&wanted);
            let left_stale = loop {
                let left_stale = left_stale_by(statuses, &planned, request.keep_downstream);
                if !chosen.upstream {
                    break left_stale;
                }
                let grown = graph.spread(planned.clone(), Direction::Up, |edge, set| {
                    let mut needed = statuses.unsound(edge.upstream, &set);
                    needed.add(&set.intersection(left_stale.get(edge.upstream)));
                    runnable(edge.upstream, needed)
                });
                if grown == planned {
                    break left_stale;
                }
                planned = grown;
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
