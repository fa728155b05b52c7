//! The commands about outside runs, apart from `track`: `import` and `outside`.

use infill_config::dbt::read_artifacts;
use infill_connectors::PARENT_RUN_VARIABLE;
use infill_wire::{
    BackfillId, ImportRequest, ImportResult, OutsideRun, Result, TRACK_TOKEN_PREFIX, TrackedGuest,
};

use super::args::OutsideCommand;
use super::context::variable;
use super::target::{Target, for_each_page};
use super::{Context, Exit, show};

pub async fn dispatch(
    context: &Context,
    target: Target<'_>,
    command: OutsideCommand,
) -> Result<Exit> {
    let console = &context.console;
    match command {
        OutsideCommand::Import { files, dry_run, allow_target, link } => {
            let calls = files.iter().map(|file| read_artifacts(file)).collect::<Result<_>>()?;
            let imported =
                target.import(ImportRequest { calls, allow_target, link, dry_run }).await?;
            console.warn(&imported.warnings);
            console.result(&imported, ImportResult::summary);
        }
        OutsideCommand::Outside { unmatched: true, .. } => {
            console.result(&target.unmatched_outputs().await?, |outputs| {
                show::unmatched_outputs(outputs)
            });
        }
        OutsideCommand::Outside { id: Some(id), end, .. } => {
            console.result(&target.outside_run(id, end).await?, show::outside_run)
        }
        OutsideCommand::Outside { limit, .. } => {
            let mut runs: Vec<OutsideRun> = Vec::new();
            let fetch = async |before, size| target.outside_runs(before, size).await;
            for_each_page(
                Some(limit),
                |run: &OutsideRun| Some(run.id),
                fetch,
                |page| runs.extend(page),
            )
            .await?;
            console.result(&runs, |runs| show::outside_runs(runs));
        }
    }
    Ok(Exit::Done)
}

/// If this process is part of a tracked job, lets the backfill that it is about to wait for run inside that job's locks.
pub async fn join_tracked_job(target: Target<'_>, backfill: BackfillId) -> Result<()> {
    match variable(PARENT_RUN_VARIABLE).filter(|token| token.starts_with(TRACK_TOKEN_PREFIX)) {
        Some(token) => target.admit_guest(&TrackedGuest { token, backfill }).await.map(drop),
        None => Ok(()),
    }
}
