//! The commands that review, publish, discard and undo a staged backfill.

use infill_wire::{DiffRequest, PublishRequest, Result};

use super::args::StageCommand;
use super::target::{Control, Target};
use super::{Context, Exit, show};

pub async fn dispatch(
    context: &Context,
    target: Target<'_>,
    command: StageCommand,
) -> Result<Exit> {
    let (id, control) = match command {
        StageCommand::Diff { id, assets, excluded, partitions } => {
            let request = DiffRequest {
                assets: excluded.taken_from(&assets),
                partitions: partitions.join(","),
            };
            context.console.result(&target.diff(id, &request).await?, show::diff);
            return Ok(Exit::Done);
        }
        StageCommand::Publish { id, expect, allow_stale } => {
            (id, Control::Publish(PublishRequest { expect, allow_stale }))
        }
        StageCommand::Discard { id } => (id, Control::Discard),
        StageCommand::Undo { id } => (id, Control::Undo),
    };
    let change = target.control(id, control);
    let detail = match target {
        Target::Store(service, _) => service.while_delivering_webhooks(change).await?,
        Target::Server(_) => change.await?,
    };
    context.console.result(&detail, show::backfill);
    Ok(Exit::Done)
}
