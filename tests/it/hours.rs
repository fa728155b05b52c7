//! `--hours`, which keeps a backfill to the night or the weekend.

use crate::support::*;

#[test]
fn a_backfill_waits_for_its_hours_and_says_when_it_will_go_on() {
    // It is 08:00 on a Saturday in New York.
    let mut project =
        Project::new(format!("project.timezone = 'America/New_York'\n{}", daily("a", 4, "")));
    project.json("run a -p 2024-01-01");
    assert_says(project.refuses("launch a --hours night"), "--hours: `night` cannot be read");
    project.json("launch a -p 2024-01-02..2024-01-03 --hours sun;~22:00-06:00");
    let worker = project.spawn("worker");
    // The worker passes over the first backfill to run this one.
    project.json("launch a -p 2024-01-04 --hours sat");
    project.json("wait 3");

    let waiting = project.json("backfills 2");
    assert_eq!(
        waiting["waiting"][0]["reason"],
        "its hours, which next begin on Sat 1 Jun at 22:00"
    );
    assert_eq!(waiting["resumes_at"], "2024-06-02T02:00:00Z");
    assert_eq!((waiting["seconds_left"].as_f64().unwrap() / 3600.0).round(), 14.0);
    assert_eq!(project.started("a"), days([1, 4]));
    drop(worker);

    assert_says(project.refuses("set 2 --hours 25:00-26:00"), "--hours");
    project.now = "2024-06-02T02:00:00Z".to_owned();
    assert_eq!(project.work(2), "succeeded: 2 succeeded");
}

#[test]
fn lifting_the_hours_lets_a_waiting_run_go_on() {
    let project = Project::new(daily("a", 1, ""));
    let run = project.spawn("run a --hours 22:00-06:00");
    run.until_it_says("Backfill 1 waits for its hours, which next begin at 2024-06-01T22:00:00Z");
    project.json("set 1 --hours none");
    assert_eq!(tally(&run.wait().json(0)), "succeeded: 1 succeeded");
}
