//! The part of a worker's lease that a connector may use: a scratch folder, and supervised processes.

use std::io;
use std::path::Path;
use std::time::Duration;

use infill_process::group::{self, GroupExit};
use infill_process::{Lease, Program};

use crate::LogBuffer;
use crate::stop::StopSignal;

/// Starts processes that cannot outlive the worker, because its reaper ends them if it dies.
pub struct Supervisor<'a> {
    lease: &'a Lease,
}

impl<'a> Supervisor<'a> {
    pub fn new(lease: &'a Lease) -> Self {
        Self { lease }
    }

    /// A folder for temporary files, which all the worker's runs share. It is removed with the lease.
    pub fn scratch_dir(&self) -> &Path {
        self.lease.scratch_dir()
    }

    /// Runs `process`, with its output going to `log`, until it and all that it started have ended.
    ///
    /// When a stop is due they get SIGTERM, and SIGKILL after `grace`. An error means that the machine
    /// could not start the process.
    pub async fn run(
        &self,
        process: Program,
        grace: Duration,
        stop: &StopSignal<'_>,
        log: &LogBuffer,
    ) -> io::Result<GroupExit> {
        let print = |bytes: &[u8]| log.push(bytes);
        let exit = group::run(process, self.lease, grace, stop.deadline(), stop.requested(), print)
            .await?;
        log.flush();
        Ok(exit)
    }
}
