//! One call of dbt for a batch. Its results decide, since it has exited 0 with a failed batch.

use std::path::Path;

use infill_config::Secrets;
use infill_config::dbt::withheld_variables;
use infill_core::catalog::dbt::{DbtModel, Kind};
use infill_core::partition::Window;
use infill_core::status::Outcome;
use infill_core::time;
use infill_core::time::UnixSeconds;
use infill_process::group;
use infill_wire::{Error, Result, words};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::Job;
use super::run::{Built, Run};

/// What [`first_error`] needs of a call.
pub(super) const LOG_OPTIONS: [&str; 4] =
    ["--log-format-file", "json", "--log-level-file", "error"];

#[derive(Deserialize)]
struct RunResults {
    results: Vec<NodeResult>,
}

#[derive(Deserialize)]
struct NodeResult {
    unique_id: String,
    status: String,
    #[serde(default)]
    message: Option<String>,
    #[serde(default)]
    adapter_response: Value,
    #[serde(default)]
    batch_results: Option<Batches>,
}

#[derive(Deserialize)]
struct Batches {
    successful: Vec<[String; 2]>,
}

impl Run<'_> {
    pub async fn dbt(&mut self, model: &DbtModel) -> Built {
        if model.is_outdated {
            let error = "the dbt project has changed, and cannot be read as it is; fix what `infill check` says, then retry";
            return self.all_end(&self.fail(error.to_owned()));
        }
        // The setting may have been added since the plan, and need not change the model's version.
        if let Some(refusal) = self.job.spec.overwrite_refusal() {
            return self.all_end(&self.fail(refusal));
        }
        let scratch = tempfile::tempdir_in(self.lease.scratch_dir())?;
        let process = prepare(self.job, model, scratch.path());
        let ended = self.execute(&model.project.command, process).await?;
        let complaint = first_error(scratch.path(), self.secrets);
        let failure =
            |otherwise: String| Outcome::Failed { error: complaint.clone().unwrap_or(otherwise) };

        let result = match (read_result(scratch.path(), model), ended.outcome) {
            (Ok(result), _) => result,
            (Err(_), outcome) if ended.was_cut_short => return self.all_end(&outcome),
            (Err(_), Outcome::Failed { error }) => return self.all_end(&failure(error)),
            (Err(cause), _) => {
                return self.all_end(&self.fail(format!("dbt exited 0, but {cause}")));
            }
        };
        let failure = match ended.was_cut_short && self.stop.borrow().is_some() {
            true => Outcome::Interrupted,
            false => failure(format!(
                "dbt reported {}: {}",
                result.status,
                brief(result.message.as_deref().unwrap_or_default(), self.secrets)
            )),
        };
        if model.kind == Kind::Microbatch {
            return self.results_of(&built_partitions(self.job, &result), &failure);
        }
        let rows = result.adapter_response.get("rows_affected").filter(|rows| rows.is_u64());
        let lines =
            Vec::from_iter(rows.map(|rows| json!({ "metadata": { "rows_affected": rows } })));
        self.results_of(
            &lines,
            if result.status == "success" {
                &Outcome::Materialized { data_version: None }
            } else {
                &failure
            },
        )
    }
}

fn prepare(job: &Job, model: &DbtModel, scratch: &Path) -> Result<std::process::Command> {
    let values = job.values();
    let var = |(name, template): (&String, &String)| match job
        .render_json(&template.as_str().into(), &values)?
    {
        // dbt renders a variable's value, so it could read the environment or call a macro.
        Value::String(text) if ["{{", "{%", "{#"].iter().any(|opening| text.contains(opening)) => {
            Err(Error::invalid(format!(
                "dbt would run the value of `{name}` as a template; choose one without braces"
            )))
        }
        value => Ok((name.clone(), value)),
    };
    let vars = model.vars.iter().map(var).collect::<Result<Map<_, _>>>()?;
    let mut words = infill_config::dbt::call(
        &model.project,
        if model.kind == Kind::Seed { "seed" } else { "run" },
        vars,
        scratch,
    );
    words.extend(LOG_OPTIONS.into_iter().chain(["--select"]).map(str::to_owned));
    words.extend(model.selectors.iter().cloned());
    if model.kind == Kind::Microbatch {
        // dbt takes these as UTC, and refuses a `Z`.
        let Window { start, end } = job.space.span_window(&job.span);
        let [start, end] =
            [start, end].map(|instant| time::utc(instant).trim_end_matches('Z').to_owned());
        words.extend(["--event-time-start".to_owned(), start, "--event-time-end".to_owned(), end]);
    }
    // On a model with partitions it would drop all but this run's.
    let is_refreshed =
        job.full_refresh && (model.kind == Kind::Seed || job.spec.needs_full_refresh().is_some());
    words.extend(is_refreshed.then(|| "--full-refresh".to_owned()));
    let mut process = group::command(&words, &model.project.dir);
    process.envs(job.environment(&values)?);
    for name in withheld_variables() {
        process.env_remove(name);
    }
    Ok(process)
}

fn read_result(scratch: &Path, model: &DbtModel) -> Result<NodeResult, String> {
    let bytes = std::fs::read(scratch.join("run_results.json"))
        .map_err(|_| "wrote no run_results.json".to_owned())?;
    let all: RunResults = serde_json::from_slice(&bytes)
        .map_err(|error| format!("its run_results.json is in an unknown shape ({error})"))?;
    all.results
        .into_iter()
        .find(|it| it.unique_id == model.unique_id)
        .ok_or_else(|| format!("did not run {}", model.unique_id))
}

/// A line for each partition that successful batches cover whole.
fn built_partitions(job: &Job, result: &NodeResult) -> Vec<Value> {
    let instant = |text: &String| {
        text.parse::<jiff::Timestamp>()
            .or_else(|_| format!("{text}Z").parse())
            .ok()
            .map(UnixSeconds::from)
    };
    let batches = result.batch_results.iter().flat_map(|it| &it.successful);
    let built: rangemap::RangeSet<UnixSeconds> = batches
        .filter_map(|[start, end]| Some(instant(start)?..instant(end)?))
        .filter(|it| !it.is_empty())
        .collect();
    let is_built = |window: Window| built.gaps(&(window.start..window.end)).next().is_none();
    let partitions = job.span.partitions().filter(|it| is_built(job.space.window(*it)));
    partitions
        .map(|it| json!({ "partition": job.space.key(it), "status": "materialized" }))
        .collect()
}

/// The results say only that a batch failed, and the output ends in a tally. The cause is in dbt's log.
pub(super) fn first_error(scratch: &Path, secrets: &Secrets) -> Option<String> {
    let text = std::fs::read_to_string(scratch.join("dbt.log")).ok()?;
    let events = text.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
    let mut errors = events.filter(|event| {
        !event["info"]["name"]
            .as_str()
            .is_some_and(|name| name.starts_with("Log") || name == "EndOfRunSummary")
    });
    errors.find_map(|event| {
        event["info"]["msg"]
            .as_str()
            .map(|message| brief(message, secrets))
            .filter(|it| !it.is_empty())
    })
}

fn brief(message: &str, secrets: &Secrets) -> String {
    let text = infill_core::text::plain(&secrets.hide(message));
    words::shorten(&text.split_whitespace().collect::<Vec<_>>().join(" "), 500)
}
