//! Sums backfills up in one line each.

use infill_engine::Mirror;
use infill_engine::service::Service;
use infill_wire::{
    Backfill, BackfillDetail, BackfillFilter, BackfillState, Counts, PauseKind, Result, RunId,
    words,
};

use super::{BackfillSummary, Resumption};
use crate::components::wording::TimeFormatter;
use crate::components::{Search, Text, Tone, ToneCount};

/// A backfill without a name is titled by its selection, if that is at most this many bytes long.
const LONGEST_SELECTION_AS_TITLE: usize = 32;
const MOST_ASSETS_NAMED: usize = 3;
const MOST_OPEN_BACKFILLS: u32 = 10;
/// Only this many of the latest failed backfills are looked at for work that is still undone.
const FAILED_BACKFILLS_EXAMINED: u32 = 20;
/// Someone chose to cancel, so such a backfill is listed only until this many more have been launched.
const RECENT_BACKFILLS: u32 = 3;

/// The backfills that are in progress, and then those that ended badly and have not been made good,
/// of one asset or of all.
pub async fn unfinished(service: &Service, asset: Option<&str>) -> Result<Vec<BackfillSummary>> {
    let filter = |states: Vec<BackfillState>, limit: u32| BackfillFilter {
        states,
        asset: asset.map(str::to_owned),
        before: None,
        limit: Some(limit),
    };
    let open = BackfillState::ALL.iter().copied().filter(|state| !state.has_ended()).collect();
    let mut found = service.backfills(&filter(open, MOST_OPEN_BACKFILLS)).await?;
    let mut ended = service.backfills(&filter(Vec::new(), RECENT_BACKFILLS)).await?;
    ended.retain(|backfill| backfill.state == BackfillState::Cancelled);
    ended.extend(
        service.backfills(&filter(vec![BackfillState::Failed], FAILED_BACKFILLS_EXAMINED)).await?,
    );
    for backfill in ended {
        // It may have ended between the reads, and be in the list already.
        let is_listed = found.iter().any(|other| other.id == backfill.id);
        let is_discarded =
            backfill.stage.as_ref().is_some_and(|stage| stage.discarded_at.is_some());
        if !is_listed && !is_discarded && service.unrepaired(&backfill).await? > 0 {
            found.push(backfill);
        }
    }
    summaries(service, &found).await
}

/// Whether the search is the backfill's number, or is in its name, its assets, its selection, its
/// launcher's name or the date of its launch.
pub fn matches(backfill: &Backfill, search: &Search, times: &TimeFormatter) -> bool {
    let (text, is_match) = (search.as_str().trim(), search.matcher());
    if let Some(number) = text.strip_prefix('#') {
        return number.parse().ok() == backfill.id;
    }
    let launched_on = times.instant(&backfill.created_at).exact.unwrap_or_default();
    let texts = backfill.assets.iter().chain(&backfill.settings.name).chain([&backfill.created_by]);
    // A bare number is in nearly every date, and is far more likely to mean a backfill.
    let dates =
        [&backfill.partitions, &launched_on].into_iter().filter(|_| text.len() >= "2024".len());
    text.parse().ok() == backfill.id || texts.chain(dates).any(|text| is_match(text))
}

pub async fn summaries(service: &Service, backfills: &[Backfill]) -> Result<Vec<BackfillSummary>> {
    let mut summaries = Vec::new();
    for backfill in backfills {
        summaries.push(summary(service, backfill).await?);
    }
    Ok(summaries)
}

/// It asks the service for only those details that the backfill's state calls for.
async fn summary(service: &Service, backfill: &Backfill) -> Result<BackfillSummary> {
    let id = backfill.id.unwrap_or_default();
    let failed_run =
        if backfill.counts.failed > 0 { service.latest_failed_run(backfill).await? } else { None };
    let mut seconds_left = None;
    if backfill.state == BackfillState::Running {
        let estimated = service.with_backfill(id, |Mirror { scheduler, .. }, backfill| {
            scheduler.seconds_left(backfill, &scheduler.estimate_pending(backfill))
        });
        seconds_left = estimated.await?;
    }
    sum_up(service, backfill, failed_run, seconds_left).await
}

pub async fn summary_of_detail(
    service: &Service,
    detail: &BackfillDetail,
) -> Result<BackfillSummary> {
    let failed_run = detail.failures.first().map(|group| group.run);
    sum_up(service, &detail.backfill, failed_run, detail.seconds_left).await
}

async fn sum_up(
    service: &Service,
    backfill: &Backfill,
    failed_run: Option<RunId>,
    seconds_left: Option<f64>,
) -> Result<BackfillSummary> {
    let (id, counts) = (backfill.id.unwrap_or_default(), &backfill.counts);
    let mut progress = progress(counts);
    let seconds_left = seconds_left.filter(|_| backfill.state == BackfillState::Running);
    progress.extend(seconds_left.map(|seconds| format!(" · {} left", time_left(seconds))));
    let is_open = matches!(backfill.state, BackfillState::Running | BackfillState::Paused);
    let is_discarded = backfill.stage.as_ref().is_some_and(|stage| stage.discarded_at.is_some());
    let can_retry = (backfill.state.has_ended() && !is_discarded) || (is_open && counts.failed > 0);
    progress += match &backfill.stage {
        Some(stage) if stage.undone_at.is_some() => " · undone",
        Some(stage) if stage.published_at.is_some() => " · published",
        Some(_) if is_discarded => " · discarded",
        Some(_) => " · built aside",
        None => "",
    };
    let retryable = if can_retry { counts.failed + counts.blocked + counts.cancelled } else { 0 };
    let latest_events = match retryable {
        0 => Vec::new(),
        _ => service.store().read().await?.events(None, 1).await?,
    };
    Ok(BackfillSummary {
        id,
        title: title(backfill),
        state: tone(backfill),
        about: about(backfill, &TimeFormatter::of(service)),
        counts: by_phase(counts),
        progress,
        pause_reason: backfill
            .pause
            .as_ref()
            .map(|pause| format!("Paused because {}.", pause.message)),
        retryable,
        latest_event: latest_events.first().map(|event| event.id.to_string()).unwrap_or_default(),
        resumption: resumption(backfill),
        cancel_warning: is_open.then(|| {
            format!(
                "This stops {} being built, and drops {} waiting. Finished work is kept.",
                words::count(counts.running, "partition"),
                words::number(counts.pending)
            )
        }),
        failed_run,
    })
}

pub fn title(backfill: &Backfill) -> String {
    format!("#{} · {}", backfill.id.unwrap_or_default(), name(backfill))
}

/// Below a second an estimate says nothing, since starting a run takes about as long.
pub fn time_left(seconds: f64) -> String {
    if seconds < 1.0 {
        "a moment".to_owned()
    } else if seconds < 10.0 {
        format!("about {seconds:.0} s")
    } else {
        format!("about {}", words::duration(seconds))
    }
}

/// A backfill that ended only for want of inputs had no run fail, and so is not shown in red.
fn tone(backfill: &Backfill) -> Tone {
    let only_waits = backfill.state == BackfillState::Failed && backfill.counts.failed == 0;
    if only_waits { Tone::Blocked } else { backfill.state.into() }
}

/// After too many failures the way on is a retry, which resumes too. A resume alone would leave them.
fn resumption(backfill: &Backfill) -> Option<Resumption> {
    match backfill.pause.as_ref()?.kind {
        _ if backfill.settings.is_spent_by(backfill.spend) => Some(Resumption::WithMoreBudget),
        PauseKind::Failures if backfill.counts.failed > 0 => None,
        _ => Some(Resumption::Plain),
    }
}

fn about(backfill: &Backfill, times: &TimeFormatter) -> Vec<Text> {
    let mut assets = backfill.assets.clone();
    if assets.len() > MOST_ASSETS_NAMED {
        let rest = assets.split_off(MOST_ASSETS_NAMED - 1);
        assets.push(format!("{} more", rest.len()));
    }
    let (assets, by) = (words::list(&assets), &backfill.created_by);
    vec![Text::plain(format!("{assets} · by {by}, ")), times.instant(&backfill.created_at)]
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

/// The number of partitions at each phase, in the order in which a progress bar shows them.
pub fn by_phase(counts: &Counts) -> Vec<ToneCount> {
    let phases = [
        (Tone::Succeeded, counts.succeeded),
        (Tone::Skipped, counts.skipped),
        (Tone::Failed, counts.failed),
        (Tone::Blocked, counts.blocked),
        (Tone::Cancelled, counts.cancelled),
        (Tone::Running, counts.running),
        (Tone::Pending, counts.pending),
    ];
    phases.map(|(tone, count)| ToneCount { tone, count }).into()
}
