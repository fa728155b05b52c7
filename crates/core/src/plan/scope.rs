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
    /// The selected partitions and direct dependants that only being final keeps out of the plan.
    pub left_final: AssetSets,
    /// What the user should know about the selection, such as that a range was cut.
    pub warnings: Vec<String>,
}

/// One request, and the statuses that it is planned from.
struct Scoping<'a> {
    statuses: &'a Statuses,
    request: &'a Request,
}

impl Scope {
    pub fn new(statuses: &Statuses, chosen: &ChosenAssets, request: &Request) -> Result<Self> {
        let scoping = Scoping { statuses, request };
        let selection = statuses.graph.select(&chosen.assets, &request.partitions)?;
        let selected: AssetSets = selection.sets.into_iter().collect();
        let candidates = selected.map(|asset, set| scoping.plannable(asset, set.clone()));
        let only = scoping.wanted_statuses();
        let forced = if request.all {
            candidates.clone()
        } else if only.contains(&Status::Materialized) {
            candidates.map(|asset, set| statuses.with_status(asset, Status::Materialized, set))
        } else {
            AssetSets::default()
        };
        let mut wanted = scoping.having_wanted_status(&candidates);
        let stale_dependants = if chosen.downstream && only.contains(&Status::Stale) {
            scoping.stale_dependants_of(&selected)
        } else {
            AssetSets::default()
        };

        loop {
            let mut planned = wanted.clone();
            if chosen.downstream {
                planned.add_all(&stale_dependants);
                planned = scoping.with_dependants(planned);
            }
            let downstream = planned.difference(&wanted);
            let left_stale = if chosen.upstream {
                scoping.add_needed_inputs(&mut planned)
            } else {
                scoping.turning_stale(&planned)
            };
            let turning_stale = candidates.intersection(&left_stale);
            if turning_stale.is_empty() || !only.contains(&Status::Stale) {
                let left_final = scoping.left_final(&selected, &planned, chosen.downstream);
                let warnings = selection.warnings;
                return Ok(Self { selected, forced, planned, downstream, left_final, warnings });
            }
            wanted.add_all(&turning_stale);
        }
    }
}

impl Scoping<'_> {
    fn wanted_statuses(&self) -> &[Status] {
        self.request.only.as_deref().unwrap_or(&[Status::Missing, Status::Failed, Status::Stale])
    }

    fn having_wanted_status(&self, sets: &AssetSets) -> AssetSets {
        if self.request.all {
            return sets.clone();
        }
        sets.map(|asset, set| self.statuses.with_any_status(asset, self.wanted_statuses(), set))
    }

    /// A source is never planned, since there is no way to build it, and a final partition only
    /// with `--reopen`.
    fn plannable(&self, asset: AssetId, mut set: PartitionSet) -> PartitionSet {
        let graph = &self.statuses.graph;
        if graph.asset(asset).spec.is_source() {
            return PartitionSet::default();
        }
        if !self.request.reopen {
            set.remove(&graph.final_among(asset, &set));
        }
        set
    }

    /// What building `planned` may make stale outside it, and could be planned for that reason.
    fn turning_stale(&self, planned: &AssetSets) -> AssetSets {
        let Self { statuses, request } = self;
        if !request.reopen || request.keep_downstream {
            return left_stale_by(statuses, planned, request.keep_downstream);
        }
        // A final partition that is reopened changes like any other, and passes that on.
        let built =
            |asset: AssetId, set: &PartitionSet| set.intersection(&statuses.of(asset).built);
        statuses.spread_staleness(planned.clone(), built).difference(planned)
    }

    /// The readers that the materialized partitions of `selected` have made stale, by changing. A
    /// partition that was rebuilt needs no run itself, and yet it is where people ask for the repair.
    fn stale_dependants_of(&self, selected: &AssetSets) -> AssetSets {
        let (statuses, mut found) = (self.statuses, AssetSets::default());
        for (asset, set) in selected.iter() {
            for edge in statuses.graph.catalog.staling_outputs(asset) {
                if !statuses.of(edge.downstream).stale.is_empty() {
                    let fresh = statuses.with_status(asset, Status::Materialized, set);
                    let readers = statuses.made_stale_by(edge, &fresh);
                    found.add(edge.downstream, &self.plannable(edge.downstream, readers));
                }
            }
        }
        found
    }

    /// `planned` and all that depends on it. Across a dependency with `stales = false`, it adds only
    /// the dependants that are not materialized.
    fn with_dependants(&self, planned: AssetSets) -> AssetSets {
        self.statuses.graph.spread(planned, Direction::Down, |edge, set| {
            let needed = if edge.stales {
                set
            } else {
                self.statuses.not_materialized(edge.downstream, &set)
            };
            self.plannable(edge.downstream, needed)
        })
    }

    /// Adds to `planned` the inputs that are not materialized, or that it would leave stale. Each
    /// addition can leave more inputs stale, so this repeats. Returns what is left stale in the end.
    fn add_needed_inputs(&self, planned: &mut AssetSets) -> AssetSets {
        loop {
            let left_stale = self.turning_stale(planned);
            let grown = self.statuses.graph.spread(planned.clone(), Direction::Up, |edge, set| {
                let mut needed = self.statuses.not_materialized(edge.upstream, &set);
                needed.add(&set.intersection(left_stale.get(edge.upstream)));
                self.plannable(edge.upstream, needed)
            });
            if grown == *planned {
                return left_stale;
            }
            *planned = grown;
        }
    }

    fn left_final(&self, selected: &AssetSets, planned: &AssetSets, downstream: bool) -> AssetSets {
        if self.request.reopen {
            return AssetSets::default();
        }
        let graph = &self.statuses.graph;
        let final_part = |asset: AssetId, set: &PartitionSet| {
            let is_source = graph.asset(asset).spec.is_source();
            if is_source { PartitionSet::default() } else { graph.final_among(asset, set) }
        };
        let mut left_out = self.having_wanted_status(&selected.map(final_part));
        for (asset, set) in planned.iter().filter(|_| downstream) {
            for edge in graph.catalog.outputs(asset) {
                if edge.stales && !graph.final_steps(edge.downstream).is_empty() {
                    let readers = graph.downstream_of(edge, set);
                    left_out.add(edge.downstream, &final_part(edge.downstream, &readers));
                }
            }
        }
        left_out
    }
}
