//! Gets a DAG run going, in a way that is safe to repeat after any crash.
//!
//! No two runs of a DAG may share a logical date, so what to do depends on the DAG run that has the
//! window's date already:
//!
//! - If there is none, a new one is triggered. It has the run's name as its id, to be found again by.
//! - If it has another interval or conf, a new one is triggered at a date a few microseconds later.
//! - If it did the same work and has ended, it is cleared, which makes it run again. A line in its
//!   note records that, to find it again by.
//!
//! Before any of these, infill waits for the DAG's own runs that are at work on the same period.

use std::cmp::Ordering;

use infill_core::catalog::template::axis_variables;
use infill_core::partition::Window;
use infill_core::text::escape_for_url;
use infill_core::time::{self, UnixSeconds};
use infill_wire::words;
use reqwest::Method;
use serde_json::{Value, json};

use super::api::{Answer, dag_run_path};
use super::{DagRun, has_ended};
use crate::Job;
use crate::remote::web::Purpose;

/// Starts the line that infill adds to the note of a DAG run that it clears.
const CLEARED_BY: &str = "Cleared by ";
/// How much of a note's other text is kept, since Airflow limits the length of a note.
const MAX_KEPT_NOTE_CHARS: usize = 800;

/// The dates of the DAG run that builds one partition.
#[derive(Clone, Copy)]
struct RunDates {
    /// Its logical date is the start of this.
    interval: Window,
    /// The logical dates of the runs that do the same work. A schedule such as `0 2 * * *` dates its runs
    /// later than infill does.
    period: Window,
}

impl RunDates {
    /// A DAG that is dated by the end of its partitions has Airflow's default timetable, whose intervals
    /// have no length. It gets the same from infill, in case it reads them.
    fn of(job: &Job, is_dated_by_end: bool) -> Option<Self> {
        let step = i64::from(job.span.steps.start) + i64::from(is_dated_by_end);
        let period = job.space.time.as_ref()?.window(step..step + 1);
        let end = if is_dated_by_end { period.start } else { period.end };
        Some(Self { interval: Window { end, ..period }, period })
    }
}

impl DagRun<'_> {
    /// Looks at what Airflow has, and takes the next step. `is_attached` says whether that was the last.
    pub(super) async fn find_or_start(&mut self) -> Result<(), String> {
        let job = self.context.job;
        let run_name = job.claim.remote_name();
        // An adopted run's work may be going on, so its requests are tried for as long as a poll is.
        let purpose = if job.is_adopted { Purpose::Poll } else { Purpose::Start };
        if self.id.is_some() && self.api.get(&dag_run_path(&run_name), purpose).await?.is_some() {
            self.attach(&run_name);
            return Ok(());
        }
        let conf = conf_for(job, &self.airflow.conf)?;
        let Some(dates) = RunDates::of(job, self.airflow.is_dated_by_end) else {
            return self.trigger(None, conf, 0).await;
        };
        match self.dag_run_with_date(dates.interval.start, purpose).await? {
            Some(existing) => self.start_despite(&existing, dates, conf, purpose).await,
            None if self.is_period_busy(dates.period, purpose).await? => Ok(()),
            None => self.trigger(Some(dates.interval), conf, 0).await,
        }
    }

    /// Takes the next step when the DAG run `existing` has the window's logical date.
    async fn start_despite(
        &mut self,
        existing: &Value,
        RunDates { interval, period }: RunDates,
        conf: Value,
        purpose: Purpose,
    ) -> Result<(), String> {
        let claim = &self.context.job.claim;
        let run_name = claim.remote_name();
        let id = existing["dag_run_id"].as_str().ok_or("Airflow listed a DAG run with no id")?;
        let note = existing["note"].as_str().unwrap_or_default();
        // This line is written before the DAG run is cleared, and clearing changes both of its times.
        // So a note that names this run, but with other times, shows that the clearing took place.
        let clearing_line = format!(
            "{CLEARED_BY}{run_name}, as queued {} and ended {}",
            existing["queued_at"], existing["end_date"]
        );
        if note.contains(&run_name) && !note.contains(&clearing_line) {
            self.attach(id);
            Ok(())
        } else if self.is_period_busy(period, purpose).await? {
            Ok(())
        } else if !does_same_work(existing, interval, &conf) {
            // Clearing would not help, because a cleared DAG run keeps its conf and interval.
            self.trigger(Some(interval), conf, claim.id.0 % 999_999 + 1).await
        } else if has_ended(existing) {
            let others: Vec<_> =
                note.lines().filter(|line| !line.starts_with(CLEARED_BY)).collect();
            let others = words::shorten(&others.join("\n"), MAX_KEPT_NOTE_CHARS);
            self.clear(id, format!("{clearing_line}\n{others}")).await
        } else {
            self.wait_for(id).await
        }
    }

    /// Whether a run that infill did not trigger is at work on `period`. infill keeps its own apart.
    async fn is_period_busy(&mut self, period: Window, purpose: Purpose) -> Result<bool, String> {
        let [first, last] =
            [period.start, period.end - 1].map(|date| escape_for_url(&time::format_utc(date)));
        let query = format!(
            "/dagRuns?state=queued&state=running&logical_date_gte={first}&logical_date_lte={last}"
        );
        let at_work = self.api.list(&query, "dag_runs", purpose).await?;
        let mut ids = at_work.iter().filter_map(|dag_run| dag_run["dag_run_id"].as_str());
        let Some(id) = ids.find(|id| !id.starts_with("infill-")) else { return Ok(false) };
        self.wait_for(id).await.map(|()| true)
    }

    /// Says that the DAG run `id` has to end first. Fails if it never would.
    async fn wait_for(&mut self, id: &str) -> Result<(), String> {
        if self.can_dag_run(Purpose::Poll).await? {
            let link = self.api.dag_run_link(id);
            self.notes.note(format!("waiting for {link}, which is at work on the same period"));
        }
        Ok(())
    }

    /// Fails for a date at which Airflow would make a DAG run without tasks, and call that a success.
    async fn check_dag_has_date(&mut self, logical_date: &str) -> Result<(), String> {
        let details = self.api.get("/details", Purpose::Start).await?.unwrap_or_default();
        let instant = |text: &str| text.parse::<jiff::Timestamp>().ok();
        for (field, side, outside) in
            [("start_date", "before", Ordering::Less), ("end_date", "after", Ordering::Greater)]
        {
            if let Some((date, limit)) =
                instant(logical_date).zip(details[field].as_str().and_then(instant))
                && date.cmp(&limit) == outside
            {
                return Err(format!(
                    "the logical date {date} is {side} the DAG's `{field}` of {limit}, so Airflow would run \
                     no task; change that, or the asset's `partitions`"
                ));
            }
        }
        Ok(())
    }

    async fn dag_run_with_date(
        &mut self,
        logical_date: UnixSeconds,
        purpose: Purpose,
    ) -> Result<Option<Value>, String> {
        let date = escape_for_url(&time::format_utc(logical_date));
        let query = format!("/dagRuns?logical_date_gte={date}&logical_date_lte={date}");
        let Some(list) = self.api.get(&query, purpose).await? else { return Ok(None) };
        let dag_runs =
            list["dag_runs"].as_array().ok_or("Airflow's list of DAG runs has no `dag_runs`")?;
        Ok(dag_runs.first().cloned())
    }

    /// Creates a DAG run, whose logical date is `offset_micros` after the start of `window`.
    async fn trigger(
        &mut self,
        window: Option<Window>,
        conf: Value,
        offset_micros: i64,
    ) -> Result<(), String> {
        if !self.can_dag_run(Purpose::Start).await? {
            return Ok(());
        }
        let claim = &self.context.job.claim;
        let id = claim.remote_name();
        let note = format!("Run {} of infill's backfill {}", claim.id, claim.backfill);
        let mut body =
            json!({ "dag_run_id": id, "logical_date": null, "conf": conf, "note": note });
        if let Some(Window { start, end }) = window {
            let fraction = format!(".{offset_micros:06}Z");
            let logical_date = time::format_utc(start).replace('Z', &fraction);
            self.check_dag_has_date(&logical_date).await?;
            body["logical_date"] = json!(logical_date);
            body["data_interval_start"] = json!(time::format_utc(start));
            body["data_interval_end"] = json!(time::format_utc(end));
        }
        if self.context.stop.is_due() {
            return Ok(());
        }
        self.id = Some(id.clone());
        match self.api.call(Method::POST, "/dagRuns", Some(body), Purpose::Start).await? {
            Answer::Done(_) => self.attach(&id),
            Answer::NotFound => return Err(self.no_such_dag()),
            // An earlier try got through, or another DAG run has only just taken the date.
            Answer::Conflict => {
                self.count_failed_start("Airflow refused the DAG run as a duplicate".to_owned())?
            }
        }
        Ok(())
    }

    /// Gives the DAG run `id` a new `note`, and then makes it run again.
    async fn clear(&mut self, id: &str, note: String) -> Result<(), String> {
        if !self.can_dag_run(Purpose::Start).await? {
            return Ok(());
        }
        if self.context.stop.is_due() {
            return Ok(());
        }
        let path = dag_run_path(id);
        self.api.call(Method::PATCH, &path, Some(json!({ "note": note })), Purpose::Start).await?;
        self.id = Some(id.to_owned());
        // A blind repeat of this request could clear the DAG run twice, and so start its work twice.
        let (path, purpose) = (format!("{path}/clear"), Purpose::SingleTry);
        let body = json!({ "dry_run": false, "run_on_latest_version": true });
        match self.api.call(Method::POST, &path, Some(body), purpose).await {
            Ok(Answer::Done(_)) => {
                self.attach(id);
                Ok(())
            }
            Ok(_) => self.count_failed_start(format!("the DAG run {id} cannot be cleared")),
            Err(cause) => self.count_failed_start(cause),
        }
    }

    /// Fails with `cause` once the asset's `tries` are used up. Until then, the next step looks again
    /// at what Airflow has.
    fn count_failed_start(&mut self, cause: String) -> Result<(), String> {
        self.failed_starts += 1;
        if self.failed_starts > self.airflow.poll_settings.tries { Err(cause) } else { Ok(()) }
    }

    /// Takes the DAG run `id` as the one that does the work.
    fn attach(&mut self, id: &str) {
        self.id = Some(id.to_owned());
        self.is_attached = true;
        self.notes.note(format!("the DAG run is at {}", self.api.dag_run_link(id)));
    }
}

/// The DAG run's conf: the parameters, then the key and its value on each named axis, and then the
/// asset's own `conf`. A later entry replaces an earlier one of the same name.
fn conf_for(job: &Job, asset_conf: &Value) -> Result<Value, String> {
    let mut conf = job.typed_params();
    let variables = job.variables_without_files();
    let key = job.space.keys.as_ref().map(|_| "key".to_owned());
    for name in key.into_iter().chain(axis_variables(job.space.named_axes())) {
        conf.insert(name.clone(), json!(variables[&name]));
    }
    let rendered = job.render_json(asset_conf, &variables);
    if let Value::Object(entries) = rendered.map_err(|error| error.message)? {
        conf.extend(entries);
    }
    Ok(conf.into())
}

/// Whether `dag_run` has `window` as its data interval, and `conf` as its conf.
fn does_same_work(dag_run: &Value, window: Window, conf: &Value) -> bool {
    let instant = |field: &str| {
        let timestamp: jiff::Timestamp = dag_run[field].as_str()?.parse().ok()?;
        Some(UnixSeconds::from(timestamp))
    };
    let has_same_conf = match &dag_run["conf"] {
        Value::Null => *conf == json!({}),
        its_conf => its_conf == conf,
    };
    instant("data_interval_start") == Some(window.start)
        && instant("data_interval_end") == Some(window.end)
        && has_same_conf
}
