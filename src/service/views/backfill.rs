//! A backfill's page.

use super::backfills::{done_of_total, stages, summary};
use super::form;
use super::timeline::{Scale, extent, most_columns};
use super::unit::shortest_seconds;
use super::wording::{Times, asset_link, percent, run_keys, run_link, run_tone};
use crate::engine::Mirror;
use crate::partition::{Window, clock};
use crate::schedule::{self, Part, Stage};
use crate::service::Service;
use crate::wire::views::{self, BackfillView, Board, Query, Shape, Table, Text};
use crate::wire::{Backfill, BackfillDetail, Counts, Result, Run, RunState, words};

const MOST_ASSETS: usize = 40;
const MOST_ROWS: usize = 20;
const LATEST_RUNS: usize = 10;
const THROUGHPUT_SLICES: i64 = 24;

pub async fn backfill(service: &Service, id: &str) -> Result<BackfillView> {
    let id = form::id("backfill", id)?;
    let detail = service.backfill(id).await?;
    let (backfill, times) = (&detail.backfill, Times::of(service).await?);
    let summary = summary(service, backfill).await?;
    let mut latest = service.runs(id, None, (LATEST_RUNS + detail.running.len()) as u32).await?;
    latest.retain(|run| run.state != RunState::Running);
    let endings = service.store().read().await?.latest_successes(id).await?;
    let (throughput, throughput_label) = throughput(&endings, backfill.state.has_ended());

    let waiting = detail.waiting.iter().map(|wait| {
        format!(
            "{} of {}: waiting for {}.",
            words::count(wait.partitions, "partition"),
            wait.asset,
            wait.reason
        )
    });
    let blocked = detail.blockers.iter().map(|blocker| blocker.message.clone());
    let failures = detail.failures.iter().take(MOST_ROWS).map(|group| views::FailureGroup {
        cause: words::shorten(&group.error, 500),
        asset: group.asset.clone(),
        count: group.partitions,
        selection: group.selection.clone(),
        run: group.run,
    });
    let done = percent(backfill.counts.succeeded + backfill.counts.skipped, backfill.counts.total);
    Ok(BackfillView {
        tab_title: format!("{done} {} · {}", backfill.state, summary.title),
        summary,
        about: about(backfill, &times),
        notes: notes(&detail),
        figures: figures(&detail),
        throughput,
        throughput_label,
        timeline: service.with_backfill(id, timeline).await?,
        failures: failures.collect(),
        running: runs("Running now", &detail.running, &times),
        waiting: waiting.take(MOST_ROWS).chain(blocked.take(MOST_ROWS)).collect(),
        finished: runs("Latest runs", &latest, &times),
        settings: form::settings(&backfill.settings),
    })
}

fn about(backfill: &Backfill, times: &Times) -> Vec<Text> {
    let mut facts = vec![format!(
        "launched by {} at {}",
        backfill.created_by,
        times.rfc3339(&backfill.created_at)
    )];
    facts.extend(backfill.ended_at.iter().map(|at| format!("ended {}", times.rfc3339(at))));
    facts.extend(
        backfill.params.iter().map(|(name, value)| format!("{name}={}", words::shorten(value, 60))),
    );
    if !backfill.partitions.is_empty() {
        facts.push(format!("selection {}", words::shorten(&backfill.partitions, 120)));
    }
    vec![Text::plain(facts.join(" · "))]
}

fn notes(detail: &BackfillDetail) -> Vec<Vec<Text>> {
    let pause = detail
        .backfill
        .pause
        .iter()
        .map(|pause| vec![Text::plain(format!("Paused: {}", pause.message))]);
    let outdated = detail.outdated.iter().take(MOST_ROWS).map(|outdated| {
        let count = words::count(outdated.partitions, "partition");
        let plan =
            Query::default().with(&[("p", outdated.selection.as_str()), ("downstream", "on")]);
        vec![
            Text::plain(format!(
                "It built {count} of {} with code that has since changed. ",
                outdated.asset
            )),
            Text::plain("Preview the rebuild").to(plan.href(&views::paths::asset(&outdated.asset))),
        ]
    });
    let hidden = detail.progress.len().saturating_sub(MOST_ASSETS) as u64;
    let cut = (hidden > 0).then(|| {
        vec![Text::plain(format!(
            "The timeline leaves out {}.",
            words::count(hidden, "later asset")
        ))]
    });
    pause.chain(outdated).chain(cut).collect()
}

fn figures(BackfillDetail { backfill, estimate, .. }: &BackfillDetail) -> Vec<(String, String)> {
    let counts = &backfill.counts;
    let mut figures = vec![(done_of_total(counts), "partitions done".to_owned())];
    let mut add = |figure: String, meaning: &str| figures.push((figure, meaning.to_owned()));
    if !backfill.state.has_ended() {
        let left = estimate.seconds.map(|seconds| format!("about {}", words::duration(seconds)));
        add(left.unwrap_or_else(|| "not known yet".to_owned()), "time left");
    }
    let spend = words::amount(backfill.spend);
    match backfill.settings.budget {
        Some(budget) => add(format!("{spend} of {}", words::amount(budget)), "budget spent"),
        None if backfill.spend > 0.0 => add(spend, "spent"),
        None => {}
    }
    let others = [
        (counts.skipped, "skipped as fresh"),
        (counts.failed, "failed"),
        (counts.blocked, "blocked"),
        (counts.cancelled, "cancelled"),
    ];
    for (count, meaning) in others.into_iter().filter(|(count, _)| *count > 0) {
        add(words::number(count), meaning);
    }
    figures
}

/// Slices the time since the first of `endings`, which are instants with the partitions they built.
fn throughput(endings: &[(i64, u64)], has_ended: bool) -> (Vec<u64>, String) {
    let instants = endings.iter().map(|(instant, _)| *instant);
    let (Some(first), Some(last)) = (instants.clone().min(), instants.max()) else {
        return (Vec::new(), "nothing built yet".to_owned());
    };
    let length =
        (if has_ended { last } else { clock::now_millis().max(last) } - first + 1).max(1000);
    let mut slices = vec![0; THROUGHPUT_SLICES as usize];
    for (instant, partitions) in endings {
        slices[((instant - first) * THROUGHPUT_SLICES / length) as usize] += partitions;
    }
    let rate = slices.iter().sum::<u64>() as f64 * 60_000.0 / length as f64;
    let rate = if rate < 10.0 { words::amount(rate) } else { words::number(rate as u64) };
    (
        slices,
        format!("{rate} partitions a minute, over {}", words::duration(length as f64 / 1000.0)),
    )
}

fn timeline(mirror: &Mirror, backfill: &schedule::Backfill) -> Board {
    let parts = &backfill.parts[..backfill.parts.len().min(MOST_ASSETS)];
    let planned = |part: &Part| {
        let (oldest, newest) = (part.planned.oldest()?, part.planned.newest()?);
        Some(Window { start: part.space.window(oldest).start, end: part.space.window(newest).end })
    };
    let shortest =
        parts.iter().filter_map(|part| part.space.time.as_ref()).map(shortest_seconds).min();
    let window = extent(parts.iter().filter_map(planned));
    let scale = Scale::new(
        &mirror.graph().catalog.timezone,
        window,
        most_columns(parts.len()),
        shortest.unwrap_or(0),
    );
    let tones = stages(&Counts::default()).iter().map(|stage| stage.tone).collect();
    let mut board = scale.lay_out(Board { shape: Shape::Timeline, tones, ..Board::default() });
    for part in parts {
        use Stage::{Backoff, Blocked, Cancelled, Failed, Pending, Running, Skipped, Succeeded};
        let sets = [Succeeded, Skipped, Failed, Blocked, Cancelled, Running, Pending, Backoff]
            .map(|stage| part.at(stage));
        let fold_backoff =
            |[ended @ .., pending, backoff]: [u64; 8]| [&ended[..], &[pending + backoff]].concat();
        let tallies = scale.cells(&part.space, i32::MAX as u32).tally_each(sets);
        let mut row =
            scale.strip(&part.space, tallies.into_iter().map(fold_backoff).collect(), &[]);
        let counts = part.counts();
        (row.label, row.note) = (part.name.to_string(), done_of_total(&counts));
        row.trailer = percent(counts.succeeded + counts.skipped, counts.total);
        board.rows.push(row);
    }
    board
}

fn runs(title: &str, runs: &[Run], times: &Times) -> Table {
    let mut table = Table::new(title, &["Asset", "Partitions", "State", "Log"]);
    for run in runs.iter().take(MOST_ROWS) {
        let state = match run.seconds {
            Some(seconds) => format!("{} after {}", run.state, words::duration(seconds)),
            None => format!("since {}", times.rfc3339(&run.started_at)),
        };
        let state = Text::plain(state).toned(run_tone(run.state));
        table.push(
            run.id,
            vec![asset_link(&run.asset), Text::code(run_keys(run)), state, run_link(run.id)],
        );
    }
    table
}
