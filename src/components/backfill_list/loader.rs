//! Sums backfills up in one line each.

use infill_engine::service::Service;
use infill_wire::{Backfill, BackfillFilter, BackfillState, Counts, Result, words};

use super::BackfillSummary;
use crate::components::{Tone, ToneCount};

/// A backfill without a name is titled by its selection, if that is at most this many bytes long.
const LONGEST_SELECTION_AS_TITLE: usize = 32;
const MOST_OPEN_BACKFILLS: u32 = 10;
/// A backfill that ended badly is listed as unfinished until this many more have been launched.
const RECENT_BACKFILLS: u32 = 3;

/// The backfills that are in progress and the latest ones that could be retried, of one asset or of all.
pub async fn unfinished(service: &Service, asset: Option<&str>) -> Result<Vec<BackfillSummary>> {
    let filter = |states: Vec<BackfillState>, limit: u32| BackfillFilter {
        states,
        asset: asset.map(str::to_owned),
        before: None,
        limit: Some(limit),
    };
    let open = BackfillState::ALL.iter().copied().filter(|state| !state.has_ended()).collect();
    let mut found = service.backfills(&filter(open, MOST_OPEN_BACKFILLS)).await?;
    let recent = service.backfills(&filter(Vec::new(), RECENT_BACKFILLS)).await?;
    found.extend(recent.into_iter().filter(|backfill| backfill.state != BackfillState::Succeeded));
    found.sort_by_key(|backfill| std::cmp::Reverse(backfill.id));
    found.dedup_by_key(|backfill| backfill.id);
    summaries(service, &found).await
}

pub async fn summaries(service: &Service, backfills: &[Backfill]) -> Result<Vec<BackfillSummary>> {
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
    Ok(BackfillSummary {
        id,
        title: format!("#{id} · {}", name(backfill)),
        state: backfill.state.into(),
        assets: words::shorten(&backfill.assets.join(", "), 200),
        counts: by_stage(counts),
        progress: progress(counts),
        pause_reason: backfill.pause.as_ref().map(|pause| pause.message.clone()),
        can_retry: match backfill.state {
            BackfillState::Failed | BackfillState::Cancelled => true,
            BackfillState::Running | BackfillState::Paused => counts.failed > 0,
            BackfillState::Cancelling | BackfillState::Succeeded => false,
        },
        failed_run,
    })
}

/// The name that it was given, or else its selection if that says something briefly, or else its size.
fn name(backfill: &Backfill) -> String {
    if let Some(name) = &backfill.settings.name {
        return name.clone();
    }
    let selection = backfill.partitions.trim();
    if matches!(selection, "" | "*") || selection.len() > LONGEST_SELECTION_AS_TITLE {
        words::count(backfill.counts.total, "partition")
    } else {
        selection.to_owned()
    }
}

fn progress(counts: &Counts) -> String {
    let mut progress = format!("{} done", done_of_total(counts));
    for (count, state) in [(counts.failed, "failed"), (counts.blocked, "blocked")] {
        if count > 0 {
            progress += &format!(" · {} {state}", words::number(count));
        }
    }
    progress
}

/// Such as "6 of 10". A partition that was skipped as fresh counts as done.
pub fn done_of_total(counts: &Counts) -> String {
    let done = counts.succeeded + counts.skipped;
    format!("{} of {}", words::number(done), words::number(counts.total))
}

/// The number of partitions at each stage, in the order in which a progress bar shows them.
pub fn by_stage(counts: &Counts) -> Vec<ToneCount> {
    let stages = [
        (Tone::Succeeded, counts.succeeded),
        (Tone::Skipped, counts.skipped),
        (Tone::Failed, counts.failed),
        (Tone::Blocked, counts.blocked),
        (Tone::Cancelled, counts.cancelled),
        (Tone::Running, counts.running),
        (Tone::Pending, counts.pending),
    ];
    stages.map(|(tone, count)| ToneCount { tone, count }).into()
}
