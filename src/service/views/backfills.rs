//! Backfills in a line each.

use super::paging;
use super::wording::backfill_tone;
use crate::service::Service;
use crate::wire::views::{BackfillList, BackfillSummary, Count, Link, Query, Tone};
use crate::wire::{Backfill, BackfillFilter, BackfillState, Counts, Result, words};

const PAGE: usize = 25;
const LONGEST_TITLE: usize = 32;
/// How many backfills one page of a search looks through.
const SEARCHED: usize = 1000;
const MOST_OPEN: u32 = 10;
/// A backfill that ended badly is offered for retry until this many more have been launched.
const RECENT: u32 = 3;

pub async fn backfills(service: &Service, query: &Query) -> Result<BackfillList> {
    let state: Option<BackfillState> = query.get("state").parse().ok();
    let limit = if query.has("q") { SEARCHED } else { PAGE } + 1;
    let filter = BackfillFilter {
        states: state.into_iter().collect(),
        before: paging::cursor(query),
        limit: Some(limit as u32),
        ..BackfillFilter::default()
    };
    let mut found = service.backfills(&filter).await?;
    let mut older = found.get(limit - 1).and_then(|last| Some(last.id? + 1));
    found.truncate(limit - 1);
    let matches = paging::search(query);
    found.retain(|backfill| {
        backfill.assets.iter().chain(&backfill.settings.name).any(|text| matches(text))
    });
    if found.len() > PAGE {
        found.truncate(PAGE);
        older = found[PAGE - 1].id;
    }

    let link = |label: &str, value: &str| Link::new(label, &[("state", value), ("page", "")]);
    let states = BackfillState::ALL
        .iter()
        .map(|&each| link(each.as_str(), each.as_str()).current_if(state == Some(each)));
    Ok(BackfillList {
        states: [link("all", "").current_if(state.is_none())].into_iter().chain(states).collect(),
        backfills: summaries(service, &found).await?,
        pager: paging::newest_first(query, older),
    })
}

/// The backfills that are in progress, and the latest ones that could be retried.
pub async fn unfinished(service: &Service, asset: Option<&str>) -> Result<Vec<BackfillSummary>> {
    let filter = |states: Vec<BackfillState>, limit: u32| BackfillFilter {
        states,
        asset: asset.map(str::to_owned),
        before: None,
        limit: Some(limit),
    };
    let open = BackfillState::ALL.iter().copied().filter(|state| !state.has_ended()).collect();
    let mut found = service.backfills(&filter(open, MOST_OPEN)).await?;
    let recent = service.backfills(&filter(Vec::new(), RECENT)).await?;
    found.extend(recent.into_iter().filter(|backfill| backfill.state != BackfillState::Succeeded));
    found.sort_by_key(|backfill| std::cmp::Reverse(backfill.id));
    found.dedup_by_key(|backfill| backfill.id);
    summaries(service, &found).await
}

async fn summaries(service: &Service, backfills: &[Backfill]) -> Result<Vec<BackfillSummary>> {
    let mut summaries = Vec::new();
    for backfill in backfills {
        summaries.push(summary(service, backfill).await?);
    }
    Ok(summaries)
}

pub async fn summary(service: &Service, backfill: &Backfill) -> Result<BackfillSummary> {
    let (id, counts) = (backfill.id.unwrap_or_default(), &backfill.counts);
    let failed_run = match counts.failed {
        0 => None,
        _ => service.store().read().await?.latest_failed_run(id).await?,
    };
    let mut progress = format!("{} done", done_of_total(counts));
    for (count, state) in [(counts.failed, "failed"), (counts.blocked, "blocked")] {
        if count > 0 {
            progress += &format!(" · {} {state}", words::number(count));
        }
    }
    let name = match (&backfill.settings.name, backfill.partitions.trim()) {
        (Some(name), _) => name.clone(),
        (None, "" | "*") => words::count(counts.total, "partition"),
        (None, selection) if selection.len() > LONGEST_TITLE => {
            words::count(counts.total, "partition")
        }
        (None, selection) => selection.to_owned(),
    };
    Ok(BackfillSummary {
        id,
        title: format!("#{id} · {name}"),
        state: backfill_tone(backfill.state),
        assets: words::shorten(&backfill.assets.join(", "), 200),
        counts: stages(counts),
        progress,
        pause_reason: backfill.pause.as_ref().map(|pause| pause.message.clone()),
        can_retry: match backfill.state {
            BackfillState::Failed | BackfillState::Cancelled => true,
            BackfillState::Running | BackfillState::Paused => counts.failed > 0,
            BackfillState::Cancelling | BackfillState::Succeeded => false,
        },
        failed_run,
    })
}

pub fn done_of_total(counts: &Counts) -> String {
    format!(
        "{} of {}",
        words::number(counts.succeeded + counts.skipped),
        words::number(counts.total)
    )
}

pub fn stages(counts: &Counts) -> Vec<Count> {
    let stages = [
        (Tone::Succeeded, counts.succeeded),
        (Tone::Skipped, counts.skipped),
        (Tone::Failed, counts.failed),
        (Tone::Blocked, counts.blocked),
        (Tone::Cancelled, counts.cancelled),
        (Tone::Running, counts.running),
        (Tone::Pending, counts.pending),
    ];
    stages.map(|(tone, count)| Count { tone, count }).into()
}
