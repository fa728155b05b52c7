//! Fills a worker's free slots with runs.
//!
//! Slots are shared out one run at a time. The running backfills stand in a queue, ordered by
//! priority, then by fewest runs in flight, then by longest wait. The first gets a turn, in which
//! it may start one run, and then rejoins the queue at its new place. One that has nothing to start
//! leaves the queue. This goes on until the worker is full or the queue is empty.
//!
//! A backfill that only another worker can run takes its turns too, but in pretence: its runs take
//! up room under the limits for the rest of this call, and are not claimed. Otherwise the worker
//! that has just freed a place in a pool would always take it back, and the other would starve.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};

use infill_wire::{BackfillId, BackfillState, WorkerId};

use super::finish::LOSSES_BEFORE_ISOLATION;
use super::limits::{Occupancy, RunInFlight};
use super::search::{Frontiers, NextRun, Search};
use super::shared_calls::{Gathering, SharedCall};
use super::{AssetWork, Backfill, Claim, Phase, SchedulerState, Worker};
use crate::catalog::{AssetSets, Builder, Placement};
use crate::partition::{PartitionSet, Span};
use crate::status::Revision;
use crate::time::UnixMillis;

/// The runs that a worker has just been given. It may execute them once the changes are saved.
#[derive(Debug, Default)]
pub struct Started {
    /// New runs.
    pub claims: Vec<Claim>,
    /// Which of the new runs are to be executed together.
    pub shared_calls: Vec<SharedCall>,
    /// Remote runs that another worker started, and that this one is to attach to.
    pub adopted: Vec<Claim>,
    /// When to ask again even if nothing happens, because a retry's delay or a rate's interval
    /// ends.
    pub wake_at: Option<UnixMillis>,
}

/// A backfill's place in the queue for slots. The fields are compared in order, and the greatest
/// place goes first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct QueuePlace {
    priority: i32,
    runs_in_flight: Reverse<u32>,
    last_turn: Reverse<Revision>,
    backfill: Reverse<BackfillId>,
}

/// What one sharing out of slots keeps from turn to turn.
struct Round<'a> {
    this_worker: &'a Worker,
    all_workers: &'a [Worker],
    occupancy: Occupancy,
    frontiers: HashMap<BackfillId, Frontiers>,
}

/// What follows from one backfill's turn.
enum AfterTurn {
    /// It may have more to start.
    Rejoin(QueuePlace),
    /// It starts nothing more in this round.
    LeaveQueue,
    /// The worker must be given nothing more, by any backfill.
    EndRound,
}

impl SchedulerState {
    /// Claims as many runs for `worker` as its slots and every limit allow. On the way it skips and
    /// blocks partitions, and may end or pause backfills. The facts of the assets in the backfills
    /// that this worker takes must be loaded.
    pub fn start_runs(&mut self, worker: WorkerId) -> Started {
        let mut started = Started::default();
        let all_workers = self.workers.clone();
        let Some(this_worker) = all_workers.iter().find(|known| known.id == worker) else {
            return started;
        };
        // The configuration may have changed since this worker last looked.
        self.lift_pauses_whose_cause_is_undone(this_worker);
        for id in self.running_backfills().into_iter().filter(|id| this_worker.takes(*id)) {
            self.end_or_pause_if_due(id);
            self.pause_if_code_is_gone(id, this_worker);
        }
        started.adopted = self.adopt_orphans(this_worker);
        if !self.runs.values().any(|run| run.worker == Some(worker) && self.is_isolated(run)) {
            self.share_slots(this_worker, &all_workers, &mut started);
        }
        started
    }

    /// Gives the backfills turns, as the top of this file explains.
    fn share_slots(&mut self, this_worker: &Worker, all_workers: &[Worker], started: &mut Started) {
        let occupancy = Occupancy::of(self);
        let mut round = Round { this_worker, all_workers, occupancy, frontiers: HashMap::new() };
        let mut queue: BinaryHeap<QueuePlace> = self
            .running_backfills()
            .iter()
            .map(|id| &self.backfills[id])
            .map(|backfill| round.place_in_queue(backfill, backfill.progress.last_turn))
            .collect();
        while round.has_free_slot(this_worker)
            && let Some(first) = queue.pop()
        {
            match self.take_turn(first.backfill.0, &mut round, started) {
                AfterTurn::Rejoin(place) => queue.push(place),
                AfterTurn::LeaveQueue => {}
                AfterTurn::EndRound => break,
            }
        }
    }

    /// Lets one backfill start one run: in earnest if it is for this worker, or else in pretence.
    fn take_turn(&mut self, id: BackfillId, round: &mut Round, started: &mut Started) -> AfterTurn {
        let Some(worker) = round.worker_for(id) else { return AfterTurn::LeaveQueue };
        let Some(backfill) =
            self.backfills.get_mut(&id).filter(|backfill| backfill.unmatched_work().is_none())
        else {
            return AfterTurn::LeaveQueue;
        };
        let is_for_this_worker = worker.id == round.this_worker.id;
        let search = Search {
            statuses: &self.statuses,
            occupancy: &round.occupancy,
            worker,
            is_for_this_worker,
        };
        let found =
            search.next_run(backfill, self.clock, &mut round.frontiers, &mut started.wake_at);
        let Some(run) = found else {
            // The search may have skipped or blocked the last of its work.
            self.end_or_pause_if_due(id);
            return AfterTurn::LeaveQueue;
        };

        let work = &backfill.asset_work[run.work_index];
        let must_run_alone = work.needs_isolation(&run.span);
        if must_run_alone && round.occupancy.runs_of_worker(worker.id) > 0 {
            // Starting nothing more lets the worker drain, until this run can have it to itself.
            return if is_for_this_worker { AfterTurn::EndRound } else { AfterTurn::LeaveQueue };
        }
        let gathering =
            Gathering { statuses: &self.statuses, occupancy: &round.occupancy, backfill, worker };
        let sharing = if is_for_this_worker && !backfill.is_staged() {
            gathering.runs_to_share(&run)
        } else {
            Vec::new()
        };
        let threads = (!sharing.is_empty()).then(|| gathering.threads(&run));
        let runs: Vec<NextRun> = std::iter::once(run).chain(sharing).collect();
        for NextRun { work_index, span } in &runs {
            let work = &backfill.asset_work[*work_index];
            let in_flight = RunInFlight {
                worker: Some(worker.id),
                window: &work.space.to_stored(span),
                partitions: span.len(),
                age_millis: 0,
            };
            round.occupancy.add_run(&self.statuses.graph, backfill, work, in_flight);
        }
        let place = round.place_in_queue(backfill, self.revision.next());

        if is_for_this_worker {
            let first_new = started.claims.len();
            started
                .claims
                .extend(runs.into_iter().filter_map(|run| self.claim(id, run, worker.id)));
            if let Some(threads) = threads {
                let runs = started.claims[first_new..].iter().map(|claim| claim.id).collect();
                started.shared_calls.push(SharedCall { runs, threads });
                // The frontiers may point at the runs that have just been taken from under them.
                round.frontiers.remove(&id);
            }
            if must_run_alone { AfterTurn::EndRound } else { AfterTurn::Rejoin(place) }
        } else if backfill.progress.settings.rate.is_some() {
            // A pretended start is not recorded, so the rate limit would not hold back the next.
            AfterTurn::LeaveQueue
        } else {
            AfterTurn::Rejoin(place)
        }
    }

    fn running_backfills(&self) -> Vec<BackfillId> {
        let running =
            self.backfills.values().filter(|backfill| backfill.state == BackfillState::Running);
        running.map(|backfill| backfill.id).collect()
    }

    /// Whether a run in flight must have its worker to itself.
    fn is_isolated(&self, run: &Claim) -> bool {
        self.locate_run(run).is_some_and(|(work_index, span)| {
            self.backfills[&run.backfill].asset_work[work_index].needs_isolation(&span)
        })
    }

    /// Records that `worker` holds a new run, and the state in which that run finds its inputs.
    fn claim(
        &mut self,
        id: BackfillId,
        NextRun { work_index, span }: NextRun,
        worker: WorkerId,
    ) -> Option<Claim> {
        let asset = self.backfills.get(&id)?.asset_work[work_index].asset?;
        let definition = self.store_definition(asset);
        let began = self.next_revision();
        let backfill = self.backfills.get_mut(&id)?;
        let set = PartitionSet::from(span.clone());
        backfill.assign(work_index, &set, Phase::Running);
        backfill.progress.last_started_at = Some(self.clock);
        backfill.progress.last_turn = began;
        let work = &backfill.asset_work[work_index];
        self.last_run = self.last_run.next();
        let builder = self.statuses.graph.asset(asset).spec.builder.as_ref();
        let claim = Claim {
            id: self.last_run,
            backfill: id,
            worker: Some(worker),
            asset: work.name.clone(),
            claimed_as: None,
            window: work.space.to_stored(&span),
            first_key: work.space.key(span.first()),
            last_key: work.space.key(span.last()),
            partitions: span.len(),
            attempt: 1 + work.histories_of(&set).map(|history| history.attempts).max().unwrap_or(0),
            version: work.code.version.clone(),
            definition,
            began_at: Some(self.statuses.graph.now),
            began,
            started_at: self.clock,
            placement: builder.map_or(Placement::Local, Builder::placement),
        };
        self.changes.facts.extend(self.statuses.record_start(&AssetSets::one(asset, set), began));
        self.changes.started.push(claim.clone());
        self.runs.insert(claim.id, claim.clone());
        Some(claim)
    }
}

impl AssetWork {
    /// Whether a run is suspected of killing its workers; see [`LOSSES_BEFORE_ISOLATION`].
    fn needs_isolation(&self, run: &Span) -> bool {
        self.histories_of(&run.clone().into())
            .any(|history| history.losses >= LOSSES_BEFORE_ISOLATION)
    }
}

impl<'a> Round<'a> {
    fn has_free_slot(&self, worker: &Worker) -> bool {
        self.occupancy.runs_of_worker(worker.id) < worker.slots
    }

    /// The worker that would execute a backfill's next run: this one if it can, or else another.
    fn worker_for(&self, backfill: BackfillId) -> Option<&'a Worker> {
        let mut workers = std::iter::once(self.this_worker).chain(self.all_workers);
        workers.find(|worker| self.has_free_slot(worker) && worker.can_start(backfill))
    }

    fn place_in_queue(&self, backfill: &Backfill, last_turn: Revision) -> QueuePlace {
        QueuePlace {
            priority: backfill.progress.settings.priority,
            runs_in_flight: Reverse(self.occupancy.runs_of_backfill(backfill.id)),
            last_turn: Reverse(last_turn),
            backfill: Reverse(backfill.id),
        }
    }
}
