//! Who did what, and the workers.

use super::paging;
use super::wording::{Times, backfill_link};
use crate::engine::Mirror;
use crate::service::Service;
use crate::wire::views::{Activity, Query, Table, Text};
use crate::wire::{Result, words};

const EVENTS: usize = 50;

pub async fn activity(service: &Service, query: &Query) -> Result<Activity> {
    let times = Times::of(service).await?;
    let workers = service.read(|mirror| workers(mirror, &times)).await?;
    let before = paging::cursor(query).unwrap_or(i64::MAX);
    let found = service.store().read().await?.events_before(before, EVENTS as i64 + 1).await?;
    let older = (found.len() > EVENTS).then(|| found[EVENTS - 1].revision);
    let mut events = Table::new("Who did what", &["When", "Who", "Action", "Backfill", "Detail"]);
    for event in found.into_iter().take(EVENTS) {
        let cells = vec![
            Text::plain(times.millis(event.created_at)),
            Text::plain(event.actor),
            Text::plain(event.action),
            backfill_link(event.backfill),
            Text::plain(words::shorten(&event.detail, 300)),
        ];
        events.push(event.revision, cells);
    }
    Ok(Activity { events, pager: paging::newest_first(query, older), workers })
}

fn workers(mirror: &Mirror, times: &Times) -> Table {
    let mut table =
        Table::new("Workers", &["Worker", "Host", "Process", "Slots in use", "Works on", "Since"]);
    for worker in &mirror.workers {
        let busy = mirror.runs.values().filter(|run| run.worker == worker.id).count();
        let cells = vec![
            Text::plain(worker.id.to_string()),
            Text::plain(&worker.host),
            Text::plain(worker.pid.to_string()),
            Text::plain(format!("{busy} of {}", worker.slots)),
            worker.only_backfill.map_or(Text::plain("any backfill"), |id| backfill_link(Some(id))),
            Text::plain(times.millis(worker.started_at)),
        ];
        table.push(worker.id, cells);
    }
    table
}
