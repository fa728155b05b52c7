//! `status`, `partitions`, `why` and `activity`.

use infill_engine::service::audit;
use infill_wire::{Event, Result};

use super::args::Inspect;
use super::console::JsonList;
use super::target::{Target, each_page};
use super::{Context, Exit, console, show};

pub async fn dispatch(context: &Context, target: Target<'_>, command: Inspect) -> Result<Exit> {
    let console = &context.console;
    let mut list = JsonList::default();
    match command {
        Inspect::Status { assets } => {
            console.result(&target.status(&assets, !console.json).await?, |all| {
                show::status(all, console.colour)
            });
            return Ok(Exit::Done);
        }
        Inspect::Why { asset, key } => {
            console.result(&target.why(&asset, &key.unwrap_or_default()).await?, show::why);
            return Ok(Exit::Done);
        }
        Inspect::Partitions { asset, partitions, only } => {
            let mut next = Some(0);
            while let Some(cursor) = next {
                let page = target.partitions(&asset, &partitions.join(","), &only, cursor).await?;
                match console.json {
                    true => list.print(&page.rows),
                    false => console::print(
                        &page
                            .rows
                            .iter()
                            .map(|row| show::partition(row, console.colour))
                            .collect::<String>(),
                    ),
                }
                next = page.next;
                if next.is_none() {
                    context.console.warn(&page.warnings);
                }
            }
        }
        Inspect::Activity { limit, csv } => {
            let mut header = audit::CSV_HEADER;
            let print = |events: Vec<Event>| match (console.json, csv) {
                (true, _) => list.print(&events),
                (_, true) => console::print(&format!(
                    "{}{}",
                    std::mem::take(&mut header),
                    audit::csv_rows(&events)
                )),
                _ => console::print(&events.iter().map(show::event).collect::<String>()),
            };
            each_page(
                limit,
                |it: &Event| Some(it.id),
                async |before, size| target.events(before, size).await,
                print,
            )
            .await?;
        }
    }
    if console.json {
        list.end();
    }
    Ok(Exit::Done)
}
