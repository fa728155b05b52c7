//! The phrases and links that several loaders make of the service's values.

use infill_core::partition::Span;
use infill_core::partition::selection::{SelectionTarget, select_one};
use infill_core::schedule::Backfill;
use infill_core::time;
use infill_core::time::UnixSeconds;
use infill_engine::service::Service;
use infill_wire::{
    BackfillId, CauseLink, PartitionExplanation, Result, Run, RunId, Status, StatusCounts, words,
};
use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::{Text, capitalised};
use crate::address::paths;

/// The command line's words in the service's messages, and the controls that stand for them in a page.
const CONTROLS: [(&str, &str); 17] = [
    ("pass --full-refresh", "tick “Full refresh”"),
    ("add --all", "tick “Rebuild the materialized ones too”"),
    ("--allow-stale", "“Publish even if inputs have changed”"),
    ("without --stage", "without “Stage it”"),
    ("--reopen --upstream", "“Include final partitions” and their inputs"),
    ("--reopen", "“Include final partitions”"),
    ("--upstream", "“Also build the inputs that they lack”"),
    ("--downstream", "“Also rebuild what depends on them”"),
    ("--newest-first", "“Newest first”"),
    ("--concurrency", "“Runs at once”"),
    ("--batch", "“Partitions per run”"),
    ("--trial", "“Trial runs”"),
    ("--rate", "“Runs a minute”"),
    ("--budget", "“Budget”"),
    ("--hours", "“Hours”"),
    ("--name", "“Name”"),
    ("--param:", "a parameter:"),
];

/// A message of the service, with a page's controls in place of the command line's flags.
pub fn in_page_words(message: &str) -> String {
    CONTROLS.iter().fold(message.to_owned(), |text, (flag, control)| text.replace(flag, control))
}

/// Ends a message with a full stop. It gets a capital only if it starts with a common word, since
/// the name of an asset must stay as it is.
pub fn full_sentence(message: &str) -> String {
    let starts_with_a_word =
        ["this ", "the ", "it ", "its "].iter().any(|word| message.starts_with(word));
    (if starts_with_a_word { capitalised(message) } else { message.to_owned() }) + "."
}

/// Writes instants as people say them. The exact value is in the project's time zone, and names it,
/// so that every browser shows the same.
pub struct TimeFormatter {
    zone: TimeZone,
    now: UnixSeconds,
}

impl TimeFormatter {
    pub fn of(service: &Service) -> Self {
        let now = infill_engine::clock::now_millis().seconds();
        Self { zone: service.config().project.timezone.clone(), now }
    }

    /// An RFC 3339 instant, such as "4 min ago". Any other text is returned as it is.
    pub fn instant(&self, rfc3339: &str) -> Text {
        let Ok(instant) = rfc3339.parse::<Timestamp>() else { return Text::plain(rfc3339) };
        let instant = UnixSeconds(instant.as_millisecond().div_euclid(1000));
        let local = time::timestamp(instant).to_zoned_datetime(self.zone.clone());
        let spoken = match self.now - instant {
            -60..60 => "just now".to_owned(),
            seconds @ 60..3600 => format!("{} min ago", seconds / 60),
            seconds @ 3600..86_400 => {
                format!("{} ago", words::count(seconds as u64 / 3600, "hour"))
            }
            seconds @ 86_400..604_800 => {
                format!("{} ago", words::count(seconds as u64 / 86_400, "day"))
            }
            _ => local.strftime("on %-d %b %Y").to_string(),
        };
        Text {
            exact: Some(local.strftime("%Y-%m-%d %H:%M:%S %Z").to_string()),
            ..Text::plain(spoken)
        }
    }

    /// An RFC 3339 instant that is soon to come, such as "on Sat 9 Mar at 22:00".
    pub fn day_and_time(&self, rfc3339: &str) -> Text {
        let Ok(instant) = rfc3339.parse::<Timestamp>() else { return Text::plain(rfc3339) };
        let local = time::wall_clock(&self.zone, instant.into());
        Text::plain(local.strftime("on %a %-d %b at %H:%M").to_string())
    }

    /// Why a partition has its status, with a link to the root cause if that lies in another one.
    pub fn explanation(&self, why: &PartitionExplanation) -> Vec<Text> {
        match &why.chain[..] {
            [_, .., root] => [vec![Text::plain("Stale because ")], self.cause(root)].concat(),
            _ => self.sentence(&capitalised(&why.explanation)),
        }
    }

    /// One link of a chain of causes, such as "orders (13 Mar 2024) was rebuilt by backfill 3".
    pub fn cause(&self, link: &CauseLink) -> Vec<Text> {
        let mut pieces =
            vec![partition_link(&link.asset, &link.spoken, &link.selection), Text::plain(" ")];
        let named_backfill = link.backfill.and_then(|id| {
            let (before, after) = link.what.split_once(&format!("backfill {id}"))?;
            Some([Text::plain(format!("{before}backfill ")), backfill_link(id), Text::plain(after)])
        });
        pieces.extend(named_backfill.map_or_else(|| self.sentence(&link.what), Vec::from));
        pieces
    }

    /// The service's account of a status. The first "at" and its instant become an [`Self::instant`],
    /// and the hashes of code go, since the diff says more. What a run or a person wrote stays as it is.
    fn sentence(&self, sentence: &str) -> Vec<Text> {
        const INSTANT_LENGTH: usize = "2024-05-01T00:00:00Z".len();
        let own_words = sentence
            .split_once(": ")
            .filter(|(start, _)| start.contains("failed in"))
            .map_or(sentence, |(start, _)| start);
        if let Some((start, versions)) = own_words.split_once("with code version ") {
            let remark = versions.find(';').map_or("", |end| &versions[end..]);
            return vec![Text::plain(format!("{start}with code that has since changed{remark}"))];
        }
        let with_instant = own_words.find(" at ").and_then(|space| {
            let (instant, rest) =
                sentence[space + " at ".len()..].split_at_checked(INSTANT_LENGTH)?;
            let instant = Some(self.instant(instant)).filter(|instant| instant.exact.is_some())?;
            Some(vec![Text::plain(&sentence[..=space]), instant, Text::plain(rest)])
        });
        with_instant.unwrap_or_else(|| vec![Text::plain(sentence)])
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

/// What is not materialized, such as "2 failed, 5 stale", or else "Up to date".
pub fn health_phrase(counts: &StatusCounts) -> String {
    if counts.total > 0 && counts.materialized == counts.total {
        return "Up to date".to_owned();
    }
    status_phrase(&StatusCounts { materialized: 0, ..*counts })
}

/// It is rounded down, so that 100% means all of them, and it is empty if `whole` is 0.
pub fn percent(part: u64, whole: u64) -> String {
    (part * 100).checked_div(whole).map_or_else(String::new, |percent| format!("{percent}%"))
}

pub fn asset_link(name: &str) -> Text {
    Text::plain(name).linked_to(paths::asset(name))
}

/// `spoken` names the partition, and is empty for an unpartitioned asset.
pub fn partition_link(asset: &str, spoken: &str, selection: &str) -> Text {
    let name = if spoken.is_empty() { asset.to_owned() } else { format!("{asset} ({spoken})") };
    Text::plain(name).linked_to(paths::details(asset, selection))
}

/// How infill heard of an outside run.
pub fn source_name(source: infill_wire::OutsideSource) -> &'static str {
    use infill_wire::OutsideSource::*;
    match source {
        Track => "infill track",
        Dbt => "dbt import",
        OpenLineage => "OpenLineage",
        Airflow => "Airflow",
        Stage => "a staged backfill",
    }
}

pub fn backfill_link(id: BackfillId) -> Text {
    Text::plain(format!("#{id}")).linked_to(paths::backfill(id))
}

pub fn run_link(id: RunId) -> Text {
    Text::plain(format!("Log of run {id}")).linked_to(paths::run(id))
}

/// The partitions of each of a backfill's runs as people say them, with their keys as the exact value.
pub async fn run_partitions(service: &Service, id: BackfillId, runs: &[Run]) -> Result<Vec<Text>> {
    let describe = |backfill: &Backfill, now: UnixSeconds, run: &Run| {
        let keys = match run.partitions {
            1 => run.first.clone(),
            _ => format!("{} to {}", run.first, run.last),
        };
        let spoken = backfill.work_index_of(&run.asset).and_then(|index| {
            let target =
                SelectionTarget { name: &run.asset, space: &backfill.asset_work[index].space };
            let [first, last] =
                [&run.first, &run.last].map(|key| select_one(key, target, now).ok());
            let span = Span::new(first?.lane, first?.step..last?.step + 1);
            target.space.time.as_ref().map(|_| target.space.spoken(&span.into()))
        });
        match spoken {
            Some(spoken) => Text { exact: Some(keys), ..Text::plain(spoken) },
            None => Text::plain(keys),
        }
    };
    let described = service.with_backfill(id, |mirror, backfill| {
        runs.iter().map(|run| describe(backfill, mirror.scheduler.graph().now, run)).collect()
    });
    described.await
}
