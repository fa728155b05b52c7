//! Adds up what the runs in flight hold, and says which limit, if any, keeps another from starting.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};

use infill_wire::{BackfillId, OutsideState, RunId, WorkerId, words};

use super::outside::Footprint;
use super::{AssetWork, Backfill, SchedulerState, Verdict};
use crate::catalog::{AssetId, AssetSets, Graph, Target};
use crate::partition::{PartitionSet, Span, StoredSpan};
use crate::status::Statuses;
use crate::time::{self, UnixMillis, UnixSeconds};

/// What the runs in flight hold, across all backfills and workers.
#[derive(Default)]
pub struct Occupancy {
    /// The partitions that a new run may not write: those that a run in flight writes, those that
    /// it reads, and those that would read what it writes.
    busy: AssetSets,
    runs_by_asset: HashMap<AssetId, u32>,
    runs_by_pool: HashMap<String, u32>,
    runs_by_worker: HashMap<WorkerId, u32>,
    by_backfill: HashMap<BackfillId, BackfillLoad>,
    /// The `locks` of the dbt models that are being built.
    locked_views: HashSet<String>,
    /// These are kept apart from the rest, because a backfill does not wait for a run that it is inside.
    outside: Vec<OutsideLoad>,
}

/// One outside run, whether it has begun or waits to.
struct OutsideLoad {
    id: RunId,
    footprint: Footprint,
    /// The backfills that need not keep out of its way.
    exempt: Vec<BackfillId>,
}

/// One backfill's runs in flight.
#[derive(Default)]
struct BackfillLoad {
    runs: u32,
    /// What they are expected to have cost when they end.
    expected_cost: f64,
    /// The assets that have a run in flight whose cost cannot be estimated.
    unpriced_assets: Vec<String>,
    /// One of them needs the backfill's stage to itself.
    uses_whole_stage: bool,
}

/// A limit that keeps a run from starting.
#[derive(Debug, PartialEq)]
pub enum Limit {
    /// The backfill has this many runs in flight, which is all that it may.
    Concurrency(u32),
    /// The backfill's rate allows no start before this instant.
    Rate(UnixMillis),
    /// The backfill's hours allow no start before this instant, which is also given as the project's clock has it.
    Hours(UnixSeconds, String),
    /// The spend, with the expected cost of the runs in flight, reaches the budget.
    Budget,
    /// Under a budget, an asset runs one at a time until it is known what a run costs.
    FirstCost,
    /// The asset's pool is full.
    Pool { name: String, size: u32 },
    /// The asset has this many runs in flight, which is all that it may.
    AssetConcurrency(u32),
    /// The asset has `first_run_alone`, and its current code has built nothing yet.
    FirstRun,
    /// Another call of dbt is replacing a view that this model's call would replace too.
    SharedView,
    /// Another of the backfill's runs is working in the tables of its stage.
    SharedStage,
}

impl Occupancy {
    pub fn of(scheduler: &SchedulerState) -> Self {
        let mut occupancy = Self::default();
        for claim in scheduler.runs.values() {
            let Some((work_index, _)) = scheduler.locate_run(claim) else { continue };
            let backfill = &scheduler.backfills[&claim.backfill];
            let run = RunInFlight {
                worker: claim.worker,
                window: &claim.window,
                partitions: claim.partitions,
                age_millis: scheduler.clock - claim.started_at,
            };
            occupancy.add_run(scheduler.graph(), backfill, &backfill.asset_work[work_index], run);
        }
        for run in scheduler.outside_runs.values().filter(|run| run.takes_locks()) {
            // A run that waits may be waiting for one that in turn waits for its guests.
            let hosts = scheduler
                .outside_runs
                .values()
                .filter(|host| host.id == run.id || run.state == OutsideState::Waiting);
            occupancy.outside.push(OutsideLoad {
                id: run.id,
                footprint: Footprint::of(scheduler.graph(), run.held(scheduler.graph())),
                exempt: hosts.flat_map(|host| host.guests.iter().copied()).collect(),
            });
        }
        occupancy
    }

    /// The outside runs that `backfill` has to keep out of the way of.
    pub fn outside_runs(&self, backfill: BackfillId) -> impl Iterator<Item = (RunId, &Footprint)> {
        let loads = self.outside.iter().filter(move |load| !load.exempt.contains(&backfill));
        loads.map(|load| (load.id, &load.footprint))
    }

    /// The partitions of `asset` that a new run of `backfill` may not write.
    pub fn busy(&self, backfill: BackfillId, asset: AssetId) -> Cow<'_, PartitionSet> {
        let mut busy = Cow::Borrowed(self.busy.get(asset));
        self.outside_runs(backfill)
            .for_each(|(_, outside)| busy.to_mut().add(outside.busy.get(asset)));
        busy
    }

    fn count_outside(&self, backfill: BackfillId, counts: impl Fn(&Footprint) -> bool) -> u32 {
        self.outside_runs(backfill).filter(|(_, outside)| counts(outside)).count() as u32
    }

    /// Counts one more run against every limit, and makes the partitions around it busy.
    pub fn add_run(
        &mut self,
        graph: &Graph,
        backfill: &Backfill,
        work: &AssetWork,
        run: RunInFlight,
    ) {
        // The asset is looked up by name, since a run still holds its data and its pool after the
        // configuration has stopped matching its work.
        let id = graph.catalog.id_of(&work.name);
        let cost_per_hour = id.and_then(|id| graph.asset(id).spec.cost_per_hour);
        if let Some(worker) = run.worker {
            *self.runs_by_worker.entry(worker).or_default() += 1;
        }
        let load = self.by_backfill.entry(backfill.id).or_default();
        load.runs += 1;
        let cost_so_far = cost_per_hour.unwrap_or(0.0) * run.age_millis as f64 / 3_600_000.0;
        let expected = work.usage_for_estimates().cost_for(run.partitions, cost_per_hour);
        load.expected_cost += expected.unwrap_or(0.0).max(cost_so_far).max(0.0);
        if expected.is_none() {
            load.unpriced_assets.push(work.name.clone());
        }

        let Some(id) = id else { return };
        load.uses_whole_stage |=
            backfill.is_staged() && graph.asset(id).spec.stages_one_run_at_a_time();
        *self.runs_by_asset.entry(id).or_default() += 1;
        let footprint = Footprint::of(graph, AssetSets::one(id, written_by(graph, id, run.window)));
        if let Some(pool) = &graph.asset(id).spec.pool {
            *self.runs_by_pool.entry(pool.clone()).or_default() += 1;
        }
        self.locked_views.extend(footprint.views);
        self.busy.add_all(&footprint.busy);
    }

    pub fn runs_of_worker(&self, worker: WorkerId) -> u32 {
        self.runs_by_worker.get(&worker).copied().unwrap_or(0)
    }

    /// The runs in a pool, as far as they bear on `backfill`.
    pub fn runs_in_pool(&self, backfill: BackfillId, pool: &str) -> u32 {
        self.runs_by_pool.get(pool).copied().unwrap_or(0)
            + self.count_outside(backfill, |outside| outside.pools.contains(pool))
    }

    pub fn runs_of_backfill(&self, backfill: BackfillId) -> u32 {
        self.by_backfill.get(&backfill).map_or(0, |load| load.runs)
    }

    /// The limit that keeps this backfill from starting any run, if there is one.
    pub fn backfill_limit(
        &self,
        graph: &Graph,
        backfill: &Backfill,
        clock: UnixMillis,
    ) -> Option<Limit> {
        if let Some(opening) = backfill.next_opening(graph) {
            let wall_clock = time::wall_clock(&graph.catalog.project.timezone, opening);
            return Some(Limit::Hours(
                opening,
                wall_clock.strftime("%a %-d %b at %H:%M").to_string(),
            ));
        }
        let (progress, settings) = (&backfill.progress, &backfill.progress.settings);
        if self.runs_of_backfill(backfill.id) >= settings.concurrency {
            return Some(Limit::Concurrency(settings.concurrency));
        }
        let expected = self.by_backfill.get(&backfill.id).map_or(0.0, |load| load.expected_cost);
        if settings.is_spent_by(progress.spend + expected) {
            return Some(Limit::Budget);
        }
        let (rate, last) = (settings.rate?, progress.last_started_at?);
        let next = last + (60_000.0 / rate).ceil() as i64;
        // If the last start seems to lie in the future, the clock was set back. That must not stall the
        // backfill, so there is then no wait.
        (last..next).contains(&clock).then_some(Limit::Rate(next))
    }

    /// The limit that keeps this backfill from starting a run of one asset, if there is one.
    pub fn asset_limit(
        &self,
        statuses: &Statuses,
        backfill: &Backfill,
        id: AssetId,
    ) -> Option<Limit> {
        let asset = statuses.graph.asset(id);
        let running = self.runs_by_asset.get(&id).copied().unwrap_or(0)
            + self.count_outside(backfill.id, |outside| outside.writes(id));
        let is_first = || match backfill.work_on(id).filter(|_| backfill.is_staged()) {
            // The first run of an asset that its own commands stage is the one that prepares that stage.
            Some(work) => {
                (asset.spec.first_run_alone
                    || matches!(asset.spec.target(), Some(Target::Commands(_))))
                    && work.judged(Verdict::Compared).is_empty()
            }
            None => asset.spec.first_run_alone && !statuses.has_build_by_current_code(id),
        };
        if running > 0 && is_first() {
            return Some(Limit::FirstRun);
        }
        if self.by_backfill.get(&backfill.id).is_some_and(|load| load.uses_whole_stage)
            && asset.spec.stages_one_run_at_a_time()
        {
            return Some(Limit::SharedStage);
        }
        if let Some(limit) = asset.spec.concurrency.filter(|limit| running >= *limit) {
            return Some(Limit::AssetConcurrency(limit));
        }
        let mut locks = asset.spec.dbt_model().into_iter().flat_map(|model| &model.locks);
        let is_locked_outside = |view: &String| {
            self.count_outside(backfill.id, |outside| outside.views.contains(view)) > 0
        };
        if locks.any(|view| self.locked_views.contains(view) || is_locked_outside(view)) {
            return Some(Limit::SharedView);
        }
        if let Some(name) = &asset.spec.pool {
            let size = statuses.graph.catalog.project.pools[name];
            if self.runs_in_pool(backfill.id, name) >= size {
                return Some(Limit::Pool { name: name.clone(), size });
            }
        }
        let is_unpriced = self
            .by_backfill
            .get(&backfill.id)
            .is_some_and(|load| load.unpriced_assets.contains(&asset.spec.name));
        (backfill.progress.settings.budget.is_some() && is_unpriced).then_some(Limit::FirstCost)
    }
}

/// What the limits need to know of a run, whether it is claimed already or about to be.
pub struct RunInFlight<'a> {
    pub worker: Option<WorkerId>,
    pub window: &'a StoredSpan,
    pub partitions: u64,
    /// How long it has been running.
    pub age_millis: i64,
}

/// The partitions that a run writes. They are found by overlap with its window, since the asset's
/// partitions may have been redefined while the run goes on.
pub(super) fn written_by(
    graph: &Graph,
    asset: AssetId,
    StoredSpan { key, window }: &StoredSpan,
) -> PartitionSet {
    let (space, len) = (&graph.asset(asset).space, graph.step_count(asset));
    let steps = match &space.time {
        Some(time) if window.start < window.end => {
            let steps = time.overlapping(*window);
            steps.start.clamp(0, len.into()) as u32..steps.end.clamp(0, len.into()) as u32
        }
        _ => 0..len,
    };
    match space.lane_of(key) {
        Some(lane) => Span::new(lane, steps).into(),
        None if key.is_empty() || space.keys.is_none() => space.across_lanes(steps),
        None => PartitionSet::default(),
    }
}

/// Writes the words that follow "waits for", as in "waits for its rate limit".
impl std::fmt::Display for Limit {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let runs = |count: &u32| words::count((*count).into(), "run");
        match self {
            Self::Concurrency(limit) => write!(f, "room under its concurrency of {}", runs(limit)),
            Self::Rate(_) => write!(f, "its rate limit"),
            Self::Hours(_, opening) => write!(f, "its hours, which next begin on {opening}"),
            Self::Budget => {
                write!(f, "the cost of the runs in flight, which may use up the budget")
            }
            Self::FirstCost => write!(f, "a first run to show what one costs"),
            Self::Pool { name, size } => write!(f, "the pool `{name}` ({size} of {size} in use)"),
            Self::AssetConcurrency(limit) => {
                write!(f, "room under the asset's limit of {} at once", runs(limit))
            }
            Self::SharedView => {
                write!(f, "another call of dbt, which replaces a view that both use")
            }
            Self::SharedStage => write!(f, "its turn in the stage, which takes one run at a time"),
            Self::FirstRun => write!(f, "the asset's first run, which goes alone"),
        }
    }
}
