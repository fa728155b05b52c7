//! The command line of a call of dbt for one model or several, and the running of it.

use std::collections::BTreeSet;
use std::io;

use infill_config::dbt::{env_vars_to_remove, prepare_command_line};
use infill_core::catalog::dbt::{DbtModel, ModelKind};
use infill_core::partition::Window;
use infill_core::time;
use infill_process::Program;
use infill_process::group::StopRequest;
use infill_wire::{Error, Result};
use serde::Serialize;
use serde_json::{Map, Value};
use tempfile::TempDir;

use super::errors::{LOG_OPTIONS, first_logged_error};
use super::results::RunResults;
use crate::Job;
use crate::command::{ProcessEnd, run_process};
use crate::context::RunContext;

/// Selects the data tests that can run once the selected models are built.
const TEST_OPTIONS: [&str; 4] =
    ["--indirect-selection", "buildable", "--exclude", "test_type:unit"];

/// One run, with the model that it builds.
#[derive(Clone, Copy)]
pub struct ModelRun<'a> {
    pub context: &'a RunContext<'a>,
    pub model: &'a DbtModel,
}

/// What a call of dbt left behind.
pub struct EndedCall {
    /// The folder that holds its files, which lasts as long as this does.
    pub scratch: TempDir,
    pub process: ProcessEnd,
    /// The error is worded to follow "dbt exited 0, but".
    pub results: Result<RunResults, String>,
    /// The first cause of a failure that dbt logged.
    pub logged_error: Option<String>,
}

impl EndedCall {
    /// dbt creates a missing schema before it builds anything. When two calls do so at once, PostgreSQL fails one of them
    /// on this index, in spite of `if not exists`.
    fn lost_the_race_for_a_schema(&self) -> bool {
        let is_that_error = |error: &String| error.contains("pg_namespace_nspname_index");
        self.results.is_err() && self.logged_error.as_ref().is_some_and(is_that_error)
    }
}

/// Builds the models, with the views that go with them, and runs their tests.
pub async fn build_models(runs: &[ModelRun<'_>], threads: Option<u32>) -> io::Result<EndedCall> {
    let has_tests = runs.iter().any(|run| !run.model.tests.is_empty());
    let (verb, options) = if has_tests {
        ("build", &TEST_OPTIONS[..])
    } else if runs.iter().any(|run| run.model.calls_functions) {
        ("build", &["--indirect-selection", "empty"][..])
    } else {
        (if runs[0].model.kind == ModelKind::Seed { "seed" } else { "run" }, &[][..])
    };
    let mut words: Vec<String> = options.iter().map(|word| (*word).to_owned()).collect();
    words.extend(threads.into_iter().flat_map(|count| ["--threads".to_owned(), count.to_string()]));
    let restored = runs.iter().flat_map(|run| &run.context.job.views_to_restore);
    // A view that is not made in the stage would lead back to the live tables.
    let in_stage = runs
        .iter()
        .filter(|run| run.context.job.stage.is_some())
        .flat_map(|run| run.model.views_read.values());
    words.extend(select(runs, restored.map(|view| &view.selector).chain(in_stage)));
    if let Some(run) = runs.iter().find(|run| run.model.kind == ModelKind::Microbatch) {
        // dbt takes these times as UTC, and refuses one that ends in `Z`.
        let Window { start, end } = run.context.job.space.span_window(&run.context.job.span);
        let [start, end] =
            [start, end].map(|instant| time::format_utc(instant).trim_end_matches('Z').to_owned());
        words.extend(["--event-time-start".to_owned(), start, "--event-time-end".to_owned(), end]);
    }
    if matches!(runs, [only] if only.is_full_refresh()) {
        words.push("--full-refresh".to_owned());
    }
    let ended = runs[0].call_dbt(verb, words.clone(), Vec::new()).await?;
    if ended.lost_the_race_for_a_schema() {
        runs[0]
            .context
            .log
            .note("another call has just created the schema, so dbt is called again");
        return runs[0].call_dbt(verb, words, Vec::new()).await;
    }
    Ok(ended)
}

/// Runs the tests of models that have been built.
pub async fn test_models(runs: &[ModelRun<'_>]) -> io::Result<EndedCall> {
    let options = TEST_OPTIONS.into_iter().map(str::to_owned);
    runs[0].call_dbt("test", options.chain(select(runs, [])).collect(), Vec::new()).await
}

fn select<'a>(runs: &[ModelRun<'a>], others: impl IntoIterator<Item = &'a String>) -> Vec<String> {
    let selectors: BTreeSet<&String> =
        runs.iter().flat_map(|run| &run.model.selectors).chain(others).collect();
    std::iter::once("--select".to_owned()).chain(selectors.into_iter().cloned()).collect()
}

impl ModelRun<'_> {
    /// A model with partitions never gets one, which would drop all of them but this run's.
    fn is_full_refresh(&self) -> bool {
        let (job, model) = (self.context.job, self.model);
        let takes_one = model.kind == ModelKind::Seed || job.spec.needs_full_refresh().is_some();
        (job.full_refresh && takes_one) || (model.is_only_refreshed && job.has_new_code)
    }

    /// Runs `dbt VERB` with this run's variables and environment, and its output going to this run's
    /// log. An error means that nothing ran.
    pub async fn call_dbt(
        &self,
        verb: &str,
        arguments: Vec<String>,
        more_variables: Vec<(String, String)>,
    ) -> io::Result<EndedCall> {
        let (context, project) = (self.context, &self.model.project);
        let scratch = tempfile::tempdir_in(context.supervisor.scratch_dir())?;
        let prepare = || {
            let variables = context.job.variables_without_files();
            let vars = dbt_vars(context.job, self.model, &variables)?;
            let staged = context.job.stage.as_ref().map(|stage| {
                super::stage::staged_call(project, stage, scratch.path(), context.secrets)
            });
            let (staged, deferring) = staged.transpose().map_err(Error::invalid)?.unzip();
            let mut words = prepare_command_line(
                staged.as_ref().unwrap_or(project),
                verb,
                vars,
                scratch.path(),
            );
            words.extend(
                LOG_OPTIONS
                    .into_iter()
                    .map(str::to_owned)
                    .chain(deferring.into_iter().flatten())
                    .chain(arguments),
            );
            let mut process = Program::new(&words, &project.dir);
            process.set_variables(context.job.environment(&variables)?);
            process.set_variables(more_variables);
            process.remove_variables(env_vars_to_remove());
            // On SIGTERM dbt just dies, and its queries run on in the warehouse.
            process.stop_request = StopRequest::Interrupt;
            Ok(process)
        };
        let process = run_process(context, &project.command, prepare()).await?;
        let results = RunResults::read(scratch.path());
        let logged_error = first_logged_error(scratch.path(), context.secrets);
        Ok(EndedCall { scratch, process, results, logged_error })
    }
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
