//! Several workers on one store, which differ in the assets that they take or in their code.

use crate::support::*;

#[test]
fn a_worker_takes_only_its_assets_and_pools_and_the_rest_says_so() {
    let assets =
        daily("a", 2, "tags = ['light']") + &daily("b", 2, "pool = 'gpu'") + &daily("c", 2, "");
    let project = Project::new(format!("pools.gpu = 1\n{assets}"));
    assert_says(project.refuses("worker --assets aa"), "--assets: there is no asset `aa`");
    assert_says(project.refuses("worker --pools gpus"), "did you mean `gpu`?");
    project.json("launch *");
    let _light = project.spawn("worker --assets tag:light");
    project.until_tally(1, "running: 4 pending, 2 succeeded");
    let _heavy = project.spawn("worker --pools gpu");
    project.until_tally(1, "running: 2 pending, 4 succeeded");
    assert_says(&project.json("backfills 1")["waiting"], "a worker that takes c at version");
    assert_eq!((project.started("c").len(), project.work(1)), (0, "succeeded: 6 succeeded".into()));
}

#[test]
fn during_a_rolling_deploy_an_old_worker_leaves_new_code_alone() {
    let config = |version: &str| {
        let command = "command = 'echo $BY $INFILL_ASSET >> by; sh job.sh'";
        daily("a", 4, &format!("{command}\nversion = '{version}'"))
            + &daily("b", 4, &format!("{command}\ndepends_on = ['a']"))
            + &daily("same", 4, command)
    };
    let project = Project::new(config("new") + &daily("added", 2, ""));
    project.write("old.toml", config("old"));

    // The new worker has one slot, which stays busy until the old one has had its chance.
    project.set("hold-added");
    project.json("launch added");
    let _new = Process::of(project.command("worker --slots 1").env("BY", "new"));
    project.until_started("added", 1);
    let _old = Process::of(project.command("worker --config old.toml").env("BY", "old"));
    project.json("launch a b same");
    project.until_tally(2, "running: 8 pending, 4 succeeded");
    assert_eq!(project.tally(1), "running: 1 pending, 1 running");
    project.unset("hold-added");
    project.json("wait 1");
    project.json("wait 2");
    let built_by: std::collections::BTreeSet<String> =
        project.read("by").lines().map(str::to_owned).collect();
    assert_eq!(Vec::from_iter(built_by), ["new a", "new b", "old same"]);
}

#[test]
fn editing_the_code_of_an_input_pauses_its_readers_rather_than_blocking_them() {
    let project =
        Project::new(daily("a", 3, "version = '1'") + &daily("b", 3, "depends_on = ['a']"));
    project.json("run a");
    project.json("launch b");
    project.edit("infill.toml", "'1'", "'2'");
    assert_eq!(project.work(2), "paused: 3 pending");
    assert_says(&project.json("backfills 2")["pause"], "the inputs of b, or their code, changed");
}

#[test]
fn a_store_belongs_to_one_project() {
    let project = Project::new(format!("project.name = 'sales'\n{}", daily("a", 1, "")));
    project.json("run a");
    project.edit("infill.toml", "sales", "billing");
    assert_says(project.refuses("status"), "belongs to the project `sales`, and this is `billing`");
    project.json("store adopt");
    assert_eq!(project.grid("a"), "#");
}

#[test]
fn a_nul_in_an_error_does_not_stall_the_worker() {
    let project = Project::new(daily("a", 1, ""));
    project.write(
        "output",
        r#"{"status": "failed", "error": "bad\u0000row", "metadata": {"x": "\u0000"}}"#,
    );
    assert_eq!(column(&project.exits(1, "run a")["failures"], "error"), ["bad\u{FFFD}row"]);
}
