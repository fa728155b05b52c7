//! Builds a partition with one DAG run.
//!
//! Each step first looks at what Airflow has, so that it can be repeated after any crash. A new DAG
//! run is found again by its id, and one that was cleared by a line in its note.

mod api;

use infill_core::catalog::Airflow;
use infill_core::partition::Window;
use infill_core::status::Outcome;
use infill_core::text::escape_for_url;
use infill_core::time;
use infill_core::time::UnixSeconds;
use infill_wire::words;
use reqwest::Method;
use serde_json::{Value, json};

use self::api::Api;
use super::remote::{Progress, Purpose, Remote};
use super::run::{Built, Run};

const NOTE_PREFIX: &str = "Cleared by ";
const MOST_LOG_LINES: usize = 200;

struct DagRun<'a> {
    api: Api<'a>,
    /// The DAG run that may be doing our work, and so is the one to stop.
    id: Option<String>,
    is_started: bool,
    /// Requests to start it that came to nothing.
    setbacks: u32,
    last_note: String,
}

impl Run<'_> {
    pub async fn airflow(&mut self, airflow: &Airflow) -> Built {
        let api = Api { run: self, airflow, token: airflow.token.clone() };
        let id = self.job.is_adopted.then(|| self.job.claim.remote_name());
        self.see_remote(
            DagRun { api, id, is_started: false, setbacks: 0, last_note: String::new() },
            airflow.pace,
        )
        .await
    }
}

impl Remote for DagRun<'_> {
    async fn advance(&mut self) -> Result<Progress, String> {
        if !self.is_started {
            return self.start().await.map(|()| Progress::Running);
        }
        let id = self.id.clone().unwrap_or_default();
        let found = self.api.call(Method::GET, &path(&id), None, Purpose::Look).await?;
        let outcome = match state(&found.ok_or(format!("the DAG run {id} was deleted"))?)? {
            "success" => Outcome::Materialized { data_version: None },
            "failed" => Outcome::Failed { error: self.explain_failure(&id).await },
            going => {
                self.note(format!("the DAG run is {going}"));
                return self.check_dag(Purpose::Look).await.map(|()| Progress::Running);
            }
        };
        Ok(Progress::Ended(outcome, vec![json!({ "metadata": { "airflow_run": self.link(&id) } })]))
    }

    async fn cancel(&mut self) -> Result<bool, String> {
        let Some(id) = self.id.clone() else { return Ok(false) };
        // A run that has ended keeps its state.
        let found = self.api.call(Method::GET, &path(&id), None, Purpose::Stop).await?;
        if found.is_some_and(|it| !has_ended(&it)) {
            self.api
                .call(Method::PATCH, &path(&id), Some(json!({ "state": "failed" })), Purpose::Stop)
                .await?;
            self.note("marked the DAG run as failed, which stops its tasks".to_owned());
        }
        Ok(false)
    }

    fn is_worth_waiting_for(&self) -> bool {
        !self.is_started
    }
}

impl DagRun<'_> {
    async fn start(&mut self) -> Result<(), String> {
        let job = self.api.run.job;
        let name = job.claim.remote_name();
        let purpose = if job.is_adopted { Purpose::Look } else { Purpose::Start };
        if self.id.is_some()
            && self.api.call(Method::GET, &path(&name), None, purpose).await?.is_some()
        {
            return self.attach(&name);
        }
        let window = job.space.time.as_ref().map(|_| job.space.span_window(&job.span));
        let (conf, holder) = (self.conf()?, self.holder_of_date(window, purpose).await?);
        let Some(holder) = holder else { return self.trigger(window, conf, 0).await };
        let id =
            holder["dag_run_id"].as_str().ok_or("Airflow listed a DAG run with no id")?.to_owned();

        // Clearing changes both times, so this line stops being true once that has happened.
        let receipt = format!(
            "{NOTE_PREFIX}{name}, as queued {} and ended {}",
            holder["queued_at"], holder["end_date"]
        );
        let note = holder["note"].as_str().unwrap_or_default();
        let is_at = |field: &str, instant: UnixSeconds| {
            holder[field]
                .as_str()
                .and_then(|it| it.parse::<jiff::Timestamp>().ok())
                .is_some_and(|it| UnixSeconds::from(it) == instant)
        };
        let is_same_work =
            window.is_some_and(|it| {
                is_at("data_interval_start", it.start) && is_at("data_interval_end", it.end)
            }) && holder.get("conf").filter(|it| !it.is_null()).unwrap_or(&json!({})) == &conf;
        if note.contains(&name) && !note.contains(&receipt) {
            self.attach(&id)
        } else if !is_same_work {
            // A cleared run keeps its conf and interval, and no two runs may share a logical date.
            self.trigger(window, conf, job.claim.id.0 % 999_999 + 1).await
        } else if has_ended(&holder) {
            let own_lines = note
                .lines()
                .filter(|line| !line.starts_with(NOTE_PREFIX))
                .collect::<Vec<_>>()
                .join("\n");
            self.clear(&id, format!("{receipt}\n{}", words::shorten(&own_lines, 800))).await
        } else {
            self.note(format!(
                "waiting for {}, which is at work on the same interval",
                self.link(&id)
            ));
            self.check_dag(Purpose::Look).await
        }
    }

    async fn holder_of_date(
        &mut self,
        window: Option<Window>,
        purpose: Purpose,
    ) -> Result<Option<Value>, String> {
        let Some(date) = window.map(|it| escape_for_url(&time::utc(it.start))) else {
            return Ok(None);
        };
        let query = format!("/dagRuns?logical_date_gte={date}&logical_date_lte={date}");
        let Some(listed) = self.api.call(Method::GET, &query, None, purpose).await? else {
            return Ok(None);
        };
        Ok(listed["dag_runs"]
            .as_array()
            .ok_or("Airflow's list of DAG runs has no `dag_runs`")?
            .first()
            .cloned())
    }

    async fn trigger(
        &mut self,
        window: Option<Window>,
        conf: Value,
        micros: i64,
    ) -> Result<(), String> {
        self.check_dag(Purpose::Start).await?;
        let claim = &self.api.run.job.claim;
        let name = claim.remote_name();
        let note = format!("Run {} of infill's backfill {}", claim.id, claim.backfill);
        let mut body =
            json!({ "dag_run_id": name, "logical_date": null, "conf": conf, "note": note });
        if let Some(Window { start, end }) = window {
            body["logical_date"] = json!(time::utc(start).replace('Z', &format!(".{micros:06}Z")));
            (body["data_interval_start"], body["data_interval_end"]) =
                (json!(time::utc(start)), json!(time::utc(end)));
        }
        if self.api.run.is_halted() {
            return Ok(());
        }
        self.id = Some(name.clone());
        match self.api.call(Method::POST, "/dagRuns", Some(body), Purpose::Start).await? {
            Some(_) => self.attach(&name),
            // An earlier try got through, or another run took the date just now.
            None => self.set_back("Airflow refused the DAG run as a duplicate".to_owned()),
        }
    }

    async fn clear(&mut self, id: &str, note: String) -> Result<(), String> {
        self.check_dag(Purpose::Start).await?;
        if self.api.run.is_halted() {
            return Ok(());
        }
        self.api
            .call(Method::PATCH, &path(id), Some(json!({ "note": note })), Purpose::Start)
            .await?;
        self.id = Some(id.to_owned());
        let body = json!({ "dry_run": false, "run_on_latest_version": true });
        match self
            .api
            .call(Method::POST, &format!("{}/clear", path(id)), Some(body), Purpose::Once)
            .await
        {
            Ok(Some(_)) => self.attach(id),
            Ok(None) => self.set_back(format!("the DAG run {id} cannot be cleared")),
            Err(cause) => self.set_back(cause),
        }
    }

    /// The next step looks again at what Airflow has.
    fn set_back(&mut self, cause: String) -> Result<(), String> {
        self.setbacks += 1;
        if self.setbacks > self.api.airflow.pace.tries { Err(cause) } else { Ok(()) }
    }

    fn attach(&mut self, id: &str) -> Result<(), String> {
        (self.id, self.is_started) = (Some(id.to_owned()), true);
        self.note(format!("the DAG run is at {}", self.link(id)));
        Ok(())
    }

    /// The runs of a paused DAG stay queued for ever.
    async fn check_dag(&mut self, purpose: Purpose) -> Result<(), String> {
        let dag = &self.api.airflow.dag;
        let found = self.api.call(Method::GET, "", None, purpose).await?;
        let found = found.ok_or_else(|| {
            format!("there is no DAG `{dag}` at {}; check `dag` and `url`", self.api.link(""))
        })?;
        match found["is_paused"].as_bool() {
            Some(false) if found["is_stale"] == true => {
                Err(format!("the DAG `{dag}` is no longer in Airflow's files, or fails to import"))
            }
            Some(false) => Ok(()),
            Some(true) => {
                Err(format!("the DAG `{dag}` is paused; unpause it in Airflow, then retry"))
            }
            None => Err("Airflow's reply about the DAG has no `is_paused`".to_owned()),
        }
    }

    /// The parameters, the key if there is a key axis, and then the asset's own `conf`.
    fn conf(&self) -> Result<Value, String> {
        let job = self.api.run.job;
        let mut conf = job.typed_params();
        conf.extend(
            job.space
                .keys
                .as_ref()
                .map(|_| ("key".to_owned(), json!(job.space.lane_name(job.span.lane)))),
        );
        let own = job
            .render_json(&self.api.airflow.conf, &job.values())
            .map_err(|error| error.message)?;
        conf.extend(own.as_object().cloned().unwrap_or_default());
        Ok(conf.into())
    }

    /// Names the tasks that failed, and copies the end of the first one's log, as far as Airflow will say.
    async fn explain_failure(&mut self, id: &str) -> String {
        let tasks = self
            .api
            .call(
                Method::GET,
                &format!("{}/taskInstances?state=failed", path(id)),
                None,
                Purpose::Once,
            )
            .await;
        let tasks = tasks
            .ok()
            .flatten()
            .and_then(|it| it["task_instances"].as_array().cloned())
            .unwrap_or_default();
        let names: Vec<&str> = tasks.iter().filter_map(|task| task["task_id"].as_str()).collect();
        let Some((task, name)) = tasks.first().zip(names.first()) else {
            return "the DAG run failed".to_owned();
        };
        let log = format!(
            "{}/taskInstances/{}/logs/{}?map_index={}",
            path(id),
            escape_for_url(name),
            task["try_number"],
            task["map_index"]
        );
        let log = self
            .api
            .call(Method::GET, &log, None, Purpose::Once)
            .await
            .ok()
            .flatten()
            .unwrap_or_default();
        let entries = log["content"]
            .as_array()
            .map_or(&[][..], |all| &all[all.len().saturating_sub(MOST_LOG_LINES)..]);
        let mut cause = String::new();
        for entry in entries {
            self.api.run.log.line(&format!(
                "{name}: {}",
                entry["event"].as_str().or(entry.as_str()).unwrap_or_default()
            ));
            if let (Some(kind), Some(text)) = (
                entry["error_detail"][0]["exc_type"].as_str(),
                entry["error_detail"][0]["exc_value"].as_str(),
            ) {
                self.api.run.log.line(&format!("{name}: {kind}: {text}"));
                cause =
                    format!(": {kind}: {}", words::shorten(&self.api.run.secrets.hide(text), 500));
            }
        }
        format!("the DAG run failed in {}{cause}", words::shorten(&names.join(", "), 200))
    }

    fn link(&self, id: &str) -> String {
        self.api.link(&format!(
            "dags/{}/runs/{}",
            escape_for_url(&self.api.airflow.dag),
            escape_for_url(id)
        ))
    }

    fn note(&mut self, note: String) {
        if self.last_note != note {
            self.api.run.log.note(&note);
            self.last_note = note;
        }
    }
}

fn path(id: &str) -> String {
    format!("/dagRuns/{}", escape_for_url(id))
}

fn state(dag_run: &Value) -> Result<&str, String> {
    let known = dag_run["state"]
        .as_str()
        .filter(|it| ["queued", "running", "success", "failed"].contains(it));
    known.ok_or_else(|| {
        format!(
            "Airflow gave the DAG run a state that is unknown: {}",
            words::shorten(&dag_run["state"].to_string(), 80)
        )
    })
}

fn has_ended(dag_run: &Value) -> bool {
    matches!(state(dag_run), Ok("success" | "failed"))
}
