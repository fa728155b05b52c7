//! Who did what, and the workers.

use super::paging;
use super::wording::{Times, backfill_link};
use crate::service::Service;
use crate::wire::views::{Activity, Query, Table, Text};
use crate::wire::{Result, Via, WorkerStatus, words};

const EVENTS: usize = 50;

pub async fn activity(service: &Service, query: &Query) -> Result<Activity> {
    let times = Times::of(service).await?;
    let found = service.events(paging::cursor(query), EVENTS as u32 + 1).await?;
    let older = (found.len() > EVENTS).then(|| found[EVENTS - 1].id);
    let mut events =
        Table::new("Who did what", &["When", "Who", "From", "Action", "Backfill", "Detail"]);
    for event in found.into_iter().take(EVENTS) {
        let cells = vec![
            Text::plain(times.rfc3339(&event.at)),
            Text::plain(event.actor),
            Text::plain(match event.via {
                Via::Engine => String::new(),
                via => format!("{} ({via})", event.address),
            }),
            Text::plain(event.action),
            backfill_link(event.backfill),
            Text::plain(words::shorten(&event.detail, 300)),
        ];
        events.push(event.id, cells);
    }
    let workers = workers(service.workers().await?, &times);
    Ok(Activity { events, pager: paging::newest_first(query, older), workers })
}

fn workers(workers: Vec<WorkerStatus>, times: &Times) -> Table {
    let mut table =
        Table::new("Workers", &["Worker", "Host", "Process", "Slots in use", "Works on", "Since"]);
    for worker in workers {
        let cells = vec![
            Text::plain(worker.id.to_string()),
            Text::plain(worker.host),
            Text::plain(worker.pid.to_string()),
            Text::plain(match worker.slots {
                u32::MAX => worker.running.to_string(),
                slots => format!("{} of {slots}", worker.running),
            }),
            worker.only_backfill.map_or(Text::plain("any backfill"), |id| backfill_link(Some(id))),
            Text::plain(times.rfc3339(&worker.started_at)),
        ];
        table.push(worker.id, cells);
    }
    table
}
