//! Outside runs, and the OpenLineage outputs that matched nothing.

use infill_wire::words::{count, duration, number, shorten};
use infill_wire::{OutsideRun, UnmatchedOutput};

use super::table;

pub fn outside_runs(runs: &[OutsideRun]) -> String {
    if runs.is_empty() {
        return "No outside runs yet. `infill track`, `infill import` and OpenLineage report them."
            .to_owned();
    }
    let row = |run: &OutsideRun| {
        [
            run.id.to_string(),
            run.state.to_string(),
            run.source.to_string(),
            run.started_at.clone(),
            number(run.partitions),
            shorten(&run.assets.join(", "), 40),
            shorten(&run.job, 60),
        ]
    };
    table(
        [">ID", "STATE", "SOURCE", "STARTED", ">PARTITIONS", "ASSETS", "JOB"],
        runs.iter().map(row),
    )
}

pub fn outside_run(run: &OutsideRun) -> String {
    let took =
        run.seconds.map(|seconds| format!(", and took {}", duration(seconds))).unwrap_or_default();
    let lines = [
        Some(format!("Outside run {} ({}) is {}: {}", run.id, run.source, run.state, run.job)),
        Some(format!("It started at {}{took}, as reported by {}.", run.started_at, run.by)),
        Some(format!(
            "It has results for {}, and is about {}.",
            count(run.partitions, "partition"),
            run.assets.join(", ")
        )),
        run.error.as_ref().map(|error| format!("Error: {error}")),
        run.link.clone(),
    ];
    lines.into_iter().flatten().collect::<Vec<_>>().join("\n")
}

pub fn unmatched_outputs(outputs: &[UnmatchedOutput]) -> String {
    if outputs.is_empty() {
        return "No output has failed to match.".to_owned();
    }
    let describe =
        |UnmatchedOutput { namespace, name, job, reason, fix, last_seen }: &UnmatchedOutput| {
            format!("{name} in {namespace}, from {job} at {last_seen}: {reason}\n  {fix}\n")
        };
    outputs.iter().map(describe).collect()
}
