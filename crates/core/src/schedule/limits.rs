//! What the running runs hold, and which limit that leaves no room under.

use std::collections::HashMap;

use infill_wire::{BackfillId, WorkerId, words};

use super::guards::reaches;
use super::{Backfill, Board, Part};
use crate::catalog::{AssetId, AssetSets, Direction, Graph};
use crate::partition::{PartitionSet, Span, StoredSpan};
use crate::status::Statuses;
use crate::time::UnixMillis;

#[derive(Default)]
pub struct Occupancy {
    /// What a new run may not write: what is being written or read, and what reads the former.
    pub busy: AssetSets,
    by_asset: HashMap<AssetId, u32>,
    by_pool: HashMap<String, u32>,
    by_worker: HashMap<WorkerId, u32>,
    by_backfill: HashMap<BackfillId, InFlight>,
}

#[derive(Default)]
struct InFlight {
    runs: u32,
    expected_cost: f64,
    /// Assets with a run in flight whose cost there is no telling.
    unpriced: Vec<String>,
}

#[derive(Debug, PartialEq)]
pub enum Limit {
    Concurrency(u32),
    /// Until this instant.
    Rate(UnixMillis),
    Budget,
    FirstCost,
    Pool {
        name: String,
        size: u32,
    },
    AssetConcurrency(u32),
    FirstRun,
}

impl Occupancy {
    pub fn of(board: &Board) -> Self {
        let mut occupancy = Self::default();
        for claim in board.runs.values() {
            let Some((index, _)) = board.place_of(claim) else { continue };
            let backfill = &board.backfills[&claim.backfill];
            let run =
                Held { worker: claim.worker, window: &claim.window, partitions: claim.partitions };
            occupancy.hold(
                board.graph(),
                backfill,
                &backfill.parts[index],
                run,
                board.clock - claim.started_at,
            );
        }
        occupancy
    }

    pub fn hold(
        &mut self,
        graph: &Graph,
        backfill: &Backfill,
        part: &Part,
        run: Held,
        age_millis: i64,
    ) {
        let id = graph.catalog.id_of(&part.name);
        let cost_per_hour = id.and_then(|id| graph.asset(id).spec.cost_per_hour);
        if let Some(worker) = run.worker {
            *self.by_worker.entry(worker).or_default() += 1;
        }
        let in_flight = self.by_backfill.entry(backfill.id).or_default();
        in_flight.runs += 1;
        let so_far = cost_per_hour.unwrap_or(0.0) * age_millis as f64 / 3_600_000.0;
        let expected = part.best_usage().cost_for(run.partitions, cost_per_hour);
        in_flight.expected_cost += expected.unwrap_or(0.0).max(so_far).max(0.0);
        if expected.is_none() {
            in_flight.unpriced.push(part.name.clone());
        }

        let Some(id) = id else { return };
        *self.by_asset.entry(id).or_default() += 1;
        if let Some(pool) = &graph.asset(id).spec.pool {
            *self.by_pool.entry(pool.clone()).or_default() += 1;
        }
        let written = written_by(graph, id, run.window);
        for direction in [Direction::Up, Direction::Down] {
            for edge in graph.catalog.edges(id, direction) {
                self.busy.add(edge.towards(direction), &graph.follow(edge, direction, &written));
            }
        }
        self.busy.add(id, &written);
    }

    pub fn runs_of_worker(&self, worker: WorkerId) -> u32 {
        self.by_worker.get(&worker).copied().unwrap_or(0)
    }

    pub fn runs_of_backfill(&self, backfill: BackfillId) -> u32 {
        self.by_backfill.get(&backfill).map_or(0, |it| it.runs)
    }

    pub fn backfill_limit(&self, backfill: &Backfill, clock: UnixMillis) -> Option<Limit> {
        let (standing, settings) = (&backfill.standing, &backfill.standing.settings);
        if self.runs_of_backfill(backfill.id) >= settings.concurrency {
            return Some(Limit::Concurrency(settings.concurrency));
        }
        let expected = self.by_backfill.get(&backfill.id).map_or(0.0, |it| it.expected_cost);
        if settings.budget.is_some_and(|budget| reaches(standing.spend + expected, budget)) {
            return Some(Limit::Budget);
        }
        let (rate, last) = (settings.rate?, standing.last_started_at?);
        let next = last + (60_000.0 / rate).ceil() as i64;
        // A last start in the future means that the clock was set back.
        (last..next).contains(&clock).then_some(Limit::Rate(next))
    }

    pub fn asset_limit(
        &self,
        statuses: &Statuses,
        backfill: &Backfill,
        id: AssetId,
    ) -> Option<Limit> {
        let asset = statuses.graph.asset(id);
        let running = self.by_asset.get(&id).copied().unwrap_or(0);
        if asset.spec.first_run_alone && running > 0 && !statuses.has_build_by_current_code(id) {
            return Some(Limit::FirstRun);
        }
        if let Some(limit) = asset.spec.concurrency.filter(|limit| running >= *limit) {
            return Some(Limit::AssetConcurrency(limit));
        }
        if let Some(name) = &asset.spec.pool {
            let size = statuses.graph.catalog.project.pools[name];
            if self.by_pool.get(name).is_some_and(|used| *used >= size) {
                return Some(Limit::Pool { name: name.clone(), size });
            }
        }
        let is_unpriced = self
            .by_backfill
            .get(&backfill.id)
            .is_some_and(|it| it.unpriced.contains(&asset.spec.name));
        (backfill.standing.settings.budget.is_some() && is_unpriced).then_some(Limit::FirstCost)
    }
}

pub struct Held<'a> {
    pub worker: Option<WorkerId>,
    pub window: &'a StoredSpan,
    pub partitions: u64,
}

/// By overlap, since the asset's partitions may have been redefined while the run goes on.
fn written_by(
    graph: &Graph,
    asset: AssetId,
    StoredSpan { key, window }: &StoredSpan,
) -> PartitionSet {
    let (space, len) = (&graph.asset(asset).space, graph.len(asset));
    let steps = match &space.time {
        Some(time) if window.start < window.end => {
            let steps = time.overlapping(*window);
            steps.start.clamp(0, len.into()) as u32..steps.end.clamp(0, len.into()) as u32
        }
        _ => 0..len,
    };
    match space.lane_of(key) {
        Some(lane) => Span::new(lane, steps).into(),
        None if key.is_empty() || space.keys.is_none() => space.across(steps),
        None => PartitionSet::default(),
    }
}

/// Completes "waits for".
impl std::fmt::Display for Limit {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let runs = |count: &u32| words::count((*count).into(), "run");
        match self {
            Self::Concurrency(limit) => write!(f, "room under its concurrency of {}", runs(limit)),
            Self::Rate(_) => write!(f, "its rate limit"),
            Self::Budget => {
                write!(f, "the cost of the runs in flight, which may use up the budget")
            }
            Self::FirstCost => write!(f, "a first run to show what one costs"),
            Self::Pool { name, size } => write!(f, "the pool `{name}` ({size} of {size} in use)"),
            Self::AssetConcurrency(limit) => {
                write!(f, "room under the asset's limit of {} at once", runs(limit))
            }
            Self::FirstRun => write!(f, "the asset's first run, which goes alone"),
        }
    }
}
