//! Builds dbt's models and seeds, with one call of dbt for a run or for several that share it.
//!
//! dbt's `run_results.json` decides the outcome, because dbt can exit 0 although a batch failed. What
//! it reports as built then has to pass the model's tests, and to have all the columns of its query.

mod call;
mod columns;
mod data_tests;
mod diagnose;
mod errors;
mod inline;
mod outside_call;
mod results;
mod scan;
pub mod stage;

use std::io;

use infill_core::catalog::dbt::{DbtModel, ModelKind};
use infill_core::status::PartitionOutcome;

use self::call::EndedCall;
pub use self::call::ModelRun;
pub use self::diagnose::diagnose_project;
use self::errors::{first_error_about, one_line};
pub use self::outside_call::{CallResults, OutsideCall};
use self::results::NodeResult;
pub use self::scan::{MAX_HASHED_ROWS, MAX_TABLES_PER_SCAN, ScannedTable, scan_tables};
use crate::connector::{BuildResult, Connector};
use crate::context::{RunContext, SUCCESS};

/// What a call of dbt did for one of its models.
pub struct ModelResult {
    pub build: BuildResult,
    /// dbt passed it over in a shared call. It goes back in the queue, to be blocked or run alone.
    pub is_held_back: bool,
    /// How long dbt spent on it.
    pub seconds: f64,
}

impl Connector for DbtModel {
    async fn build(&self, context: &RunContext<'_>) -> io::Result<BuildResult> {
        let run = ModelRun { context, model: self };
        if let Some(refusal) = run.refusal() {
            return Ok(context.fail_all(refusal));
        }
        Ok(build_together(&[run], None).await?.remove(0).build)
    }
}

/// Returns a result for each of `runs`, which must not be empty. dbt's output goes to the log of the
/// first. An error means that nothing ran.
pub async fn build_together(
    runs: &[ModelRun<'_>],
    threads: Option<u32>,
) -> io::Result<Vec<ModelResult>> {
    let call = call::build_models(runs, threads).await?;
    let is_shared = runs.len() > 1;
    let mut results: Vec<ModelResult> =
        runs.iter().map(|run| run.read_result(&call, is_shared)).collect();
    let context = runs[0].context;
    if let Some(error) = context.job.stage.as_ref().and_then(|stage| {
        stage::find_live_read(context.job, stage, call.scratch.path(), context.secrets)
    }) {
        results[0].overrule(&context.log_failure(error));
    }
    data_tests::apply_tests(runs, &call, &mut results).await;
    columns::check_columns(runs, call.scratch.path(), &mut results).await;
    Ok(results)
}

impl ModelRun<'_> {
    /// Why dbt must not be called for it, if there is a reason.
    pub fn refusal(&self) -> Option<String> {
        let outdated = "the dbt project has changed, and cannot be read as it is; fix what `infill check` says, then retry";
        // The plan checked for overwriting too, but a setting that makes runs overwrite each other may
        // have been added since, and need not change the model's version.
        (self.model.is_outdated.then(|| outdated.to_owned()))
            .or_else(|| self.context.job.spec.overwrite_refusal())
    }

    /// Works out each partition's outcome from the files that dbt left.
    fn read_result(&self, call: &EndedCall, is_shared: bool) -> ModelResult {
        let Self { context, model } = self;
        let result_of = |id: &str| call.results.as_ref().ok()?.of(id);
        let is_restored = |id: &str| result_of(id).is_some_and(NodeResult::has_succeeded);
        if context.job.views_to_restore.iter().all(|view| is_restored(&view.unique_id)) {
            context.note_views_are_restored();
        }
        let result = result_of(&model.unique_id);
        // Where a shared call as a whole went wrong, nobody knows which model is at fault. Each is then
        // run again alone, which gives it a result of its own.
        let is_unclear = is_shared && (result.is_none() || call.process.was_cut_short);
        let outcome_if_unbuilt = match result {
            _ if is_unclear => PartitionOutcome::Interrupted,
            _ if call.process.was_cut_short => call.process.outcome.clone(),
            None => outcome_of_failed_call(call, &format!("did not run {}", model.unique_id)),
            Some(result) => self.failure(call, result),
        };
        let build = match result {
            Some(result) if model.kind == ModelKind::Microbatch => context
                .result_from_lines(&result.built_partition_lines(context.job), &outcome_if_unbuilt),
            Some(result) if result.has_succeeded() => {
                context.result_from_lines(result.row_count_line().as_slice(), &SUCCESS)
            }
            _ => context.result_for_all(&outcome_if_unbuilt),
        };
        let is_held_back = is_shared && !is_unclear && result.is_some_and(NodeResult::was_skipped);
        ModelResult {
            build,
            is_held_back,
            seconds: result.map_or(0.0, |result| result.execution_time),
        }
    }

    /// The outcome of the partitions that `result` does not show to be built.
    fn failure(&self, call: &EndedCall, result: &NodeResult) -> PartitionOutcome {
        let secrets = self.context.secrets;
        let error = if result.has_succeeded() && !result.has_batches() {
            format!(
                "dbt ran {} without batches, and so not for the window that was asked for; use an \
                 adapter with microbatch, and set require_batched_execution_for_custom_microbatch_strategy \
                 if the project has its own",
                self.context.job.spec.name
            )
        } else {
            // A model that was skipped has no error of its own, but a view or a test before it has.
            let own = first_error_about(call.scratch.path(), &result.unique_id, secrets);
            own.filter(|_| !result.was_skipped()).or(call.logged_error.clone()).unwrap_or_else(
                || {
                    let message = one_line(result.message.as_deref().unwrap_or_default(), secrets);
                    format!("dbt reported {}: {message}", result.status)
                },
            )
        };
        PartitionOutcome::Failed { error }
    }
}

/// The outcome of a call that did not give what was wanted of it. `lack` says what, in words that
/// follow "dbt exited 0, but".
fn outcome_of_failed_call(call: &EndedCall, lack: &str) -> PartitionOutcome {
    let error = match &call.process.outcome {
        outcome if call.process.was_cut_short => return outcome.clone(),
        PartitionOutcome::Failed { error } => call.logged_error.as_ref().unwrap_or(error).clone(),
        _ => format!(
            "dbt exited 0, but {}",
            call.results.as_ref().err().map_or(lack, String::as_str)
        ),
    };
    PartitionOutcome::Failed { error }
}

impl ModelResult {
    fn has_built_any(&self) -> bool {
        self.build.partitions.iter().any(|report| report.outcome.is_materialized())
    }

    /// Gives `outcome` to the partitions that dbt reported as built.
    fn overrule(&mut self, outcome: &PartitionOutcome) {
        for report in
            self.build.partitions.iter_mut().filter(|report| report.outcome.is_materialized())
        {
            report.outcome = outcome.clone();
        }
    }
}
