//! Builds with a Kubernetes Job.
//!
//! The Job's name follows from the run, so whichever worker holds the run finds the same Job. It is
//! deleted only once its result is in the store, or to stop it.

mod cluster;
mod diagnose;
mod events;
mod manifest;
mod pod_log;
mod status;

use std::collections::HashSet;
use std::io;
use std::time::{Duration, Instant};

use infill_core::catalog::{Builder, Placement};
use infill_core::schedule::Claim;
use infill_core::status::PartitionOutcome;
use infill_wire::words;
use serde_json::Value;
use tokio::time::sleep;

use self::cluster::{ApiError, Cluster, RETRY_PAUSE, Snapshot};
pub use self::diagnose::diagnose_cluster;
use self::events::Warning;
use self::pod_log::LogPosition;
use self::status::Verdict;
use crate::connector::{BuildResult, Connector};
use crate::context::{RunContext, SUCCESS};
use crate::log::StatusNotes;
use crate::remote::{self, Progress, Remote};
use crate::stop::StopCause;

/// A new event changes no status, so until the container starts they are looked for. The pause is a
/// quarter of the time waited so far, within these bounds.
const PAUSE_BETWEEN_EVENTS: [Duration; 2] = [Duration::from_secs(1), Duration::from_secs(30)];
/// After this long without the container running, the log says what is being waited for.
const QUIET_WAIT: Duration = Duration::from_secs(60);

/// Deletes the Job of a run whose success is recorded. If this fails, the Job expires by itself.
pub async fn clean_up_kubernetes_job(claim: Claim) {
    if let Placement::Kubernetes { namespace } = &claim.placement
        && let Ok(cluster) = Cluster::connect(namespace.as_deref(), claim.remote_name()).await
    {
        cluster.delete_job().await.ok();
    }
}

/// It is made from the run's claim rather than from the asset's settings, so that a Job can still be
/// followed and cancelled after its asset has been edited or removed.
pub struct KubernetesConnector<'a> {
    /// `None` stands for the worker's own namespace.
    pub namespace: Option<&'a str>,
}

impl Connector for KubernetesConnector<'_> {
    async fn build(&self, context: &RunContext<'_>) -> io::Result<BuildResult> {
        let mut notes = StatusNotes::new(context.log);
        // A cancel does not end the wait for the cluster, since it takes the cluster to stop a Job.
        let reached = context.stop.unless_released(self.reach_cluster(context, &mut notes)).await;
        let cluster = match reached {
            Some(Ok(cluster)) => cluster,
            Some(Err(error)) => {
                return Ok(context.fail_all(format!("cannot use Kubernetes: {}", error.message)));
            }
            None => return Ok(context.result_for_all(&PartitionOutcome::Interrupted)),
        };
        let job = KubernetesJob {
            context,
            cluster,
            notes,
            has_existed: false,
            last_snapshot: None,
            last_pod: Value::Null,
            was_deleted_early: false,
            log_position: LogPosition::default(),
            logged_warnings: HashSet::new(),
            waiting_since: Instant::now(),
        };
        Ok(remote::drive(context, job).await)
    }
}

impl KubernetesConnector<'_> {
    /// A new run fails if the cluster is out of reach. An adopted run may have a Job already, so it
    /// waits for as long as it takes.
    async fn reach_cluster(
        &self,
        context: &RunContext<'_>,
        notes: &mut StatusNotes<'_>,
    ) -> Result<Cluster, ApiError> {
        loop {
            let attempt = async {
                let job_name = context.job.claim.remote_name();
                let cluster = Cluster::connect(self.namespace, job_name).await?;
                cluster.snapshot().await.map(|_| cluster)
            };
            match attempt.await {
                Err(error) if context.job.is_adopted => pause_after(&error, notes).await,
                reached => return reached,
            }
        }
    }
}

/// One run's Job, and what has been seen of it so far.
struct KubernetesJob<'a> {
    context: &'a RunContext<'a>,
    cluster: Cluster,
    notes: StatusNotes<'a>,
    /// The Job has been created or seen, so if it is missing then someone has deleted it.
    has_existed: bool,
    /// The state in which the Job was last seen unfinished, from which to wait for a change.
    last_snapshot: Option<Snapshot>,
    /// The Pod as it was last seen, or null. It is kept because an evicted or deleted Pod soon vanishes.
    last_pod: Value,
    /// The Pod was seen being deleted before its command had ended.
    was_deleted_early: bool,
    /// How much of the Pod's log is in the run's log already.
    log_position: LogPosition,
    logged_warnings: HashSet<String>,
    /// When the main container was last seen running, or else when this worker began to watch.
    waiting_since: Instant,
}

impl Remote for KubernetesJob<'_> {
    const MIN_WATCH_BEFORE_TIMEOUT: Duration = Duration::from_secs(1);

    fn has_started(&self) -> bool {
        self.has_existed
    }

    async fn start(&mut self) -> Result<Progress, String> {
        let snapshot = self.take_snapshot().await;
        if snapshot.job.is_none() {
            return Ok(self.create().await);
        }
        self.has_existed = true;
        Ok(self.progress_in(snapshot).await)
    }

    async fn watch(&mut self) -> Result<Progress, String> {
        let snapshot = self.take_snapshot().await;
        Ok(self.progress_in(snapshot).await)
    }

    /// Waits on watches of the Job and its Pods, and streams the Pod's log meanwhile.
    async fn wait_for_change(&mut self) {
        // After an attempt to create the Job there is no state to watch from, so look again at once.
        let Some(snapshot) = self.last_snapshot.take() else { return };
        let stream_log_or_pause = async {
            let Some(source) = status::log_source(&self.last_pod) else {
                let [shortest, longest] = PAUSE_BETWEEN_EVENTS;
                return sleep((self.waiting_since.elapsed() / 4).clamp(shortest, longest)).await;
            };
            // A stream ends when it breaks, and on some nodes when the log is rotated.
            loop {
                self.cluster
                    .copy_log(&source, true, &mut self.log_position, self.context.log)
                    .await
                    .ok();
                sleep(RETRY_PAUSE).await;
            }
        };
        tokio::select! {
            () = self.cluster.wait_for_change(&snapshot) => {}
            () = stream_log_or_pause => {}
        }
    }

    /// Deletes the Job and waits, without limit, until its Pods are gone, since they may be writing.
    async fn stop(&mut self, cause: StopCause) -> PartitionOutcome {
        while let Err(error) = self.cluster.delete_job().await {
            pause_after(&error, &mut self.notes).await;
        }
        loop {
            let snapshot = self.take_snapshot().await;
            if snapshot.job.is_none() && snapshot.pods.is_empty() {
                return self.context.log_stop(cause);
            }
            if !snapshot.pods.is_empty() {
                self.notes.note(
                    "waiting for its Pod to be gone, since it may still be writing".to_owned(),
                );
            }
            self.cluster.wait_for_change(&snapshot).await;
        }
    }

    /// Reads the Pod's termination message, which is its `$INFILL_OUTPUT`. A container that was stopped
    /// may have reported some partitions first.
    fn final_result(self, outcome: &PartitionOutcome) -> BuildResult {
        let context = self.context;
        let message = status::termination_message(&self.last_pod).unwrap_or_default();
        let max_bytes = status::max_message_bytes(&self.last_pod);
        if message.len() >= max_bytes {
            return context.fail_all(format!(
                "$INFILL_OUTPUT was cut at the {} bytes that Kubernetes keeps for this Pod; report less, or use a smaller `batch`",
                words::number(max_bytes as u64)
            ));
        }
        let was_cut_short = !outcome.is_materialized();
        let reader = context.output_reader(&context.job.span);
        context.result_from_output(reader.parse(message.as_bytes(), was_cut_short), outcome)
    }
}

impl KubernetesJob<'_> {
    /// Tries once to create the Job. After a transient error it is not known to exist, so the loop
    /// calls `start` again.
    async fn create(&mut self) -> Progress {
        let context = self.context;
        let job = context.job;
        let settings = match &job.spec.builder {
            Some(Builder::Kubernetes(settings)) if job.spec.version == job.claim.version => {
                settings
            }
            // The asset has changed since the claim, so a new Job would not run the claimed code.
            _ => return Progress::MustStop(StopCause::Interrupted),
        };
        let manifest = match manifest::job_manifest(job, settings) {
            Ok(manifest) => manifest,
            Err(error) => return Progress::Ended(context.log_failure(error.message)),
        };
        context.stop.hold_if_lease_is_lost().await;
        match self.cluster.create_job(manifest).await {
            Ok(()) => self.has_existed = true,
            Err(error) if error.is_permanent => {
                let error = format!("Kubernetes refused the Job: {}", error.message);
                return Progress::Ended(context.log_failure(error));
            }
            Err(error) => pause_after(&error, &mut self.notes).await,
        }
        Progress::Unfinished
    }

    /// What `snapshot` says of a Job that is known to have existed.
    async fn progress_in(&mut self, snapshot: Snapshot) -> Progress {
        let Some(job) = &snapshot.job else {
            let error = "its Job was deleted by someone else".to_owned();
            return Progress::MustStop(StopCause::Failed(error));
        };
        let Some(verdict) = status::verdict(job, &self.last_pod, self.was_deleted_early) else {
            if let Some(error) = self.explain_wait(job).await {
                return Progress::MustStop(StopCause::Failed(error));
            }
            self.last_snapshot = Some(snapshot);
            return Progress::Unfinished;
        };
        self.copy_rest_of_log().await;
        match verdict {
            Verdict::Succeeded => Progress::Ended(SUCCESS),
            Verdict::Exited(code) => {
                Progress::Ended(self.context.exit_failure(&format!("exit code {code}"), 0))
            }
            Verdict::Failed(error) => Progress::Ended(self.context.log_failure(error)),
            Verdict::Stuck(error) => Progress::MustStop(StopCause::Failed(error)),
            Verdict::TimedOut => Progress::MustStop(StopCause::TimedOut),
        }
    }

    /// Says in the log what the Job is waiting for. Returns the cause if it would wait for ever.
    async fn explain_wait(&mut self, job: &Value) -> Option<String> {
        let stage = status::describe_stage(&self.last_pod);
        if stage.is_none() {
            self.waiting_since = Instant::now();
        }
        let is_slow = self.waiting_since.elapsed() > QUIET_WAIT;
        if let Some(reason) =
            status::reason_for_waiting(job, &self.last_pod).or(stage.filter(|_| is_slow))
        {
            self.notes.note(reason);
        }
        if status::log_source(&self.last_pod).is_some() {
            return None;
        }
        let subject = if self.last_pod.is_null() { job } else { &self.last_pod };
        let warnings = match self.cluster.warnings_about(subject).await {
            Ok(events) => events.iter().map(Warning::of).collect(),
            Err(error) if is_slow => vec![Warning {
                text: format!("its events, which may say why, cannot be read: {}", error.message),
                is_permanent: false,
            }],
            Err(_) => Vec::new(),
        };
        for Warning { text, is_permanent } in warnings {
            if is_permanent {
                return Some(format!("its Pod cannot start: {text}"));
            }
            if self.logged_warnings.insert(text.clone()) {
                self.context.log.note(&format!("waiting for its Pod to start; {text}"));
            }
        }
        None
    }

    async fn copy_rest_of_log(&mut self) {
        let Some(source) = status::log_source(&self.last_pod) else { return };
        let log = self.context.log;
        let copied = self.cluster.copy_log(&source, false, &mut self.log_position, log).await;
        if let Err(error) = copied {
            log.note(&format!("cannot read the Pod's log: {}", error.message));
        }
    }

    /// Asks until the API server answers, and remembers the Pod.
    async fn take_snapshot(&mut self) -> Snapshot {
        loop {
            match self.cluster.snapshot().await {
                Ok(snapshot) => {
                    if let Some(pod) = snapshot.pods.last() {
                        self.last_pod = pod.clone();
                        self.was_deleted_early |= status::is_being_deleted_while_running(pod);
                    }
                    return snapshot;
                }
                Err(error) => pause_after(&error, &mut self.notes).await,
            }
        }
    }
}

/// Says in the log why a request failed, and pauses before it is tried again.
async fn pause_after(error: &ApiError, notes: &mut StatusNotes<'_>) {
    notes.note(format!("waiting for Kubernetes: {}", error.message));
    sleep(RETRY_PAUSE).await;
}
