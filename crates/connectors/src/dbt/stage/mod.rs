//! Stages dbt models.
//!
//! A model is built in the stage's target, with `--defer`, so that each `ref()` leads to the stage where that has the
//! table, and to the live one elsewhere. dbt writes and reads a model under one name, so the stage needs a whole copy of
//! an incremental model's table. The copy is made once, and before each run the partitions that the run is declared to
//! read are brought up to date.
//!
//! All the SQL around that is in the Jinja scripts beside this file, which go through dbt's cross-database macros. dbt
//! commits by itself, so what could reach live data is refused before anything runs.

mod script;
mod switch;

use std::collections::BTreeSet;
use std::path::Path;

use infill_config::Secrets;
use infill_config::dbt::{Relation, StagedProject, point_at_stage};
use infill_core::catalog::dbt::{DbtModel, DbtProject, ModelKind};
use infill_core::partition::{Partition, PartitionSet};
use infill_core::schedule::Comparison;
use serde_json::{Value, json};

use self::script::{Script, placement_of, question_about};
pub use self::switch::{drop_stage, switch};
use crate::Job;
use crate::context::RunContext;
use crate::stage::{ComparisonReader, Stage, StagedAsset, blocking};

/// Any other materialization may write anywhere, as DuckDB's `external` writes a file.
const SWAPPABLE_MATERIALIZATIONS: [&str; 5] = ["table", "incremental", "view", "ephemeral", "seed"];

/// What the comparison needs to know of the stage as it was before the run.
pub struct PreparedModel {
    project: StagedProject,
    digest_outside: Value,
}

impl StagedAsset {
    fn model(&self) -> Result<&DbtModel, String> {
        self.spec.dbt_model().ok_or_else(|| format!("{} is no longer a dbt model", self.spec.name))
    }

    fn is_view(&self) -> bool {
        self.model().is_ok_and(|model| model.kind == ModelKind::View)
    }
}

/// The live relation of a node, and its relation in the stage.
fn relations(project: &StagedProject, stage: &Stage, id: &str) -> Result<[Relation; 2], String> {
    let node =
        project.nodes.get(id).ok_or_else(|| format!("dbt has no {id} in the stage's target"))?;
    let staged = node.in_stage(&stage.name).ok_or_else(|| {
        format!(
            "the stage's target would build {} outside the stage, perhaps over the live {}.{}; have `generate_schema_name` start from `target.schema` for that target",
            node.live.identifier, node.live.schema, node.live.identifier
        )
    })?;
    Ok([node.live.clone(), staged])
}

async fn read_project(asset: &StagedAsset, secrets: &Secrets) -> Result<StagedProject, String> {
    let (project, secrets) = (asset.model()?.project.clone(), secrets.clone());
    blocking(move || StagedProject::read(&project, &secrets)).await
}

/// Refuses the models of `group` if building them in the stage could write anywhere else.
pub async fn inspect(
    stage: &Stage,
    group: &[&StagedAsset],
    secrets: &Secrets,
) -> Result<StagedProject, String> {
    let project = read_project(group[0], secrets).await.map_err(|cause| group[0].refusal(cause))?;
    for asset in group {
        let model = asset.model()?;
        for id in model.views_read.keys().chain([&model.unique_id]) {
            relations(&project, stage, id).map_err(|cause| asset.refusal(cause))?;
            let node = &project.nodes[id];
            if (node.has_hooks || project.has_hooks) && !model.project.stages_hooks {
                let owner = if node.has_hooks { &node.live.identifier } else { "the dbt project" };
                return Err(asset.refusal(format!("{owner} has a hook, which could write live data; if all hooks are safe in a stage, set stage_hooks = true under [dbt]")));
            }
            if !SWAPPABLE_MATERIALIZATIONS.contains(&&*node.materialized) {
                return Err(asset.refusal(format!("it is materialized as `{}`, which may write outside the stage; run it without --stage", node.materialized)));
            }
        }
    }
    Ok(project)
}

/// The project as a staged call has it, with the further arguments of that call. It needs files in `scratch`.
pub fn staged_call(
    project: &DbtProject,
    stage: &Stage,
    scratch: &Path,
    secrets: &Secrets,
) -> Result<(DbtProject, Vec<String>), String> {
    let live_state = StagedProject::read(project, secrets)?.live_state;
    Ok((
        point_at_stage(project, &stage.name, scratch)?,
        vec!["--defer".to_owned(), "--state".to_owned(), live_state.display().to_string()],
    ))
}

/// Gives the stage the run's own rows as they are live, and brings up to date what it reads there.
pub async fn prepare(
    context: &RunContext<'_>,
    stage: &Stage,
    own: &StagedAsset,
) -> Result<PreparedModel, String> {
    let (project, model) = (inspect(stage, &[own], context.secrets).await?, own.model()?);
    let mut inputs = Vec::new();
    for input in stage
        .assets
        .iter()
        .filter(|input| input.spec.is_published_with(&own.spec) && !input.is_view())
    {
        let outdated =
            input.read.difference(&input.differing).difference(&span_of(context.job, input));
        if !outdated.is_empty() {
            inputs.push(question_about(&project, stage, input, &[("outdated", &outdated)])?);
        }
    }
    let mut question =
        question_about(&project, stage, own, &[("own", &context.job.span.clone().into())])?;
    let reads_itself = model.written_code.iter().any(|text| text.contains("this"));
    question["needs_copy"] = (matches!(model.kind, ModelKind::Microbatch | ModelKind::Incremental)
        || reads_itself)
        .into();
    let question = json!({ "own": Some(question).filter(|_| !own.is_view()), "inputs": inputs });
    let answers = Script::Prepare.run(&context.steps(), own, &question).await?;
    Ok(PreparedModel { project, digest_outside: answers.only("outside") })
}

fn span_of(job: &Job, asset: &StagedAsset) -> PartitionSet {
    if asset.spec.name == job.claim.asset {
        job.span.clone().into()
    } else {
        PartitionSet::default()
    }
}

/// The failure of a run whose compiled SQL, in `scratch`, names the live table of a model that it has in the stage.
pub fn find_live_read(
    job: &Job,
    stage: &Stage,
    scratch: &Path,
    secrets: &Secrets,
) -> Option<String> {
    let project = StagedProject::read(&job.spec.dbt_model()?.project, secrets).ok()?;
    let staged = stage.assets.iter().filter(|asset| {
        !asset.is_view() && (!asset.differing.is_empty() || asset.spec.name == job.claim.asset)
    });
    let live: Vec<&Relation> = staged
        .filter_map(|asset| Some(&project.nodes.get(&asset.spec.dbt_model()?.unique_id)?.live))
        .collect();
    let files = walkdir::WalkDir::new(scratch.join("compiled")).into_iter().flatten();
    let mut texts = files.filter_map(|file| std::fs::read_to_string(file.path()).ok());
    texts.find_map(|text| {
        let code: String = infill_config::sql_tokens(&text)
            .filter(|token| !token.starts_with("--") && !token.starts_with("/*"))
            .collect();
        let named = live.iter().find(|live| {
            crate::sql::stage::names_in_schema(&code, &live.schema, &live.identifier)
        })?;
        Some(format!(
            "it reads the live {}.{} in place of the staged one; refer to that model with ref()",
            named.schema, named.identifier
        ))
    })
}

pub async fn compare(
    context: &RunContext<'_>,
    stage: &Stage,
    own: &StagedAsset,
    prepared: PreparedModel,
) -> Result<Vec<(Partition, Comparison)>, String> {
    let set = PartitionSet::from(context.job.span.clone());
    if own.is_view() {
        // A view has no rows of its own. Its readers are compared, and it is made again when they are published.
        return Ok(vec![(
            context.job.span.first(),
            Comparison { differs: context.job.has_new_code, ..Comparison::default() },
        )]);
    }
    let mut question = question_about(&prepared.project, stage, own, &[("own", &set)])?;
    question["unique"] = json!(own.spec.writes.as_ref().map(|writes| &writes.unique));
    question["most_samples"] = Comparison::MAX_SAMPLES.into();
    let answers = Script::Compare.run(&context.steps(), own, &json!({ "own": question })).await?;
    if answers.only("outside") != prepared.digest_outside {
        return Err("it changes rows outside its partitions, or leaves rows whose time is null; limit the model to its own window, and keep each `unique_key` in one".to_owned());
    }
    let [before, after] = ["columns before", "columns after"].map(|kind| answers.rows(kind));
    let names = |columns: &[Vec<Option<String>>]| {
        columns.iter().filter_map(|column| column[0].clone()).collect::<Vec<_>>()
    };
    let kept: BTreeSet<_> = after.iter().collect();
    if let Some(column) = before.iter().find(|column| !kept.contains(column)) {
        let [name, sql_type] = [0, 1].map(|index| column[index].clone().unwrap_or_default());
        return Err(format!(
            "the staged table no longer has {name} as {sql_type}, and publishing can only add columns; alter the live table first, or run it without --stage"
        ));
    }
    let placement = placement_of(own, None);
    let mut reader = ComparisonReader::new(&placement, &set, [&names(&before), &names(&after)]);
    reader.add_figures(false, &answers.rows("before"))?;
    reader.add_figures(true, &answers.rows("after"))?;
    reader.add_differences(&names(&after), &answers.rows("differences"))?;
    reader.add_samples(&names(&after), &answers.rows("samples"))?;
    Ok(reader.finish())
}
