//! One OpenLineage event, as far as infill reads it. Any field or facet that is not named here is passed over.

use std::sync::LazyLock;

use infill_core::schedule::OutsideRun;
use infill_core::text::plain;
use infill_core::time::{UnixMillis, parse_instant};
use infill_wire::{Error, Result, spelled_enum, words};
use regex::bytes::Regex;
use serde::de::Error as _;
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use super::{Ending, Output, Story};

const MAX_OUTPUTS: usize = 1000;
const MAX_NAME_BYTES: usize = 1000;
const MAX_MENTIONS: usize = 10;

/// Matches the values of `$INFILL_PARENT_RUN`.
static RUN_NAME: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new("infill-(?:[0-9]{1,18}-[0-9a-f]{10}|track-[0-9A-Za-z]{1,64})")
        .expect("the pattern is a constant")
});

/// An event about a run.
pub struct RunEvent {
    /// What the store knows the run by.
    pub identity: String,
    /// For a task of Airflow, what its DAG run's event knows it by.
    pub alias: Option<String>,
    /// For the end of a DAG run, the aliases of the tasks that were skipped. Each has reported itself as complete.
    pub skipped_tasks: Vec<String>,
    pub job: String,
    /// What this one event says.
    pub story: Story,
}

spelled_enum! {
    EventType { Start = "START", Running = "RUNNING", Complete = "COMPLETE", Abort = "ABORT", Fail = "FAIL", Other = "OTHER" }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Event {
    event_type: Option<String>,
    event_time: Instant,
    run: Option<Run>,
    job: Option<Named>,
    dataset: Option<Named>,
    outputs: Option<Vec<Named>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Run {
    run_id: Name,
    facets: Option<Facets>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Facets {
    nominal_time: Option<NominalTime>,
    parent: Value,
    error_message: Value,
    airflow: Value,
    airflow_dag_run: Value,
    airflow_state: Value,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct NominalTime {
    nominal_start_time: Instant,
    nominal_end_time: Option<Instant>,
}

#[derive(Deserialize)]
struct Named {
    namespace: Name,
    name: Name,
}

struct Name(String);
struct Instant(UnixMillis);

impl<'de> Deserialize<'de> for Name {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let name = String::deserialize(deserializer)?;
        let is_fit = !name.trim().is_empty() && name.len() <= MAX_NAME_BYTES;
        is_fit
            .then(|| Self(plain(name.trim())))
            .ok_or_else(|| D::Error::custom("it must have 1 to 1,000 bytes"))
    }
}

impl<'de> Deserialize<'de> for Instant {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        let refusal = || {
            D::Error::custom(format!(
                "`{}` is not a time such as 2024-03-10T02:00:00Z",
                words::shorten(&text, 60)
            ))
        };
        parse_instant(&text).map(Self).ok_or_else(refusal)
    }
}

impl RunEvent {
    /// Returns `None` for an event that describes a job or a dataset, and no run. An error names the field.
    pub fn parse(json: &[u8]) -> Result<Option<Self>> {
        let event: Event =
            serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_slice(json))
                .map_err(|error| {
                    let cause = words::shorten(&error.inner().to_string(), 300);
                    match error.path().iter().next() {
                        Some(_) => Error::invalid(format!(
                            "`{}`: {cause}",
                            words::shorten(&error.path().to_string(), 100)
                        )),
                        None => Error::invalid(format!(
                            "the body is not an OpenLineage event ({cause})"
                        )),
                    }
                })?;
        let missing = |field: &str| {
            Error::invalid(format!("`{field}` is missing, and a run event must have it"))
        };
        if event.run.is_none()
            && event.event_type.is_none()
            && (event.job.is_some() || event.dataset.is_some())
        {
            return Ok(None);
        }
        let (run, job) =
            (event.run.ok_or_else(|| missing("run"))?, event.job.ok_or_else(|| missing("job"))?);
        let kind =
            event.event_type.map_or(Ok(EventType::Other), |text| words::shorten(&text, 60).parse());
        let kind = kind.map_err(|error| error.at("`eventType`"))?;
        let outputs = event.outputs.unwrap_or_default();
        if outputs.len() > MAX_OUTPUTS {
            return Err(Error::invalid("`outputs`: the limit is 1,000 in one event"));
        }

        let (facets, at) = (run.facets.unwrap_or_default(), event.event_time.0);
        let text =
            |value: &Value| value.as_str().map(|text| words::shorten(&plain(text), MAX_NAME_BYTES));
        let root =
            text(&facets.parent["root"]["run"]["runId"]).or(text(&facets.parent["run"]["runId"]));
        let clock = OutsideRun::number_for(&root.unwrap_or(run.run_id.0.clone()).to_lowercase());
        let dag = text(&facets.airflow["dag"]["dag_id"]);
        let dag_run = dag.as_ref().zip(text(&facets.airflow["dagRun"]["run_id"]));
        let alias_of = |facet: &Value, task: &str| {
            Some(format!(
                "airflow task {}",
                serde_json::json!([
                    text(&facet["dag"]["dag_id"])?,
                    text(&facet["dagRun"]["run_id"])?,
                    task
                ])
            ))
        };
        let alias = text(&facets.airflow["task"]["task_id"])
            .and_then(|task| alias_of(&facets.airflow, &task));
        let task_states = facets.airflow_state["tasksState"].as_object().into_iter().flatten();
        let skipped = task_states.filter(|(_, state)| *state == "skipped").take(MAX_OUTPUTS);
        let skipped_tasks =
            skipped.filter_map(|(task, _)| alias_of(&facets.airflow_dag_run, task)).collect();
        let ending = match kind {
            EventType::Complete => Some(Ending::Completed),
            EventType::Abort => Some(Ending::Aborted),
            EventType::Fail => Some(Ending::Failed),
            _ => None,
        };
        let mentions = RUN_NAME
            .find_iter(json)
            .map(|name| String::from_utf8_lossy(name.as_bytes()).into_owned());
        let story = Story {
            clock,
            family: dag_run
                .map_or(clock, |(dag, dag_run)| OutsideRun::family_of_dag_run(dag, &dag_run)),
            first_at: at,
            last_at: at,
            has_start: kind == EventType::Start,
            ending: ending.map(|ending| (ending, at)),
            nominal_time: facets.nominal_time.map(|nominal| {
                let start = nominal.nominal_start_time.0;
                [start, nominal.nominal_end_time.map_or(start, |end| end.0)]
                    .map(UnixMillis::seconds)
            }),
            outputs: outputs
                .into_iter()
                .map(|output| Output { namespace: output.namespace.0, name: output.name.0 })
                .collect(),
            error: text(&facets.error_message["message"]),
            link: text(&facets.airflow["taskInstance"]["log_url"]),
            dag,
            mentions: mentions.take(MAX_MENTIONS).collect(),
        };
        let identity = format!("openlineage {}", run.run_id.0.to_lowercase());
        Ok(Some(Self {
            identity,
            alias,
            skipped_tasks,
            job: format!("{}/{}", job.namespace.0, job.name.0),
            story,
        }))
    }
}
