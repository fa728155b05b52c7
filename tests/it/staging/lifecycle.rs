//! A staged backfill takes every control of another, and has its own routes, events and upkeep.

use super::files::{ASSETS, ledger, raise_second_price};
use crate::servers::endpoint::{Endpoint, Response};
use crate::support::*;

fn edited_ledger() -> Project {
    let project = ledger();
    project.json("run *");
    raise_second_price(&project);
    project
}

#[test]
fn it_survives_a_failure_a_failed_check_and_a_killed_worker_without_changing_a_status() {
    let project = edited_ledger();
    project.edit("infill.toml", "command = 'sh week.sh'", "command = 'sh week.sh'\ncheck = 'test ! -e strict || ! ls $INFILL_ROOT/out/week/dt=$INFILL_PARTITION/part-9.csv'");
    let wait = "test $INFILL_PARTITION != 2024-01-04 || { touch began; while test -e hold; do sleep 0.05; done; }\n";
    project.write("daily.sh", format!("{wait}{}", project.read("daily.sh")));
    project.set_all(&["hold", "strict"]);
    let before = (project.files_under("out"), project.grids(ASSETS));
    let running = project.spawn("run daily+ --stage --publish");
    until("a run is held", || project.path("began").exists());
    assert_says(project.refuses("discard 2"), "has runs in flight");
    drop(running);
    project.unset("hold");
    assert_eq!(project.work(2), "failed: 3 failed, 3 skipped, 9 succeeded");
    assert_says(&project.json("backfills 2")["failures"], "check failed");
    assert_eq!((project.files_under("out"), project.grids(ASSETS)), before);

    project.unset("strict");
    assert_eq!(project.json("run --backfill 2")["state"], "succeeded");
    assert_eq!(project.grids(ASSETS), "##### ##### #####");
    // The kill may also have caught a run of this partition.
    let mut history = column(&project.json("why week 2024-01-02")["history"], "what");
    history.retain(|what| what != "interrupted in a stage");
    assert_eq!(history, ["published", "materialized", "failed in a stage", "materialized"]);
}

#[test]
fn replaced_data_is_dropped_once_keep_undo_has_passed() {
    let project = edited_ledger();
    project.json("run daily+ --stage --publish");
    assert_eq!(project.json("gc --older-than 0s")["stages"], 0);
    project.json("undo 2");
    project
        .write("infill.toml", format!("project.keep_undo = '0s'\n{}", project.read("infill.toml")));
    project.json("run daily+ --stage --publish");
    assert_says(project.refuses("undo 3"), "could be undone only until");
    assert_eq!(project.json("gc")["stages"], 1);
    project.assert_no_stage_is_left();
    let diff = &project.json("diff 3 daily")["assets"][0];
    assert_eq!((&diff["changed"], &diff["samples"]), (&1.into(), &serde_json::json!([])));
}

#[test]
fn only_a_webhook_that_asks_hears_of_staging() {
    let [usual, asking] = [(); 2].map(|()| Endpoint::start(|_| Response::status("200 OK")));
    let project = edited_ledger();
    let webhooks = format!(
        "[webhooks.usual]\nurl = '{}'\n[webhooks.asking]\nurl = '{}'\non = ['staged', 'published', 'undone']\n",
        usual.url, asking.url
    );
    project.write("infill.toml", webhooks + &project.read("infill.toml"));
    for command in ["run daily+ --stage", "publish 2", "undo 2"] {
        project.json(command);
    }
    let events = |endpoint: &Endpoint| {
        column(&endpoint.received("POST").iter().map(|request| request.json()).collect(), "event")
    };
    assert_eq!(events(&usual), ["backfill.succeeded"]);
    assert_eq!(events(&asking), ["backfill.staged", "backfill.published", "backfill.undone"]);
    assert_eq!(
        column(&project.json("activity --limit 6"), "action"),
        ["gc", "undo", "end", "publish", "stage", "launch"]
    );
}

#[cfg(feature = "ssr")]
#[test]
fn through_a_server_a_viewer_gets_the_figures_and_no_rows() {
    let mut project = edited_ledger();
    let [operator, viewer] = ["operator", "viewer"].map(|role| project.token(role, role));
    let server = Server::start(&project, 4);
    let remote = |command: &str| format!("{command} --server http://{}", server.address);
    project.env.push(("INFILL_TOKEN", operator));
    assert_eq!(project.json(&remote("run daily+ --stage"))["state"], "staged");
    assert_eq!(
        project.json(&remote("diff 2 daily -p 2024-01-02"))["assets"][0]["samples"][1]["after"]["amount"],
        "9"
    );

    let as_viewer =
        |request: &str| server.ask(request, &[&format!("Authorization: Bearer {viewer}")], "");
    let diff = &as_viewer("GET /api/v1/backfills/2/diff?assets=daily").json(200)["assets"][0];
    assert_eq!((&diff["rows_added"], &diff["samples"]), (&1.into(), &serde_json::json!([])));
    assert_eq!(as_viewer("POST /api/v1/backfills/2/publish").status, 403);

    assert_says(project.refuses(&remote("publish 2 --expect 0")), "no longer what was reviewed");
    for command in ["publish 2", "undo 2", "run daily+ --stage", "discard 3"] {
        project.json(&remote(command));
    }
    assert_eq!(project.json(&remote("run daily+ --stage --publish"))["state"], "succeeded");
    assert_eq!(project.grids(ASSETS), "##### ##### #####");
}
