//! A kill at each step of a publish or an undo ends with all old or all new, and with statuses to match.

use std::fmt::Debug;

use super::warehouse::Warehouse;
use super::{commands, files};
use crate::support::*;

/// Kills `publish`, and then `undo`, at its first step, then at its second and so on, until one gets through unharmed.
/// `data` reads all the live data, and `asset` is one that the staged `request` changes.
fn kill_at_each_step<T: PartialEq + Debug>(
    project: &Project,
    request: &str,
    asset: &str,
    data: impl Fn() -> T,
) {
    project.write("crash.rs", include_str!("../../data/crash_at_step.rs"));
    assert_eq!(
        Finished::of(project.program("rustc").args([
            "--edition=2024",
            "--crate-type=cdylib",
            "--out-dir=.infill",
            "crash.rs"
        ]))
        .code,
        0
    );
    let state = || (project.grid(asset), data());
    let (old, mut id) = (state(), project.stage(request));
    project.json(&format!("publish {id}"));
    let new = state();
    assert!(new.1 != old.1 && new.0.chars().all(|status| status == '#'), "{new:?}");
    project.json(&format!("undo {id}"));

    let mut finished_by_another = [0, 0];
    for step in 1.. {
        let mut unharmed = 0;
        for (index, (verb, from, to)) in
            [("publish", &old, &new), ("undo", &new, &old)].into_iter().enumerate()
        {
            if verb == "publish" {
                id = project.stage(request);
            }
            let command = format!("{verb} {id}");
            let crashing = Finished::of(
                project
                    .command(&command)
                    .env("LD_PRELOAD", project.path(".infill/libcrash.so"))
                    .env("CRASH_AT_STEP", step.to_string()),
            );
            assert!(matches!(crashing.code, 0 | -1), "{}", crashing.stderr);
            unharmed += u32::from(crashing.code == 0);
            // The killed process is known to be gone only once its reaper has ended too.
            until("no switch is open", || {
                let looked = project.run(&format!("backfills {id} --json"));
                finished_by_another[index] +=
                    u32::from(looked.stderr.contains("was cut short, and is being finished"));
                looked.json(0)["stage"]["switch"].is_null()
            });
            let found = state();
            assert!(
                found == *from || found == *to,
                "after a kill at step {step} of {verb}: {found:?}"
            );
            if found == *from {
                project.json(&command);
            }
        }
        if unharmed == 2 {
            break;
        }
    }
    assert!(finished_by_another.iter().all(|count| *count > 0), "{finished_by_another:?}");
    project.json("gc");
    project.assert_no_stage_is_left();
}

fn kill_switches_of_tables(warehouse: Warehouse) {
    let warehouse = warehouse.with_shop();
    warehouse.project.json("run *");
    warehouse.subtract_refunds();
    kill_at_each_step(&warehouse.project, "daily monthly", "daily", || {
        warehouse.query("SELECT * FROM daily ORDER BY 1, 2; SELECT * FROM monthly")
    });
    warehouse.assert_no_stage_is_left();
}

#[test]
fn tables_in_sqlite() {
    kill_switches_of_tables(Warehouse::new(false));
}

#[test]
fn tables_in_postgres() {
    kill_switches_of_tables(Warehouse::new(true));
}

#[test]
fn files_and_folders() {
    let project = files::ledger();
    project.write("infill.toml", project.read("infill.toml").replace("2024-01-06", "2024-01-03"));
    project.json("run *");
    files::raise_second_price(&project);
    kill_at_each_step(&project, "daily week", "week", || project.files_under("out"));
}

#[test]
fn the_five_commands() {
    let project = commands::edited_example();
    kill_at_each_step(&project, "prices", "prices", || commands::live_prices(&project));
}

#[test]
fn no_cell_is_green_while_its_data_is_switched_and_a_tracked_job_waits() {
    let project = commands::edited_example();
    project.json("accept prices");
    project.stage("prices --all");
    project.edit(
        "store.sh",
        "publish)",
        "publish) touch began; while test -e hold; do sleep 0.05; done; ",
    );
    project.set("hold");
    let publishing = project.spawn("publish 2");
    until("it is publishing", || project.path("began").exists());
    assert_eq!(project.grid("prices"), "#i##");
    assert_says(project.refuses("publish 2"), "is being published");
    assert_ne!(project.run("track prices -p 2024-01-02 --strict --wait 0 -- true").code, 0);
    drop(publishing);
    project.unset("hold");
    until("another process has finished it", || project.tally(2) == "succeeded: 4 succeeded");
    assert_eq!(project.grid("prices"), "####");
}
