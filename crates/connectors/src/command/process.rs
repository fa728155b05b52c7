//! Runs one process for a run, and says what its exit means. Commands, Pipes and dbt all use this.

use std::io;

use infill_core::catalog::Command;
use infill_core::status::PartitionOutcome;
use infill_process::Program;
use infill_process::group::{self, GroupExit};
use infill_wire::Result;

use crate::context::{RunContext, SUCCESS};
use crate::stop::StopCause;

/// How a run's process ended.
pub struct ProcessEnd {
    /// What the exit alone would mean, before anything that the process reported is read.
    pub outcome: PartitionOutcome,
    /// It did not exit by itself with a code, so a file that it was writing may be incomplete.
    pub was_cut_short: bool,
}

/// Runs `process`, which was prepared from `command`. If preparing it failed, as when a template has
/// no value, the outcome is that failure. An error means that nothing ran.
pub async fn run_process(
    context: &RunContext<'_>,
    command: &Command,
    process: Result<Program>,
) -> io::Result<ProcessEnd> {
    let RunContext { job, log, stop, supervisor, .. } = context;
    if stop.is_requested() {
        return Err(io::Error::other("it was stopped before it started"));
    }
    let log_start = log.end_position();
    let exit = match process {
        Ok(_) if stop.is_past_deadline() => GroupExit::TimedOut,
        Ok(process) => supervisor.run(process, job.spec.grace, stop, log).await?,
        Err(error) => GroupExit::Unstartable(io::Error::other(error.message)),
    };
    let was_cut_short = !matches!(exit, GroupExit::Ended(status) if status.code().is_some());
    let outcome = match exit {
        GroupExit::Ended(status) if status.success() => SUCCESS,
        GroupExit::Ended(status) => {
            context.exit_failure(&group::describe_exit_status(status), log_start)
        }
        GroupExit::TimedOut => context.log_stop(StopCause::TimedOut),
        GroupExit::Stopped => PartitionOutcome::Interrupted,
        GroupExit::Unstartable(error) => {
            let program = &command.words[0];
            context.log_failure(format!("{}: cannot start `{program}`: {error}", command.place))
        }
        GroupExit::Unknown(error) => {
            context.log_failure(format!("its exit status cannot be read: {error}"))
        }
    };
    Ok(ProcessEnd { outcome, was_cut_short })
}
