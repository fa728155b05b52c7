//! Builds with one run of an Airflow DAG.
//!
//! `start.rs` gets a DAG run going, this file watches and stops it, and `failure.rs` says why it failed.

mod api;
mod failure;
mod start;

use std::io;

use infill_core::catalog::Airflow;
use infill_core::status::PartitionOutcome;
use infill_wire::words;
use reqwest::Method;
use serde_json::{Value, json};

use self::api::{Api, dag_run_path};
use self::failure::explain_failure;
use crate::connector::{BuildResult, Connector};
use crate::context::{RunContext, SUCCESS};
use crate::log::StatusNotes;
use crate::remote::web::{PollTimer, Purpose};
use crate::remote::{self, Progress, Remote};
use crate::stop::StopCause;

impl Connector for Airflow {
    async fn build(&self, context: &RunContext<'_>) -> io::Result<BuildResult> {
        let job = context.job;
        let dag_run = DagRun {
            context,
            airflow: self,
            api: Api::new(context, self),
            notes: StatusNotes::new(context.log),
            poll_timer: PollTimer::new(self.poll_settings),
            id: job.is_adopted.then(|| job.claim.remote_name()),
            is_attached: false,
            failed_starts: 0,
            result_lines: Vec::new(),
        };
        Ok(remote::drive(context, dag_run).await)
    }
}

/// The DAG run that does one run's work, and how far it has got.
struct DagRun<'a> {
    context: &'a RunContext<'a>,
    airflow: &'a Airflow,
    api: Api<'a>,
    notes: StatusNotes<'a>,
    poll_timer: PollTimer,
    /// The DAG run that may be doing the work, and so is the one to stop. It is set before a request
    /// to start is sent, since that request may take effect without being answered.
    id: Option<String>,
    /// The DAG run named by `id` is known to be doing the work.
    is_attached: bool,
    /// How many requests to start the DAG run have come to nothing.
    failed_starts: u32,
    /// The metadata for the partitions, once the DAG run has ended by itself.
    result_lines: Vec<Value>,
}

impl Remote for DagRun<'_> {
    fn has_started(&self) -> bool {
        self.is_attached
    }

    async fn start(&mut self) -> Result<Progress, String> {
        self.find_or_start().await.map(|()| Progress::Unfinished)
    }

    async fn watch(&mut self) -> Result<Progress, String> {
        let id = self.id.clone().unwrap_or_default();
        let dag_run = self.api.get(&dag_run_path(&id), Purpose::Poll).await?;
        let dag_run = dag_run.ok_or_else(|| format!("the DAG run {id} was deleted"))?;
        let outcome = match state_of(&dag_run)? {
            "success" => SUCCESS,
            "failed" => PartitionOutcome::Failed {
                error: explain_failure(self.context, &mut self.api, &id).await,
            },
            queued_or_running => {
                self.notes.note(format!("the DAG run is {queued_or_running}"));
                self.check_dag_can_run(Purpose::Poll).await?;
                return Ok(Progress::Unfinished);
            }
        };
        let link = self.api.dag_run_link(&id);
        self.result_lines = vec![json!({ "metadata": { "airflow_run": link } })];
        Ok(Progress::Ended(outcome))
    }

    async fn wait_for_change(&mut self) {
        self.poll_timer.wait().await;
    }

    /// A DAG run that Airflow is still creating or clearing cannot be stopped yet.
    fn needs_reply_to_stop(&self) -> bool {
        !self.is_attached
    }

    async fn stop(&mut self, cause: StopCause) -> PartitionOutcome {
        let outcome = self.context.log_stop(cause);
        if let Err(cause) = self.mark_as_failed().await {
            self.context.log_work_may_go_on(&cause);
        }
        outcome
    }

    fn final_result(self, outcome: &PartitionOutcome) -> BuildResult {
        self.context.result_from_lines(&self.result_lines, outcome)
    }
}

impl DagRun<'_> {
    /// This is how Airflow stops a DAG run. One that has already ended keeps its state.
    async fn mark_as_failed(&mut self) -> Result<(), String> {
        let Some(path) = self.id.as_deref().map(dag_run_path) else { return Ok(()) };
        let dag_run = self.api.get(&path, Purpose::Stop).await?;
        if dag_run.is_some_and(|dag_run| !has_ended(&dag_run)) {
            let body = json!({ "state": "failed" });
            self.api.call(Method::PATCH, &path, Some(body), Purpose::Stop).await?;
            self.notes.note("marked the DAG run as failed, which stops its tasks".to_owned());
        }
        Ok(())
    }

    /// Fails if the DAG is missing, broken or paused, since its runs would then stay queued for ever.
    async fn check_dag_can_run(&mut self, purpose: Purpose) -> Result<(), String> {
        let name = &self.airflow.dag;
        let dag = self.api.get("", purpose).await?.ok_or_else(|| {
            format!("there is no DAG `{name}` at {}; check `dag` and `url`", self.api.link(""))
        })?;
        match dag["is_paused"].as_bool() {
            Some(false) if dag["is_stale"] == true => {
                Err(format!("the DAG `{name}` is no longer in Airflow's files, or fails to import"))
            }
            Some(false) => Ok(()),
            Some(true) => {
                Err(format!("the DAG `{name}` is paused; unpause it in Airflow, then retry"))
            }
            None => Err("Airflow's reply about the DAG has no `is_paused`".to_owned()),
        }
    }
}

/// Fails on a state that infill does not know, rather than guess whether it is final.
fn state_of(dag_run: &Value) -> Result<&str, String> {
    match dag_run["state"].as_str() {
        Some(state @ ("queued" | "running" | "success" | "failed")) => Ok(state),
        _ => Err(format!(
            "Airflow gave the DAG run a state that is unknown: {}",
            words::shorten(&dag_run["state"].to_string(), 80)
        )),
    }
}

fn has_ended(dag_run: &Value) -> bool {
    matches!(state_of(dag_run), Ok("success" | "failed"))
}
