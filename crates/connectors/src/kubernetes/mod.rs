//! Runs a build as a Kubernetes Job.
//!
//! The Job's name follows from the run, so whichever worker holds the run finds the same Job. It is
//! deleted only once its result is in the store, or to stop it.

mod cluster;
mod manifest;
mod status;

use std::time::Duration;

use infill_core::catalog::{Builder, Placement};
use infill_core::schedule::Claim;
use infill_core::status::Outcome;
use infill_process::group::until;
use serde_json::Value;

use self::cluster::{Cluster, Refusal, Snapshot};
use self::status::Verdict;
use super::Halt;
use super::output::Output;
use super::run::{Built, Run};

const RETRY_EVERY: Duration = Duration::from_secs(1);

/// What Kubernetes keeps of a termination message.
const MESSAGE_BYTES: usize = 4096;

/// Deletes the Job of a run whose success is recorded. If this fails, the Job's own expiry does it.
pub async fn clean_up(claim: Claim) {
    if let Placement::Kubernetes { namespace } = &claim.placement
        && let Ok(cluster) = Cluster::connect(namespace.as_deref(), claim.remote_name()).await
    {
        cluster.delete().await.ok();
    }
}

/// What has been seen of a Job so far.
#[derive(Default)]
struct Seen {
    /// Its Pod as it last was, since an evicted or deleted one soon vanishes.
    pod: Value,
    /// How many bytes of the Pod's log have been read.
    logged: u64,
    last_note: String,
}

impl Run<'_> {
    pub async fn kubernetes_job(&mut self, namespace: Option<&str>) -> Built {
        let mut seen = Seen::default();
        let mut released = self.stop.clone();
        let outcome = tokio::select! {
            biased;
            // The Job goes on, for the run's next holder.
            _ = released.wait_for(|halt| *halt == Some(Halt::Release)) => Outcome::Interrupted,
            outcome = self.see_through(namespace, &mut seen) => outcome,
        };
        let message = status::termination_message(&seen.pod);
        let (space, span) = (&self.job.space, &self.job.span);
        if message.len() >= MESSAGE_BYTES {
            let error = "$INFILL_OUTPUT was cut at the 4,096 bytes that Kubernetes keeps; report less, or use a smaller `batch`";
            return self.results(
                Output::parse(&[], space, span, false, self.secrets),
                &self.fail(error.to_owned()),
            );
        }
        let was_cut_short = !matches!(outcome, Outcome::Materialized { .. });
        self.results(
            Output::parse(message.as_bytes(), space, span, was_cut_short, self.secrets),
            &outcome,
        )
    }

    async fn see_through(&self, namespace: Option<&str>, seen: &mut Seen) -> Outcome {
        let cluster = match self.reach(namespace, seen).await {
            Ok(cluster) => cluster,
            Err(cause) => return self.fail(format!("cannot use Kubernetes: {cause}")),
        };
        let mut stop = self.stop.clone();
        let verdict = tokio::select! {
            biased;
            _ = stop.wait_for(Option::is_some) => Verdict::Stopped,
            verdict = self.start_and_watch(&cluster, seen) => verdict,
            // A Job that ended in time, while no worker was watching, is looked at before this.
            () = async { tokio::time::sleep(RETRY_EVERY).await; until(self.deadline).await } => Verdict::TimedOut,
        };
        if matches!(verdict, Verdict::Stopped | Verdict::TimedOut | Verdict::Stuck(_)) {
            self.remove(&cluster, seen).await;
        }
        match verdict {
            Verdict::Succeeded => Outcome::Materialized { data_version: None },
            Verdict::Exited(code) => self.exit_failure(&format!("exit code {code}"), 0),
            Verdict::Failed(error) | Verdict::Stuck(error) => self.fail(error),
            Verdict::TimedOut => self.time_out(),
            Verdict::Stopped => Outcome::Interrupted,
        }
    }

    /// A new run fails if the cluster is out of reach. One that may have a Job already must wait for it.
    async fn reach(&self, namespace: Option<&str>, seen: &mut Seen) -> Result<Cluster, String> {
        loop {
            let reached = async {
                let cluster = Cluster::connect(namespace, self.job.claim.remote_name()).await?;
                cluster.look().await.map(|_| cluster)
            };
            match reached.await {
                Ok(cluster) => return Ok(cluster),
                Err(refusal) if !self.job.is_adopted => return Err(refusal.message),
                Err(refusal) => self.wait_out(&refusal, seen).await,
            }
        }
    }

    async fn start_and_watch(&self, cluster: &Cluster, seen: &mut Seen) -> Verdict {
        let mut has_existed = false;
        loop {
            let snapshot = self.look(cluster, seen).await;
            let Some(job) = &snapshot.job else {
                if has_existed {
                    return Verdict::Stuck("its Job was deleted by someone else".to_owned());
                }
                match self.create(cluster, seen).await {
                    Ok(was_created) => has_existed = was_created,
                    Err(verdict) => return verdict,
                }
                continue;
            };
            has_existed = true;
            let verdict = status::verdict(job, &seen.pod);
            let source = status::log_source(&seen.pod);
            if let Some(verdict) = verdict {
                if let Some((pod, container)) = source
                    && let Err(refusal) =
                        cluster.read_log(&pod, &container, false, &mut seen.logged, self.log).await
                {
                    self.log.note(&format!("cannot read the Pod's log: {}", refusal.message));
                }
                return verdict;
            }
            if let Some(reason) = status::holdup(&seen.pod) {
                self.note_once(reason, seen);
            }
            let follow_log = async {
                if let Some((pod, container)) = source {
                    // What this misses is read at the end.
                    cluster.read_log(&pod, &container, true, &mut seen.logged, self.log).await.ok();
                }
                std::future::pending().await
            };
            tokio::select! {
                () = cluster.next_change(&snapshot) => {}
                () = follow_log => {}
            }
        }
    }

    /// Returns whether the Job is certain to be there. If not, it is safe to try again.
    async fn create(&self, cluster: &Cluster, seen: &mut Seen) -> Result<bool, Verdict> {
        let Some(Builder::Kubernetes(spec)) = self
            .job
            .spec
            .builder
            .as_ref()
            .filter(|_| self.job.spec.version == self.job.claim.version)
        else {
            return Err(Verdict::Stopped);
        };
        let manifest =
            manifest::build(self.job, spec).map_err(|error| Verdict::Failed(error.message))?;
        if self.lease.is_lost() {
            return std::future::pending().await;
        }
        match cluster.create(manifest).await {
            Ok(()) => Ok(true),
            Err(refusal) if refusal.is_final => {
                Err(Verdict::Failed(format!("Kubernetes refused the Job: {}", refusal.message)))
            }
            Err(refusal) => {
                self.wait_out(&refusal, seen).await;
                Ok(false)
            }
        }
    }

    /// Returns once the Job and its Pods are gone, since until then they may be writing.
    async fn remove(&self, cluster: &Cluster, seen: &mut Seen) {
        while let Err(refusal) = cluster.delete().await {
            self.wait_out(&refusal, seen).await;
        }
        loop {
            let snapshot = self.look(cluster, seen).await;
            if snapshot.job.is_none() && snapshot.pods.is_empty() {
                return;
            }
            cluster.next_change(&snapshot).await;
        }
    }

    async fn look(&self, cluster: &Cluster, seen: &mut Seen) -> Snapshot {
        loop {
            match cluster.look().await {
                Ok(snapshot) => {
                    snapshot.pods.last().inspect(|pod| seen.pod = Value::clone(pod));
                    return snapshot;
                }
                Err(refusal) => self.wait_out(&refusal, seen).await,
            }
        }
    }

    async fn wait_out(&self, refusal: &Refusal, seen: &mut Seen) {
        self.note_once(format!("waiting for Kubernetes: {}", refusal.message), seen);
        tokio::time::sleep(RETRY_EVERY).await;
    }

    fn note_once(&self, note: String, seen: &mut Seen) {
        if seen.last_note != note {
            self.log.note(&note);
            seen.last_note = note;
        }
    }
}
