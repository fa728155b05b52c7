//! Staging through a project's own five commands, with the example of them.

use crate::support::*;

/// The example, with its four days built and then an edit that changes the second.
pub fn edited_example() -> Project {
    let project = Project::example("versioned-store");
    project.json("run prices");
    project.edit("prices.sh", "1.00", "0.90");
    project
}

/// What a reader of the example's store sees.
pub fn live_prices(project: &Project) -> String {
    project.shell(
        "for key in 2024-01-01 2024-01-02 2024-01-03 2024-01-04; do sh store.sh get $key; done",
    )
}

#[test]
fn the_five_commands_stage_publish_undo_and_discard() {
    let project = edited_example();
    let old = (live_prices(&project), project.files_under("store"));
    project.stage("prices");
    assert_eq!((live_prices(&project), project.grid("prices")), (old.0.clone(), "cccc".to_owned()));
    assert_eq!(project.json("diff 2")["assets"][0]["selection"], "2024-01-02");
    project.json("discard 2");
    assert_eq!(project.files_under("store"), old.1);

    project.json("run prices --stage --publish");
    let published = live_prices(&project);
    assert_eq!(project.grid("prices"), "####");
    project.json("undo 3");
    assert_eq!((live_prices(&project), project.files_under("store")), old);
    project.json("run prices");
    assert_eq!(live_prices(&project), published);
    assert_ne!(published, old.0);
}

#[test]
fn a_publish_is_refused_if_the_fingerprints_have_changed() {
    let project = edited_example();
    project.stage("prices");
    project.shell("echo 7 | sh store.sh put 2024-01-04");
    let live = live_prices(&project);
    assert_says(project.refuses("publish 2"), "the live data of prices 2024-01-04 changed");
    assert_eq!(live_prices(&project), live);
}

#[test]
fn if_one_system_fails_the_others_are_switched_back() {
    let project = edited_example();
    project.write(
        "infill.toml",
        project.read("infill.toml")
            + "\n[assets.a_file]\ncommand = 'echo new > $INFILL_ROOT/file'\nwrites.path = 'file'",
    );
    project.write("file", "old");
    assert_says(&project.json("plan * --stage")["warnings"], "publishing takes 2 steps");
    project.stage("*");
    let live = live_prices(&project);
    project.edit("store.sh", "publish)", "publish) test ! -e broken; ");
    project.edit("store.sh", "undo)", "undo) test ! -e very-broken; ");
    project.set("broken");
    assert_says(project.refuses("publish 2"), "the `publish` of prices failed");
    assert_eq!(
        (project.read("file"), live_prices(&project), project.grids("a_file prices")),
        ("old".to_owned(), live, ". cccc".to_owned())
    );

    // Now it cannot be switched back either, so it stays in doubt until a later command can finish it.
    project.set("very-broken");
    assert_eq!(project.run("publish 2").code, 4);
    assert_eq!(project.grid("prices"), "cicc");
    project.unset_all(&["broken", "very-broken"]);
    assert_eq!(
        (project.grids("a_file prices"), project.read("file")),
        ("# ####".to_owned(), "new\n".to_owned())
    );
}
