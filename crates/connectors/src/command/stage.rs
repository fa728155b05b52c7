//! Stages data in a system that infill does not know, through five commands that the project gives.

use std::collections::{BTreeMap, HashMap};

use infill_core::catalog::{Command, StageCommands, render};
use infill_core::partition::{Partition, PartitionSet};
use infill_core::schedule::{Comparison, Side};
use infill_process::Program;
use infill_wire::Switch;
use serde::Deserialize;

use crate::stage::{Attempt, Mismatch, Stage, StagedAsset, StepContext, SwitchError};

/// One line of what `compare` writes to `$INFILL_OUTPUT`.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct ComparedLine {
    partition: String,
    /// A fingerprint of the live data.
    live: Option<String>,
    staged: Option<String>,
    changed: Option<bool>,
    rows_before: Option<u64>,
    rows_after: Option<u64>,
    rows_added: Option<u64>,
    rows_removed: Option<u64>,
}

pub async fn prepare(
    steps: &StepContext<'_>,
    stage: &Stage,
    asset: &StagedAsset,
    commands: &StageCommands,
) -> Result<(), String> {
    run(steps, stage, asset, ("prepare", &commands.prepare), &asset.planned).await.map(drop)
}

pub async fn discard(
    steps: &StepContext<'_>,
    stage: &Stage,
    asset: &StagedAsset,
    commands: &StageCommands,
) -> Result<(), String> {
    run(steps, stage, asset, ("discard", &commands.discard), &asset.planned).await.map(drop)
}

/// A partition of which the command says nothing counts as changed.
pub async fn compare(
    steps: &StepContext<'_>,
    stage: &Stage,
    asset: &StagedAsset,
    commands: &StageCommands,
    set: &PartitionSet,
) -> Result<Vec<(Partition, Comparison)>, String> {
    let output = run(steps, stage, asset, ("compare", &commands.compare), set).await?;
    let mut lines: HashMap<String, ComparedLine> = set
        .partitions()
        .map(|partition| (asset.space.key(partition), ComparedLine::default()))
        .collect();
    for (number, text) in infill_core::decode::decode(&output)
        .numbered_lines()
        .filter(|(_, text)| !text.trim().is_empty())
    {
        let problem = |cause: String| {
            format!("{}: line {number} of the output of `compare` {cause}", commands.compare.place)
        };
        let line: ComparedLine = serde_json::from_str(text)
            .map_err(|error| problem(format!("cannot be read ({error})")))?;
        let known = lines.get_mut(&line.partition);
        *known.ok_or_else(|| {
            problem("names no `partition` that is in $INFILL_PARTITIONS_FILE".to_owned())
        })? = line;
    }
    let comparison = |partition: Partition| {
        let line = lines.remove(&asset.space.key(partition)).unwrap_or_default();
        let differs = line.changed.unwrap_or(line.live.is_none() || line.live != line.staged);
        // The mark tells a fingerprint that is empty from none at all.
        let side = |fingerprint: Option<String>, rows| Side {
            digest: fingerprint.map(|text| format!("={text}")).unwrap_or_default(),
            rows,
            columns: Vec::new(),
        };
        let (before, after) =
            (side(line.live, line.rows_before), side(line.staged, line.rows_after));
        (
            partition,
            Comparison {
                differs,
                before,
                after,
                rows_added: line.rows_added,
                rows_removed: line.rows_removed,
                ..Comparison::default()
            },
        )
    };
    Ok(set.partitions().map(comparison).collect())
}

pub async fn switch(
    steps: &StepContext<'_>,
    stage: &Stage,
    asset: &StagedAsset,
    commands: &StageCommands,
    attempt: Attempt,
) -> Result<(), SwitchError> {
    let has_fingerprints =
        attempt.checked(asset).any(|(_, comparison)| !attempt.digests(comparison)[0].is_empty());
    // Part of a switch that was cut short may have been done, so then only the command itself can judge.
    if has_fingerprints && !attempt.is_repeated {
        let found = compare(steps, stage, asset, commands, &attempt.checked_set(asset)).await?;
        let mut live: HashMap<Partition, String> =
            found.into_iter().map(|(partition, found)| (partition, found.before.digest)).collect();
        for (partition, _) in attempt
            .checked(asset)
            .filter(|(_, comparison)| attempt.digests(comparison)[0].is_empty())
        {
            live.remove(partition);
        }
        let mut mismatch = Mismatch::default();
        mismatch.compare(attempt, asset, &live, None);
        mismatch.into_result()?;
    }
    if attempt.only_checks || asset.differing.is_empty() {
        return Ok(());
    }
    let command = if attempt.direction == Switch::Publishing {
        ("publish", &commands.publish)
    } else {
        ("undo", &commands.undo)
    };
    run(steps, stage, asset, command, &asset.differing)
        .await
        .map(drop)
        .map_err(SwitchError::after_change)
}

/// Runs one of the commands for the partitions of `set`, and returns what it wrote to `$INFILL_OUTPUT`.
async fn run(
    steps: &StepContext<'_>,
    stage: &Stage,
    asset: &StagedAsset,
    (name, command): (&str, &Command),
    set: &PartitionSet,
) -> Result<Vec<u8>, String> {
    let failure = |cause: String| {
        format!("{}: the `{name}` of {} failed: {cause}", command.place, asset.spec.name)
    };
    let scratch = tempfile::tempdir_in(steps.supervisor.scratch_dir())
        .map_err(|error| failure(error.to_string()))?;
    let (partitions, output) = (scratch.path().join("partitions"), scratch.path().join("output"));
    let keys: String =
        set.partitions().map(|partition| asset.space.key(partition) + "\n").collect();
    std::fs::write(&partitions, keys)
        .and_then(|()| std::fs::write(&output, ""))
        .map_err(|error| failure(error.to_string()))?;

    let mut program = Program::new(&command.words, &asset.spec.dir);
    // The command may be for many runs, so a variable whose template needs one is left out.
    program.set_variables(
        asset
            .spec
            .env
            .iter()
            .filter_map(|(name, template)| Some((name, render(template, &BTreeMap::new()).ok()?))),
    );
    program.set_variables([("INFILL_ASSET", &asset.spec.name), ("INFILL_STAGE", &stage.name)]);
    program.set_variables([
        ("INFILL_PARTITIONS_FILE", &partitions),
        ("INFILL_OUTPUT", &output),
        ("INFILL_ROOT", &asset.spec.dir),
    ]);
    steps.run(program, asset.spec.grace).await.map_err(failure)?;
    std::fs::read(&output).map_err(|error| failure(error.to_string()))
}
