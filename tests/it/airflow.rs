//! Assets that are built by DAG runs, against a real Airflow.
//!
//! The tests share one Airflow. Each has its own project, its own DAG, and its own relay between
//! infill and Airflow, which records the requests and brings in faults.

use std::sync::{Arc, Mutex};

use rustix::process::Signal;

use crate::servers::airflow::{Airflow, PASSWORD};
use crate::servers::endpoint::{Endpoint, Received, Response};
use crate::support::*;

/// How the paths of the requests that start a DAG run, and that run one again, end.
const TRIGGER: &str = "/dagRuns";
const CLEAR: &str = "/clear";

/// Builds one day of the asset that has the test's own DAG.
const RUN_ONE_DAY: &str = "run steered -p 2024-01-01";
const RUN_IT_AGAIN: &str = "run steered -p 2024-01-01 --all";

/// What the relay does with one request, instead of passing it on and the answer back.
#[derive(Clone, Copy)]
enum Fault {
    /// Answers with this status, and Airflow never sees the request.
    Answer(&'static str),
    /// Passes the request on with a token that Airflow will refuse.
    SpoilToken,
    /// Lets Airflow act, and then never answers.
    FallSilent,
    /// Lets Airflow act, and then closes the connection.
    HangUp,
}

/// A fault that waits for the next request whose path ends with `path_end`.
struct PlannedFault {
    path_end: String,
    fault: Fault,
}

/// The project of `examples/airflow`, with three more assets: `steered` has the test's own DAG,
/// `asleep` has a paused one, and `absent` names one that does not exist.
pub struct AirflowTest {
    pub project: Project,
    /// The id of the DAG of `steered`.
    pub dag: String,
    relay: Endpoint,
    planned_faults: Arc<Mutex<Vec<PlannedFault>>>,
}

impl AirflowTest {
    pub fn new() -> Self {
        let mut project = Project::example("airflow");
        let dag = Airflow::shared().take_steered_dag(&project.path(""));
        let assets =
            [("steered", &*dag), ("asleep", "asleep"), ("absent", "absent")].map(|(asset, dag)| {
                daily_without_command(asset, 1, &format!("airflow = '{dag}'\nretry_delay = '10ms'"))
            });
        project.write("infill.toml", project.read("infill.toml") + &assets.concat());
        // The tests count requests, so a slow answer must not make infill ask again.
        let pace = "[airflow]\npoll_every = '500ms'\nrequest_timeout = '5m'";
        project.edit("infill.toml", "[airflow]", pace);

        let planned_faults = Arc::<Mutex<Vec<PlannedFault>>>::default();
        let relays_faults = planned_faults.clone();
        let relay = Endpoint::start(move |request| {
            // The lock is held until Airflow has answered, so once a test sees that a fault is no
            // longer planned, Airflow has acted on that request.
            let mut planned = relays_faults.lock().unwrap();
            let due = planned.iter().position(|planned| request.line.ends_with(&planned.path_end));
            pass_on(request, due.map(|index| planned.remove(index).fault))
        });
        project.env.extend([
            ("AIRFLOW_URL", relay.url.clone()),
            ("AIRFLOW_PASSWORD", PASSWORD.to_owned()),
        ]);
        Self { project, dag, relay, planned_faults }
    }

    /// Like [`Self::new`], but `steered` is built by one of the DAGs that has a name of its own.
    pub fn with_dag(dag: &str) -> Self {
        let test = Self::new();
        Airflow::shared().steer(dag, &test.project.path(""));
        test.project.edit("infill.toml", &test.dag, dag);
        Self { dag: dag.to_owned(), ..test }
    }

    /// Adds `settings` to the `airflow` of `steered`.
    fn configure(&self, settings: &str) {
        let dag = format!("'{}'", self.dag);
        self.project.edit("infill.toml", &dag, &format!("{{ dag = {dag}, {settings} }}"));
    }

    /// Asks Airflow itself, as the user that infill last signed in as. `path` is under the DAG's.
    pub fn ask(&self, method: &str, path: &str, body: &str) -> String {
        let mut request = self.relay.received("GET /api/v2/dags/").pop().unwrap();
        request.line = format!("{method} /api/v2/dags/{}{path}", self.dag);
        request.body = body.to_owned();
        request.headers.insert("content-type".to_owned(), "application/json".to_owned());
        request.headers.insert("content-length".to_owned(), body.len().to_string());
        let Response::Answer { body, .. } = pass_on(&request, None) else {
            panic!("Airflow did not answer")
        };
        body
    }

    #[track_caller]
    fn until_log_says(&self, run: u32, text: &str) {
        until(text, || self.project.run(&format!("logs {run}")).stdout.contains(text));
    }

    /// Plans one fault for each of the next requests whose path ends with `path_end`.
    fn plan_faults(&self, path_end: &str, faults: &[Fault]) {
        let planned =
            faults.iter().map(|&fault| PlannedFault { path_end: path_end.to_owned(), fault });
        self.planned_faults.lock().unwrap().extend(planned);
    }

    fn all_faults_have_happened(&self) -> bool {
        self.planned_faults.lock().unwrap().is_empty()
    }

    /// How often Airflow has started the task of `steered`.
    fn task_starts(&self) -> usize {
        self.project.started("steered").len()
    }

    /// Kills the worker once Airflow has acted on a request and before the worker has heard so.
    /// Then checks that the same command finishes the backfill.
    fn run_with_a_kill_after(&self, path_end: &str, args: &str) {
        self.plan_faults(path_end, &[Fault::FallSilent]);
        let first = self.project.spawn(args);
        until("Airflow has acted", || self.all_faults_have_happened());
        first.signal(Signal::KILL);
        first.wait();
        assert_eq!(tally(&self.project.json(args)), "succeeded: 1 succeeded");
    }
}

fn pass_on(request: &Received, fault: Option<Fault>) -> Response {
    let airflow = Airflow::shared().address();
    match fault {
        None => request.forward(airflow),
        Some(Fault::Answer(status)) => Response::status(status),
        Some(Fault::SpoilToken) => {
            let mut spoiled = request.clone();
            spoiled.headers.get_mut("authorization").unwrap().push('x');
            spoiled.forward(airflow)
        }
        Some(Fault::FallSilent) => {
            request.forward(airflow);
            Response::Never
        }
        Some(Fault::HangUp) => {
            request.forward(airflow);
            Response::HangUp
        }
    }
}

/// No other test runs the example's DAG, which writes its files to Airflow's home.
#[test]
#[ignore = "needs Airflow"]
fn a_dag_run_gets_its_interval_and_conf_and_a_date_can_run_again() {
    let AirflowTest { project, relay, .. } = AirflowTest::new();
    let export_file = |day: &str| Airflow::shared().path(&format!("export-{day}.txt"));
    let export = |day: &str| std::fs::read_to_string(export_file(day)).unwrap();
    project.json("run daily_export -p 2024-03-09..2024-03-10 --batch 2");
    assert_eq!(
        ["2024-03-09", "2024-03-10"].map(export),
        ["24 hours, plain\n", "23 hours, plain\n"]
    );
    let link = || project.json("why daily_export 2024-03-10")["metadata"]["airflow_run"].clone();
    let first_link = link();
    assert_says(&first_link, &format!("{}/dags/daily_export/runs/infill-2-", relay.url));

    // The same work clears the DAG run that is there, so the link stays the same.
    std::fs::remove_file(export_file("2024-03-10")).unwrap();
    project.json("run daily_export -p 2024-03-10 --all");
    assert_eq!((export("2024-03-10"), link()), ("23 hours, plain\n".to_owned(), first_link));
    project.json("run daily_export -p 2024-03-10 --all --param style=fancy");
    assert_eq!(export("2024-03-10"), "23 hours, fancy\n");
}

#[test]
#[ignore = "needs Airflow"]
fn a_failed_task_is_named_with_its_exception_and_the_password_is_never_stored() {
    let project = AirflowTest::new().project;
    project.set("fail");
    assert_eq!(
        project.failure_of(RUN_ONE_DAY),
        "the DAG run failed in work: ValueError: no rows came"
    );
    assert!(!project.stored().contains(PASSWORD));
}

#[test]
#[ignore = "needs Airflow"]
fn a_paused_or_absent_dag_fails_the_run_and_is_named() {
    let project = AirflowTest::new().project;
    assert_eq!(
        project.failure_of("run asleep"),
        "the DAG `asleep` is paused; unpause it in Airflow, then retry"
    );
    assert_says(project.failure_of("run absent"), "there is no DAG `absent`");
    assert!(!project.stored().contains(PASSWORD));
}

#[test]
#[ignore = "needs Airflow"]
fn a_wrong_password_fails_the_run_and_is_never_stored() {
    let mut project = AirflowTest::new().project;
    project.env.push(("AIRFLOW_PASSWORD", "mistaken".to_owned()));
    assert_says(
        project.failure_of(RUN_ONE_DAY),
        "Airflow refused to sign admin in (401 Unauthorized)",
    );
    assert!(!project.stored().contains("mistaken"));
}

#[test]
#[ignore = "needs Airflow"]
fn an_empty_reply_fails_the_run() {
    let test = AirflowTest::new();
    test.plan_faults(&format!("/dags/{}", test.dag), &[Fault::Answer("200 OK")]);
    assert_says(test.project.failure_of(RUN_ONE_DAY), "its reply was empty");
}

#[test]
#[ignore = "needs Airflow"]
fn passing_faults_of_a_trigger_start_no_work_twice_and_a_refused_token_is_renewed_once() {
    let test = AirflowTest::new();
    // Only the timeout ends the silence. It is still far more than a sign-in takes on a busy machine.
    test.project.edit("infill.toml", "request_timeout = '5m'", "request_timeout = '20s'");
    let faults = [
        Fault::Answer("429 Slow\r\nRetry-After: 1"),
        Fault::Answer("503 Down"),
        Fault::SpoilToken,
        Fault::HangUp,
        Fault::FallSilent,
    ];
    test.plan_faults(TRIGGER, &faults);
    test.project.json(RUN_ONE_DAY);
    assert!(test.all_faults_have_happened());
    assert_eq!((test.task_starts(), test.relay.received("POST /auth/token").len()), (1, 2));
}

#[test]
#[ignore = "needs Airflow"]
fn passing_faults_of_a_clear_start_no_work_twice() {
    let test = AirflowTest::new();
    test.project.json(RUN_ONE_DAY);
    test.plan_faults(CLEAR, &[Fault::Answer("503 Down"), Fault::HangUp]);
    test.project.json(RUN_IT_AGAIN);
    assert!(test.all_faults_have_happened());
    assert_eq!(test.task_starts(), 2);
}

#[test]
#[ignore = "needs Airflow"]
fn a_kill_just_after_a_trigger_or_a_clear_starts_no_work_twice() {
    let test = AirflowTest::new();
    test.run_with_a_kill_after(TRIGGER, RUN_ONE_DAY);
    assert_eq!(test.task_starts(), 1);
    test.run_with_a_kill_after(CLEAR, RUN_IT_AGAIN);
    assert_eq!(test.task_starts(), 2);
}

#[test]
#[ignore = "needs Airflow"]
fn a_cancel_fails_the_dag_run_and_waits_for_its_teardown() {
    for test in [AirflowTest::new(), AirflowTest::with_dag("torn_down")] {
        test.project.set("hold");
        let running = test.project.spawn(RUN_ONE_DAY);
        test.project.until_started("steered", 1);
        test.project.json("cancel 1");
        assert_eq!(tally(&running.wait().json(1)), "cancelled: 1 cancelled");
        test.project.unset("hold");
        assert_says(test.ask("GET", "/dagRuns", ""), r#""state":"failed""#);
        let unfinished =
            "/dagRuns/~/taskInstances?state=none&state=scheduled&state=queued&state=running";
        assert_says(test.ask("GET", unfinished, ""), r#""task_instances":[]"#);
    }
}

#[test]
#[ignore = "needs Airflow"]
fn a_date_for_which_airflow_runs_no_task_is_never_green() {
    let test = AirflowTest::with_dag("late_dag");
    assert_says(
        test.project.failure_of(RUN_ONE_DAY),
        "is before the DAG's `start_date` of 2024-02-01",
    );
    assert!(test.relay.received("POST /api/v2/dags").is_empty());
    let test = AirflowTest::with_dag("late_task");
    assert_says(test.project.failure_of(RUN_ONE_DAY), "the DAG run ran no task");
}

#[test]
#[ignore = "needs Airflow"]
fn a_failed_task_fails_the_partition_although_the_last_task_succeeds() {
    let test = AirflowTest::with_dag("forgiving");
    test.project.set("fail");
    assert_eq!(
        test.project.failure_of(RUN_ONE_DAY),
        "the DAG run failed in work: ValueError: no rows came"
    );
    assert_says(test.ask("GET", "/dagRuns", ""), r#""state":"success""#);
    test.configure("may_fail = ['work']");
    test.project.json(RUN_ONE_DAY);
}

#[test]
#[ignore = "needs Airflow"]
fn a_dag_run_that_skips_its_work_fails_unless_that_means_empty() {
    let test = AirflowTest::new();
    test.project.set("skip");
    assert_says(test.project.failure_of(RUN_ONE_DAY), "skipped all its work");
    test.configure("when_skipped = 'empty'");
    test.project.json(RUN_ONE_DAY);
    assert_eq!(test.project.json("why steered 2024-01-01")["empty"], true);
}

#[test]
#[ignore = "needs Airflow"]
fn a_run_waits_for_the_dags_own_run_of_its_period_and_can_be_dated_by_its_end() {
    let test = AirflowTest::new();
    test.configure("logical_date = 'end'");
    // Any run signs in, and this one leaves no DAG run behind.
    test.project.failure_of("run absent");
    test.project.set("hold");
    test.ask(
        "POST",
        "/dagRuns",
        r#"{"dag_run_id": "nightly", "logical_date": "2024-01-02T02:00:00Z"}"#,
    );
    let running = test.project.spawn(RUN_ONE_DAY);
    test.until_log_says(2, "/runs/nightly, which is at work on the same period");
    assert!(test.relay.received("POST /api/v2/dags").is_empty());
    test.project.unset("hold");
    running.wait().json(0);
    assert_eq!(test.project.started("steered"), ["2024-01-02", "2024-01-02"]);
}

#[test]
#[ignore = "needs Airflow"]
fn a_run_in_flight_waits_out_an_import_error() {
    let test = AirflowTest::new();
    test.project.set("hold");
    let running = test.project.spawn(RUN_ONE_DAY);
    test.project.until_started("steered", 1);
    Airflow::shared().set_import_error(&test.dag, true);
    test.until_log_says(1, "which fails to import");
    Airflow::shared().set_import_error(&test.dag, false);
    test.project.unset("hold");
    assert_eq!(tally(&running.wait().json(0)), "succeeded: 1 succeeded");
}

#[test]
#[ignore = "needs Airflow"]
fn a_dag_that_goes_just_before_the_trigger_is_called_missing() {
    let test = AirflowTest::new();
    test.plan_faults(TRIGGER, &[Fault::Answer("404 Not Found")]);
    assert_says(test.project.failure_of(RUN_ONE_DAY), "there is no DAG");
}

#[test]
#[ignore = "needs Airflow"]
fn the_doctor_tells_an_active_dag_from_a_paused_or_absent_one_and_starts_none() {
    let mut test = AirflowTest::new();
    let report = test.project.diagnose("airflow");
    assert_says(&report, &format!("ok {}: it is active", test.dag));
    assert_says(&report, "failed asleep: it is paused => unpause it in Airflow");
    assert_says(&report, "failed absent: there is no such DAG");
    assert!(test.relay.received("POST /api").is_empty());
    test.project.env.push(("AIRFLOW_PASSWORD", "not-the-password".to_owned()));
    assert_says(test.project.diagnose("airflow"), "=> check `url`, `username` and `password`");
}
