//! Has dbt compile a script of infill's own, which can query the warehouse and builds nothing.

use std::time::Duration;

use infill_config::Secrets;
use infill_config::dbt::{env_vars_to_remove, prepare_command_line};
use infill_core::catalog::dbt::DbtProject;
use infill_core::catalog::{AssetSpec, Command};

use super::errors::{LOG_OPTIONS, first_logged_error};
use crate::command::Capture;

/// Returns all that the script printed. dbt gets the `env` of `spec`, but runs in its project's folder.
pub async fn compile_inline(
    spec: &AssetSpec,
    project: &DbtProject,
    script: String,
    timeout: Duration,
    secrets: &Secrets,
) -> Result<String, String> {
    let scratch =
        tempfile::tempdir().map_err(|error| format!("cannot make a temporary folder: {error}"))?;
    let mut words = prepare_command_line(project, "compile", Default::default(), scratch.path());
    words.extend(
        LOG_OPTIONS.into_iter().chain(["--quiet", "--print", "--inline"]).map(str::to_owned),
    );
    words.push(script);

    let spec = AssetSpec { dir: project.dir.clone(), ..spec.clone() };
    let command = Command { words, ..project.command.clone() };
    let withheld = env_vars_to_remove();
    let capture = Capture {
        withheld_variables: &withheld,
        grace: spec.grace,
        ..Capture::for_scan(&spec, &command, timeout)
    };
    let printed = capture.run(secrets).await;
    let printed = printed
        .map_err(|error| first_logged_error(scratch.path(), secrets).unwrap_or(error.message))?;
    Ok(String::from_utf8_lossy(&printed).into_owned())
}
