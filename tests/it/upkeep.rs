//! Looking after a store: pruning old history, and making a backup.

use serde_json::json;

use crate::support::*;

#[test]
fn gc_prunes_old_history_but_no_status_and_nothing_that_explains_one() {
    let noisy = "command = 'echo noise; sh job.sh'";
    let project = Project::new(
        daily("a", 3, noisy) + &daily("b", 3, &format!("{noisy}\ndepends_on = ['a']")),
    );
    project.write("output", "{\"metadata\": {\"rows\": 7}}");
    project.json("run *");
    project.set("fail-a-2024-01-03");
    let failed_run = project.exits(1, "run a --all")["failures"][0]["run"].clone();
    // Whether a build was a rebuild is known only from the older runs, which are pruned.
    let state = || {
        ["a 2024-01-01", "a 2024-01-03", "b 2024-01-01", "b 2024-01-03"].map(|partition| {
            let why = project.json(&format!("why {partition}"));
            (
                why["status"].clone(),
                why["explanation"].to_string().replace("rebuilt", "built"),
                why["metadata"].clone(),
            )
        })
    };
    let before = state();

    assert_eq!(project.json("gc"), json!({"runs": 0, "logs": 0, "stages": 0}));
    assert_eq!(project.json("gc --older-than 0s"), json!({"runs": 2, "logs": 8, "stages": 0}));
    assert_eq!(state(), before);
    assert_says(project.run(&format!("logs {failed_run}")).stdout, "503");
    assert_eq!(project.tally(1), "succeeded: 6 succeeded");
    project.unset("fail-a-2024-01-03");
    project.json("run --backfill 2");
}

#[test]
fn a_backup_of_a_live_store_opens_and_finishes_its_backfill() {
    let project = Project::on_sqlite(daily("a", 6, ""));
    project.set("hold-a-2024-01-04");
    let run = project.spawn("run a --concurrency 1");
    project.until_started("a", 4);
    project.json("backup copy.db");
    assert_says(project.refuses("backup copy.db"), "exists already");
    project.unset("hold-a-2024-01-04");
    run.wait().json(0);

    project.unset("ledger");
    let restored =
        Finished::of(project.command("run --backfill 1 --json").env("INFILL_STORE", "copy.db"))
            .json(0);
    assert_eq!(
        (tally(&restored), project.started("a")),
        ("succeeded: 6 succeeded".into(), days(4..=6))
    );
}
