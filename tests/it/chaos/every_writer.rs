//! Kills direct and staged backfills, publishes, undos and tracked jobs at random, while they all write the same
//! files. No two may write one partition at once, and whatever is materialized must hold the right data.

use std::collections::BTreeMap;
use std::time::Duration;

use crate::support::*;

const DAYS: u32 = 6;
const KILLS_IN_A_ROUND: u32 = 30;

const CONFIG: &str = "
[defaults]
partitions = { every = 'day', start = '2024-01-01', end = '2024-01-07' }
command = 'exec sh write.sh $INFILL_ASSET $INFILL_START_DATE'
grace = '2s'
[assets]
raw.writes.path = 'raw/{{ start_date }}'
copy = { depends_on = ['raw'], writes.path = 'copy/{{ start_date }}' }
";

/// Each build of `raw` is unlike any other, and `copy` repeats it. A file is written in two steps, so one that was
/// cut short shows. The lock is the system's own, and lasts as long as any process of the writer does.
const SCRIPT: &str = r#"
if [ -z "${INFILL_STAGE:-}" ]; then
    exec 9> "$OUTSIDE/lock-$1-$2"
    flock --nonblock 9 || echo "$1 $2" >> "$OUTSIDE/overlaps"
fi
cd "${INFILL_ROOT:-.}" && mkdir -p "$1" || exit 1
if [ "$1" = raw ]; then date +%s%N; else head -1 "raw/$2"; fi > "$1/$2"
sleep "0.0$(($$ % 7))"
echo whole >> "$1/$2"
"#;

/// Returns how many partitions are materialized.
#[track_caller]
fn assert_no_false_green(project: &Project) -> usize {
    let [raw_grid, copy_grid] = ["raw", "copy"].map(|asset| project.grid(asset));
    for (day, (raw, copy)) in days(1..=DAYS).iter().zip(raw_grid.chars().zip(copy_grid.chars())) {
        let [raw_file, copy_file] =
            ["raw", "copy"].map(|asset| project.read(&format!("{asset}/{day}")));
        assert!(raw != '#' || raw_file.ends_with("\nwhole\n"), "raw {day} is half written");
        assert!(copy != '#' || copy_file == raw_file, "copy {day} is not a copy of its input");
    }
    (raw_grid + &copy_grid).matches('#').count()
}

/// Starts one of the things that write. `staged` is the backfill to publish or undo.
fn start_writer(project: &Project, kind: &str, staged: u64, random: &mut fastrand::Rng) -> Process {
    let day = &days(1..=DAYS)[random.usize(..DAYS as usize)];
    project.spawn(&match kind {
        "worker" => "worker --slots 2".to_owned(),
        "track" => format!("track raw -p {day} --strict -- sh write.sh raw {day}"),
        _ => format!("{kind} {staged}"),
    })
}

#[test]
fn no_writer_overlaps_another_or_leaves_a_false_green() {
    let (mut project, outside) = (Project::new(CONFIG), tempfile::tempdir().unwrap());
    project.env.push(("OUTSIDE", outside.path().display().to_string()));
    project.write("write.sh", SCRIPT);
    project.json("run *");
    let mut random = fastrand::Rng::with_seed(super::wanted_kills().into());
    let mut kills: BTreeMap<&str, u32> = BTreeMap::new();
    let (mut published, mut undone) = (0, 0);

    while kills.values().sum::<u32>() < super::wanted_kills() {
        // The staged backfill has days of its own in some rounds, since any other write to them stops its publish.
        let [staged_day, direct_day] = [(); 2].map(|()| random.u32(1..DAYS));
        let launch = |day: u32, options: &str| {
            let range = days([day, day + 1]).join("..");
            project.json(&format!("launch raw+ -p {range} --all{options}"))["id"].as_u64().unwrap()
        };
        let staged = launch(staged_day, " --stage");
        launch(direct_day, "");

        let kinds = ["worker", "worker", "publish", "undo", "track"];
        let mut writers: Vec<Option<Process>> = kinds.iter().map(|_| None).collect();
        let goal = kills.values().sum::<u32>() + KILLS_IN_A_ROUND;
        while kills.values().sum::<u32>() < goal {
            // This sleep waits for nothing. It spreads the kills over each writer's life.
            std::thread::sleep(Duration::from_millis(random.u64(..40)));
            let index = random.usize(..kinds.len());
            let is_alive = writers[index].as_mut().is_some_and(|writer| !writer.has_ended());
            *kills.entry(kinds[index]).or_default() += u32::from(is_alive);
            // Dropping the old process kills it.
            let is_wanted = kinds[index] != "track" || random.u32(..5) == 0;
            writers[index] =
                is_wanted.then(|| start_writer(&project, kinds[index], staged, &mut random));
        }
        drop(writers);

        until("every tracked job and switch has ended", || {
            !column(&project.json("outside"), "state").contains(&"running".to_owned())
        });
        project.json("worker --until-idle");
        assert_no_false_green(&project);
        let backfill = project.json(&format!("backfills {staged}"));
        published += u32::from(!backfill["stage"]["published_at"].is_null());
        undone += u32::from(!backfill["stage"]["undone_at"].is_null());
        project.run(&format!("discard {staged}"));
        project.json("run *");
        assert_eq!(assert_no_false_green(&project), 2 * DAYS as usize);
        let overlaps = std::fs::read_to_string(outside.path().join("overlaps"));
        assert_eq!(overlaps.unwrap_or_default(), "");
    }
    println!("kills: {kills:?}; {published} backfills were published, and {undone} of them undone");
}
