//! The runs that one worker holds, from their start until their results are in the store.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use infill_config::Secrets;
use infill_connectors::{Job, LogBuffer, StopReason, execute_run, execute_shared_call};
use infill_core::catalog::Placement;
use infill_core::schedule::{Claim, RunEnding, RunReport, SharedCall};
use infill_core::status::PartitionOutcome;
use infill_process::Lease;
use infill_store::Transaction;
use infill_wire::{Result, RunId, RunState};
use tokio::sync::watch;
use tokio::task::{JoinError, JoinSet};
use tokio::time::Instant;

/// How often a run's new output is saved to the store.
pub(super) const LOG_SAVE_INTERVAL: Duration = Duration::from_millis(250);

/// Once a log has passed its size limit, each save rewrites its whole tail, so it is saved less
/// often.
const OVERFLOWING_LOG_SAVE_INTERVAL: Duration = Duration::from_secs(3);

/// The runs that a worker is executing, and those that have ended but are not yet recorded.
#[derive(Default)]
pub(super) struct HeldRuns {
    held: BTreeMap<RunId, HeldRun>,
    /// One task for each run that is still executing, or for several that share a call of dbt. It
    /// returns their reports in the order of their ids.
    tasks: JoinSet<Vec<RunReport>>,
    /// The tasks that remove what recorded runs have left behind in Kubernetes.
    clean_ups: JoinSet<()>,
}

/// One run, with what it has produced that the store does not have yet.
struct HeldRun {
    claim: Claim,
    /// Whether this is a remote run that another worker started.
    is_adopted: bool,
    task: tokio::task::Id,
    stop: watch::Sender<Option<StopReason>>,
    log: Arc<LogBuffer>,
    log_saved_at: Instant,
    /// Whether the current pass has taken this log's unsaved output, which its commit will confirm.
    log_is_being_saved: bool,
    /// Set when the run ends, and kept until a commit has gone through, however long the store is
    /// down.
    report: Option<RunReport>,
}

impl HeldRuns {
    /// Executes `jobs`, whose claims must be committed already. Each has a task of its own, unless it
    /// is in one of `shared_calls`.
    pub fn start(
        &mut self,
        mut jobs: Vec<Job>,
        shared_calls: &[SharedCall],
        lease: &Arc<Lease>,
        secrets: &Secrets,
    ) {
        for call in shared_calls {
            let together = jobs.extract_if(.., |job| call.runs.contains(&job.claim.id)).collect();
            self.start_task(together, call.threads, lease.clone(), secrets.clone());
        }
        for job in jobs {
            self.start_task(vec![job], 1, lease.clone(), secrets.clone());
        }
    }

    fn start_task(&mut self, jobs: Vec<Job>, threads: u32, lease: Arc<Lease>, secrets: Secrets) {
        let (stop, stop_receiver) = watch::channel(None);
        let jobs: Vec<(Job, Arc<LogBuffer>)> =
            jobs.into_iter().map(|job| (job, Arc::new(LogBuffer::new(&secrets)))).collect();
        let held: Vec<(Claim, bool, Arc<LogBuffer>)> = jobs
            .iter()
            .map(|(job, log)| (job.claim.clone(), job.is_adopted, log.clone()))
            .collect();
        // The future is boxed to keep the task small. Tokio aligns a task more strictly than usual,
        // and glibc does not reuse the hole that one task leaves for the next. With this large
        // future inside each task, those holes would take nearly as much memory as the facts do.
        let run = Box::pin(async move {
            match &jobs[..] {
                [(job, log)] => vec![execute_run(job, &lease, log, stop_receiver, &secrets).await],
                jobs => {
                    Box::pin(execute_shared_call(jobs, threads, &lease, stop_receiver, &secrets))
                        .await
                }
            }
        });
        let task = self.tasks.spawn(run).id();
        for (claim, is_adopted, log) in held {
            let run = HeldRun {
                claim,
                is_adopted,
                task,
                stop: stop.clone(),
                log,
                log_saved_at: Instant::now(),
                log_is_being_saved: false,
                report: None,
            };
            self.held.insert(run.claim.id, run);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.held.is_empty()
    }

    pub fn holds(&self, run: RunId) -> bool {
        self.held.contains_key(&run)
    }

    /// How many runs are still executing, which leaves out those that only wait to be recorded.
    pub fn executing_count(&self) -> usize {
        self.tasks.len()
    }

    /// Waits for a run to end, and collects the reports of all that have. It never returns if no
    /// run is executing.
    pub async fn wait_for_ended_runs(&mut self) {
        let mut next = self.tasks.join_next_with_id().await;
        if next.is_none() {
            return std::future::pending().await;
        }
        while let Some(ended) = next {
            let task = ended.as_ref().map_or_else(JoinError::id, |(task, _)| *task);
            let mut reports = ended.map(|(_, reports)| reports.into_iter());
            for run in self.held.values_mut().filter(|run| run.task == task) {
                run.report = match &mut reports {
                    Ok(reports) => reports.next(),
                    Err(panic) => Some(run.report_panic(panic)),
                };
            }
            next = self.tasks.try_join_next_with_id();
        }
    }

    /// Signals each run for which `reason_for` gives a reason to stop. A run that was released
    /// stays released, since its remote work may belong to another worker and must not be cancelled
    /// from here.
    pub fn stop_each(&self, reason_for: impl Fn(&Claim) -> Option<StopReason>) {
        for run in self.held.values().filter(|run| *run.stop.borrow() != Some(StopReason::Release))
        {
            if let Some(reason) = reason_for(&run.claim) {
                run.stop.send_replace(Some(reason));
            }
        }
    }

    pub fn claims(&self) -> impl Iterator<Item = &Claim> {
        self.held.values().map(|run| &run.claim)
    }

    /// The runs that have ended and are not yet recorded in the store.
    pub fn reports(&self) -> impl Iterator<Item = (&Claim, &RunReport)> {
        self.held.values().filter_map(|run| Some((&run.claim, run.report.as_ref()?)))
    }

    /// The same as [`HeldRuns::reports`], with those together that were executed together.
    pub fn reports_by_task(&self) -> Vec<Vec<(&Claim, &RunReport)>> {
        let ended: Vec<&HeldRun> = self.held.values().filter(|run| run.report.is_some()).collect();
        // The runs of one task were claimed one after another, and so are neighbours.
        let tasks = ended.chunk_by(|one, next| one.task == next.task);
        tasks
            .map(|runs| {
                runs.iter().filter_map(|run| Some((&run.claim, run.report.as_ref()?))).collect()
            })
            .collect()
    }

    /// The Kubernetes runs that have succeeded and are recorded, whose Jobs can be deleted. The Job
    /// of a failed run is kept for a person to look at.
    pub fn runs_to_clean_up(&self, is_recorded: impl Fn(RunId) -> bool) -> Vec<Claim> {
        let succeeded = self.reports().filter(|(_, report)| report.state() == RunState::Succeeded);
        succeeded
            .map(|(claim, _)| claim)
            .filter(|claim| {
                matches!(claim.placement, Placement::Kubernetes { .. }) && is_recorded(claim.id)
            })
            .cloned()
            .collect()
    }

    /// Waits for the deletions that [`HeldRuns::confirm_commit`] has started.
    pub async fn finish_cleaning_up(&mut self) {
        std::mem::take(&mut self.clean_ups).join_all().await;
    }

    pub fn has_logs_due(&self) -> bool {
        self.held.values().any(HeldRun::log_is_due)
    }

    /// Appends the output that is due to the logs in `tx`, and returns whether there was any.
    pub async fn save_due_logs(
        &mut self,
        tx: &mut Transaction,
        is_still_mine: impl Fn(RunId) -> bool,
    ) -> Result<bool> {
        let mut has_saved_any = false;
        for (id, run) in &mut self.held {
            run.log_is_being_saved = run.log_is_due();
            if run.log_is_being_saved {
                let (chunks, dropped) = run.log.unsaved();
                // A worker that has lost a run must change nothing about it, so the output is
                // dropped.
                if is_still_mine(*id) {
                    tx.append_log(*id, chunks, dropped).await?;
                    has_saved_any = true;
                }
            }
        }
        Ok(has_saved_any)
    }

    /// Lets go of the logs and reports that a pass has just committed, and starts to clean up after
    /// the runs in `to_clean_up`.
    pub fn confirm_commit(&mut self, to_clean_up: Vec<Claim>) {
        while self.clean_ups.try_join_next().is_some() {}
        for claim in to_clean_up {
            self.clean_ups.spawn(infill_connectors::clean_up_kubernetes_job(claim));
        }
        self.held.retain(|_, run| run.report.is_none());
        for run in self.held.values_mut().filter(|run| run.log_is_being_saved) {
            run.log.confirm_saved();
            run.log_saved_at = Instant::now();
        }
    }
}

impl HeldRun {
    /// The report of a run whose task panicked.
    ///
    /// Such a run is normally reported as lost. But a lost remote run is adopted again at once, and
    /// the scheduler does not count that as an attempt. So a panic in an adopted run is reported as
    /// a failure, or it could repeat for ever.
    fn report_panic(&self, panic: &JoinError) -> RunReport {
        let error = format!("infill failed: {panic}");
        if !self.is_adopted {
            return RunReport::without_results(RunEnding::Lost, error);
        }
        let error = format!("{error}; its work, {}, may go on", self.claim.remote_name());
        let failure = PartitionOutcome::Failed { error: error.clone() };
        RunReport {
            partitions: vec![failure.into(); self.claim.partitions as usize],
            ..RunReport::without_results(RunEnding::Exited, error)
        }
    }

    /// Whether there is output to save. The last of it is due as soon as the run has ended.
    fn log_is_due(&self) -> bool {
        let interval = if self.log.is_overflowing() {
            OVERFLOWING_LOG_SAVE_INTERVAL
        } else {
            LOG_SAVE_INTERVAL
        };
        self.log.has_unsaved() && (self.report.is_some() || self.log_saved_at.elapsed() >= interval)
    }
}
