//! Kills and freezes real workers at random, then holds the store against the commands' own ledger.
//!
//! INFILL_CHAOS_KILLS sets how many kills; `--nocapture` shows the figures.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use rustix::process::Signal;

use crate::support::*;

const CONFIG: &str = "
[defaults]
partitions = { every = 'day', start = '2024-01-01', end = '2024-02-01', keys = ['x', 'y'] }
command = 'exec sh chaos.sh'
grace = '2s'
[assets]
a = {}
b = { depends_on = [{ asset = 'a', offsets = [-2, 0] }], batch = 3 }
c = { depends_on = ['b', { asset = 'c', offsets = [-1, -1] }], batch = 2 }
";

/// It goes on writing for a while after SIGTERM, so a replacement that started too soon would show.
pub const COMMAND: &str = r#"
keys=$(tr '\n' ' ' < "$INFILL_PARTITIONS_FILE")
note() { echo "$1 $INFILL_RUN_ID $INFILL_BACKFILL_ID $INFILL_ASSET $keys" >> ledger; }
trap 'sleep 0.1; note dying; exit 1' TERM
note start
sleep "0.0$((INFILL_RUN_ID % 7))"
note end
"#;

/// Longer than a reaper waits, on either store.
const LONG_FREEZE: Duration = Duration::from_secs(12);

#[derive(Default)]
struct Mayhem {
    kills: u32,
    short_freezes: u32,
    long_freezes: u32,
}

#[test]
fn no_success_is_lost_or_repeated_and_no_run_overlaps_or_survives() {
    let kills = std::env::var("INFILL_CHAOS_KILLS").map_or(30, |it| it.parse().unwrap());
    let project = Project::new(CONFIG);
    project.write("chaos.sh", COMMAND);
    project.json("launch * --concurrency 6");

    let (is_over, mut seen_to_succeed, mut backfills) =
        (AtomicBool::new(false), BTreeSet::new(), 1);
    let mayhem = std::thread::scope(|scope| {
        let mayhem = scope.spawn(|| {
            let mayhem = std::panic::catch_unwind(|| wreak(&project, kills));
            is_over.store(true, Ordering::Relaxed);
            mayhem.unwrap()
        });
        while !is_over.load(Ordering::Relaxed) {
            seen_to_succeed.extend(
                runs(&project, backfills)
                    .into_iter()
                    .filter(|(_, state)| state == "succeeded")
                    .map(|it| it.0),
            );
            // A write can time out behind frozen workers, and is then tried again.
            match project.json("backfills --limit 1")[0]["state"].as_str().unwrap() {
                "succeeded" => {
                    backfills += u32::from(project.run("launch * --all --concurrency 6").code == 0)
                }
                "failed" => drop(project.run(&format!("retry {backfills}"))),
                _ => std::thread::sleep(Duration::from_millis(300)),
            }
        }
        mayhem.join().unwrap()
    });
    project.json("worker --until-idle");
    project.json(&format!("run --backfill {backfills}"));
    assert_eq!(project.run_processes(), [""; 0]);
    assert_eq!(column(&project.json("status"), "materialized"), ["62"; 3]);

    let recorded: BTreeMap<String, String> =
        (1..=backfills).flat_map(|backfill| runs(&project, backfill)).collect();
    assert!(
        seen_to_succeed.iter().all(|run| recorded[run] == "succeeded"),
        "a recorded success was lost"
    );
    let partitions = check_ledger(&project.ledger(), &recorded);
    assert_eq!(partitions, 186 * backfills as usize);

    let count = |state: &str| recorded.values().filter(|it| *it == state).count();
    assert!(count("lost") > 0, "no kill hit a run");
    let Mayhem { kills, short_freezes, long_freezes } = mayhem;
    println!(
        "{kills} kills, {short_freezes} short and {long_freezes} long freezes; {partitions} partitions in \
         {backfills} backfills; {} runs succeeded, {} were lost and {} failed",
        count("succeeded"),
        count("lost"),
        count("failed")
    );
}

pub fn runs(project: &Project, backfill: u32) -> Vec<(String, String)> {
    let runs = project.json(&format!("runs {backfill}"));
    column(&runs, "id").into_iter().zip(column(&runs, "state")).collect()
}

fn wreak(project: &Project, kills: u32) -> Mayhem {
    let mut rng = fastrand::Rng::with_seed(kills.into());
    let start = |slot: usize| {
        project.spawn(if slot == 0 {
            "serve --slots 3 --listen 127.0.0.1:0"
        } else {
            "worker --slots 3"
        })
    };
    let mut workers: Vec<(Process, Option<Instant>)> =
        (0..4).map(|slot| (start(slot), None)).collect();
    let mut mayhem = Mayhem::default();
    while mayhem.kills < kills || workers.iter().any(|(_, thaw)| thaw.is_some()) {
        std::thread::sleep(Duration::from_millis(rng.u64(..300)));
        for (worker, thaw) in &mut workers {
            assert!(!worker.has_ended(), "a worker ended by itself: {}", worker.stderr());
            if thaw.take_if(|thaw| *thaw <= Instant::now()).is_some() {
                worker.signal(Signal::CONT);
            }
        }
        let slot = rng.usize(..workers.len());
        if workers[slot].1.is_some() || mayhem.kills == kills {
            continue;
        }
        let long_freeze_is_due = mayhem.kills > mayhem.long_freezes * 50 + 5;
        if long_freeze_is_due || rng.u32(..5) == 0 {
            workers[slot].0.signal(Signal::STOP);
            let (length, count) = match long_freeze_is_due {
                true => (LONG_FREEZE, &mut mayhem.long_freezes),
                false => (Duration::from_millis(rng.u64(..500)), &mut mayhem.short_freezes),
            };
            workers[slot].1 = Some(Instant::now() + length);
            *count += 1;
        } else {
            workers[slot].0 = start(slot);
            mayhem.kills += 1;
        }
    }
    mayhem
}

/// Returns how many partitions were built, counting each backfill's apart.
pub fn check_ledger(ledger: &[String], recorded: &BTreeMap<String, String>) -> usize {
    let mut writers: BTreeMap<(&str, &str), &str> = BTreeMap::new();
    let (mut built, mut ended) = (BTreeSet::new(), BTreeSet::new());
    for line in ledger {
        let words: Vec<&str> = line.split_whitespace().collect();
        let (event, run, backfill, asset) = (words[0], words[1], words[2], words[3]);
        assert!(recorded.contains_key(run), "the store does not know of `{line}`");
        for key in &words[4..] {
            if event == "start" {
                assert!(!built.contains(&(backfill, asset, *key)), "a success ran again: `{line}`");
                writers.insert((asset, key), run);
            }
            let latest = writers.get(&(asset, *key)).map_or(0, |it| it.parse().unwrap());
            assert!(latest <= run.parse::<u64>().unwrap(), "`{line}` overlaps its replacement");
            assert!(
                event != "end" || latest.to_string() == run,
                "`{line}` overlaps an earlier run"
            );
            if event == "end" && recorded[run] == "succeeded" {
                built.insert((backfill, asset, *key));
                ended.insert(run);
            }
        }
    }
    assert_eq!(
        ended.len(),
        recorded.values().filter(|it| *it == "succeeded").count(),
        "a success never ran"
    );
    built.len()
}
