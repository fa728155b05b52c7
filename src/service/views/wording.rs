//! Words and colours for the service's values.

use jiff::Timestamp;
use jiff::tz::TimeZone;

use crate::partition::clock;
use crate::service::Service;
use crate::wire::views::{Count, Text, Tone, paths};
use crate::wire::{BackfillState, Result, Run, RunState, Status, StatusCounts, words};

/// Writes instants in the project's zone and names it, so that every browser shows the same.
pub struct Times(TimeZone);

impl Times {
    pub async fn of(service: &Service) -> Result<Self> {
        service.read(|mirror| Self(mirror.graph().catalog.timezone.clone())).await
    }

    pub fn millis(&self, millis: i64) -> String {
        let instant = clock::timestamp(millis.div_euclid(1000));
        instant.to_zoned_datetime(self.0.clone()).strftime("%Y-%m-%d %H:%M:%S %Z").to_string()
    }

    pub fn rfc3339(&self, text: &str) -> String {
        let instant = text.parse::<Timestamp>();
        instant.map_or_else(|_| text.to_owned(), |instant| self.millis(instant.as_millisecond()))
    }
}

pub fn status_tone(status: Status) -> Tone {
    match status {
        Status::Materialized => Tone::Materialized,
        Status::Stale => Tone::Stale,
        Status::Failed => Tone::Failed,
        Status::Missing => Tone::Missing,
    }
}

pub fn backfill_tone(state: BackfillState) -> Tone {
    match state {
        BackfillState::Running => Tone::Running,
        BackfillState::Paused => Tone::Paused,
        BackfillState::Cancelling => Tone::Cancelling,
        BackfillState::Succeeded => Tone::Succeeded,
        BackfillState::Failed => Tone::Failed,
        BackfillState::Cancelled => Tone::Cancelled,
    }
}

pub fn run_tone(state: RunState) -> Tone {
    match state {
        RunState::Running => Tone::Running,
        RunState::Succeeded => Tone::Succeeded,
        RunState::Failed => Tone::Failed,
        RunState::Cancelled => Tone::Cancelled,
        RunState::Lost => Tone::Lost,
    }
}

pub fn by_status(counts: &StatusCounts) -> [(Status, u64); 4] {
    [
        (Status::Materialized, counts.materialized),
        (Status::Stale, counts.stale),
        (Status::Failed, counts.failed),
        (Status::Missing, counts.missing),
    ]
}

pub fn status_bar(counts: &StatusCounts) -> Vec<Count> {
    let part = |(status, count)| Count { tone: status_tone(status), count };
    by_status(counts).map(part).into()
}

/// "20 materialized, 4 stale", leaving out the statuses that nothing has.
pub fn status_phrase(counts: &StatusCounts) -> String {
    let present = by_status(counts).into_iter().filter(|(_, count)| *count > 0);
    let parts: Vec<String> =
        present.map(|(status, count)| format!("{} {status}", words::number(count))).collect();
    if parts.is_empty() { "no partitions".to_owned() } else { parts.join(", ") }
}

/// Rounded down, so that 100% means all of them.
pub fn percent(part: u64, whole: u64) -> String {
    (part * 100).checked_div(whole).map_or_else(String::new, |percent| format!("{percent}%"))
}

pub fn asset_link(name: &str) -> Text {
    Text::plain(name).to(paths::asset(name))
}

pub fn backfill_link(id: Option<i64>) -> Text {
    id.map(|id| Text::plain(format!("#{id}")).to(paths::backfill(id))).unwrap_or_default()
}

pub fn run_link(id: i64) -> Text {
    Text::plain(format!("Log of run {id}")).to(paths::run(id))
}

pub fn run_keys(run: &Run) -> String {
    match run.partitions {
        1 => run.first.clone(),
        _ => format!("{} to {}", run.first, run.last),
    }
}
