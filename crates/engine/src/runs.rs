//! The runs that one worker holds, from their start until their results are in the store.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use infill_config::Secrets;
use infill_connectors::{
    Halt, Job, LogBuffer, {self},
};
use infill_core::catalog::Placement;
use infill_core::schedule::{Claim, Ending, Report};
use infill_core::status::Outcome;
use infill_process::Lease;
use infill_store::Tx;
use infill_wire::{Result, RunId, RunState};
use tokio::sync::watch;
use tokio::task::{JoinError, JoinSet};
use tokio::time::Instant;

pub const LOG_EVERY: Duration = Duration::from_millis(250);

/// Past its cap a log's whole tail is rewritten each time, so that is done less often.
const OVERFLOWING_LOG_EVERY: Duration = Duration::from_secs(3);

#[derive(Default)]
pub struct Runs {
    held: BTreeMap<RunId, HeldRun>,
    tasks: JoinSet<Report>,
    clean_ups: JoinSet<()>,
}

struct HeldRun {
    claim: Claim,
    is_adopted: bool,
    task: tokio::task::Id,
    stop: watch::Sender<Option<Halt>>,
    log: Arc<LogBuffer>,
    log_saved_at: Instant,
    log_is_being_saved: bool,
    /// Kept until a commit has gone through, however long the store is down.
    report: Option<Report>,
}

impl Runs {
    pub fn start(&mut self, job: Job, lease: Arc<Lease>, secrets: Secrets) {
        let (claim, is_adopted) = (job.claim.clone(), job.is_adopted);
        let (stop, stopped) = watch::channel(None);
        let log = Arc::new(LogBuffer::new(&secrets));
        let its_log = log.clone();
        // Tokio over-aligns a task, and glibc does not reuse the hole that one leaves for the next. With
        // this large future inside it, such holes would take nearly as much memory as the facts do.
        let run = Box::pin(async move {
            infill_connectors::run(&job, &lease, &its_log, stopped, &secrets).await
        });
        let task = self.tasks.spawn(run).id();
        let log_saved_at = Instant::now();
        self.held.insert(
            claim.id,
            HeldRun {
                claim,
                is_adopted,
                task,
                stop,
                log,
                log_saved_at,
                log_is_being_saved: false,
                report: None,
            },
        );
    }

    pub fn is_empty(&self) -> bool {
        self.held.is_empty()
    }

    pub fn holds(&self, run: RunId) -> bool {
        self.held.contains_key(&run)
    }

    pub fn executing(&self) -> usize {
        self.tasks.len()
    }

    /// Waits for a run to end, and takes in all that have. It never returns if none is executing.
    pub async fn next_end(&mut self) {
        let mut next = self.tasks.join_next_with_id().await;
        if next.is_none() {
            return std::future::pending().await;
        }
        while let Some(ended) = next {
            let task = ended.as_ref().map_or_else(JoinError::id, |(task, _)| *task);
            if let Some(run) = self.held.values_mut().find(|run| run.task == task) {
                run.report =
                    Some(ended.map_or_else(|error| run.report_panic(&error), |(_, report)| report));
            }
            next = self.tasks.try_join_next_with_id();
        }
    }

    pub fn halt(&self, how: impl Fn(&Claim) -> Option<Halt>) {
        for run in self.held.values().filter(|run| *run.stop.borrow() != Some(Halt::Release)) {
            if let Some(halt) = how(&run.claim) {
                run.stop.send_replace(Some(halt));
            }
        }
    }

    pub fn claims(&self) -> impl Iterator<Item = &Claim> {
        self.held.values().map(|run| &run.claim)
    }

    pub fn reports(&self) -> impl Iterator<Item = (&Claim, &Report)> {
        self.held.values().filter_map(|run| Some((&run.claim, run.report.as_ref()?)))
    }

    /// A failed one is kept for a person to look at.
    pub fn remote_successes(&self, is_recorded: impl Fn(RunId) -> bool) -> Vec<Claim> {
        let succeeded = self.reports().filter(|(_, report)| report.state() == RunState::Succeeded);
        succeeded
            .map(|(claim, _)| claim)
            .filter(|it| matches!(it.placement, Placement::Kubernetes { .. }) && is_recorded(it.id))
            .cloned()
            .collect()
    }

    pub async fn finish_cleaning_up(&mut self) {
        std::mem::take(&mut self.clean_ups).join_all().await;
    }

    pub fn has_logs_due(&self) -> bool {
        self.held.values().any(HeldRun::log_is_due)
    }

    /// Returns whether there was anything to write.
    pub async fn write_logs(
        &mut self,
        tx: &mut Tx,
        is_mine: impl Fn(RunId) -> bool,
    ) -> Result<bool> {
        let mut wrote = false;
        for (id, run) in &mut self.held {
            run.log_is_being_saved = run.log_is_due();
            if run.log_is_being_saved {
                let (chunks, dropped) = run.log.unsaved();
                // A worker that has lost a run changes nothing about it.
                if is_mine(*id) {
                    tx.append_log(*id, chunks, dropped).await?;
                    wrote = true;
                }
            }
        }
        Ok(wrote)
    }

    /// The logs and reports are committed.
    pub fn confirm(&mut self, to_clean_up: Vec<Claim>) {
        while self.clean_ups.try_join_next().is_some() {}
        for claim in to_clean_up {
            self.clean_ups.spawn(infill_connectors::clean_up(claim));
        }
        self.held.retain(|_, run| run.report.is_none());
        for run in self.held.values_mut().filter(|run| run.log_is_being_saved) {
            run.log.confirm();
            run.log_saved_at = Instant::now();
        }
    }
}

impl HeldRun {
    /// A remote run that is lost is adopted again at once, and the board does not count that. So a
    /// panic in an adopted run is a failure, or it could repeat for ever.
    fn report_panic(&self, panic: &JoinError) -> Report {
        let error = format!("infill failed: {panic}");
        if !self.is_adopted {
            return Report::without_results(Ending::Lost, error);
        }
        let error = format!("{error}; its work, {}, may go on", self.claim.remote_name());
        let failure = Outcome::Failed { error: error.clone() };
        Report {
            partitions: vec![failure.into(); self.claim.partitions as usize],
            ..Report::without_results(Ending::Exited, error)
        }
    }

    fn log_is_due(&self) -> bool {
        let every = if self.log.is_overflowing() { OVERFLOWING_LOG_EVERY } else { LOG_EVERY };
        self.log.has_unsaved() && (self.report.is_some() || self.log_saved_at.elapsed() >= every)
    }
}
