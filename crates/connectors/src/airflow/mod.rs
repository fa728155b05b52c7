//! Builds with one run of an Airflow DAG.
//!
//! `start.rs` gets a DAG run going, and this file watches and stops it. `success.rs` checks that a success
//! did the work, and `failure.rs` says why a run failed. `scan.rs` lists the DAG's runs, whoever started them.

mod api;
mod diagnose;
mod failure;
mod scan;
mod start;
mod success;

use std::io;
use std::time::{Duration, Instant};

use infill_core::catalog::Airflow;
use infill_core::status::PartitionOutcome;
use infill_wire::words;
use reqwest::Method;
use serde_json::{Value, json};

use self::api::{Api, dag_run_path};
pub use self::diagnose::diagnose_dag;
use self::failure::explain_failure;
pub use self::scan::{ListedDagRun, scan_dag_runs};
use self::success::Evidence;
use crate::connector::{BuildResult, Connector};
use crate::context::{RunContext, SUCCESS};
use crate::log::StatusNotes;
use crate::remote::web::{PollTimer, Purpose};
use crate::remote::{self, Progress, Remote};
use crate::stop::StopCause;

/// How long a stop waits for the DAG's teardown tasks, which Airflow lets finish.
const LONGEST_TEARDOWN: Duration = Duration::from_secs(600);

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
        let mut result_line = json!({ "metadata": { "airflow_run": self.api.dag_run_link(&id) } });
        let outcome = match state_of(&dag_run)? {
            "success" => self.judge_success(&id, &mut result_line).await?,
            "failed" => PartitionOutcome::Failed {
                error: explain_failure(self.context, &mut self.api, &id).await,
            },
            queued_or_running => {
                if self.can_dag_run(Purpose::Poll).await? {
                    self.notes.note(format!("the DAG run is {queued_or_running}"));
                }
                return Ok(Progress::Unfinished);
            }
        };
        self.result_lines = vec![result_line];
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
    /// The outcome of the DAG run `id`, which Airflow calls a success. It may add to `result_line`.
    async fn judge_success(
        &mut self,
        id: &str,
        result_line: &mut Value,
    ) -> Result<PartitionOutcome, String> {
        let path = format!("{}/taskInstances?", dag_run_path(id));
        let tasks = self.api.list(&path, "task_instances", Purpose::Poll).await?;
        let error = match Evidence::of(&tasks, self.airflow) {
            Evidence::WorkWasDone => return Ok(SUCCESS),
            Evidence::WorkWasSkipped if self.airflow.skipped_is_empty => {
                result_line["status"] = json!("empty");
                return Ok(SUCCESS);
            }
            Evidence::WorkWasSkipped => {
                "the DAG run skipped all its work; if that means that there is no \
                data, set `when_skipped = \"empty\"` in the asset's `airflow`"
                    .to_owned()
            }
            Evidence::NoTasks => {
                "the DAG run ran no task, as happens outside the `start_date` and \
                `end_date` of its tasks; widen those, or the partition cannot be built"
                    .to_owned()
            }
            Evidence::SomeTaskFailed => {
                self.context.log.note(
                    "Airflow calls the DAG run a success, because its last tasks did not fail",
                );
                explain_failure(self.context, &mut self.api, id).await
            }
        };
        Ok(self.context.log_failure(error))
    }

    /// This is how Airflow stops a DAG run. One that has already ended keeps its state.
    ///
    /// If the DAG has teardown tasks, Airflow skips the others and leaves the run going. It may then end
    /// as a success, and so is marked once more.
    async fn mark_as_failed(&mut self) -> Result<(), String> {
        let Some(path) = self.id.as_deref().map(dag_run_path) else { return Ok(()) };
        if self.api.get(&path, Purpose::Stop).await?.is_none_or(|dag_run| has_ended(&dag_run)) {
            return Ok(());
        }
        let failed = || Some(json!({ "state": "failed" }));
        self.api.call(Method::PATCH, &path, failed(), Purpose::Stop).await?;
        self.notes.note("marked the DAG run as failed, which stops its tasks".to_owned());
        let began = Instant::now();
        while let Some(dag_run) = self.api.get(&path, Purpose::Stop).await? {
            match state_of(&dag_run)? {
                "failed" => break,
                "success" => {
                    return self
                        .api
                        .call(Method::PATCH, &path, failed(), Purpose::Stop)
                        .await
                        .map(drop);
                }
                _ if began.elapsed() > LONGEST_TEARDOWN => {
                    return Err("the DAG run's teardown tasks have not ended".to_owned());
                }
                _ => {}
            }
            // The teardown tasks of a paused DAG never start.
            self.can_dag_run(Purpose::Stop).await?;
            self.notes.note("waiting for the DAG run's teardown tasks".to_owned());
            self.poll_timer.wait().await;
        }
        Ok(())
    }

    /// Fails if the DAG is missing or paused, since its runs would then stay queued for ever. Returns
    /// false, and says so in the log, while its file does not import. That is often mended by the next
    /// deploy, and Airflow's own runs wait for it too.
    async fn can_dag_run(&mut self, purpose: Purpose) -> Result<bool, String> {
        let name = &self.airflow.dag;
        let dag = self.api.get("", purpose).await?.ok_or_else(|| self.no_such_dag())?;
        let is_broken = dag["has_import_errors"] == true;
        match dag["is_paused"].as_bool() {
            Some(false) if is_broken || (dag["is_stale"] == true && self.is_attached) => {
                let problem =
                    if is_broken { "fails to import" } else { "is not in Airflow's files" };
                self.notes.note(format!("waiting for the DAG `{name}`, which {problem}"));
                Ok(false)
            }
            Some(false) if dag["is_stale"] == true => {
                Err(format!("the DAG `{name}` is no longer in Airflow's files"))
            }
            Some(false) => Ok(true),
            Some(true) => {
                Err(format!("the DAG `{name}` is paused; unpause it in Airflow, then retry"))
            }
            None => Err("Airflow's reply about the DAG has no `is_paused`".to_owned()),
        }
    }

    fn no_such_dag(&self) -> String {
        format!(
            "there is no DAG `{}` at {}; check `dag` and `url`",
            self.airflow.dag,
            self.api.link("")
        )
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
