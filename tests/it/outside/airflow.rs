//! Runs that a real Airflow starts by itself, and DAGs that infill triggers and that report back.

use super::states;
use crate::airflow::AirflowTest;
use crate::support::*;

impl AirflowTest {
    /// Gives `steered` four days and these further settings.
    fn widen(&self, settings: &str) {
        let one_day = "[assets.steered]\npartitions = { every = 'day', start = '2024-01-01', end = '2024-01-02' }";
        self.project.edit(
            "infill.toml",
            one_day,
            &format!("{}\n{settings}", one_day.replace("01-02", "01-05")),
        );
    }

    /// Starts a DAG run for a day of January as Airflow's scheduler would, and waits until its task is at work.
    fn start_by_hand(&self, day: u32) {
        let [start, end] = [day, day + 1].map(|day| format!("2024-01-0{day}T00:00:00Z"));
        let body = serde_json::json!({
            "dag_run_id": format!("nightly_{day}"), "logical_date": start, "data_interval_start": start, "data_interval_end": end,
        });
        self.ask("POST", "/dagRuns", &body.to_string());
        until("its task has started", || self.project.started("steered").contains(&days([day])[0]));
    }
}

#[test]
#[ignore = "needs Airflow"]
fn a_scan_adopts_the_dags_own_runs_with_a_link_to_each() {
    let test = AirflowTest::new();
    let project = &test.project;
    test.widen("scan = { dag_runs = true }");
    project.json("run steered -p 2024-01-01");
    assert_eq!(project.json("scan")["assets"][0]["new"], 0);
    let scan_until = |expected: &str| {
        until(expected, || {
            project.json("scan");
            states(project) == expected
        });
    };

    project.set("hold");
    test.start_by_hand(2);
    scan_until("running");
    project.unset("hold");
    scan_until("succeeded");
    project.set("fail");
    test.start_by_hand(3);
    scan_until("succeeded failed");
    assert_eq!(project.grid("steered"), "##F.");
    assert_says(
        &project.json("why steered 2024-01-02")["history"][0]["link"],
        &format!("/dags/{}/runs/nightly_2", test.dag),
    );
    assert_says(project.json("why steered 2024-01-03"), "the DAG run failed in `work`");

    // infill clears the DAG run that failed, and does not then adopt its own work.
    project.unset("fail");
    project.json("run steered -p 2024-01-03");
    assert_eq!(project.json("scan")["assets"][0]["changed"], 0);
    assert_eq!(
        (project.grid("steered"), states(project)),
        ("###.".to_owned(), "succeeded failed".to_owned())
    );
}

#[test]
#[ignore = "needs Airflow"]
fn a_dag_that_infill_triggers_does_not_hang_on_its_tracked_task() {
    let test = AirflowTest::with_dag("tracked");
    let project = &test.project;
    let variables =
        project.env.iter().map(|(name, value)| format!("{name}='{value}' ")).collect::<String>();
    let job = "sh -c \"echo start steered $1 >> ledger\"";
    project.write("task.sh", format!("{variables}{BINARY} track steered -p $1 --strict -- {job}"));
    // The second run clears the first one's DAG run, whose id then names no run that is in flight.
    project.json("run steered");
    project.json("run steered --all");
    assert_eq!(
        (project.started("steered").len(), project.grid("steered"), states(project)),
        (2, "#".to_owned(), String::new())
    );
}

#[cfg(feature = "ssr")]
#[test]
#[ignore = "needs Airflow"]
fn the_openlineage_provider_turns_cells_running_green_and_red() {
    let test = AirflowTest::with_dag("reporting");
    let project = &test.project;
    test.widen("dataset = 'shop.steered'");
    let server = Server::start(project, 0);
    crate::servers::airflow::Airflow::shared().send_lineage_to(server.address.parse().unwrap());
    project.json("run steered -p 2024-01-01");
    super::until_clocks_can_tell();

    project.set("hold");
    test.start_by_hand(2);
    until("the cell is running", || server.get("/assets/steered").body.contains("fill running"));
    project.unset("hold");
    until("it is green", || project.grid("steered") == "##..");
    project.set("fail");
    test.start_by_hand(3);
    until("it is red", || project.grid("steered") == "##F.");
    assert_says(project.json("why steered 2024-01-03"), "no rows came");

    // The provider reports a task that skips itself as complete, and only the end of its DAG run says otherwise.
    project.unset("fail");
    project.set("skip");
    test.start_by_hand(4);
    until("the success is taken back", || project.grid("steered") == "##FF");
    assert_eq!(states(project), "succeeded failed failed");
}
