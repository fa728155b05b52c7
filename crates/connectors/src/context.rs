//! All that a connector is given, with the usual ways to turn what happened into a result.

use std::fmt::Display;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use infill_config::Secrets;
use infill_core::partition::Span;
use infill_core::status::PartitionOutcome;
use infill_wire::words;

use crate::connector::BuildResult;
use crate::output::{OutputReader, RunOutput};
use crate::stop::{StopCause, StopSignal};
use crate::supervisor::Supervisor;
use crate::{Job, LogBuffer};

/// The outcome of a build that succeeded and reported no version for its data.
pub const SUCCESS: PartitionOutcome = PartitionOutcome::with_data(None);

/// What a connector may use while it builds one run.
pub struct RunContext<'a> {
    pub job: &'a Job,
    pub log: &'a LogBuffer,
    pub stop: StopSignal<'a>,
    /// The log and the run's report are masked for the connector. It must itself mask any text that
    /// it shortens, because a secret that has been cut in two is no longer recognised.
    pub secrets: &'a Secrets,
    pub supervisor: Supervisor<'a>,
    /// A request to start remote work has gone out, and no answer says what came of it.
    pub has_unanswered_start: AtomicBool,
    /// Set by [`RunContext::log_work_may_go_on`].
    pub may_still_be_running: AtomicBool,
    /// Set by [`RunContext::note_views_are_restored`].
    pub has_restored_views: AtomicBool,
}

impl RunContext<'_> {
    /// Warns that remote work is not known to have ended. The run is then not retried by itself,
    /// since a second copy could run beside the first.
    pub fn log_work_may_go_on(&self, cause: &str) {
        self.log.note(&format!("the work may still be going on: {cause}"));
        self.may_still_be_running.store(true, Ordering::Relaxed);
    }

    /// Notes that each of the job's `views_to_restore` is there again.
    pub fn note_views_are_restored(&self) {
        self.has_restored_views.store(true, Ordering::Relaxed);
    }

    /// Makes a failure and writes it to the log, where the work's own output would not explain it.
    pub fn log_failure(&self, error: String) -> PartitionOutcome {
        self.log.note(&error);
        PartitionOutcome::Failed { error }
    }

    /// The outcome of work that infill stopped. Unless it was asked to, the log says why it did.
    pub fn log_stop(&self, cause: StopCause) -> PartitionOutcome {
        match cause {
            StopCause::Interrupted => PartitionOutcome::Interrupted,
            StopCause::Failed(error) => self.log_failure(error),
            StopCause::TimedOut => {
                let seconds = self.job.spec.timeout.as_ref().map_or(0.0, Duration::as_secs_f64);
                self.log_failure(format!("timed out after {}", words::duration(seconds)))
            }
        }
    }

    /// The failure of a process that ended as `exit` describes, such as "exit code 1". It quotes the
    /// last line that was printed after `log_position`, which usually names the cause.
    pub fn exit_failure(&self, exit: &str, log_position: u64) -> PartitionOutcome {
        PartitionOutcome::Failed { error: self.log.with_last_line(exit, log_position) }
    }

    /// Fails every partition with `error`, and writes it to the log.
    pub fn fail_all(&self, error: String) -> BuildResult {
        self.result_for_all(&self.log_failure(error))
    }

    /// Gives every partition the same outcome.
    pub fn result_for_all(&self, outcome: &PartitionOutcome) -> BuildResult {
        self.result_from_lines(&[""; 0], outcome)
    }

    /// Reads each of `lines` as if it were a line of `$INFILL_OUTPUT`. A partition to which they give
    /// no status gets the `overall` outcome.
    pub fn result_from_lines(
        &self,
        lines: &[impl Display],
        overall: &PartitionOutcome,
    ) -> BuildResult {
        let text: String = lines.iter().map(|line| format!("{line}\n")).collect();
        let output = self.output_reader(&self.job.span).parse_within_limit(text.as_bytes(), false);
        self.result_from_output(output, overall)
    }

    /// Combines `output` with the `overall` outcome, and logs any problem with the output itself.
    pub fn result_from_output(&self, output: RunOutput, overall: &PartitionOutcome) -> BuildResult {
        if let Some(problem) = output.problem() {
            self.log.note(problem);
        }
        output.into_result(overall)
    }

    /// A reader of output about `span`, which is the run's partitions or, for a `check`, one of them.
    pub fn output_reader<'a>(&'a self, span: &'a Span) -> OutputReader<'a> {
        OutputReader { space: &self.job.space, span, secrets: self.secrets }
    }
}
