//! Fills a worker's free slots.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};

use infill_wire::{BackfillId, BackfillState, WorkerId};

use super::finish::LOSSES_BEFORE_ISOLATION;
use super::limits::{Held, Occupancy};
use super::search::{Frontiers, Search};
use super::{Backfill, Board, Claim, Part, Stage, Worker};
use crate::catalog::{AssetSets, Builder, Placement};
use crate::partition::{PartitionSet, Span};
use crate::status::Revision;
use crate::time::UnixMillis;

#[derive(Debug, Default)]
pub struct Started {
    pub claims: Vec<Claim>,
    /// Remote runs that another worker started.
    pub adopted: Vec<Claim>,
    /// When time alone will make more work startable.
    pub wake_at: Option<UnixMillis>,
}

impl Board {
    /// Needs the facts of the assets in the backfills that this worker takes.
    pub fn start_runs(&mut self, worker: WorkerId) -> Started {
        let mut started = Started::default();
        let Some(index) = self.workers.iter().position(|it| it.id == worker) else {
            return started;
        };
        let workers = self.workers.clone();
        let me = &workers[index];
        for id in self.running_backfills().into_iter().filter(|id| me.takes(*id)) {
            self.review(id);
            self.pause_if_code_is_gone(id, me);
        }
        started.adopted = self.adopt_orphans(me);
        let mut occupancy = Occupancy::of(self);
        if self.runs.values().any(|run| run.worker == Some(worker) && self.is_isolated(run)) {
            return started;
        }

        // Higher priority first, then whoever holds fewer slots, then whoever has waited longer.
        let rank = |backfill: &Backfill, occupancy: &Occupancy, turn: Revision| {
            let running = occupancy.runs_of_backfill(backfill.id);
            (backfill.standing.settings.priority, Reverse((running, turn, backfill.id)))
        };
        let mut queue: BinaryHeap<_> =
            (self.running_backfills().iter().map(|id| &self.backfills[id]))
                .map(|backfill| rank(backfill, &occupancy, backfill.standing.last_turn))
                .collect();
        let mut frontiers: HashMap<BackfillId, Frontiers> = HashMap::new();
        while let Some((_, Reverse((_, _, id)))) = queue.pop() {
            let has_room = |it: &&Worker| occupancy.runs_of_worker(it.id) < it.slots;
            if !has_room(&me) {
                break;
            }
            // Another worker's backfill is played through too, so that its turn in a pool is kept.
            let takers = std::iter::once(me).chain(&workers);
            let Some(taker) = takers.filter(has_room).find(|it| it.can_start(id)) else { continue };
            let Some(backfill) = self.backfills.get_mut(&id).filter(|it| it.misfit().is_none())
            else {
                continue;
            };
            let search = Search {
                statuses: &self.statuses,
                occupancy: &occupancy,
                taker,
                is_mine: taker.id == worker,
            };
            let found = search.next_run(backfill, self.clock, &mut frontiers, &mut started.wake_at);
            let Some((part, span)) = found else {
                self.review(id);
                continue;
            };

            let alone = backfill.parts[part].needs_isolation(&span);
            if alone && occupancy.runs_of_worker(taker.id) > 0 {
                // Starting nothing lets the worker drain.
                if search.is_mine { break } else { continue }
            }
            let window = backfill.parts[part].space.store(&span);
            let held = Held { worker: Some(taker.id), window: &window, partitions: span.len() };
            occupancy.hold(&self.statuses.graph, backfill, &backfill.parts[part], held, 0);
            let may_take_more = taker.id == worker || backfill.standing.settings.rate.is_none();
            queue.extend(may_take_more.then(|| rank(backfill, &occupancy, self.revision.next())));
            if taker.id == worker {
                started.claims.extend(self.claim(id, part, span, worker));
                if alone {
                    break;
                }
            }
        }
        started
    }

    fn running_backfills(&self) -> Vec<BackfillId> {
        self.backfills
            .values()
            .filter(|it| it.state == BackfillState::Running)
            .map(|it| it.id)
            .collect()
    }

    fn is_isolated(&self, run: &Claim) -> bool {
        let place = self.place_of(run);
        place.is_some_and(|(part, span)| {
            self.backfills[&run.backfill].parts[part].needs_isolation(&span)
        })
    }

    fn claim(
        &mut self,
        id: BackfillId,
        index: usize,
        span: Span,
        worker: WorkerId,
    ) -> Option<Claim> {
        let began = self.next_revision();
        let backfill = self.backfills.get_mut(&id)?;
        let set = PartitionSet::from(span.clone());
        backfill.assign(index, &set, Stage::Running);
        backfill.standing.last_started_at = Some(self.clock);
        backfill.standing.last_turn = began;
        let part = &backfill.parts[index];
        self.last_run = self.last_run.next();
        let claim = Claim {
            id: self.last_run,
            backfill: id,
            worker: Some(worker),
            asset: part.name.clone(),
            window: part.space.store(&span),
            first_key: part.space.key(span.first()),
            last_key: part.space.key(span.last()),
            partitions: span.len(),
            attempt: 1 + part.tries_of(&set).map(|tries| tries.attempts).max().unwrap_or(0),
            version: part.code.version.clone(),
            began,
            started_at: self.clock,
            placement: self
                .statuses
                .graph
                .asset(part.asset?)
                .spec
                .builder
                .as_ref()
                .map_or(Placement::Local, Builder::placement),
        };
        self.changes
            .facts
            .extend(self.statuses.record_start(&AssetSets::one(part.asset?, set), began));
        self.changes.started.push(claim.clone());
        self.runs.insert(claim.id, claim.clone());
        Some(claim)
    }
}

impl Part {
    fn needs_isolation(&self, run: &Span) -> bool {
        self.tries_of(&run.clone().into()).any(|tries| tries.losses >= LOSSES_BEFORE_ISOLATION)
    }
}
