//! The commands that only look: `status`, `attention`, `partitions`, `why` and `activity`.

use infill_engine::service::audit;
use infill_wire::{Event, Result, Status};

use super::args::InspectCommand;
use super::console::{Console, JsonList};
use super::target::{Target, for_each_page};
use super::{Context, Exit, console, show};

pub async fn dispatch(
    context: &Context,
    target: Target<'_>,
    command: InspectCommand,
) -> Result<Exit> {
    let console = &context.console;
    match command {
        InspectCommand::Status { assets, excluded } => {
            let statuses = target.status(&excluded.taken_from(&assets), !console.json).await?;
            console.warn(
                &statuses.iter().filter_map(|asset| asset.warning.clone()).collect::<Vec<_>>(),
            );
            console.result(&statuses, |statuses| show::status(statuses, console.colour));
        }
        InspectCommand::Attention { assets, excluded, limit } => {
            let assets = excluded.taken_from(&assets);
            console.result(&target.attention(&assets, limit).await?, show::attention);
        }
        InspectCommand::Why { asset, key } => {
            let why = target.why(&asset, &key.unwrap_or_default()).await?;
            console.result(&why, |why| show::why(why, console.colour));
        }
        InspectCommand::Partitions { asset, partitions, only } => {
            print_partitions(console, target, &asset, &partitions.join(","), &only).await?;
        }
        InspectCommand::Activity { limit, csv } => {
            print_activity(console, target, limit, csv).await?
        }
    }
    Ok(Exit::Done)
}

/// Prints a page at a time, since an asset may have millions of partitions.
async fn print_partitions(
    console: &Console,
    target: Target<'_>,
    asset: &str,
    selection: &str,
    only: &[Status],
) -> Result<()> {
    let mut json_list = JsonList::default();
    let mut next_cursor = Some(0);
    while let Some(cursor) = next_cursor {
        let page = target.partitions(asset, selection, only, cursor).await?;
        if console.json {
            json_list.print(&page.rows);
        } else {
            let lines = page.rows.iter().map(|row| show::partition(row, console.colour));
            console::print(&lines.collect::<String>());
        }
        next_cursor = page.next;
        // Every page has the same warnings, so only the last one's are shown.
        if next_cursor.is_none() {
            console.warn(&page.warnings);
        }
    }
    if console.json {
        json_list.end();
    }
    Ok(())
}

async fn print_activity(
    console: &Console,
    target: Target<'_>,
    limit: Option<usize>,
    as_csv: bool,
) -> Result<()> {
    let mut json_list = JsonList::default();
    let mut unprinted_header = audit::CSV_HEADER;
    let print = |events: Vec<Event>| {
        if console.json {
            json_list.print(&events);
        } else if as_csv {
            let header = std::mem::take(&mut unprinted_header);
            console::print(&format!("{header}{}", audit::csv_rows(&events)));
        } else {
            console::print(&events.iter().map(show::event).collect::<String>());
        }
    };
    let fetch = async |before, size| target.events(before, size).await;
    for_each_page(limit, |event: &Event| Some(event.id), fetch, print).await?;
    if console.json {
        json_list.end();
    }
    Ok(())
}
