//! Turns the JSON lines that a command appends to `$INFILL_OUTPUT` into a result for each partition.
//!
//! Connectors that have no such file report through the same lines, so that one set of rules decides
//! every outcome.

mod as_written;
mod line;
mod reader;
#[cfg(test)]
mod tests;
mod tracked;

use infill_config::Secrets;
use infill_core::partition::{PartitionSpace, Span};
use infill_core::schedule::PartitionReport;
use infill_core::status::{Content, PartitionOutcome};

pub use self::as_written::json_as_written;
use self::line::{ParsedOutput, ReportedStatus};
pub use self::reader::OutputReader;
pub use self::tracked::TrackedOutput;
use crate::connector::BuildResult;

/// All that a run reported.
pub struct RunOutput {
    /// What the lines that name no partition add up to.
    whole_run: ParsedOutput,
    /// What the lines about each partition add up to, in order of time.
    partitions: Vec<ParsedOutput>,
    problem: Option<String>,
}

impl RunOutput {
    /// Parses the output of a run of `span`, as `OutputReader::parse` describes.
    pub fn parse(
        bytes: &[u8],
        space: &PartitionSpace,
        span: &Span,
        was_cut_short: bool,
        secrets: &Secrets,
    ) -> Self {
        OutputReader { space, span, secrets }.parse(bytes, was_cut_short)
    }

    /// The output of a run of `span` that reported nothing.
    fn empty(span: &Span) -> Self {
        let partitions = vec![ParsedOutput::default(); span.len() as usize];
        Self { whole_run: ParsedOutput::default(), partitions, problem: None }
    }

    /// Fails every partition with `problem`, whatever its own lines say.
    pub(crate) fn with_problem(self, problem: String) -> Self {
        Self { problem: Some(problem), ..self }
    }

    /// Why the output as a whole fails the run, as when a line cannot be understood.
    pub fn problem(&self) -> Option<&str> {
        self.problem.as_deref()
    }

    /// The reports for the partitions and the run's cost, as `into_result` gives them.
    pub fn results(self, exit: &PartitionOutcome) -> (Vec<PartitionReport>, Option<f64>) {
        let BuildResult { partitions, cost } = self.into_result(exit);
        (partitions, cost)
    }

    /// Decides each partition's outcome. `exit` is what the run's exit alone would mean.
    pub(crate) fn into_result(self, exit: &PartitionOutcome) -> BuildResult {
        let Self { whole_run, partitions, problem } = self;
        let partition_costs = partitions.iter().filter_map(|partition| partition.cost);
        let cost = whole_run.cost.or(partition_costs.reduce(|sum, cost| sum + cost));
        let report = |partition: ParsedOutput| {
            let outcome = match &problem {
                Some(problem) => PartitionOutcome::Failed { error: problem.clone() },
                None => outcome_of(&partition, &whole_run, exit),
            };
            let metadata = whole_run.metadata.clone().into_iter().chain(partition.metadata);
            PartitionReport {
                comparison: None,
                outcome,
                may_retry: partition.retry.or(whole_run.retry).unwrap_or(true),
                cost: partition.cost,
                metadata: metadata.collect(),
                files: None,
            }
        };
        BuildResult { partitions: partitions.into_iter().map(report).collect(), cost }
    }
}

/// A partition's own status holds whatever the exit was. Without one, the partition fails if the exit
/// or the whole run's status says so, and otherwise it follows the exit.
fn outcome_of(
    partition: &ParsedOutput,
    whole_run: &ParsedOutput,
    exit: &PartitionOutcome,
) -> PartitionOutcome {
    let failed = |fallback: &str| {
        let error = partition.error.as_deref().or(whole_run.error.as_deref());
        PartitionOutcome::Failed { error: error.unwrap_or(fallback).to_owned() }
    };
    let materialized = || {
        let version = partition.data_version.as_ref().or(whole_run.data_version.as_ref());
        let is_empty = partition.status.or(whole_run.status) == Some(ReportedStatus::Empty);
        let content = if is_empty { Content::Empty } else { Content::Data };
        PartitionOutcome::Materialized { data_version: version.cloned(), content }
    };
    match (partition.status, exit) {
        (Some(ReportedStatus::Materialized | ReportedStatus::Empty), _) => materialized(),
        (Some(ReportedStatus::Failed), _) => failed("the command reported it as failed"),
        (None, PartitionOutcome::Failed { error }) => failed(error),
        (None, _) if whole_run.status == Some(ReportedStatus::Failed) => {
            failed("the command reported a failure")
        }
        (None, PartitionOutcome::Interrupted) => PartitionOutcome::Interrupted,
        (None, PartitionOutcome::Materialized { .. }) => materialized(),
    }
}

/// The sum of two costs, which is `None` only if neither was reported.
pub fn add_costs(earlier: Option<f64>, later: Option<f64>) -> Option<f64> {
    later.map(|later| later + earlier.unwrap_or(0.0)).or(earlier)
}
