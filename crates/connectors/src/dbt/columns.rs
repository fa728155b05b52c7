//! Fails an incremental model whose query has a column that dbt did not put in its table.
//!
//! Unless `on_schema_change` says otherwise, dbt leaves such a column out and reports success.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use infill_config::dbt::inserts_every_column;
use infill_core::status::PartitionOutcome;
use serde_json::Value;

use super::call::{EndedCall, ModelRun};
use super::{ModelResult, outcome_of_failed_call};

const SCRIPT: &str = include_str!("columns.jinja");

/// `scratch` is the folder of the call that built `runs`.
pub async fn check_columns(runs: &[ModelRun<'_>], scratch: &Path, results: &mut [ModelResult]) {
    let mut in_doubt = Vec::new();
    for (run, result) in runs.iter().zip(results) {
        if run.model.ignores_new_columns && result.has_built_any() {
            match last_statements(run, scratch) {
                Some([query, executed]) if inserts_every_column(&query, &executed) => {}
                Some([query, _]) => in_doubt.push((run, result, query)),
                None => result.overrule(&run.context.log_failure(
                    "dbt left no SQL by which to check that the table has all the model's columns; \
                     set on_schema_change='fail' on the model, so that dbt checks it"
                        .to_owned(),
                )),
            }
        }
    }
    let Some((first, ..)) = in_doubt.first() else { return };
    let ids: Value = in_doubt.iter().map(|(run, ..)| &*run.model.unique_id).collect();
    let queries = in_doubt.iter().enumerate();
    let variables =
        queries.map(|(index, (.., query))| (format!("INFILL_QUERY_{index}"), query.clone()));
    let arguments =
        ["--quiet", "--inline", &format!("{{% set ids = {ids} %}}{SCRIPT}")].map(str::to_owned);
    first.context.log.note("checking that the table has every column of the query");
    let left_out = match first.call_dbt("compile", arguments.into(), variables.collect()).await {
        Ok(call) => read_answer(&call),
        Err(_) => Err(PartitionOutcome::Interrupted),
    };
    for (run, result, _) in in_doubt {
        match left_out.as_ref().map(|left_out| left_out.get(&run.model.unique_id)) {
            Ok(Some(columns)) if columns.is_empty() => {}
            Ok(columns) => result.overrule(&run.context.log_failure(format!(
                "dbt left out the column {}, which its table lacks; set \
                 on_schema_change='append_new_columns' on the model",
                columns.map(|columns| columns.join(", ")).unwrap_or_default()
            ))),
            Err(outcome) => result.overrule(outcome),
        }
    }
}

/// The columns that each model's table lacks, by the model's unique id.
fn read_answer(call: &EndedCall) -> Result<HashMap<String, Vec<String>>, PartitionOutcome> {
    let results = call.results.iter().flat_map(|results| results.all());
    let mut answers =
        results.filter_map(|result| serde_json::from_str(result.compiled_code.as_ref()?).ok());
    answers.next().ok_or_else(|| match outcome_of_failed_call(call, "gave no answer") {
        PartitionOutcome::Failed { error } => PartitionOutcome::Failed {
            error: format!(
                "its columns could not be checked ({error}); set on_schema_change='fail' on the \
                 model, so that dbt checks them"
            ),
        },
        other => other,
    })
}

/// The model's query, and the statements that dbt ran with it. A microbatch model has a folder with
/// a file for each batch, of which the last that ran is taken.
fn last_statements(run: &ModelRun, scratch: &Path) -> Option<[String; 2]> {
    let path = &run.model.compiled_path;
    let batches = std::fs::read_dir(scratch.join("run").join(path.with_extension("")));
    let own_prefix = format!("{}_", path.file_stem()?.to_string_lossy());
    let names = batches.into_iter().flatten().flatten().map(|file| file.file_name());
    // The folder may also hold other models, but their names do not go on with a date.
    let is_batch = |name: &str| {
        name.strip_prefix(&own_prefix).is_some_and(|rest| rest.starts_with(['1', '2']))
    };
    let last_batch = names.filter(|name| is_batch(&name.to_string_lossy())).max();
    let path: PathBuf = last_batch.map_or(path.clone(), |name| path.with_extension("").join(name));
    let read = |folder: &str| std::fs::read_to_string(scratch.join(folder).join(&path)).ok();
    Some([read("compiled")?, read("run")?])
}
