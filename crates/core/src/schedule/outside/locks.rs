//! Keeps outside runs and infill's own out of each other's way.
//!
//! An outside run takes all its locks at once, from the moment at which it starts to wait. No backfill then starts
//! a run that would be in its way, so it waits only for those that are in flight.

use std::collections::BTreeSet;

use infill_wire::{OutsideSource, OutsideState, RunId};

use super::OutsideRun;
use crate::catalog::{AssetId, AssetSets, Direction, Graph};
use crate::schedule::limits::written_by;
use crate::schedule::{Claim, SchedulerState};

/// All that one run keeps others from.
#[derive(Default)]
pub struct Footprint {
    /// What it writes, what it reads, and what would read what it writes.
    pub busy: AssetSets,
    pub written: AssetSets,
    /// It takes one place in each, however many of its assets are there.
    pub pools: BTreeSet<String>,
    /// The `locks` of its dbt models.
    pub views: BTreeSet<String>,
}

/// The runs that keep an outside run from starting.
#[derive(Debug, Default, PartialEq)]
pub struct Obstacles {
    pub own: Vec<RunId>,
    pub outside: Vec<RunId>,
}

impl Footprint {
    pub fn of(graph: &Graph, written: AssetSets) -> Self {
        let mut footprint = Self { busy: written.clone(), ..Self::default() };
        for (asset, set) in written.iter() {
            let spec = &graph.asset(asset).spec;
            footprint.pools.extend(spec.pool.clone());
            footprint
                .views
                .extend(spec.dbt_model().into_iter().flat_map(|model| model.locks.iter().cloned()));
            for direction in [Direction::Up, Direction::Down] {
                for edge in graph.catalog.edges(asset, direction) {
                    footprint
                        .busy
                        .add(edge.towards(direction), &graph.follow(edge, direction, set));
                }
            }
        }
        Self { written, ..footprint }
    }

    pub fn writes(&self, asset: AssetId) -> bool {
        !self.written.get(asset).is_empty()
    }

    fn collides_with(&self, other: &Self) -> bool {
        !self.busy.intersection(&other.written).is_empty() || !self.views.is_disjoint(&other.views)
    }
}

impl Claim {
    pub fn written(&self, graph: &Graph) -> AssetSets {
        let asset = graph.catalog.id_of(&self.asset);
        asset.map(|asset| (asset, written_by(graph, asset, &self.window))).into_iter().collect()
    }
}

impl OutsideRun {
    /// A scan sees a DAG run only now and then, and Airflow's connector waits for such a run by itself.
    pub(in crate::schedule) fn takes_locks(&self) -> bool {
        self.source != OutsideSource::Airflow
    }
}

impl SchedulerState {
    /// The runs that must end before `run` can start without overlap and within every limit.
    ///
    /// Of other outside runs only the tracked ones count. A run that is merely reported may be the very job that
    /// `run` is part of.
    pub fn obstacles_to(&self, run: &OutsideRun) -> Obstacles {
        let graph = self.graph();
        let is_ahead = |other: &&OutsideRun| {
            // One that is still waiting may be waiting for the run that this one is inside.
            let has_waited_longer = other.id < run.id && run.inside.is_empty();
            matches!(other.source, OutsideSource::Track | OutsideSource::Stage)
                && (other.state == OutsideState::Running || has_waited_longer)
        };
        // The newest of infill's own come first, since stopping them wastes the least.
        let own = self.runs.values().rev().map(|claim| (claim.id, claim.written(graph)));
        let outside =
            self.outside_runs.values().filter(is_ahead).map(|other| (other.id, other.held(graph)));
        let others = own.chain(outside).filter(|(id, _)| *id != run.id && !run.inside.contains(id));
        let others: Vec<(RunId, Footprint)> =
            others.map(|(id, written)| (id, Footprint::of(graph, written))).collect();

        let wanted = Footprint::of(graph, run.held(graph));
        let mut in_the_way: BTreeSet<RunId> = others
            .iter()
            .filter(|(_, other)| wanted.collides_with(other))
            .map(|(id, _)| *id)
            .collect();
        let mut make_room = |limit: u32, counts: &dyn Fn(&Footprint) -> bool| {
            let staying =
                others.iter().filter(|(id, other)| counts(other) && !in_the_way.contains(id));
            let staying: Vec<RunId> = staying.map(|(id, _)| *id).collect();
            in_the_way
                .extend(staying.iter().take((staying.len() + 1).saturating_sub(limit as usize)));
        };
        for pool in &wanted.pools {
            make_room(graph.catalog.project.pools[pool], &|other| other.pools.contains(pool));
        }
        for asset in wanted.written.assets() {
            if let Some(limit) = graph.asset(asset).spec.concurrency {
                make_room(limit, &|other| other.writes(asset));
            }
        }
        let (own, outside) = in_the_way.into_iter().partition(|id| self.runs.contains_key(id));
        Obstacles { own, outside }
    }

    /// The outside run for which one of infill's own has to stop and go back in the queue.
    pub fn preempted_by(&self, run: RunId) -> Option<RunId> {
        self.outside_runs
            .values()
            .find(|outside| outside.preempts.contains(&run))
            .map(|outside| outside.id)
    }
}
