//! The worker's loop. Each pass is one write transaction, which records every run that has ended
//! and claims every run that may start.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::{Instant, sleep_until};

use super::runs::{LOG_EVERY, Runs};
use super::{FaultLog, Project};
use crate::catalog::AssetId;
use crate::executor::{Job, Lease};
use crate::schedule::{Board, Claim, Ending, Report, Worker};
use crate::wire::{BackfillState, Error, Result};

const AFTER_A_FAULT: Duration = Duration::from_secs(1);

/// A wait is measured on the wall clock, so a long one is looked at again in case that has jumped.
const LONGEST_WAIT_MILLIS: i64 = 5_000;

#[derive(Clone, Copy, Debug)]
pub struct WorkerOptions {
    pub slots: u32,
    pub only_backfill: Option<i64>,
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
    let mut state = State {
        lease: take_lease(&project)?,
        project,
        options,
        id: None,
        runs: Runs::default(),
        rest_until: Instant::now(),
    };
    let mut changes = state.project.changes();
    let mut faults = FaultLog::default();
    loop {
        let order = *orders.borrow_and_update();
        if order == Order::Abort || state.lease.is_lost() {
            state.runs.stop_where(|_, _| true);
        }
        let pass = match state.pass(order).await {
            Ok(pass) if pass.is_done => return Ok(()),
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
        let is_news =
            |generation: &u64| pass.as_ref().is_some_and(|pass| *generation != pass.generation);
        loop {
            let look_again = if state.runs.is_empty() { Duration::from_secs(1) } else { LOG_EVERY };
            let look_at = Instant::now() + look_again;
            tokio::select! {
                () = state.runs.next_end() => break,
                _ = changes.wait_for(is_news) => break,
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
    /// Its row in the store, once it has one under this lease.
    id: Option<i64>,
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
    async fn pass(&mut self, order: Order) -> Result<Pass> {
        let only = self.options.only_backfill;
        let needs = move |board: &Board| Ok(assets_in_play(board, only));
        let mut session = self.project.write(&needs).await?;
        // Readers go by the revision to know that a log has grown.
        if self.runs.write_logs(&mut session.tx).await? {
            session.mirror.next_revision();
        }
        let board: &mut Board = &mut session.mirror;
        self.record_ends(board);

        let has_lease =
            !self.lease.is_lost() && self.id.is_none_or(|id| board.worker(id).is_some());
        let mut id = self.id;
        let (mut jobs, mut wake_at) = (Vec::new(), None);
        if has_lease {
            let me = self.introduce(board, order);
            id = Some(me);
            if self.rest_until > Instant::now() {
                wake_at = Some(self.rest_until);
            } else {
                let started = board.start_runs(me);
                jobs = started.claims.into_iter().filter_map(|claim| job(board, claim)).collect();
                let wait =
                    started.wake_at.map(|at| (at - board.clock).clamp(0, LONGEST_WAIT_MILLIS));
                wake_at = wait.map(|millis| Instant::now() + Duration::from_millis(millis as u64));
            }
        }
        self.runs.stop_where(|run, backfill| {
            let is_cancelled = board
                .backfills
                .get(&backfill)
                .is_none_or(|it| it.state == BackfillState::Cancelling);
            is_cancelled || !board.runs.contains_key(&run)
        });

        let is_quiet = self.runs.executing() == 0 && jobs.is_empty();
        let is_done =
            is_quiet && (order > Order::Work || (self.options.until_idle && is_idle(board, only)));
        let gives_up_lease = is_quiet && (is_done || !has_lease);
        if let Some(id) = id.filter(|id| gives_up_lease && board.worker(*id).is_some()) {
            board.end_lease(id);
        }
        let generation = self.project.commit(session).await?;

        self.id = id;
        self.runs.confirm();
        for job in jobs {
            self.runs.start(job, self.lease.clone());
        }
        if gives_up_lease && !is_done {
            (self.lease, self.id) = (take_lease(&self.project)?, None);
            tracing::warn!(
                "this worker lost its lease, and its runs with it; it goes on under a new one"
            );
            wake_at = Some(Instant::now());
        }
        Ok(Pass { generation, wake_at, is_done })
    }

    fn record_ends(&mut self, board: &mut Board) {
        let Some(me) = self.id else { return };
        for (run, report) in self.runs.reports() {
            let was_cancelled =
                board.runs.get(&run).and_then(|it| board.backfills.get(&it.backfill));
            let was_cancelled =
                was_cancelled.is_some_and(|it| it.state == BackfillState::Cancelling);
            if report.ending == Ending::NotStarted && !was_cancelled {
                tracing::error!(
                    "run {run}: {}; it will be tried again",
                    report.error.as_deref().unwrap_or_default()
                );
                self.rest_until = Instant::now() + AFTER_A_FAULT * 3;
            }
            board.finish(me, run, report.clone());
        }
        // A commit can go through and yet be reported as failed, leaving claims that were never started.
        let strays = board.runs.values().filter(|run| run.worker == me && !self.runs.holds(run.id));
        for run in strays.map(|run| run.id).collect::<Vec<_>>() {
            board.finish(
                me,
                run,
                Report::without_results(Ending::NotStarted, "it was never started"),
            );
        }
    }

    /// Keeps this worker's row true, and returns its id.
    fn introduce(&mut self, board: &mut Board, order: Order) -> i64 {
        let runnable = board.graph().catalog.assets.iter().filter(|asset| !asset.is_source());
        let versions = runnable.map(|asset| (&asset.name, &asset.version));
        let slots = if order == Order::Work { self.options.slots } else { 0 };
        let known = board.workers.iter().find(|worker| worker.lease == self.lease.name);
        if let Some(known) = known
            && known.slots == slots
            && versions.clone().count() == known.versions.len()
            && versions.clone().all(|(asset, version)| known.versions.get(asset) == Some(version))
        {
            return known.id;
        }
        let me = Worker {
            // Revisions are never used twice, so neither is an id.
            id: known.map_or(board.revision + 1, |known| known.id),
            lease: self.lease.name.clone(),
            host: rustix::system::uname().nodename().to_string_lossy().into_owned(),
            pid: std::process::id(),
            slots,
            only_backfill: self.options.only_backfill,
            versions: versions.map(|(asset, version)| (asset.clone(), version.clone())).collect(),
            started_at: known.map_or(board.clock, |known| known.started_at),
        };
        let id = me.id;
        board.put_worker(me);
        id
    }
}

fn take_lease(project: &Project) -> Result<Arc<Lease>> {
    let dir = project.store.lease_dir();
    Lease::take(&dir).map(Arc::new).map_err(|error| {
        Error::system(format!(
            "cannot take a lease in {}: {error}; check the disk and permissions",
            dir.display()
        ))
    })
}

fn assets_in_play(board: &Board, only: Option<i64>) -> Vec<AssetId> {
    let mine = board.backfills.values().filter(|it| only.is_none_or(|only| only == it.id));
    mine.filter(|it| it.state == BackfillState::Running).flat_map(|it| it.assets()).collect()
}

/// A worker for one backfill also sees out the runs that others still have of it.
fn is_idle(board: &Board, only: Option<i64>) -> bool {
    let mine = board.backfills.values().filter(|it| only.is_none_or(|only| only == it.id));
    let is_active =
        |state: BackfillState| matches!(state, BackfillState::Running | BackfillState::Cancelling);
    !mine.into_iter().any(|it| is_active(it.state) || (only.is_some() && it.counts().running > 0))
}

fn job(board: &Board, claim: Claim) -> Option<Job> {
    let (index, span) = board.place_of(&claim)?;
    let part = &board.backfills[&claim.backfill].parts[index];
    let spec = board.graph().asset(part.asset?).spec.clone();
    Some(Job { spec, space: part.space.clone(), span, params: part.params.clone(), claim })
}
