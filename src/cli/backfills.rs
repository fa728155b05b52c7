//! Looking at and steering backfills.

use super::args::Backfill as Command;
use super::{Context, Exit, console, show};
use crate::service::Service;
use crate::wire::{BackfillFilter, Result, RetryRequest, RunState};

pub async fn dispatch(context: &Context, service: &Service, command: Command) -> Result<Exit> {
    let (console, user) = (&context.console, &context.user);
    let detail = match command {
        Command::Backfills { id: None, state, limit } => {
            let filter = BackfillFilter { states: state, limit, ..BackfillFilter::default() };
            console.result(&service.backfills(&filter).await?, |all| show::backfills(all));
            return Ok(Exit::Done);
        }
        Command::Runs { id, limit } => {
            console.result(&service.runs(id, None, limit.unwrap_or(u32::MAX)).await?, |all| {
                show::runs(all)
            });
            return Ok(Exit::Done);
        }
        Command::Logs { run, follow } => {
            return service.following(logs(context, service, run, follow)).await;
        }
        Command::Backfills { id: Some(id), .. } => service.backfill(id).await?,
        Command::Cancel { id } => service.cancel(id, user).await?,
        Command::Pause { id } => service.pause(id, user).await?,
        Command::Resume { id } => service.resume(id, user).await?,
        Command::Set { id, tuning } => service.tune(id, &tuning.tuning(), user).await?,
        Command::Retry { id, assets, partitions } => {
            service
                .retry(id, &RetryRequest { assets, partitions: partitions.join(",") }, user)
                .await?
        }
    };
    console.result(&detail, show::backfill);
    Ok(Exit::Done)
}

/// As JSON, each piece of a followed log is an object on a line of its own.
async fn logs(context: &Context, service: &Service, run: i64, follow: bool) -> Result<Exit> {
    let (mut changes, mut from) = (service.changes(), 0);
    loop {
        let log = service.log(run, from).await?;
        let is_last = !follow || log.run.state != RunState::Running;
        if !context.console.json {
            console::print(&log.text);
        } else if is_last || !log.text.is_empty() {
            console::print(&format!("{}\n", serde_json::json!(log)));
        }
        if is_last {
            return Ok(Exit::Done);
        }
        from = log.next;
        changes.changed().await.ok();
    }
}
