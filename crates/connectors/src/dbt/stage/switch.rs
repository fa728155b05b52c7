//! Publishes, undoes and drops the staged models of a dbt project. `switch.jinja` has the transaction.

use std::collections::{BTreeMap, HashMap};

use infill_config::dbt::StagedProject;
use infill_wire::Switch;
use serde_json::{Value, json};

use super::script::{Answers, Script, Unanswered, compile, placement_of, question_about};
use super::{read_project, relations};
use crate::dbt::results::RunResults;
use crate::stage::{Attempt, Mismatch, Stage, StagedAsset, StepContext, SwitchError};

pub async fn switch(
    steps: &StepContext<'_>,
    stage: &Stage,
    group: &[&StagedAsset],
    attempt: Attempt,
) -> Result<(), SwitchError> {
    let group: Vec<&StagedAsset> =
        group.iter().copied().filter(|asset| !asset.compared.is_empty()).collect();
    let project = read_project(group[0], steps.secrets).await?;
    let tables: Vec<&StagedAsset> =
        group.iter().copied().filter(|asset| !asset.is_view()).collect();
    let question_of = |asset: &&StagedAsset| {
        let mut question = question_about(
            &project,
            stage,
            asset,
            &[("checked", &attempt.checked_set(asset)), ("differing", &asset.differing)],
        )?;
        let placement = placement_of(asset, None);
        let digests = attempt.checked(asset).map(|(partition, comparison)| {
            (placement.name_of(*partition), attempt.digests(comparison))
        });
        question["digests"] = json!(digests.collect::<BTreeMap<_, _>>());
        question["differs"] = (!asset.differing.is_empty()).into();
        Ok(question)
    };
    let [_, notes] = relations(&project, stage, &group[0].model()?.unique_id)?;
    let question = json!({
        "is_publishing": attempt.direction == Switch::Publishing,
        "only_checks": attempt.only_checks,
        "is_repeated": attempt.is_repeated,
        "tables": tables.iter().map(question_of).collect::<Result<Vec<_>, String>>()?,
        "views": views_of(steps, stage, &project, &group, attempt).await?,
        "notes": notes,
    });
    match Script::Switch.run(steps, group[0], &question).await {
        Ok(answers) => mismatch_in(&answers, &tables, attempt).into_result(),
        // Only the tidying up comes after this answer.
        Err(Unanswered { cause, answers }) if answers.has("switched") => {
            steps.log.note(&format!("a column or table that publishing added is empty, and could not be dropped: {cause}"));
            Ok(())
        }
        Err(Unanswered { cause, answers }) => {
            Err(SwitchError { may_have_changed_data: answers.has("changing"), ..cause.into() })
        }
    }
}

/// The views that a direct run of `group` would make, each after those that it reads, with its query on the live tables.
async fn views_of(
    steps: &StepContext<'_>,
    stage: &Stage,
    project: &StagedProject,
    group: &[&StagedAsset],
    attempt: Attempt,
) -> Result<Vec<Value>, String> {
    let mut selectors: BTreeMap<&String, &String> = BTreeMap::new();
    for asset in group {
        let model = asset.model()?;
        selectors.extend(
            model.views_read.iter().filter(|(_, selector)| model.selectors.contains(selector)),
        );
        selectors.extend(
            model
                .selectors
                .first()
                .filter(|_| asset.is_view())
                .map(|selector| (&model.unique_id, selector)),
        );
    }
    if selectors.is_empty() || attempt.only_checks {
        return Ok(Vec::new());
    }
    let view = |id: &str, query: Option<&String>| {
        relations(project, stage, id).map(|[live, _]| json!({ "live": live, "query": query }))
    };
    if attempt.direction == Switch::Undoing {
        return selectors.keys().map(|id| view(id, None)).collect();
    }
    let arguments = ["--indirect-selection", "empty", "--select"]
        .map(str::to_owned)
        .into_iter()
        .chain(selectors.values().copied().cloned());
    let (ended, scratch) = compile(steps, group[0], arguments.collect(), Vec::new()).await?;
    ended?;
    let results =
        RunResults::read(scratch.path()).map_err(|lack| format!("dbt exited 0, but {lack}"))?;
    let compiled = results.all().iter().filter(|result| selectors.contains_key(&result.unique_id));
    compiled.map(|result| view(&result.unique_id, result.compiled_code.as_ref())).collect()
}

/// The script answers with the digests that it has found only where it has refused to switch.
fn mismatch_in(answers: &Answers, tables: &[&StagedAsset], attempt: Attempt) -> Mismatch {
    let mut mismatch = Mismatch::default();
    for asset in tables.iter().filter(|_| answers.has("mismatch")) {
        let placement = placement_of(asset, None);
        let [live, kept] = ["live", "kept"].map(|side| {
            let digests: HashMap<String, String> =
                serde_json::from_value(answers.only("mismatch")[&asset.spec.name][side].take())
                    .unwrap_or_default();
            digests
                .into_iter()
                .filter_map(|(name, digest)| Some((placement.partition_named(&name)?, digest)))
                .collect()
        });
        mismatch.compare(attempt, asset, &live, Some(&kept));
    }
    mismatch
}

pub async fn drop_stage(
    steps: &StepContext<'_>,
    stage: &Stage,
    group: &[&StagedAsset],
) -> Result<(), String> {
    let project = read_project(group[0], steps.secrets).await?;
    let databases: std::collections::BTreeSet<_> = project
        .nodes
        .values()
        .filter_map(|node| Some(node.in_stage(&stage.name)?.database))
        .collect();
    Ok(Script::Drop
        .run(steps, group[0], &json!({ "name": stage.name, "databases": databases }))
        .await
        .map(drop)?)
}
