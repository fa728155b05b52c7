//! The phrases and links that several loaders make of the service's values.

use infill_core::time;
use infill_core::time::UnixSeconds;
use infill_engine::service::Service;
use infill_wire::{BackfillId, Result, Run, RunId, Status, StatusCounts, words};
use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::Text;
use crate::address::paths;

/// Writes instants in the project's time zone and names it, so that every browser shows the same.
pub struct TimeFormatter(TimeZone);

impl TimeFormatter {
    pub async fn of(service: &Service) -> Result<Self> {
        service
            .with_mirror(|mirror| Self(mirror.scheduler.graph().catalog.project.timezone.clone()))
            .await
    }

    /// Rewrites an RFC 3339 instant to the second. Any other text is returned as it is.
    pub fn format(&self, rfc3339: &str) -> String {
        let Ok(instant) = rfc3339.parse::<Timestamp>() else { return rfc3339.to_owned() };
        let instant = time::timestamp(UnixSeconds(instant.as_millisecond().div_euclid(1000)));
        instant.to_zoned_datetime(self.0.clone()).strftime("%Y-%m-%d %H:%M:%S %Z").to_string()
    }
}

/// Each status with its count, in the order in which pages show them.
pub fn by_status(counts: &StatusCounts) -> [(Status, u64); 4] {
    [
        (Status::Materialized, counts.materialized),
        (Status::Stale, counts.stale),
        (Status::Failed, counts.failed),
        (Status::Missing, counts.missing),
    ]
}

/// Such as "20 materialized, 4 stale". It leaves out the statuses that no partition has.
pub fn status_phrase(counts: &StatusCounts) -> String {
    let present = by_status(counts).into_iter().filter(|(_, count)| *count > 0);
    let parts: Vec<String> =
        present.map(|(status, count)| format!("{} {status}", words::number(count))).collect();
    if parts.is_empty() { "no partitions".to_owned() } else { parts.join(", ") }
}

/// It is rounded down, so that 100% means all of them, and it is empty if `whole` is 0.
pub fn percent(part: u64, whole: u64) -> String {
    (part * 100).checked_div(whole).map_or_else(String::new, |percent| format!("{percent}%"))
}

pub fn asset_link(name: &str) -> Text {
    Text::plain(name).linked_to(paths::asset(name))
}

pub fn backfill_link(id: BackfillId) -> Text {
    Text::plain(format!("#{id}")).linked_to(paths::backfill(id))
}

pub fn run_link(id: RunId) -> Text {
    Text::plain(format!("Log of run {id}")).linked_to(paths::run(id))
}

/// The key of a run's only partition, or those of its first and last.
pub fn run_keys(run: &Run) -> String {
    match run.partitions {
        1 => run.first.clone(),
        _ => format!("{} to {}", run.first, run.last),
    }
}
