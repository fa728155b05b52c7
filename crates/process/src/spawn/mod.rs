//! Starts a process that leads a session of its own, and that registers with the reaper before it
//! executes its program.
//!
//! The standard library can run code between the start and the `exec` only by using `fork`. A fork
//! copies the worker's page tables, and then makes each of the worker's threads fault on every page
//! that it writes. That costs more than a short command does, and the cost grows with the worker's
//! memory.
//!
//! So on Linux (`linux.rs`) the child is made with `clone`, and borrows the worker's memory until
//! it execs, as the child of `posix_spawn` does. Other systems (`portable.rs`) use the standard
//! library.

#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(not(target_os = "linux"), path = "portable.rs")]
mod system;
#[cfg(test)]
mod tests;

use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::time::Duration;

use rustix::process::{Pid, Signal, WaitOptions, kill_process_group, waitpid};
use tokio::sync::Semaphore;

use crate::Program;
use crate::lease::ReaperRegistration;

/// A process that this one has started. Dropping it kills its whole group, so that nothing runs on
/// unwatched when a task is cancelled or panics.
pub(crate) struct Child {
    /// The id of the process, which is also the id of its group.
    pub pid: Pid,
    /// Kept once it is known, because the system gives it only once.
    status: Option<ExitStatus>,
    /// Once the group has ended its id may be given to another, which must not be signalled.
    has_group_ended: bool,
}

impl Child {
    /// Starts `program` with both of its outputs going to `output`.
    pub async fn start(
        program: Program,
        output: OwnedFd,
        registration: ReaperRegistration,
    ) -> io::Result<Self> {
        // Starting blocks until the program has loaded, so it is done off the runtime's own
        // threads. There a burst of starts would hold up this worker's transaction, and with it
        // every other worker's.
        static CONCURRENT_STARTS: Semaphore = Semaphore::const_new(2);
        let _permit = CONCURRENT_STARTS.acquire().await;
        // The child is made inside the task, so that it is dropped even if nobody waits for that.
        tokio::task::spawn_blocking(move || {
            let pid = system::start(program, output, registration)?;
            Ok(Self { pid, status: None, has_group_ended: false })
        })
        .await?
    }

    pub fn note_group_has_ended(&mut self) {
        self.has_group_ended = true;
    }

    /// Waits for the process to end, and reaps it. It may be cancelled and called again.
    pub async fn wait(&mut self) -> io::Result<ExitStatus> {
        loop {
            if self.status.is_none() {
                let ended = waitpid(Some(self.pid), WaitOptions::NOHANG)?;
                self.status = ended.map(|(_, status)| ExitStatus::from_raw(status.as_raw()));
            }
            if let Some(status) = self.status {
                return Ok(status);
            }
            // Where the system cannot tell of the end, the process is polled.
            if system::until_ended(self.pid).await.is_err() {
                tokio::time::sleep(Duration::from_millis(10)).await;
            }
        }
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        if self.has_group_ended {
            return;
        }
        kill_process_group(self.pid, Signal::KILL).ok();
        if self.status.is_none() {
            // A process that is stuck in the kernel may take long to die, so it is reaped elsewhere.
            let pid = self.pid;
            std::thread::Builder::new()
                .spawn(move || waitpid(Some(pid), WaitOptions::empty()))
                .ok();
        }
    }
}
