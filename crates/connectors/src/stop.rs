//! How a connector learns that its run must stop: a cancel, a release, the timeout or a lost lease.

use infill_process::Lease;
use infill_process::group::sleep_until_deadline;
use tokio::sync::watch;
use tokio::time::Instant;

/// Why a worker asks one of its runs to stop. A process on this machine is ended for either reason.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum StopReason {
    /// The work is no longer wanted, so it is stopped wherever it runs.
    Cancel,
    /// This worker no longer holds the run. Remote work goes on, for the next worker to adopt.
    Release,
}

/// Why work is ended before it has finished, which decides the outcome of its partitions.
pub enum StopCause {
    /// The work is not at fault, as when it is cancelled, so its partitions do not count as failed.
    Interrupted,
    /// The asset's `timeout` has passed.
    TimedOut,
    /// The work cannot succeed, or cannot be followed any further, for this reason.
    Failed(String),
}

/// Tells a connector when to stop. A stop is *requested* by the worker, with a `StopReason`. It is
/// *due* once it has been requested or the run's deadline has passed.
#[derive(Clone)]
pub struct StopSignal<'a> {
    request: watch::Receiver<Option<StopReason>>,
    deadline: Option<Instant>,
    lease: &'a Lease,
}

impl<'a> StopSignal<'a> {
    pub fn new(
        request: watch::Receiver<Option<StopReason>>,
        deadline: Option<Instant>,
        lease: &'a Lease,
    ) -> Self {
        Self { request, deadline, lease }
    }

    /// The same signal, except that it does not time out before `earliest`.
    pub fn with_deadline_no_sooner_than(&self, earliest: Instant) -> Self {
        Self { deadline: self.deadline.map(|deadline| deadline.max(earliest)), ..self.clone() }
    }

    /// When the run times out, if its asset has a `timeout`.
    pub fn deadline(&self) -> Option<Instant> {
        self.deadline
    }

    pub fn is_past_deadline(&self) -> bool {
        self.deadline.is_some_and(|deadline| deadline <= Instant::now())
    }

    /// Whether the worker has cancelled or released the run.
    pub fn is_requested(&self) -> bool {
        self.request.borrow().is_some()
    }

    pub fn is_released(&self) -> bool {
        *self.request.borrow() == Some(StopReason::Release)
    }

    /// Whether the run has been cancelled or released, or has timed out.
    pub fn is_due(&self) -> bool {
        self.is_requested() || self.is_past_deadline()
    }

    /// Whether this worker's lease has ended, in which case another worker may already hold the run.
    pub fn is_lease_lost(&self) -> bool {
        self.lease.is_lost()
    }

    /// Waits until the worker cancels or releases the run.
    pub async fn requested(&self) {
        let mut request = self.request.clone();
        drop(request.wait_for(Option::is_some).await);
    }

    /// Waits until the run is cancelled or released, or times out.
    pub async fn due(&self) -> StopCause {
        tokio::select! {
            () = self.requested() => {}
            () = sleep_until_deadline(self.deadline) => {}
        }
        if self.is_requested() { StopCause::Interrupted } else { StopCause::TimedOut }
    }

    /// Waits for `work`, or drops it and returns `None` as soon as the run is released.
    pub async fn unless_released<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        let mut request = self.request.clone();
        tokio::select! {
            biased;
            _ = request.wait_for(|reason| *reason == Some(StopReason::Release)) => None,
            result = work => Some(result),
        }
    }

    /// Never returns if the lease is lost. It guards requests to an outside system, which this worker
    /// must not make once another may hold the run. The release that follows ends the wait.
    pub async fn hold_if_lease_is_lost(&self) {
        if self.is_lease_lost() {
            std::future::pending::<()>().await;
        }
    }
}
