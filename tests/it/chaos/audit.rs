//! Holds what the store has recorded against what the commands themselves noted in a ledger.

use std::collections::{BTreeMap, BTreeSet};

use crate::support::{Project, column};

/// The script whose ledger [`check_ledger`] reads. It goes on writing for a while after SIGTERM, so
/// that a replacement which started too soon would show. Its runs differ in length, so that kills
/// fall at every stage of one.
pub const COMMAND: &str = r#"
keys=$(tr '\n' ' ' < "$INFILL_PARTITIONS_FILE")
note() { echo "$1 $INFILL_RUN_ID $INFILL_BACKFILL_ID $INFILL_ASSET $keys" >> ledger; }
trap 'sleep 0.1; note dying; exit 1' TERM
note start
sleep "0.0$((INFILL_RUN_ID % 7))"
note end
"#;

/// The state that the store has for each run, by the run's id.
pub type RunStates = BTreeMap<u64, String>;

pub fn run_states(project: &Project, backfill: u32) -> RunStates {
    let runs = project.json(&format!("runs {backfill}"));
    let ids = column(&runs, "id").into_iter().map(|id| id.parse().unwrap());
    ids.zip(column(&runs, "state")).collect()
}

/// Checks that the store knows of every run, that no two runs of a partition overlapped, that no
/// success was repeated, and that every recorded success really ran to its end.
///
/// Returns how many partitions were built. One that two backfills built counts twice.
pub fn check_ledger(ledger: &[String], recorded: &RunStates) -> usize {
    let mut last_run_to_start: BTreeMap<(&str, &str), u64> = BTreeMap::new();
    let (mut built, mut successful_runs) = (BTreeSet::new(), BTreeSet::new());
    for line in ledger {
        let words: Vec<&str> = line.split_whitespace().collect();
        let [event, run, backfill, asset, ref keys @ ..] = words[..] else {
            panic!("`{line}` is not a line of the ledger")
        };
        let run: u64 = run.parse().unwrap();
        assert!(recorded.contains_key(&run), "the store does not know of `{line}`");
        for &key in keys {
            if event == "start" {
                assert!(!built.contains(&(backfill, asset, key)), "a success ran again: `{line}`");
                last_run_to_start.insert((asset, key), run);
            }
            // Ids only grow, so a run with a higher id is a replacement.
            let latest = last_run_to_start.get(&(asset, key)).copied().unwrap_or(0);
            assert!(latest <= run, "`{line}` overlaps its replacement");
            assert!(event != "end" || latest == run, "`{line}` overlaps an earlier run");
            if event == "end" && recorded[&run] == "succeeded" {
                built.insert((backfill, asset, key));
                successful_runs.insert(run);
            }
        }
    }
    let recorded_successes = recorded.values().filter(|state| *state == "succeeded").count();
    assert_eq!(successful_runs.len(), recorded_successes, "a success never ran");
    built.len()
}
