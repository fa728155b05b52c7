//! The commands that list, show and steer backfills, and that print their runs' logs.

use infill_wire::{Backfill, Log, Result, RetryRequest, Run, RunId, RunState};

use super::args::BackfillCommand as Command;
use super::target::{Control, Target, for_each_page};
use super::{Context, Exit, console, show};

pub async fn dispatch(context: &Context, target: Target<'_>, command: Command) -> Result<Exit> {
    let console = &context.console;
    let detail = match command {
        Command::Backfills { id: None, state, limit } => {
            let mut all = Vec::new();
            let fetch = async |before, size| target.backfills(&state, before, size).await;
            for_each_page(limit, |backfill: &Backfill| backfill.id, fetch, |page| all.extend(page))
                .await?;
            console.result(&all, |all| show::backfills(all));
            return Ok(Exit::Done);
        }
        Command::Runs { id, limit } => {
            let mut all = Vec::new();
            let fetch = async |before, size| target.runs(id, before, size).await;
            for_each_page(limit, |run: &Run| Some(run.id), fetch, |page| all.extend(page)).await?;
            console.result(&all, |all| show::runs(all));
            return Ok(Exit::Done);
        }
        Command::Logs { run, follow } => return logs(context, target, run, follow).await,
        Command::Backfills { id: Some(id), .. } => target.backfill(id).await?,
        Command::Cancel { id } => target.control(id, Control::Cancel).await?,
        Command::Pause { id } => target.control(id, Control::Pause).await?,
        Command::Resume { id } => target.control(id, Control::Resume).await?,
        Command::Set { id, tuning } => target.control(id, Control::Set(tuning.tuning())).await?,
        Command::Retry { id, assets, excluded, partitions } => {
            let request = RetryRequest {
                assets,
                exclude: excluded.exclude,
                partitions: partitions.join(","),
                unless_retried_since: None,
            };
            target.control(id, Control::Retry(request)).await?
        }
    };
    console.warn(&detail.warnings);
    console.result(&detail, show::backfill);
    Ok(Exit::Done)
}

/// Prints a run's log and, with `follow`, what is added to it until the run ends. As JSON, each addition
/// is an object on a line of its own.
async fn logs(context: &Context, target: Target<'_>, run: RunId, follow: bool) -> Result<Exit> {
    let print = async {
        let mut position = 0;
        loop {
            let log = read_log_from(target, run, position).await?;
            let is_last = !follow || log.run.state != RunState::Running;
            if !context.console.json {
                console::print(&log.text);
            } else if is_last || !log.text.is_empty() {
                console::print(&format!("{}\n", serde_json::json!(log)));
            }
            if is_last {
                return Ok(Exit::Done);
            }
            position = log.next;
            target.wait_before_polling().await;
        }
    };
    match target {
        // Following the store also notices a dead worker, without which its run would never end.
        Target::Store(service, _) => service.while_following_changes(print).await,
        Target::Server(_) => print.await,
    }
}

/// All that the run has printed so far, from `position` on.
async fn read_log_from(target: Target<'_>, run: RunId, position: u64) -> Result<Log> {
    let mut log = target.log(run, position).await?;
    while log.has_more {
        let more = target.log(run, log.next).await?;
        log = Log { text: log.text + &more.text, ..more };
    }
    Ok(log)
}
