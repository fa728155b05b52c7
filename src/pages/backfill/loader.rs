//! Words a backfill's progress, and draws it on a timeline.

use infill_core::schedule::{
    AssetWork, Phase, {self},
};
use infill_core::time::UnixMillis;
use infill_engine::Mirror;
use infill_engine::service::Service;
use infill_wire::{BackfillDetail, BackfillId, Counts, Result, Run, RunState, Settings, words};

use super::data::{BackfillData, FailureSummary, Figure, Throughput};
use super::story;
use crate::address::{Query, paths};
use crate::components::backfill_list::loader::{
    by_phase, done_of_total, summary_of_detail, time_left,
};
use crate::components::forms::{Checkbox, LimitsForm, NumberField};
use crate::components::grid::loader::{
    TimelineAxis, enclosing_window, most_columns, shortest_partition_seconds, window_of,
};
use crate::components::grid::{Grid, GridRow, GridShape};
use crate::components::wording::{
    TimeFormatter, asset_link, full_sentence, in_page_words, percent, run_link, run_partitions,
};
use crate::components::{Table, Text, Tone, capitalised};

const MOST_ASSETS_ON_TIMELINE: usize = 40;
/// The length at which each list on the page is cut, with a last line that says so.
const MOST_ROWS: usize = 20;
const LATEST_RUNS: usize = 10;
const THROUGHPUT_SLICES: i64 = 24;

pub async fn load(service: &Service, id: BackfillId) -> Result<BackfillData> {
    let detail = service.backfill_detail(id).await?;
    let (backfill, times) = (&detail.backfill, TimeFormatter::of(service));
    let summary = summary_of_detail(service, &detail).await?;
    let mut finished = service.runs(id, None, (LATEST_RUNS + detail.running.len()) as u32).await?;
    finished.retain(|run| run.state != RunState::Running);
    let mut named = run_partitions(service, id, &[&detail.running[..], &finished].concat()).await?;
    let named_finished = named.split_off(detail.running.len());
    let successes = service.store().read().await?.latest_successes(id).await?;
    Ok(BackfillData {
        tab_title: format!(
            "{} {} · {}",
            percent_done(&backfill.counts),
            summary.state.name(),
            summary.title
        ),
        tab_icon: tab_icon(summary.state, &backfill.counts),
        stage: crate::components::stage::loader::summary(service, &detail),
        about: story::about(&detail, &times),
        options: story::options(backfill),
        notes: notes(&detail, summary.pause_reason.as_deref()),
        summary,
        figures: figures(&detail),
        throughput: throughput(&successes, backfill.counts.pending + backfill.counts.running == 0),
        timeline: service.with_backfill(id, timeline).await?,
        timeline_note: match detail.progress.len().saturating_sub(MOST_ASSETS_ON_TIMELINE) {
            0 => String::new(),
            count => format!(
                "This leaves out {}, and shows first those with failures or work left.",
                words::count(count as u64, "asset")
            ),
        },
        failures: failures(&detail),
        other_failures: match detail.ungrouped_failures() {
            0 => String::new(),
            count => format!(
                "And {} with other causes. Retry takes up those too.",
                words::count(count, "partition")
            ),
        },
        running: run_table(title_of_running(&detail), &detail.running, named, &times),
        waiting: reasons_for_waiting(&detail),
        finished: run_table("Latest runs", &finished, named_finished, &times),
        limits: limits(&backfill.settings),
    })
}

/// The card that lists the runs in flight also says what waits, or what was blocked in the end.
fn title_of_running(detail: &BackfillDetail) -> &'static str {
    match (detail.backfill.state.has_ended(), detail.running.is_empty()) {
        (true, _) => "What was blocked",
        (false, true) => "Waiting",
        (false, false) => "Running now",
    }
}

fn percent_done(counts: &Counts) -> String {
    percent(counts.succeeded + counts.skipped, counts.total)
}

/// A ring that fills as the backfill goes on, in the colour of its state.
fn tab_icon(state: Tone, counts: &Counts) -> String {
    let colour = match state {
        Tone::Running => "3563e9",
        Tone::Succeeded => "2fae86",
        Tone::Failed => "dc2f4d",
        Tone::Paused => "e9a820",
        _ => "7d8799",
    };
    let done = ((counts.succeeded + counts.skipped) * 100).checked_div(counts.total).unwrap_or(0);
    let ring =
        format!("<circle cx='16' cy='16' r='12' fill='none' stroke='%23{colour}' stroke-width='7'");
    format!(
        "data:image/svg+xml,<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 32 32'>{ring} opacity='.3'/>\
         {ring} pathLength='100' stroke-dasharray='{done} 100' transform='rotate(-90 16 16)'/></svg>"
    )
}

fn notes(detail: &BackfillDetail, pause_reason: Option<&str>) -> Vec<Vec<Text>> {
    let mut sentences: Vec<String> = pause_reason.map(str::to_owned).into_iter().collect();
    let counts = &detail.backfill.counts;
    if detail.backfill.state.has_ended() && counts.blocked > 0 && counts.failed == 0 {
        let blocked = words::count(counts.blocked, "partition");
        sentences
            .push(format!("No run failed, but {blocked} lacked an input. Retry once it is there."));
    }
    sentences.extend(detail.warnings.iter().map(|warning| full_sentence(&in_page_words(warning))));
    let mut notes: Vec<Vec<Text>> =
        cut(sentences).into_iter().map(|text| vec![Text::plain(text)]).collect();
    for outdated in &detail.outdated {
        let (asset, count) = (&outdated.asset, words::count(outdated.partitions, "partition"));
        let rebuild =
            Query::default().with(&[("p", outdated.selection.as_str()), ("downstream", "on")]);
        notes.push(vec![
            Text::plain(format!("It built {count} of {asset} with code that has since changed. ")),
            Text::plain("Preview the rebuild").linked_to(rebuild.href(&paths::asset(asset))),
        ]);
    }
    notes
}

fn cut(mut sentences: Vec<String>) -> Vec<String> {
    if sentences.len() > MOST_ROWS {
        let left_out = sentences.split_off(MOST_ROWS).len();
        sentences.push(format!("And {left_out} more."));
    }
    sentences
}

fn figures(BackfillDetail { backfill, seconds_left, .. }: &BackfillDetail) -> Vec<Figure> {
    let counts = &backfill.counts;
    let mut figures = Vec::new();
    let mut add = |value: String, meaning: &str| {
        figures.push(Figure { value, meaning: meaning.to_owned() });
    };
    add(done_of_total(counts), "partitions done");
    if !backfill.state.has_ended() && backfill.state != infill_wire::BackfillState::Staged {
        let left = seconds_left.map_or_else(|| "not known yet".to_owned(), time_left);
        add(
            capitalised(&left),
            if backfill.pause.is_some() { "time left, once resumed" } else { "time left" },
        );
    }
    let spend = words::amount(backfill.spend);
    match backfill.settings.budget {
        Some(budget) => add(format!("{spend} of {}", words::amount(budget)), "budget spent"),
        None if backfill.spend > 0.0 => add(spend, "spent"),
        None => {}
    }
    let shown_if_any = [
        (counts.skipped, "skipped as fresh"),
        (counts.failed, "failed"),
        (counts.blocked, "blocked"),
        (counts.cancelled, "cancelled"),
    ];
    for (count, meaning) in shown_if_any.into_iter().filter(|(count, _)| *count > 0) {
        add(words::number(count), meaning);
    }
    figures
}

/// Charts the time from the first of `successes` until now, or until the last if the backfill has
/// ended. Each success is the time at which a run ended, and the partitions it built.
fn throughput(successes: &[(UnixMillis, u64)], has_ended: bool) -> Throughput {
    let end_times = successes.iter().map(|(ended_at, _)| *ended_at);
    let (Some(first), Some(last)) = (end_times.clone().min(), end_times.max()) else {
        return Throughput::default();
    };
    let until = if has_ended { last } else { infill_engine::clock::now_millis().max(last) };
    // Over less than a second, one quick run would give an absurd rate.
    let millis = (until - first + 1).max(1000);
    let mut slices = vec![0; THROUGHPUT_SLICES as usize];
    for (ended_at, partitions) in successes {
        slices[((*ended_at - first) * THROUGHPUT_SLICES / millis) as usize] += partitions;
    }
    let rate = slices.iter().sum::<u64>() as f64 * 60_000.0 / millis as f64;
    let rate = if rate < 10.0 { words::amount(rate) } else { words::number(rate as u64) };
    let period = words::duration(millis as f64 / 1000.0);
    Throughput { slices, caption: format!("{rate} partitions a minute, over {period}") }
}

/// A strip for each asset of the backfill, coloured by the phase that its partitions have reached.
fn timeline(mirror: &Mirror, backfill: &schedule::Backfill) -> Grid {
    let mut shown_work: Vec<&AssetWork> = backfill.asset_work.iter().collect();
    if shown_work.len() > MOST_ASSETS_ON_TIMELINE {
        shown_work.sort_by_cached_key(|work| {
            let counts = work.counts();
            (
                counts.failed == 0,
                counts.running == 0,
                counts.succeeded + counts.skipped == counts.total,
            )
        });
        shown_work.truncate(MOST_ASSETS_ON_TIMELINE);
    }
    let time_axes = shown_work.iter().filter_map(|work| work.space.time.as_ref());
    let axis = TimelineAxis::new(
        &mirror.scheduler.graph().catalog.project.timezone,
        enclosing_window(
            shown_work.iter().filter_map(|work| window_of(&work.space, &work.planned)),
        ),
        most_columns(shown_work.len()),
        time_axes.map(shortest_partition_seconds).min().unwrap_or(0),
    );
    axis.add_columns(Grid {
        shape: GridShape::Timeline,
        tones: by_phase(&Counts::default()).iter().map(|phase| phase.tone).collect(),
        rows: shown_work.iter().map(|work| strip(&axis, work)).collect(),
        ..Grid::default()
    })
}

fn strip(axis: &TimelineAxis, work: &AssetWork) -> GridRow {
    use Phase::{Backoff, Blocked, Cancelled, Failed, Pending, Running, Skipped, Succeeded};
    // These are in the order of `by_phase`, where waiting for another attempt counts as pending.
    let phases = [Succeeded, Skipped, Failed, Blocked, Cancelled, Running, Pending, Backoff];
    let by_tone =
        |[others @ .., pending, backoff]: [u64; 8]| [&others[..], &[pending + backoff]].concat();
    // The asset may have left the configuration, so no limit on its steps is known or needed.
    let cells = axis.cell_ranges(&work.space, 0..i32::MAX as u32);
    let by_cell = cells.count_each(phases.map(|phase| work.at(phase)));
    let counts = work.counts();
    GridRow {
        label: work.name.to_string(),
        trailer_note: done_of_total(&counts),
        trailer: percent_done(&counts),
        ..axis.strip(&work.space, &cells, by_cell.into_iter().map(by_tone).collect(), &[])
    }
}

fn failures(detail: &BackfillDetail) -> Vec<FailureSummary> {
    let failures = detail.failures.iter().map(|group| FailureSummary {
        cause: group.cause.clone(),
        error: group.error.clone(),
        asset: group.asset.clone(),
        count: group.partitions,
        selection: group.selection.clone(),
        spoken: if group.spoken.is_empty() { String::new() } else { format!("({})", group.spoken) },
        run: group.run,
    });
    failures.collect()
}

fn reasons_for_waiting(detail: &BackfillDetail) -> Vec<String> {
    let waiting = detail.waiting.iter().map(|wait| {
        let count = words::count(wait.partitions, "partition");
        format!("{count} of {}: waiting for {}.", wait.asset, wait.reason)
    });
    let blocked = detail.blockers.iter().map(|blocker| full_sentence(&blocker.spoken));
    cut(waiting.chain(blocked).collect())
}

/// `partitions` names those of each run.
fn run_table(title: &str, runs: &[Run], partitions: Vec<Text>, times: &TimeFormatter) -> Table {
    let are_running = runs.iter().all(|run| run.seconds.is_none());
    let mut table = Table::new(
        title,
        &["Asset", "Partitions", if are_running { "Started" } else { "State" }, "Log"],
    );
    for (run, partitions) in runs.iter().zip(partitions) {
        let state = match run.seconds {
            Some(seconds) => {
                Text::plain(format!("{} after {}", run.state, words::duration(seconds)))
                    .with_swatch(run.state.into())
            }
            None => times.instant(&run.started_at),
        };
        table.push(run.id, vec![asset_link(&run.asset), partitions, state, run_link(run.id)]);
    }
    table.cut_to(MOST_ROWS)
}

fn limits(settings: &Settings) -> LimitsForm {
    let empty_if_none =
        |limit: Option<f64>| limit.map(|value| value.to_string()).unwrap_or_default();
    LimitsForm {
        concurrency: NumberField(settings.concurrency.to_string()),
        rate: empty_if_none(settings.rate),
        budget: empty_if_none(settings.budget),
        hours: settings.hours.clone().unwrap_or_default(),
        priority: NumberField(settings.priority.to_string()),
        max_failures: NumberField(settings.max_failures.to_string()),
        newest_first: Checkbox { is_ticked: settings.newest_first },
    }
}
