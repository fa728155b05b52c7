//! Decides which partitions a request covers.
//!
//! It starts from the selected partitions with the wanted statuses, adds their dependants for
//! `--downstream`, and then their inputs for `--upstream`. Building those can make more of the
//! selection stale, so this repeats until nothing is added. That is why a plan that has succeeded
//! leaves nothing for the same request to plan.

use infill_wire::{Request, Result, Status};

use super::blocked::{blocked_in, left_stale_by};
use super::reach::{Reach, has_time};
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
    /// Where the range bounds the dependants of an asset without time, those that are stale already
    /// and are not planned. It is `None` where the range bounds nothing.
    pub stale_beyond_range: Option<AssetSets>,
    /// What the user should know about the selection, such as that a range was cut.
    pub warnings: Vec<String>,
}

/// One request, and the statuses that it is planned from.
struct Scoping<'a> {
    statuses: &'a Statuses,
    request: &'a Request,
    chosen: &'a ChosenAssets,
    reach: &'a Reach,
}

impl Scope {
    pub fn new(statuses: &Statuses, chosen: &ChosenAssets, request: &Request) -> Result<Self> {
        let reach = Reach::new(statuses, chosen, request)?;
        let scoping = Scoping { statuses, request, chosen, reach: &reach };
        let mut asked_for = reach.selected.clone();
        asked_for.add_all(&reach.readers);
        let candidates = asked_for.map(|asset, set| scoping.plannable(asset, set.clone()));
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
            scoping.stale_dependants_of(&asked_for)
        } else {
            AssetSets::default()
        };

        loop {
            let mut planned = wanted.clone();
            if chosen.downstream {
                planned.add_all(&stale_dependants);
                planned = scoping.with_dependants(planned);
            }
            let downstream = planned.difference(&wanted.intersection(&reach.selected));
            let left_stale = if chosen.upstream {
                scoping.add_needed_inputs(&mut planned)
            } else {
                scoping.turning_stale(&planned)
            };
            let turning_stale = candidates.intersection(&left_stale);
            if turning_stale.is_empty() || !only.contains(&Status::Stale) {
                let planned = planned.difference(&scoping.needing_more_than_the_range(&planned));
                return Ok(Self {
                    forced: forced.intersection(&planned),
                    downstream: downstream.intersection(&planned),
                    left_final: scoping.left_final(&asked_for, &planned),
                    stale_beyond_range: scoping.stale_beyond_range(&planned),
                    planned,
                    selected: reach.selected,
                    warnings: reach.warnings,
                });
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

    /// Whether it has a way to be built, and is not excluded.
    fn may_build(&self, asset: AssetId) -> bool {
        !self.statuses.graph.asset(asset).spec.is_source() && !self.chosen.excluded.contains(&asset)
    }

    /// A final partition is planned only with `--reopen`.
    fn plannable(&self, asset: AssetId, mut set: PartitionSet) -> PartitionSet {
        let graph = &self.statuses.graph;
        if !self.may_build(asset) {
            return PartitionSet::default();
        }
        if !self.request.reopen {
            set.remove(&graph.final_among(asset, &set));
        }
        set
    }

    /// What building `planned` may make stale outside it, and could be planned for that reason.
    fn turning_stale(&self, planned: &AssetSets) -> AssetSets {
        let Self { statuses, request, .. } = self;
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
                    let readers = self.reach.limit(&statuses.graph, edge, readers);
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
            let set = self.reach.limit(&self.statuses.graph, edge, set);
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

    /// Where the range bounds the plan, the dependants without time that cannot be built, and what
    /// reads them. A table over all of history has to wait for all of it, and that is no reason for
    /// the restatement of one week to fail.
    fn needing_more_than_the_range(&self, planned: &AssetSets) -> AssetSets {
        if self.reach.passing_the_range.is_empty() || self.request.ignore_upstream {
            return AssetSets::default();
        }
        let graph = &self.statuses.graph;
        let blocked = blocked_in(self.statuses, planned, self.request.keep_downstream);
        let dependants = blocked.difference(&self.reach.selected);
        let timeless = dependants.iter().filter(|(asset, _)| !has_time(graph, *asset));
        let seeds = timeless.map(|(asset, set)| (asset, set.clone())).collect();
        graph.spread(seeds, Direction::Down, |edge, set| {
            set.intersection(dependants.get(edge.downstream))
        })
    }

    fn stale_beyond_range(&self, planned: &AssetSets) -> Option<AssetSets> {
        let passing = Vec::from_iter(self.reach.passing_the_range.iter().copied());
        let dependants = self.statuses.graph.catalog.lineage(&passing, Direction::Down);
        let stale = dependants.into_iter().filter(|asset| self.may_build(*asset));
        let stale: AssetSets =
            stale.map(|asset| (asset, self.statuses.of(asset).stale.clone())).collect();
        (!passing.is_empty()).then(|| stale.difference(planned))
    }

    fn left_final(&self, selected: &AssetSets, planned: &AssetSets) -> AssetSets {
        if self.request.reopen {
            return AssetSets::default();
        }
        let graph = &self.statuses.graph;
        let final_part = |asset: AssetId, set: &PartitionSet| {
            if self.may_build(asset) {
                graph.final_among(asset, set)
            } else {
                PartitionSet::default()
            }
        };
        let mut left_out = self.having_wanted_status(&selected.map(final_part));
        for (asset, set) in planned.iter().filter(|_| self.chosen.downstream) {
            for edge in graph.catalog.outputs(asset) {
                if edge.stales && graph.may_have_final(edge.downstream) {
                    let readers = self.reach.limit(graph, edge, graph.downstream_of(edge, set));
                    left_out.add(edge.downstream, &final_part(edge.downstream, &readers));
                }
            }
        }
        left_out
    }
}
