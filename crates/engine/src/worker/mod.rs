//! The worker's loop, which claims runs, executes them and records their results.
//!
//! There is no leader. Every worker repeats two things:
//!
//! 1. It makes a *pass* (see `pass.rs`), which is one write transaction. The pass records every run
//!    that has ended and claims every run that may start. The store's write lock makes each limit hold
//!    across processes, and one commit serves many runs.
//! 2. It waits until another pass could be of use: a run has ended, the store or the configuration has
//!    changed, a delay has run out, a log is due to be saved, the lease is lost, or a new
//!    order from the worker's owner has come.
//!
//! The runs themselves execute in tasks of their own (see `held_runs.rs`), and never touch the store.
//! Their logs and reports stay in memory until a pass has committed them, so a pass that fails loses
//! nothing and is simply made again.

mod held_runs;
mod pass;
mod registration;

use std::sync::Arc;
use std::time::Duration;

use infill_connectors::StopReason;
use infill_core::schedule::{Claim, SchedulerState};
use infill_process::Lease;
use infill_wire::{BackfillId, BackfillState, Result};
use tokio::sync::watch;
use tokio::time::{Instant, sleep_until};

use self::held_runs::{HeldRuns, LOG_SAVE_INTERVAL};
use self::pass::PassOutcome;
pub(crate) use self::registration::new_row;
use crate::FaultLog;
use crate::leases::take_lease;
use crate::mirror::no_assets;
use crate::project::Project;

/// How long the worker waits before it repeats a pass that failed.
const FAILED_PASS_RETRY_DELAY: Duration = Duration::from_secs(1);

/// How often a worker that holds no runs checks that it still has its lease.
const IDLE_CHECK_INTERVAL: Duration = Duration::from_secs(1);

/// Which work a worker takes, and how much of it at once.
#[derive(Clone, Debug, Default)]
pub struct WorkerOptions {
    /// The most runs that the worker executes at once.
    pub slots: u32,
    /// The worker takes only the assets that match one of these patterns. Empty means any asset.
    pub assets: Vec<String>,
    /// The worker takes only the assets that are in one of these pools. Empty means any asset.
    pub pools: Vec<String>,
    /// The one backfill that the worker serves, as in `infill run`. `None` means every backfill.
    pub only_backfill: Option<BackfillId>,
    /// Whether the worker ends once none of its backfills is running or cancelling.
    pub until_idle: bool,
}

/// What the owner of a worker wants it to do, in rising order of urgency.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum WorkerOrder {
    /// Claim runs and execute them.
    Work,
    /// Start nothing new, and end when the runs in flight have ended.
    Drain,
    /// Stop the runs in flight too, and then end. Their partitions go back in the queue.
    Abort,
}

/// Runs a worker until it is ordered to end or, with `until_idle`, until it has nothing left to do.
///
/// [`Project::follow_changes`] must run beside it, or it does not hear of other processes' writes.
pub(crate) async fn work(
    project: Arc<Project>,
    options: WorkerOptions,
    mut orders: watch::Receiver<WorkerOrder>,
) -> Result<()> {
    options.check_names(&project.read(&no_assets).await?.mirror.scheduler.graph().catalog)?;
    let mut worker = WorkerLoop {
        lease: Arc::new(take_lease(&project.store).await?),
        project,
        options,
        has_registered: false,
        code_offered: None,
        runs: HeldRuns::default(),
        no_claims_before: Instant::now(),
    };
    let mut changes = worker.project.changes();
    let mut faults = FaultLog::default();
    loop {
        let order = *orders.borrow_and_update();
        if let Err(gone) = worker.project.store.check_is_still_there() {
            // Any process that starts now has another store, and knows nothing of these runs.
            worker.runs.stop_each(|_| Some(StopReason::Cancel));
            while worker.runs.executing_count() > 0 {
                worker.runs.wait_for_ended_runs().await;
            }
            return Err(gone);
        }
        worker.stop_all_runs_if_needed(order);
        let outcome = match worker.pass(order).await {
            Ok(outcome) if outcome.is_last => {
                worker.runs.finish_cleaning_up().await;
                return Ok(());
            }
            // A worker that is ending, and has no result to hand in, need not wait for the store.
            Err(error) if order > WorkerOrder::Work && worker.runs.is_empty() => {
                tracing::warn!("{error}");
                return Ok(());
            }
            // An abort waits for the runs to stop, but not for a failing store to take their results.
            Err(error) if order == WorkerOrder::Abort && worker.runs.executing_count() == 0 => {
                return Err(error);
            }
            result => faults.record(result),
        };
        worker.wait_for_next_pass(outcome.as_ref(), &mut changes, &mut orders).await;
    }
}

/// What a worker carries from one pass to the next.
struct WorkerLoop {
    project: Arc<Project>,
    options: WorkerOptions,
    lease: Arc<Lease>,
    /// Whether the worker has had a row in the store under this lease. If it has, and the row is gone,
    /// then another process has ended the lease.
    has_registered: bool,
    code_offered: Option<registration::CodeOffered>,
    runs: HeldRuns,
    /// After the machine has failed to start a run, no run is claimed before this instant.
    no_claims_before: Instant,
}

impl WorkerLoop {
    /// Stops every run if the lease is lost or the order is to abort. This is not part of the pass,
    /// because it must happen even while the store cannot be reached.
    fn stop_all_runs_if_needed(&self, order: WorkerOrder) {
        if self.lease.is_lost() {
            self.runs.stop_each(|_| Some(StopReason::Release));
        } else if order == WorkerOrder::Abort {
            self.runs.stop_each(|_| Some(StopReason::Cancel));
        }
    }

    /// Returns when there is a reason to make another pass.
    ///
    /// `last_pass` is `None` if that pass failed. Changes, logs and a lost lease then wait for the retry
    /// delay, so that they cannot make the worker hammer a failing store.
    async fn wait_for_next_pass(
        &mut self,
        last_pass: Option<&PassOutcome>,
        changes: &mut watch::Receiver<u64>,
        orders: &mut watch::Receiver<WorkerOrder>,
    ) {
        let wake_at = match last_pass {
            Some(pass) => pass.wake_at,
            None => Some(Instant::now() + FAILED_PASS_RETRY_DELAY),
        };
        let mut seen_count = last_pass.map(|pass| pass.change_count);
        loop {
            let is_unseen = move |count: &u64| seen_count.is_some_and(|seen| *count != seen);
            let next_change = async { changes.wait_for(is_unseen).await.map(|count| *count) };
            let check_at = Instant::now() + self.check_interval();
            tokio::select! {
                () = self.runs.wait_for_ended_runs() => return,
                Ok(change_count) = next_change => {
                    seen_count = Some(change_count);
                    if self.should_act_on_change().await {
                        return;
                    }
                }
                Ok(()) = orders.changed() => return,
                () = sleep_until(wake_at.map_or(check_at, |wake_at| wake_at.min(check_at))) => {}
            }
            let needs_upkeep = self.runs.has_logs_due() || self.lease.is_lost();
            let is_time_to_wake = wake_at.is_some_and(|wake_at| wake_at <= Instant::now());
            let has_lost_store = self.project.store.check_is_still_there().is_err();
            if is_time_to_wake || has_lost_store || (needs_upkeep && last_pass.is_some()) {
                return;
            }
        }
    }

    /// How often to check the logs and the lease, neither of which wakes the worker by itself.
    fn check_interval(&self) -> Duration {
        if self.runs.is_empty() { IDLE_CHECK_INTERVAL } else { LOG_SAVE_INTERVAL }
    }

    /// Whether the latest change to the mirror is worth a pass. With every slot busy, only a run that
    /// was cancelled or taken away matters, and otherwise the write lock is left to other processes.
    async fn should_act_on_change(&self) -> bool {
        if self.runs.executing_count() < self.options.slots as usize {
            return true;
        }
        let must_stop = |scheduler: &SchedulerState, claim: &Claim| {
            is_cancelled(scheduler, claim) || scheduler.runs.get(&claim.id) != Some(claim)
        };
        self.project
            .peek_mirror(|mirror| {
                self.runs.claims().any(|claim| must_stop(&mirror.scheduler, claim))
            })
            .await
    }
}

/// Whether the claim's backfill is being cancelled or has ended already, or the run has to make way for an outside one.
fn is_cancelled(scheduler: &SchedulerState, claim: &Claim) -> bool {
    let backfill = scheduler.backfills.get(&claim.backfill);
    backfill.is_none_or(|backfill| backfill.state == BackfillState::Cancelling)
        || scheduler.preempted_by(claim.id).is_some()
}
