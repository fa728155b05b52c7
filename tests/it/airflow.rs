//! `airflow`, against real Airflow. A relay in front of it brings in the faults.

use std::sync::{Arc, Mutex};

use rustix::process::Signal;

use crate::servers::airflow::{Airflow, PASSWORD};
use crate::servers::endpoint::{Endpoint, Received, Response};
use crate::support::*;

#[derive(Clone, Copy)]
enum Fault {
    Answer(&'static str),
    /// These two lose the answer after Airflow has acted.
    Silence,
    HangUp,
    SpoiledToken,
}

struct Stage {
    project: Project,
    relay: Endpoint,
    /// Each is for the next request whose line ends so.
    faults: Arc<Mutex<Vec<(&'static str, Fault)>>>,
    airflow: Airflow,
}

impl Stage {
    fn set_up() -> Self {
        let mut project = Project::example("airflow");
        project.write("dags/steered.py", include_str!("../data/steered_dags.py"));
        let more = ["steered", "asleep", "absent"].map(|name| {
            daily(name, 9, &format!("airflow = '{name}'\nretry_delay = '10ms' # no command"))
        });
        project.write("infill.toml", project.read("infill.toml") + &more.concat());
        project.edit(
            "infill.toml",
            "[airflow]",
            "[airflow]\npoll_every = '300ms'\nrequest_timeout = '8s'",
        );
        let airflow = Airflow::start(&project.path(""));
        let faults = Arc::new(Mutex::new(Vec::new()));
        let (port, due) = (airflow.port, faults.clone());
        let relay = Endpoint::start(move |request| {
            let mut due = due.lock().unwrap();
            let next = due.iter().position(|(end, _): &(&str, Fault)| request.line.ends_with(end));
            relay(request, port, next.map(|index| due.remove(index).1))
        });
        project.env.extend([
            ("AIRFLOW_URL", relay.url.clone()),
            ("AIRFLOW_PASSWORD", PASSWORD.to_owned()),
        ]);
        Self { project, relay, faults, airflow }
    }

    fn starts(&self, day: &str) -> usize {
        self.project.started("steered").iter().filter(|it| *it == day).count()
    }

    /// Kills the worker once Airflow has acted on a request, and before the worker has heard so.
    fn run_with_a_kill_after(&self, request: &'static str, args: &str) {
        self.faults.lock().unwrap().push((request, Fault::Silence));
        let first = self.project.spawn(args);
        until("Airflow has acted", || self.faults.lock().unwrap().is_empty());
        first.signal(Signal::KILL);
        first.wait();
        assert_eq!(tally(&self.project.json(args)), "succeeded: 1 succeeded");
    }
}

fn relay(request: &Received, port: u16, fault: Option<Fault>) -> Response {
    let mut request = request.clone();
    match fault {
        Some(Fault::Answer(status)) => return Response::status(status),
        Some(Fault::SpoiledToken) => request.headers.get_mut("authorization").unwrap().push('x'),
        _ => {}
    }
    match (request.forward(port), fault) {
        (_, Some(Fault::Silence)) => Response::Never,
        (_, Some(Fault::HangUp)) => Response::HangUp,
        (answer, _) => answer,
    }
}

fn a_run_gets_its_interval_and_conf_and_a_date_can_run_again(Stage { project, relay, .. }: &Stage) {
    project.json("run daily_export -p 2024-03-09..2024-03-10 --batch 2");
    assert_eq!(
        [9, 10].map(|day| project.read(&format!("export-2024-03-{day:02}.txt"))),
        ["24 hours, plain\n", "23 hours, plain\n"]
    );
    let link = || project.json("why daily_export 2024-03-10")["metadata"]["airflow_run"].clone();
    let first = link();
    assert_says(&first, &format!("{}/dags/daily_export/runs/infill-2-", relay.url));

    project.unset("export-2024-03-10.txt");
    project.json("run daily_export -p 2024-03-10 --all");
    assert_eq!(
        (project.read("export-2024-03-10.txt"), link()),
        ("23 hours, plain\n".to_owned(), first)
    );
    project.json("run daily_export -p 2024-03-10 --all --param style=fancy");
    assert_eq!(project.read("export-2024-03-10.txt"), "23 hours, fancy\n");
}

fn failures_name_their_cause(Stage { project, .. }: &Stage) {
    project.set("fail-2024-01-01");
    assert_eq!(
        project.failure_of("run steered -p 2024-01-01"),
        "the DAG run failed in work: ValueError: no rows came"
    );
    assert_eq!(
        project.failure_of("run asleep -p 2024-01-01"),
        "the DAG `asleep` is paused; unpause it in Airflow, then retry"
    );
    assert_says(project.failure_of("run absent -p 2024-01-01"), "there is no DAG `absent`");
    let refused = Finished::of(
        project.command("run steered -p 2024-01-02 --json").env("AIRFLOW_PASSWORD", "mistaken"),
    )
    .json(1);
    assert_says(
        &refused["failures"][0]["error"],
        "Airflow refused to sign admin in (401 Unauthorized)",
    );
    assert!(!project.stored().contains(PASSWORD));
}

fn passing_faults_start_no_work_twice(stage: &Stage) {
    let (trigger, sign_ins) =
        ("steered/dagRuns", || stage.relay.received("POST /auth/token").len());
    let faults = [
        Fault::Answer("429 Slow\r\nRetry-After: 1"),
        Fault::Answer("503 Down"),
        Fault::SpoiledToken,
        Fault::HangUp,
        Fault::Silence,
    ];
    stage.faults.lock().unwrap().extend(faults.map(|fault| (trigger, fault)));
    let before = sign_ins();
    stage.project.json("run steered -p 2024-01-03");
    assert_eq!(
        (stage.starts("2024-01-03"), sign_ins() - before, stage.faults.lock().unwrap().len()),
        (1, 2, 0)
    );

    stage
        .faults
        .lock()
        .unwrap()
        .extend([("/clear", Fault::Answer("503 Down")), ("/clear", Fault::HangUp)]);
    stage.project.json("run steered -p 2024-01-03 --all");
    assert_eq!(stage.starts("2024-01-03"), 2);

    stage.faults.lock().unwrap().push(("dags/steered", Fault::Answer("200 OK")));
    assert_says(stage.project.failure_of("run steered -p 2024-01-04"), "its reply was empty");
}

fn a_kill_between_trigger_and_record_starts_no_work_twice(stage: &Stage) {
    stage.run_with_a_kill_after("steered/dagRuns", "run steered -p 2024-01-05");
    assert_eq!(stage.starts("2024-01-05"), 1);
    stage.run_with_a_kill_after("/clear", "run steered -p 2024-01-05 --all");
    assert_eq!(stage.starts("2024-01-05"), 2);
}

fn a_cancel_fails_the_dag_run(stage @ Stage { project, relay, .. }: &Stage) {
    project.set("hold-2024-01-06");
    let running = project.spawn("run steered -p 2024-01-06");
    until("its task runs", || stage.starts("2024-01-06") == 1);
    project.json(&format!("cancel {}", project.json("backfills")[0]["id"]));
    assert_eq!(tally(&running.wait().json(1)), "cancelled: 1 cancelled");
    project.unset("hold-2024-01-06");
    let look = relay.received("GET /api/v2/dags/steered/dagRuns/infill").pop().unwrap();
    let Response::With(_, dag_run) = look.forward(stage.airflow.port) else {
        panic!("Airflow did not answer")
    };
    assert_says(dag_run, r#""state":"failed""#);
}

/// One test, since Airflow takes half a minute to start.
#[test]
#[ignore = "needs Airflow"]
fn dag_runs_are_triggered_watched_repeated_cancelled_and_found_again() {
    let stage = Stage::set_up();
    a_run_gets_its_interval_and_conf_and_a_date_can_run_again(&stage);
    failures_name_their_cause(&stage);
    passing_faults_start_no_work_twice(&stage);
    a_kill_between_trigger_and_record_starts_no_work_twice(&stage);
    a_cancel_fails_the_dag_run(&stage);
}
