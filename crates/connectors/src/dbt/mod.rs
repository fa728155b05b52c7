//! Builds a dbt model or seed, with one call of dbt for the whole run.
//!
//! dbt's `run_results.json` decides the outcome, because dbt can exit 0 although a batch failed.

mod errors;
mod results;
mod scan;

use std::io;
use std::path::Path;

use infill_config::dbt::env_vars_to_remove;
use infill_core::catalog::dbt::{DbtModel, ModelKind};
use infill_core::partition::Window;
use infill_core::status::PartitionOutcome;
use infill_core::time;
use infill_process::Program;
use infill_wire::{Error, Result};
use serde::Serialize;
use serde_json::{Map, Value};

use self::errors::{LOG_OPTIONS, first_logged_error, one_line};
use self::results::NodeResult;
pub use self::scan::{MAX_MODELS_PER_SCAN, ScannedModel, scan_models};
use crate::Job;
use crate::command::{ProcessEnd, run_process};
use crate::connector::{BuildResult, Connector};
use crate::context::{RunContext, SUCCESS};

impl Connector for DbtModel {
    async fn build(&self, context: &RunContext<'_>) -> io::Result<BuildResult> {
        if self.is_outdated {
            let error = "the dbt project has changed, and cannot be read as it is; fix what `infill check` says, then retry";
            return Ok(context.fail_all(error.to_owned()));
        }
        // The plan checked this too, but a setting that makes runs overwrite each other may have been
        // added since, and need not change the model's version.
        if let Some(refusal) = context.job.spec.overwrite_refusal() {
            return Ok(context.fail_all(refusal));
        }
        let scratch = tempfile::tempdir_in(context.supervisor.scratch_dir())?;
        let process = dbt_process(context.job, self, scratch.path());
        let ended = run_process(context, &self.project.command, process).await?;
        Ok(read_build_result(context, self, scratch.path(), ended))
    }
}

/// Works out each partition's outcome from the files that dbt left in `scratch`.
fn read_build_result(
    context: &RunContext<'_>,
    model: &DbtModel,
    scratch: &Path,
    ended: ProcessEnd,
) -> BuildResult {
    let logged_error = first_logged_error(scratch, context.secrets);
    let failure_or =
        |fallback: String| PartitionOutcome::Failed { error: logged_error.unwrap_or(fallback) };
    let result = match (NodeResult::read(scratch, model), ended.outcome) {
        (Ok(result), _) => result,
        (Err(_), outcome) if ended.was_cut_short => return context.result_for_all(&outcome),
        (Err(_), PartitionOutcome::Failed { error }) => {
            return context.result_for_all(&failure_or(error));
        }
        (Err(cause), _) => return context.fail_all(format!("dbt exited 0, but {cause}")),
    };
    let outcome_if_unbuilt = if ended.was_cut_short && context.stop.is_requested() {
        PartitionOutcome::Interrupted
    } else {
        let message = one_line(result.message.as_deref().unwrap_or_default(), context.secrets);
        failure_or(format!("dbt reported {}: {message}", result.status))
    };
    if model.kind == ModelKind::Microbatch {
        let lines = result.built_partition_lines(context.job);
        return context.result_from_lines(&lines, &outcome_if_unbuilt);
    }
    let outcome = if result.status == "success" { SUCCESS } else { outcome_if_unbuilt };
    context.result_from_lines(result.row_count_line().as_slice(), &outcome)
}

/// The call of dbt that builds `model`, and writes its results and log to `scratch`.
fn dbt_process(job: &Job, model: &DbtModel, scratch: &Path) -> Result<Program> {
    let variables = job.variables_without_files();
    let subcommand = if model.kind == ModelKind::Seed { "seed" } else { "run" };
    let vars = dbt_vars(job, model, &variables)?;
    let mut words =
        infill_config::dbt::prepare_command_line(&model.project, subcommand, vars, scratch);
    words.extend(LOG_OPTIONS.into_iter().chain(["--select"]).map(str::to_owned));
    words.extend(model.selectors.iter().cloned());
    if model.kind == ModelKind::Microbatch {
        // dbt takes these times as UTC, and refuses one that ends in `Z`.
        let Window { start, end } = job.space.span_window(&job.span);
        let [start, end] =
            [start, end].map(|instant| time::format_utc(instant).trim_end_matches('Z').to_owned());
        words.extend(["--event-time-start".to_owned(), start, "--event-time-end".to_owned(), end]);
    }
    // A model with partitions never gets this flag, which would drop all of them but this run's.
    if job.full_refresh
        && (model.kind == ModelKind::Seed || job.spec.needs_full_refresh().is_some())
    {
        words.push("--full-refresh".to_owned());
    }
    let mut process = Program::new(&words, &model.project.dir);
    process.set_variables(job.environment(&variables)?);
    process.remove_variables(env_vars_to_remove());
    Ok(process)
}

/// The model's `vars`, with their templates filled in from the run's `variables`.
fn dbt_vars(job: &Job, model: &DbtModel, variables: &impl Serialize) -> Result<Map<String, Value>> {
    let mut vars = Map::new();
    for (name, template) in &model.vars {
        let value = job.render_json(&template.as_str().into(), variables)?;
        // dbt renders a var's value as Jinja, with which it could read the environment or call a macro.
        let is_jinja = |text: &str| ["{{", "{%", "{#"].iter().any(|opening| text.contains(opening));
        if value.as_str().is_some_and(is_jinja) {
            return Err(Error::invalid(format!(
                "dbt would run the value of `{name}` as a template; choose one without braces"
            )));
        }
        vars.insert(name.clone(), value);
    }
    Ok(vars)
}
