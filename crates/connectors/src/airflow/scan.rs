//! Lists the runs of an asset's DAG, with the partition that each is for and how it ended.

use std::collections::{BTreeMap, HashMap};

use infill_config::Secrets;
use infill_core::catalog::{Airflow, Asset, Picks};
use infill_core::partition::{Partition, Span, Window};
use infill_core::schedule::OutsideRun;
use infill_core::status::{ClockTimes, Content, PartitionOutcome};
use infill_core::text::escape_for_url;
use infill_core::time::{self, UnixMillis, UnixSeconds, parse_instant};
use infill_wire::words;
use serde_json::Value;

use super::api::{Api, dag_run_path};
use super::success::Evidence;
use crate::FoundPartitions;
use crate::context::SUCCESS;
use crate::remote::web::Purpose;

/// Airflow may commit a change some time after the instant that it gives it, so a scan looks back this far.
const OVERLAP_MILLIS: i64 = 600_000;
/// With more runs than this, one listing of all the DAG's tasks takes fewer requests than one for each run.
const MOST_RUNS_ASKED_SINGLY: usize = 50;

/// One execution of a DAG run. Clearing a DAG run starts another.
#[derive(Clone, Debug)]
pub struct ListedDagRun {
    pub dag: String,
    pub id: String,
    pub link: String,
    pub partition: Partition,
    /// While it runs, its end is its beginning.
    pub times: ClockTimes,
    pub is_running: bool,
    /// Absent while it runs, and if it did no work.
    pub outcome: Option<PartitionOutcome>,
}

/// Finds the runs that are going on or have changed `since` an instant, or else all of them.
pub async fn scan_dag_runs(
    asset: &Asset,
    airflow: &Airflow,
    since: Option<UnixMillis>,
    now: UnixSeconds,
    secrets: &Secrets,
) -> Result<FoundPartitions, String> {
    let mut api = Api::for_scan(airflow, secrets);
    if api.get("", Purpose::SingleTry).await?.is_none() {
        return Err(format!(
            "there is no DAG `{}` at {}; check `dag` and `url`",
            airflow.dag,
            api.link("")
        ));
    }
    let queries = match since
        .map(|since| escape_for_url(&time::format_utc((since - OVERLAP_MILLIS).seconds())))
    {
        Some(since) => {
            vec!["/dagRuns?state=running".to_owned(), format!("/dagRuns?updated_at_gte={since}")]
        }
        None => vec!["/dagRuns?".to_owned()],
    };
    let mut dag_runs = BTreeMap::new();
    for query in queries {
        let listed = api.list(&query, "dag_runs", Purpose::SingleTry).await?;
        dag_runs.extend(listed.into_iter().map(|dag_run| (dag_run_id(&dag_run), dag_run)));
    }
    dag_runs.retain(|_, dag_run| dag_run["state"] != "queued");
    let tasks = list_tasks(&mut api, &dag_runs).await?;

    let (mut found, clock) = (FoundPartitions::default(), OutsideRun::number_for(&api.link("")));
    for (id, dag_run) in dag_runs {
        let instant = |field: &str| dag_run[field].as_str().and_then(parse_instant);
        let Some(began_at) = instant("start_date").or(instant("end_date")) else { continue };
        let Some(partition) = partition_of(asset, airflow, &dag_run, now) else {
            found.unmatched_rows += 1;
            continue;
        };
        let ended_at = instant("end_date").filter(|_| dag_run["state"] != "running");
        found.dag_runs.push(ListedDagRun {
            dag: airflow.dag.clone(),
            link: api.dag_run_link(&id),
            partition,
            times: ClockTimes { clock, began_at, ended_at: ended_at.unwrap_or(began_at) },
            is_running: dag_run["state"] == "running",
            outcome: outcome_of(&dag_run, tasks.get(&id).map_or(&[], Vec::as_slice), airflow),
            id,
        });
    }
    found.dag_runs.sort_by_key(|dag_run| dag_run.times.began_at);
    Ok(found)
}

fn dag_run_id(run_or_task: &Value) -> String {
    run_or_task["dag_run_id"].as_str().unwrap_or_default().to_owned()
}

/// The task instances of the DAG runs that have ended, by the id of their run.
async fn list_tasks(
    api: &mut Api<'_>,
    dag_runs: &BTreeMap<String, Value>,
) -> Result<HashMap<String, Vec<Value>>, String> {
    let ended = dag_runs.iter().filter(|(_, dag_run)| super::has_ended(dag_run));
    let mut paths: Vec<String> = ended.map(|(id, _)| dag_run_path(id)).collect();
    if paths.len() > MOST_RUNS_ASKED_SINGLY {
        paths = vec!["/dagRuns/~".to_owned()];
    }
    let mut tasks: HashMap<String, Vec<Value>> = HashMap::new();
    for path in paths {
        for task in api
            .list(&format!("{path}/taskInstances?"), "task_instances", Purpose::SingleTry)
            .await?
        {
            tasks.entry(dag_run_id(&task)).or_default().push(task);
        }
    }
    Ok(tasks)
}

/// The logical date gives the window, and `key` in the conf gives the key, just as when infill triggers a run.
fn partition_of(
    asset: &Asset,
    airflow: &Airflow,
    dag_run: &Value,
    now: UnixSeconds,
) -> Option<Partition> {
    let space = &asset.space;
    let lane =
        if space.keys.is_some() { space.lane_of(dag_run["conf"]["key"].as_str()?)? } else { 0 };
    let mut steps = 0..1;
    if let Some(time) = &space.time {
        let date = parse_instant(dag_run["logical_date"].as_str()?)?.seconds();
        let picks = if airflow.is_dated_by_end { Picks::Previous } else { Picks::Start };
        steps = picks.steps(time, Window { start: date, end: date }).whole;
    }
    Some(space.span_in(lane, &space.writable(&steps, now)))
        .filter(|span| !span.is_empty())
        .as_ref()
        .map(Span::first)
}

fn outcome_of(dag_run: &Value, tasks: &[Value], airflow: &Airflow) -> Option<PartitionOutcome> {
    let failure = || {
        let failed = tasks
            .iter()
            .filter(|task| task["state"] == "failed")
            .filter_map(|task| task["task_id"].as_str());
        let failed: Vec<String> = failed.map(|task| format!("`{task}`")).collect();
        let place = if failed.is_empty() {
            String::new()
        } else {
            format!(" in {}", words::shorten(&words::list(&failed), 300))
        };
        PartitionOutcome::Failed { error: format!("the DAG run failed{place}") }
    };
    match (dag_run["state"].as_str()?, Evidence::of(tasks, airflow)) {
        ("failed", _) | ("success", Evidence::SomeTaskFailed) => Some(failure()),
        ("success", Evidence::WorkWasDone) => Some(SUCCESS),
        ("success", Evidence::WorkWasSkipped) if airflow.skipped_is_empty => {
            Some(PartitionOutcome::Materialized { data_version: None, content: Content::Empty })
        }
        _ => None,
    }
}
