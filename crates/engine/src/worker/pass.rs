//! One pass of the worker's loop, which is one write transaction.
//!
//! Nothing starts before the commit, so a run never executes without its claim in the store. Nothing is
//! forgotten before the commit either, so the next pass can repeat all that a failed one tried to save.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use infill_connectors::{Job, StopReason};
use infill_core::catalog::dbt::DroppedView;
use infill_core::catalog::{AssetId, AssetSpec};
use infill_core::schedule::{
    Backfill, Claim, FilesLeft, RunEnding, RunReport, SchedulerState, SharedCall,
};
use infill_store::Transaction;
use infill_wire::{BackfillId, BackfillState, Result, RunId, WorkerId};
use tokio::time::Instant;

use super::{WorkerLoop, WorkerOrder, is_cancelled};
use crate::leases::take_lease;
use crate::project::LockedMirror;
use crate::stage::stage_for_run;

/// How long a worker claims nothing after its machine has failed to start a run.
const PAUSE_AFTER_FAILED_START: Duration = Duration::from_secs(3);

/// The scheduler measures a delay on the wall clock, which may jump. So a worker that has a long delay
/// to wait out asks the scheduler again after this long.
const LONGEST_WAIT_MILLIS: i64 = 5_000;

/// What the loop needs to know of a pass that has committed.
pub(super) struct PassOutcome {
    /// The mirror's change count after the commit. Any other count means that something is new.
    pub change_count: u64,
    /// When to make the next pass even if nothing else happens.
    pub wake_at: Option<Instant>,
    /// Whether the worker has finished, and should end.
    pub is_last: bool,
}

/// The runs that a pass has claimed, which start once it has committed.
#[derive(Default)]
struct ClaimedRuns {
    jobs: Vec<Job>,
    shared_calls: Vec<SharedCall>,
    /// When time alone will give the worker something more to do.
    wake_at: Option<Instant>,
}

/// What the worker does after a pass.
#[derive(Clone, Copy, PartialEq)]
enum NextStep {
    Continue,
    /// The lease is lost and its last run has stopped, so the worker starts again under a new one.
    ReplaceLease,
    End,
}

impl WorkerLoop {
    /// Records what has happened since the last pass, claims what may start, commits, and starts it.
    pub(super) async fn pass(&mut self, order: WorkerOrder) -> Result<PassOutcome> {
        let only_backfill = self.options.only_backfill;
        let needs =
            move |scheduler: &SchedulerState| Ok(assets_being_built(scheduler, only_backfill));
        let mut locked = if self.runs.reports().next().is_some() {
            self.project.write(&needs).await?
        } else {
            self.project.write_no_results(&needs).await?
        };
        let LockedMirror { tx, mirror, .. } = &mut locked;
        let scheduler = &mut mirror.scheduler;

        // The worker has no id before its first pass, or after another process has ended its lease.
        let mut worker_id = self.registered_id(scheduler);
        self.save_logs(tx, scheduler, worker_id).await?;
        if let Some(worker_id) = worker_id {
            self.record_ended_runs(tx, scheduler, worker_id).await?;
            self.give_back_unstarted_claims(scheduler, worker_id);
        }

        let has_lease = !self.lease.is_lost() && (worker_id.is_some() || !self.has_registered);
        let mut claimed = ClaimedRuns::default();
        if has_lease {
            let registered_id = self.register(scheduler, order);
            worker_id = Some(registered_id);
            claimed = self.claim_runs(tx, scheduler, registered_id).await?;
        }
        self.stop_cancelled_and_lost_runs(scheduler, worker_id);
        let to_clean_up = self.runs.runs_to_clean_up(|run| !scheduler.runs.contains_key(&run));

        let next_step = self.choose_next_step(scheduler, order, &claimed, has_lease);
        if next_step != NextStep::Continue
            && let Some(worker_id) = worker_id
            && scheduler.worker(worker_id).is_some()
        {
            scheduler.end_lease(worker_id);
        }
        let change_count = self.project.commit(locked).await?;

        self.has_registered = true;
        self.runs.confirm_commit(to_clean_up);
        let ClaimedRuns { jobs, shared_calls, mut wake_at } = claimed;
        self.runs.start(jobs, &shared_calls, &self.lease, &self.project.secrets);
        if next_step == NextStep::ReplaceLease {
            self.replace_lease().await?;
            wake_at = Some(Instant::now());
        }
        Ok(PassOutcome { change_count, wake_at, is_last: next_step == NextStep::End })
    }

    /// The id of the worker's row in the store, if it has one under its present lease.
    fn registered_id(&self, scheduler: &SchedulerState) -> Option<WorkerId> {
        let row = scheduler.workers.iter().find(|worker| worker.lease == self.lease.name);
        row.map(|worker| worker.id)
    }

    /// Appends what the runs have printed to their logs in the store.
    async fn save_logs(
        &mut self,
        tx: &mut Transaction,
        scheduler: &mut SchedulerState,
        worker_id: Option<WorkerId>,
    ) -> Result<()> {
        let is_still_mine = |run: RunId| {
            let claim = scheduler.runs.get(&run);
            claim.is_some_and(|claim| worker_id.is_some() && claim.worker == worker_id)
        };
        let has_saved_any = self.runs.save_due_logs(tx, is_still_mine).await?;
        if has_saved_any {
            // Readers know that a log has grown only because the revision has moved.
            scheduler.next_revision();
        }
        Ok(())
    }

    /// Hands the report of each run that has ended to the scheduler.
    async fn record_ended_runs(
        &mut self,
        tx: &mut Transaction,
        scheduler: &mut SchedulerState,
        worker_id: WorkerId,
    ) -> Result<()> {
        for ended_together in self.runs.reports_by_task() {
            let mut reports = Vec::new();
            for (claim, report) in ended_together {
                if report.ending == RunEnding::NotStarted && !is_cancelled(scheduler, claim) {
                    let error = report.error.as_deref().unwrap_or_default();
                    tracing::error!("run {}: {error}; it will be tried again", claim.id);
                    self.no_claims_before = Instant::now() + PAUSE_AFTER_FAILED_START;
                }
                let mut report = report.clone();
                look_up_earlier_files(tx, scheduler, claim.id, &mut report).await?;
                reports.push((claim.id, report));
            }
            scheduler.finish_together(worker_id, reports);
        }
        Ok(())
    }

    /// Ends the claims that the store has under this worker's name but that it never acted on. They
    /// are left behind when a commit goes through and is nevertheless reported as failed.
    fn give_back_unstarted_claims(&self, scheduler: &mut SchedulerState, worker_id: WorkerId) {
        let is_unstarted =
            |claim: &&Claim| claim.worker == Some(worker_id) && !self.runs.holds(claim.id);
        let unstarted: Vec<Claim> = scheduler.runs.values().filter(is_unstarted).cloned().collect();
        for claim in unstarted {
            // Remote work may have been adopted rather than new, and so may be running all the same.
            let may_be_running = claim.placement.outlives_its_worker();
            let ending = if may_be_running { RunEnding::Lost } else { RunEnding::NotStarted };
            let report = RunReport::without_results(ending, "it was never started");
            scheduler.finish(worker_id, claim.id, report);
        }
    }

    /// Claims every run that may start, and adopts remote runs whose worker is gone.
    async fn claim_runs(
        &self,
        tx: &mut Transaction,
        scheduler: &mut SchedulerState,
        worker_id: WorkerId,
    ) -> Result<ClaimedRuns> {
        if self.no_claims_before > Instant::now() {
            return Ok(ClaimedRuns {
                wake_at: Some(self.no_claims_before),
                ..ClaimedRuns::default()
            });
        }
        // A run that started during a reload would execute new code under the old version.
        if self.project.is_reloading() {
            return Ok(ClaimedRuns::default());
        }
        let started = scheduler.start_runs(worker_id);
        for claim in &started.adopted {
            // The log of an adopted run is fetched again from its beginning.
            tx.clear_log(claim.id).await?;
        }
        let project_dir = &self.project.config().dir;
        let adopted = started
            .adopted
            .into_iter()
            .filter_map(|claim| adopted_job(scheduler, claim, project_dir));
        let new =
            started.claims.into_iter().filter_map(|claim| new_job(scheduler, claim, project_dir));
        let jobs: Vec<Job> = adopted.chain(new).collect();

        let wake_at = if jobs.iter().any(|job| is_cancelled(scheduler, &job.claim)) {
            // An adopted run may be cancelled already, and it takes another pass to stop it.
            Some(Instant::now())
        } else {
            started.wake_at.map(|wake_at| {
                let millis = (wake_at - scheduler.clock).clamp(0, LONGEST_WAIT_MILLIS);
                Instant::now() + Duration::from_millis(millis as u64)
            })
        };
        Ok(ClaimedRuns { jobs, shared_calls: started.shared_calls, wake_at })
    }

    /// Signals each run that was cancelled, or that the store no longer has under this worker's name.
    fn stop_cancelled_and_lost_runs(
        &self,
        scheduler: &SchedulerState,
        worker_id: Option<WorkerId>,
    ) {
        self.runs.stop_each(|claim| match scheduler.runs.get(&claim.id) {
            Some(stored) if worker_id.is_none() || stored.worker != worker_id => {
                Some(StopReason::Release)
            }
            Some(_) if !is_cancelled(scheduler, claim) => None,
            _ => Some(StopReason::Cancel),
        });
    }

    /// A worker gives up its lease only while it executes nothing, because its runs may then start
    /// elsewhere. So any step but `Continue` waits for the last run to stop.
    fn choose_next_step(
        &self,
        scheduler: &SchedulerState,
        order: WorkerOrder,
        claimed: &ClaimedRuns,
        has_lease: bool,
    ) -> NextStep {
        if self.runs.executing_count() > 0 || !claimed.jobs.is_empty() {
            NextStep::Continue
        } else if order > WorkerOrder::Work
            || (self.options.until_idle && is_idle(scheduler, self.options.only_backfill))
        {
            NextStep::End
        } else if has_lease {
            NextStep::Continue
        } else {
            NextStep::ReplaceLease
        }
    }

    async fn replace_lease(&mut self) -> Result<()> {
        self.lease = Arc::new(take_lease(&self.project.store).await?);
        self.has_registered = false;
        tracing::warn!(
            "this worker lost its lease, and its runs with it; it goes on under a new one"
        );
        Ok(())
    }
}

/// For each partition at whose path a run left nothing, notes whether files were seen there before.
async fn look_up_earlier_files(
    tx: &mut Transaction,
    scheduler: &SchedulerState,
    run: RunId,
    report: &mut RunReport,
) -> Result<()> {
    let Some(claim) = scheduler.runs.get(&run) else { return Ok(()) };
    let Some((work_index, span)) = scheduler.locate_run(claim) else { return Ok(()) };
    let space = &scheduler.backfills[&claim.backfill].asset_work[work_index].space;
    for (partition, result) in span.partitions().zip(&mut report.partitions) {
        if let Some(FilesLeft::Nothing { had_files, .. }) = &mut result.files {
            *had_files = tx.has_sighting(&claim.asset, space.to_stored(&partition.into())).await?;
        }
    }
    Ok(())
}

/// The open backfills that a worker serves.
fn served_backfills(
    scheduler: &SchedulerState,
    only_backfill: Option<BackfillId>,
) -> impl Iterator<Item = &Backfill> {
    let backfills = scheduler.backfills.values();
    backfills.filter(move |backfill| only_backfill.is_none_or(|only| only == backfill.id))
}

/// The assets whose facts the scheduler needs in order to start this worker's runs, and to judge
/// those that end. A backfill that an edit has paused may be resumed by this very pass.
fn assets_being_built(
    scheduler: &SchedulerState,
    only_backfill: Option<BackfillId>,
) -> Vec<AssetId> {
    if scheduler.statuses.is_all_loaded() {
        return Vec::new();
    }
    served_backfills(scheduler, only_backfill)
        .filter(|backfill| {
            backfill.state == BackfillState::Running
                || backfill.counts().running > 0
                || (backfill.is_paused_by_an_edit() && backfill.has_planned_code(scheduler.graph()))
        })
        .flat_map(|backfill| backfill.assets())
        .flat_map(|asset| {
            // Their facts say whether the views that a call of dbt drops are there to be dropped.
            let catalog = &scheduler.graph().catalog;
            let makers = dropped_views(&catalog.assets[asset].spec).flat_map(|view| &view.made_by);
            makers.filter_map(|name| catalog.id_of(name)).chain([asset])
        })
        .collect()
}

/// Whether none of the worker's backfills is running or cancelling. A worker that serves one backfill
/// also waits for the runs of it that other workers still have.
fn is_idle(scheduler: &SchedulerState, only_backfill: Option<BackfillId>) -> bool {
    !served_backfills(scheduler, only_backfill).any(|backfill| {
        matches!(backfill.state, BackfillState::Running | BackfillState::Cancelling)
            || (only_backfill.is_some() && backfill.counts().running > 0)
    })
}

/// Gathers all that a connector needs in order to execute `claim`.
fn new_job(scheduler: &SchedulerState, claim: Claim, project_dir: &Path) -> Option<Job> {
    let (work_index, span) = scheduler.locate_run(&claim)?;
    let backfill = &scheduler.backfills[&claim.backfill];
    let work = &backfill.asset_work[work_index];
    // An adopted run's asset may be gone from the configuration, and the run must still be followed
    // to its end.
    let spec = work.asset.map(|id| scheduler.graph().asset(id).spec.clone()).unwrap_or_default();
    let statuses = &scheduler.statuses;
    let is_built = |name: &String| {
        statuses.graph.catalog.id_of(name).is_some_and(|id| !statuses.of(id).built.is_empty())
    };
    let existing_views = dropped_views(&spec).filter(|view| view.made_by.iter().any(is_built));
    Some(Job {
        views_to_restore: existing_views.filter(|_| !backfill.is_staged()).cloned().collect(),
        stage: work
            .asset
            .and_then(|asset| stage_for_run(&statuses.graph, backfill, project_dir, asset, &span))
            .map(Box::new),
        has_new_code: work.asset.is_some_and(|id| !statuses.has_build_by_current_code(id)),
        spec,
        space: work.space.clone(),
        span,
        params: work.params.clone(),
        full_refresh: backfill.launch_record.options.full_refresh,
        is_adopted: false,
        age: Duration::from_millis((scheduler.clock - claim.started_at).max(0) as u64),
        claim,
    })
}

fn dropped_views(spec: &AssetSpec) -> impl Iterator<Item = &DroppedView> {
    spec.dbt_model().into_iter().flat_map(|model| &model.dropped_views)
}

/// Like [`new_job`], for a remote run that another worker started.
fn adopted_job(scheduler: &SchedulerState, claim: Claim, project_dir: &Path) -> Option<Job> {
    Some(Job { is_adopted: true, ..new_job(scheduler, claim, project_dir)? })
}
