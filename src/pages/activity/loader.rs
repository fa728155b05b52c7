//! Makes tables of the audit trail and of the workers.

use infill_engine::service::Service;
use infill_wire::{Event, Result, Via, WorkerStatus};

use super::data::{ActivityData, ActivityParams};
use crate::components::wording::{TimeFormatter, backfill_link};
use crate::components::{Table, Text, pager};

const EVENTS_PER_PAGE: usize = 50;

pub async fn load(service: &Service, params: &ActivityParams) -> Result<ActivityData> {
    let times = TimeFormatter::of(service);
    // One more than a page is fetched, to learn whether there is an older page.
    let mut events = service.events(params.before, EVENTS_PER_PAGE as u32 + 1).await?;
    let older = (events.len() > EVENTS_PER_PAGE).then(|| events[EVENTS_PER_PAGE - 1].id);
    events.truncate(EVENTS_PER_PAGE);
    Ok(ActivityData {
        events: event_table(events, &times),
        pager: pager::loader::newest_first(params.before, older),
        workers: worker_table(service.workers().await?, &times),
    })
}

fn event_table(events: Vec<Event>, times: &TimeFormatter) -> Table {
    let mut table =
        Table::new("Who did what", &["When", "Who", "From", "Action", "Backfill", "Detail"]);
    for event in events {
        let cells = vec![
            times.instant(&event.at),
            Text::plain(event.actor),
            Text::plain(match event.via {
                Via::Engine => String::new(),
                via => format!("{} ({via})", event.address),
            }),
            Text::plain(event.action),
            event.backfill.map(backfill_link).unwrap_or_default(),
            Text::plain(event.detail),
        ];
        table.push(event.id, cells);
    }
    table
}

fn worker_table(workers: Vec<WorkerStatus>, times: &TimeFormatter) -> Table {
    let mut table = Table::new(
        "Workers",
        &["Worker", "Host", "Process", "Slots in use", "Works on", "Started"],
    );
    for worker in workers {
        let cells = vec![
            Text::plain(worker.id.to_string()),
            Text::plain(worker.host),
            Text::plain(worker.pid.to_string()),
            Text::plain(match worker.slots {
                // This worker has no limit of its own.
                u32::MAX => worker.running.to_string(),
                slots => format!("{} of {slots}", worker.running),
            }),
            worker.only_backfill.map_or(Text::plain("any backfill"), backfill_link),
            times.instant(&worker.started_at),
        ];
        table.push(worker.id, cells);
    }
    table
}
