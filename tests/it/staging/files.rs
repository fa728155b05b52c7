//! Staging the files and folders that commands build.

use crate::support::*;

pub const ASSETS: &str = "daily week balance";

/// `daily` is a file for each day, `week` a folder made from three of them, and `balance` reads its own past.
pub fn ledger() -> Project {
    let asset = |name: &str, path: &str, inputs: &str| {
        daily(
            name,
            5,
            &format!(
                "command = 'sh {name}.sh'\ncode_files = ['{name}.sh']\nwrites.path = '{path}'\ndepends_on = [{inputs}]"
            ),
        )
    };
    let project = Project::new(
        asset("daily", "out/daily/{{ start_date }}.csv", "")
            + &asset(
                "week",
                "out/week/dt={{ start_date }}",
                "{ asset = 'daily', offsets = [-2, 0] }",
            )
            + &asset(
                "balance",
                "out/balance/{{ start_date }}.txt",
                "'daily', { asset = 'balance', offsets = [-1, -1] }",
            ),
    );
    let start = "set -e; cd \"$INFILL_ROOT\"; day=${INFILL_PARTITION#2024-01-0}\n";
    project.write("prices/list", "1\n2\n3\n4\n5\n");
    project.write("daily.sh", format!("{start}mkdir -p out/daily; {{ echo amount; sed -n ${{day}}p prices/list; }} > out/daily/$INFILL_PARTITION.csv"));
    project.write(
        "week.sh",
        format!("{start}own=out/week/dt=$INFILL_PARTITION; rm -rf $own; mkdir -p $own\nfor file in $(find out/daily -type f | sort | head -$day | tail -3); do cp $file $own/part-$(tail -1 $file).csv; done"),
    );
    project.write(
        "balance.sh",
        format!("{start}mkdir -p out/balance; echo $(( $(cat out/balance/2024-01-0$((day - 1)).txt 2>/dev/null || echo 0) + $(tail -1 out/daily/$INFILL_PARTITION.csv) )) > out/balance/$INFILL_PARTITION.txt"),
    );
    project
}

/// The edit that is staged in most tests. It changes the second day alone.
pub fn raise_second_price(project: &Project) {
    project.edit("daily.sh", "prices/list;", "prices/list | sed s/2/9/;");
}

#[test]
fn publishing_gives_the_bytes_of_a_direct_run_and_undoing_or_discarding_the_old_ones() {
    let project = ledger();
    project.json("run * --stage --publish");
    let first = project.files_under("out");
    project.json("undo 1");
    assert_eq!(
        (project.files_under("out"), project.grids(ASSETS)),
        (String::new(), "..... ..... .....".to_owned())
    );
    project.json("run *");
    assert_eq!(project.files_under("out"), first);

    raise_second_price(&project);
    let assert_all_is_old = || {
        assert_eq!(
            (project.files_under("out"), project.grids(ASSETS)),
            (first.clone(), "ccccc uuuuu uuuuu".to_owned())
        )
    };
    project.stage("daily+");
    assert_eq!(project.tally(3), "staged: 3 skipped, 12 succeeded");
    assert_all_is_old();
    project.json("discard 3");
    project.assert_no_stage_is_left();

    project.stage("daily+");
    project.json("publish 4");
    let published = project.files_under("out");
    assert_eq!(
        (project.read("out/balance/2024-01-05.txt"), project.grids(ASSETS)),
        ("22\n".to_owned(), "##### ##### #####".to_owned())
    );
    project.json("undo 4");
    assert_all_is_old();
    project.assert_no_stage_is_left();
    project.json("run daily+");
    assert_eq!(project.files_under("out"), published);
}

#[test]
fn a_run_that_writes_anywhere_but_its_own_path_fails_and_harms_no_live_file() {
    let project = ledger();
    project.json("run daily");
    let live = project.files_under("out prices");
    for (script, expected) in [
        (
            "echo 0 > out/daily/$INFILL_PARTITION.csv",
            "it wrote the live out/daily/2024-01-02.csv, which has been put back",
        ),
        (
            "rm out/daily/$INFILL_PARTITION.csv; exit 1",
            "it wrote the live out/daily/2024-01-02.csv, which has been put back",
        ),
        (
            "echo 0 >> $INFILL_ROOT/out/daily/2024-01-03.csv",
            "it changed out/daily/2024-01-03.csv, which is outside the `writes` of its partitions",
        ),
        ("rm -r $INFILL_ROOT/prices", "it changed prices/list"),
        ("date > $INFILL_ROOT/out/log", "it changed out/log"),
    ] {
        project.write("daily.sh", script);
        assert_says(project.failure_of("run daily -p 2024-01-02 --stage"), expected);
        assert_eq!(
            (project.files_under("out prices"), project.grid("daily")),
            (live.clone(), "ccccc".to_owned())
        );
    }
}

#[test]
fn a_file_that_changed_behind_infills_back_stops_a_publish_and_an_undo() {
    let project = ledger();
    project.json("run *");
    raise_second_price(&project);
    project.stage("daily+");
    for (command, expected) in [
        ("publish 2", "the live data of week 2024-01-03 changed"),
        ("undo 2", "the live data of week 2024-01-03 is no longer"),
    ] {
        project.write("out/week/dt=2024-01-03/late.csv", "amount\n1\n");
        let live = project.files_under("out");
        assert_says(project.refuses(command), expected);
        assert_eq!(project.files_under("out"), live);
        if command.starts_with("publish") {
            project.json("run --backfill 2");
            project.json(command);
        }
    }
}

#[test]
fn a_path_that_leaves_the_project_or_is_not_one_partitions_own_is_refused() {
    let elsewhere = Project::empty();
    for (settings, expected) in [
        ("writes.path = '../{{ partition }}'", "has to stay inside the project"),
        ("writes.path = 'out/{{ key }}/{{ start_date }}'", "leads out of the project"),
        (
            "writes.path = 'linked/{{ start_date }}'",
            "lies behind one that leads out of the project",
        ),
        ("writes.path = 'out/{{ start_date }}'", "overlaps that of a 2024-01-01|.."),
        (
            "writes.path = 'out/{{ partition }}'\n[assets.all]\ncommand = 'true'\nwrites.path = 'out'",
            "overlaps that of all",
        ),
        (
            "writes = { path = 'out', table = 'out' }",
            "needs exactly one of `table`, `path` and the five commands",
        ),
    ] {
        let project = Project::new(format!(
            "[assets.a]\ncommand = 'true'\npartitions = {{ every = 'day', start = 2024-01-01, end = 2024-01-02, keys = ['..', 'b'] }}\n{settings}"
        ));
        std::os::unix::fs::symlink(elsewhere.path(""), project.path("linked")).unwrap();
        assert_says(project.refuses("run a --stage"), expected);
    }
}

#[test]
fn a_disk_with_no_room_fails_the_run_and_leaves_the_live_file_whole() {
    let project = Project::new("[assets.big]\ncommand = 'true'\nwrites.path = 'big.bin'");
    project.write("big.bin", vec![b'x'; 3_000_000]);
    // No file may grow past 2 MB, and a write that would fails as it does on a full disk.
    let printed = project.shell("trap '' XFSZ; ulimit -f 4096; infill run big --stage; echo $?");
    assert_says(&printed, "its stage could not be prepared");
    assert!(printed.ends_with("\n1\n") || printed.ends_with("\n1"), "{printed}");
    assert_eq!(project.read("big.bin").len(), 3_000_000);
}
