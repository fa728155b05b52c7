//! The worker's loop. Each pass is one write transaction, which records every run that has ended
//! and claims every run that may start.

use std::sync::Arc;
use std::time::Duration;

use infill_connectors::{Halt, Job};
use infill_core::catalog::AssetId;
use infill_core::schedule::{Board, Claim, Ending, Report};
use infill_process::Lease;
use infill_wire::{BackfillId, BackfillState, Result, RunId, WorkerId};
use tokio::sync::watch;
use tokio::time::{Instant, sleep_until};

use super::runs::{LOG_EVERY, Runs};
use super::{FaultLog, Project, Session};

const AFTER_A_FAULT: Duration = Duration::from_secs(1);

/// A wait is measured on the wall clock, so a long one is looked at again in case that has jumped.
const LONGEST_WAIT_MILLIS: i64 = 5_000;

#[derive(Clone, Debug, Default)]
pub struct WorkerOptions {
    pub slots: u32,
    /// It takes only the assets that match both of these. Empty is any.
    pub assets: Vec<String>,
    pub pools: Vec<String>,
    pub only_backfill: Option<BackfillId>,
    /// Ends once none of its backfills is running or cancelling.
    pub until_idle: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Order {
    Work,
    /// Start nothing, and end when the runs in flight have.
    Drain,
    /// Stop the runs in flight too. Their partitions go back in the queue.
    Abort,
}

/// Needs [`Project::follow`] beside it to hear of other processes' writes.
pub async fn work(
    project: Arc<Project>,
    options: WorkerOptions,
    mut orders: watch::Receiver<Order>,
) -> Result<()> {
    options.check(&project.read(&|_| Ok(Vec::new())).await?.mirror.board.graph().catalog)?;
    let mut state = State {
        lease: Arc::new(crate::leases::take_lease(&project.store).await?),
        project,
        options,
        is_known: false,
        runs: Runs::default(),
        rest_until: Instant::now(),
    };
    let mut changes = state.project.changes();
    let mut faults = FaultLog::default();
    loop {
        let order = *orders.borrow_and_update();
        if state.lease.is_lost() {
            state.runs.halt(|_| Some(Halt::Release));
        } else if order == Order::Abort {
            state.runs.halt(|_| Some(Halt::Cancel));
        }
        let pass = match state.pass(order).await {
            Ok(pass) if pass.is_done => {
                state.runs.finish_cleaning_up().await;
                return Ok(());
            }
            Err(error) if order > Order::Work && state.runs.is_empty() => {
                tracing::warn!("{error}");
                return Ok(());
            }
            Err(error) if order == Order::Abort && state.runs.executing() == 0 => {
                return Err(error);
            }
            pass => faults.note(pass),
        };
        let wake_at =
            pass.as_ref().map_or(Some(Instant::now() + AFTER_A_FAULT), |pass| pass.wake_at);
        let mut seen = pass.as_ref().map(|pass| pass.generation);
        loop {
            let is_news = move |generation: &u64| seen.is_some_and(|seen| *generation != seen);
            let news = async { changes.wait_for(is_news).await.map(|generation| *generation) };
            let look_again = if state.runs.is_empty() { Duration::from_secs(1) } else { LOG_EVERY };
            let look_at = Instant::now() + look_again;
            tokio::select! {
                () = state.runs.next_end() => break,
                Ok(generation) = news => {
                    seen = Some(generation);
                    if state.has_use_for_news().await {
                        break;
                    }
                }
                Ok(()) = orders.changed() => break,
                () = sleep_until(wake_at.map_or(look_at, |wake_at| wake_at.min(look_at))) => {}
            }
            let has_chores = state.runs.has_logs_due() || state.lease.is_lost();
            if wake_at.is_some_and(|wake_at| wake_at <= Instant::now())
                || (has_chores && pass.is_some())
            {
                break;
            }
        }
    }
}

struct State {
    project: Arc<Project>,
    options: WorkerOptions,
    lease: Arc<Lease>,
    /// It has had a row in the store under this lease.
    is_known: bool,
    runs: Runs,
    /// After the machine has failed to start a run, none is claimed before this.
    rest_until: Instant,
}

struct Pass {
    generation: u64,
    wake_at: Option<Instant>,
    is_done: bool,
}

impl State {
    /// With every slot busy only a cancel or a lost run matters, and the write lock is left to others.
    async fn has_use_for_news(&self) -> bool {
        let is_disturbed = |board: &Board, claim: &Claim| {
            is_cancelled(board, claim) || board.runs.get(&claim.id) != Some(claim)
        };
        self.runs.executing() < self.options.slots as usize
            || self
                .project
                .glance(|mirror| self.runs.claims().any(|claim| is_disturbed(&mirror.board, claim)))
                .await
    }

    async fn pass(&mut self, order: Order) -> Result<Pass> {
        let only = self.options.only_backfill;
        let needs = move |board: &Board| Ok(assets_in_play(board, only));
        let mut session = self.project.write(&needs).await?;
        let Session { tx, mirror, .. } = &mut session;
        let board = &mut mirror.board;
        let mut id = board.workers.iter().find(|it| it.lease == self.lease.name).map(|it| it.id);
        let is_mine = |board: &Board, run: RunId, id: Option<WorkerId>| {
            board.runs.get(&run).is_some_and(|it| id.is_some() && it.worker == id)
        };
        // Readers go by the revision to know that a log has grown.
        if self.runs.write_logs(tx, |run| is_mine(board, run, id)).await? {
            board.next_revision();
        }
        if let Some(me) = id {
            self.record_ends(board, me);
        }

        let has_lease = !self.lease.is_lost() && (id.is_some() || !self.is_known);
        let (mut jobs, mut wake_at) = (Vec::new(), None);
        if has_lease {
            let me =
                *id.insert(self.options.introduce(board, &self.lease.name, order > Order::Work));
            if self.rest_until > Instant::now() {
                wake_at = Some(self.rest_until);
            } else if !self.project.is_reloading() {
                let started = board.start_runs(me);
                for claim in &started.adopted {
                    // Its log is read again from the start.
                    tx.clear_log(claim.id).await?;
                }
                jobs.extend(
                    started.adopted.into_iter().filter_map(|claim| job(board, claim, true)),
                );
                jobs.extend(
                    started.claims.into_iter().filter_map(|claim| job(board, claim, false)),
                );
                let wait =
                    started.wake_at.map(|at| (at - board.clock).clamp(0, LONGEST_WAIT_MILLIS));
                wake_at = wait.map(|millis| Instant::now() + Duration::from_millis(millis as u64));
            }
        }
        // An adopted run that is already cancelled is stopped by the next pass.
        if jobs.iter().any(|job| is_cancelled(board, &job.claim)) {
            wake_at = Some(Instant::now());
        }
        self.runs.halt(|claim| match board.runs.get(&claim.id) {
            Some(stored) if id.is_none() || stored.worker != id => Some(Halt::Release),
            Some(_) if !is_cancelled(board, claim) => None,
            _ => Some(Halt::Cancel),
        });
        let to_clean_up = self.runs.remote_successes(|run| !board.runs.contains_key(&run));

        let is_quiet = self.runs.executing() == 0 && jobs.is_empty();
        let is_done =
            is_quiet && (order > Order::Work || (self.options.until_idle && is_idle(board, only)));
        let gives_up_lease = is_quiet && (is_done || !has_lease);
        if let Some(id) = id.filter(|id| gives_up_lease && board.worker(*id).is_some()) {
            board.end_lease(id);
        }
        let generation = self.project.commit(session).await?;

        self.is_known = true;
        self.runs.confirm(to_clean_up);
        for job in jobs {
            self.runs.start(job, self.lease.clone(), self.project.secrets.clone());
        }
        if gives_up_lease && !is_done {
            (self.lease, self.is_known) =
                (Arc::new(crate::leases::take_lease(&self.project.store).await?), false);
            tracing::warn!(
                "this worker lost its lease, and its runs with it; it goes on under a new one"
            );
            wake_at = Some(Instant::now());
        }
        Ok(Pass { generation, wake_at, is_done })
    }

    fn record_ends(&mut self, board: &mut Board, me: WorkerId) {
        for (claim, report) in self.runs.reports() {
            if report.ending == Ending::NotStarted && !is_cancelled(board, claim) {
                let error = report.error.as_deref().unwrap_or_default();
                tracing::error!("run {}: {error}; it will be tried again", claim.id);
                self.rest_until = Instant::now() + AFTER_A_FAULT * 3;
            }
            board.finish(me, claim.id, report.clone());
        }
        // A commit can go through and yet be reported as failed, leaving claims that were never acted on.
        let strays =
            board.runs.values().filter(|run| run.worker == Some(me) && !self.runs.holds(run.id));
        for run in strays.cloned().collect::<Vec<_>>() {
            let ending =
                if run.placement.outlives_its_worker() { Ending::Lost } else { Ending::NotStarted };
            board.finish(me, run.id, Report::without_results(ending, "it was never started"));
        }
    }
}

fn assets_in_play(board: &Board, only: Option<BackfillId>) -> Vec<AssetId> {
    let mine = board.backfills.values().filter(|it| only.is_none_or(|only| only == it.id));
    mine.filter(|it| it.state == BackfillState::Running).flat_map(|it| it.assets()).collect()
}

/// A worker for one backfill also sees out the runs that others still have of it.
fn is_idle(board: &Board, only: Option<BackfillId>) -> bool {
    let mine = board.backfills.values().filter(|it| only.is_none_or(|only| only == it.id));
    let is_active =
        |state: BackfillState| matches!(state, BackfillState::Running | BackfillState::Cancelling);
    !mine.into_iter().any(|it| is_active(it.state) || (only.is_some() && it.counts().running > 0))
}

fn is_cancelled(board: &Board, claim: &Claim) -> bool {
    board.backfills.get(&claim.backfill).is_none_or(|it| it.state == BackfillState::Cancelling)
}

/// An adopted run's asset may be gone from the configuration, and it still has to be seen to its end.
fn job(board: &Board, claim: Claim, is_adopted: bool) -> Option<Job> {
    let (index, span) = board.place_of(&claim)?;
    let part = &board.backfills[&claim.backfill].parts[index];
    let spec = part.asset.map(|asset| board.graph().asset(asset).spec.clone()).unwrap_or_default();
    let age = Duration::from_millis((board.clock - claim.started_at).max(0) as u64);
    Some(Job {
        spec,
        space: part.space.clone(),
        span,
        params: part.params.clone(),
        full_refresh: board.backfills[&claim.backfill].origin.full_refresh,
        is_adopted,
        age,
        claim,
    })
}
