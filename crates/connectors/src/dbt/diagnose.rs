//! Has dbt connect to the warehouse and run one query that reads nothing.

use std::time::Duration;

use infill_config::Secrets;
use infill_config::dbt::{missing_database_file, point_at_stage};
use infill_core::catalog::AssetSpec;
use infill_core::catalog::dbt::DbtProject;

use super::inline::compile_inline;
use crate::diagnosis::Finding;

const TIMEOUT: Duration = Duration::from_secs(100);
const ANSWER_PREFIX: &str = "infill: ";
const SCRIPT: &str = r#"{% if execute %}{% do run_query("select 1 as one") %}
{{ print("infill: dbt " ~ dbt_version ~ " reaches " ~ target.type ~ " with the target " ~ target.name) }}{% endif %}"#;

pub async fn diagnose_project(
    spec: &AssetSpec,
    project: &DbtProject,
    secrets: &Secrets,
) -> Finding {
    if let Err(cause) = check_stage_target(project) {
        return Finding::of_error(&cause, "correct `stage_target`");
    }
    // Connecting would create the file.
    if let Some(file) = missing_database_file(project) {
        return Finding::warning(
            format!("its database {} does not exist, so no connection was tried", file.display()),
            "run `dbt build` once, or correct `path` in profiles.yml",
        );
    }
    let fix = "see what `dbt debug` says of profiles.yml";
    match compile_inline(spec, project, SCRIPT.to_owned(), TIMEOUT, secrets).await {
        Ok(printed) => match printed.lines().find_map(|line| line.strip_prefix(ANSWER_PREFIX)) {
            Some(answer) => Finding::ok(match &project.stage_target {
                Some(stage) => format!("{answer}, and the target {stage} is in the same database"),
                None => answer.to_owned(),
            }),
            None => Finding::failed("dbt exited 0 without an answer", fix),
        },
        Err(cause) => Finding::failed(cause, fix),
    }
}

/// Fails if the profile lacks the stage's target, or if that is in another database.
fn check_stage_target(project: &DbtProject) -> Result<(), String> {
    if project.stage_target.is_none() {
        return Ok(());
    }
    let scratch =
        tempfile::tempdir().map_err(|error| format!("cannot make a temporary folder: {error}"))?;
    point_at_stage(project, "infill_doctor", scratch.path()).map(drop)
}
