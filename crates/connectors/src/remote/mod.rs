//! The one loop that drives work which outlives its worker, such as a Kubernetes Job or a DAG run.
//!
//! The loop starts the work and watches it until one of three things happens:
//!
//! - The work ends, and its outcome is the run's.
//! - The run is cancelled or times out, or the work cannot go on. The loop then stops the work.
//! - The worker releases the run. The work is left going, for the next worker to adopt.
//!
//! infill stores no handle to remote work. Starting it is safe to repeat, so a worker that adopts a
//! run just starts it again, and thereby finds the work that is already there.

pub mod web;

use std::time::Duration;

use infill_core::status::PartitionOutcome;
use tokio::time::{Instant, sleep};

use crate::connector::BuildResult;
use crate::context::RunContext;
use crate::stop::{StopCause, StopSignal};

/// How remote work is going.
pub enum Progress {
    /// It is waiting to start, or running.
    Unfinished,
    /// It is over, so there is nothing to stop.
    Ended(PartitionOutcome),
    /// It will not succeed, and what there is of it must be stopped.
    MustStop(StopCause),
}

/// One run's work on another system.
///
/// When a stop is due, the loop drops a call of `start`, `watch` or `wait_for_change` midway. On a
/// release it drops any call. An error from `start` or `watch` says why the work can no longer be
/// followed, and makes the loop stop the work and fail the run.
pub trait Remote {
    /// How long the loop watches before it lets the run time out. A system that enforces the timeout
    /// itself needs this, so that work which ended in time while no worker watched is seen to have.
    const MIN_WATCH_BEFORE_TIMEOUT: Duration = Duration::ZERO;

    /// Whether the work is known to have started. The loop calls `start` until it has, then `watch`.
    fn has_started(&self) -> bool;

    /// Starts the work, or finds that it is there. However often this is called, by this worker or
    /// by another, the work must start only once. `Claim::remote_name` is a name to find it by.
    fn start(&mut self) -> impl Future<Output = Result<Progress, String>> + Send;

    /// Looks once at how the work is going.
    fn watch(&mut self) -> impl Future<Output = Result<Progress, String>> + Send;

    /// Returns when it is worth looking again: after a pause, or when the system tells of a change.
    fn wait_for_change(&mut self) -> impl Future<Output = ()> + Send;

    /// Whether the next call of `start` may bring what `stop` needs, such as the work's id. If so,
    /// the loop gives that call the asset's `grace` to finish when a stop is due.
    fn needs_reply_to_stop(&self) -> bool {
        false
    }

    /// Stops the work, and returns the outcome that [`RunContext::log_stop`] gives for `cause`.
    ///
    /// The run's partitions may be built again once this returns, so it should wait until the work
    /// can no longer write.
    fn stop(&mut self, cause: StopCause) -> impl Future<Output = PartitionOutcome> + Send;

    /// Combines the run's `outcome` with whatever the work reported about its partitions. It is
    /// called once, whether the work ended, was stopped or was released.
    fn final_result(self, outcome: &PartitionOutcome) -> BuildResult;
}

/// Sees `remote` through, as the top of this file describes.
pub async fn drive(context: &RunContext<'_>, mut remote: impl Remote) -> BuildResult {
    let outcome = context.stop.unless_released(watch_to_the_end(context, &mut remote)).await;
    remote.final_result(&outcome.unwrap_or(PartitionOutcome::Interrupted))
}

async fn watch_to_the_end<R: Remote>(context: &RunContext<'_>, remote: &mut R) -> PartitionOutcome {
    let earliest_timeout = Instant::now() + R::MIN_WATCH_BEFORE_TIMEOUT;
    let stop = context.stop.with_deadline_no_sooner_than(earliest_timeout);
    let cause = loop {
        match advance(remote, &stop, context.job.spec.grace).await {
            Progress::Ended(outcome) => return outcome,
            Progress::MustStop(cause) => break cause,
            Progress::Unfinished => {}
        }
        tokio::select! {
            biased;
            cause = stop.due() => break cause,
            () = remote.wait_for_change() => {}
        }
    };
    remote.stop(cause).await
}

/// Starts the work or looks at it once, unless a stop comes due first.
async fn advance(remote: &mut impl Remote, stop: &StopSignal<'_>, grace: Duration) -> Progress {
    let needs_reply = remote.needs_reply_to_stop();
    let give_up = async {
        stop.due().await;
        if needs_reply {
            sleep(grace).await;
        }
    };
    let start_or_watch =
        async { if remote.has_started() { remote.watch().await } else { remote.start().await } };
    let progress = tokio::select! {
        biased;
        progress = start_or_watch => progress,
        () = give_up => Ok(Progress::Unfinished),
    };
    match progress {
        Ok(progress) => progress,
        // A request gives up on its retries when a stop is due, so the stop is the real cause.
        Err(_) if stop.is_due() => Progress::Unfinished,
        Err(error) => Progress::MustStop(StopCause::Failed(error)),
    }
}
