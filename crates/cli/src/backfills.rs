//! Looking at and steering backfills.

use infill_wire::{Backfill, Result, RetryRequest, Run, RunId, RunState};

use super::args::Backfill as Command;
use super::target::{Control, Target, each_page};
use super::{Context, Exit, console, show};

pub async fn dispatch(context: &Context, target: Target<'_>, command: Command) -> Result<Exit> {
    let console = &context.console;
    let detail = match command {
        Command::Backfills { id: None, state, limit } => {
            let (mut all, fetch) =
                (Vec::new(), async |before, size| target.backfills(&state, before, size).await);
            each_page(limit, |it: &Backfill| it.id, fetch, |page| all.extend(page)).await?;
            console.result(&all, |all| show::backfills(all));
            return Ok(Exit::Done);
        }
        Command::Runs { id, limit } => {
            let (mut all, fetch) =
                (Vec::new(), async |before, size| target.runs(id, before, size).await);
            each_page(limit, |it: &Run| Some(it.id), fetch, |page| all.extend(page)).await?;
            console.result(&all, |all| show::runs(all));
            return Ok(Exit::Done);
        }
        Command::Logs { run, follow } => return logs(context, target, run, follow).await,
        Command::Backfills { id: Some(id), .. } => target.backfill(id).await?,
        Command::Cancel { id } => target.control(id, Control::Cancel).await?,
        Command::Pause { id } => target.control(id, Control::Pause).await?,
        Command::Resume { id } => target.control(id, Control::Resume).await?,
        Command::Set { id, tuning } => target.control(id, Control::Set(tuning.tuning())).await?,
        Command::Retry { id, assets, partitions } => {
            target
                .control(
                    id,
                    Control::Retry(RetryRequest { assets, partitions: partitions.join(",") }),
                )
                .await?
        }
    };
    console.result(&detail, show::backfill);
    Ok(Exit::Done)
}

/// As JSON, each piece of a followed log is an object on a line of its own.
async fn logs(context: &Context, target: Target<'_>, run: RunId, follow: bool) -> Result<Exit> {
    let print = async {
        let mut from = 0;
        loop {
            let mut log = target.log(run, from).await?;
            while log.has_more {
                let mut more = target.log(run, log.next).await?;
                log.text += &std::mem::take(&mut more.text);
                log = infill_wire::Log { text: log.text, ..more };
            }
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
            target.rest().await;
        }
    };
    match target {
        // So that a run whose worker has died is seen to end.
        Target::Store(service, _) => service.following(print).await,
        Target::Server(_) => print.await,
    }
}
