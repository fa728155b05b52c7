//! The components of a backfill's page.

use std::time::Duration;

use infill_wire::{BackfillId, words};
use leptos::prelude::*;
use leptos_meta::Title;

use super::actions::{AdjustLimits, RetryFailures};
use super::data::{BackfillData, FailureSummary, Throughput};
use super::load_backfill;
use crate::address::{Query, paths};
use crate::components::backfill_list::BackfillControls;
use crate::components::forms::{
    ActionButton, CheckboxInput, FormAction, Hidden, LimitsForm, PostMenu, TextField,
};
use crate::components::grid::GridView;
use crate::components::{EmptyNote, Legend, ProgressBar, Sentence, StateBadge, TableCard, Tone};
use crate::live::{Each, Events, LiveData, When, field};

/// A hidden tab has no event stream, yet its title shows the progress, so it fetches on a timer.
const HIDDEN_TAB_REFRESH_EVERY: Duration = Duration::from_secs(5);
const LEGEND: &[Tone] = &[
    Tone::Succeeded,
    Tone::Skipped,
    Tone::Failed,
    Tone::Blocked,
    Tone::Cancelled,
    Tone::Running,
    Tone::Pending,
];

/// `id` is the text in the path, which need not be a number.
#[component]
pub fn BackfillPage(id: String) -> AnyView {
    let load = move |_: &Query| {
        let id = paths::parse_id("backfill", &id);
        async move { load_backfill(id?).await }
    };
    view! { <LiveData load let:loaded><Content page=loaded.data /></LiveData> }.into_any()
}

#[component]
fn Content(page: Memo<BackfillData>) -> AnyView {
    let (summary, failures) = (field!(page.summary), field!(page.failures));
    let id = summary.read_untracked().id;
    let is_in_progress = move || matches!(summary.read().state, Tone::Running | Tone::Cancelling);
    Events::current()
        .poll(HIDDEN_TAB_REFRESH_EVERY, move || document().hidden() && is_in_progress());
    view! {
        <Title text=move || page.read().tab_title.clone() />
        <div class="flex flex-wrap items-center gap-x-3 gap-y-2">
            <h1>{field!(summary.title)}</h1>
            <StateBadge state=field!(summary.state) />
            <p class="grow text-muted"><Sentence pieces=field!(page.about) /></p>
            <div class="flex flex-wrap gap-1.5" role="group" aria-label="Controls">
                <BackfillControls backfill=summary />
                <When holds=move || summary.read().state != Tone::Succeeded>
                    <LimitsMenu id limits=field!(page.limits) />
                </When>
            </div>
        </div>
        <Each items=field!(page.notes) let:pieces><p class="warning"><Sentence pieces /></p></Each>
        <section class="card flex flex-col gap-4" aria-label="Progress">
            <div class="flex flex-wrap items-end gap-x-6 sm:gap-x-12 gap-y-3">
                <Each items=field!(page.figures) let:figure>
                    <p><b class="block text-xl">{field!(figure.value)}</b> " " <span class="text-muted">{field!(figure.meaning)}</span></p>
                </Each>
                <ThroughputChart throughput=field!(page.throughput) />
            </div>
            <ProgressBar counts=field!(summary.counts) />
        </section>
        <section class="card" aria-label="Progress by asset">
            <GridView grid=field!(page.timeline) label="Timeline" />
            <p class="legend"><Legend tones=LEGEND /></p>
        </section>
        <div class="grid items-start gap-4 lg:grid-cols-2">
            <section class="card" aria-label="Failures">
                <h2 class="pb-1">"Failures, grouped by cause"</h2>
                <ul>
                    <Each items=failures key=|_, failure| format!("{} {}", failure.asset, failure.cause) let:failure>
                        <FailureLine id failure />
                    </Each>
                </ul>
                <EmptyNote is_empty=move || failures.read().is_empty() note="None." />
            </section>
            <TableCard table=field!(page.running) if_empty="Nothing is running.">
                <Each items=field!(page.waiting) let:reason><p class="pt-2 text-muted">{reason}</p></Each>
            </TableCard>
        </div>
        <TableCard table=field!(page.finished) if_empty="No run has ended yet." />
    }
    .into_any()
}

/// A line across a picture of 1,000 by 100 units, whose top is the busiest slice.
#[component]
fn ThroughputChart(throughput: Memo<Throughput>) -> AnyView {
    let points = move || -> String {
        let slices = &throughput.read().slices;
        let peak = slices.iter().copied().max().unwrap_or(0).max(1);
        let last_index = slices.len().saturating_sub(1).max(1);
        let point = |(index, count): (usize, &u64)| {
            format!("{},{} ", index * 1000 / last_index, 100 - count * 100 / peak)
        };
        slices.iter().enumerate().map(point).collect()
    };
    view! {
        <figure class="ml-auto w-72 max-w-full">
            <svg class="chart" viewBox="0 0 1000 100" preserveAspectRatio="none" aria-hidden="true">
                <polyline points=points></polyline>
            </svg>
            <figcaption class="text-muted">{field!(throughput.caption)}</figcaption>
        </figure>
    }
    .into_any()
}

/// One group of failures of the backfill `id`, with the button that retries just those.
#[component]
fn FailureLine(id: BackfillId, failure: Memo<FailureSummary>) -> AnyView {
    let selection = field!(failure.selection);
    let href = move || paths::partitions(&failure.read().asset, &selection.read());
    let asset = move || failure.read_untracked().asset.clone();
    view! {
        <li class="flex flex-wrap items-center gap-1.5 border-t border-line py-2">
            <div class="min-w-0 grow basis-48">
                <p class="code">{field!(failure.cause)}</p>
                <p class="truncate text-muted">
                    {move || words::count(failure.read().count, "partition")} " of " {asset()} ": "
                    <a class="link" href=href>{selection}</a>
                </p>
            </div>
            <a class="button" href=move || paths::run(failure.read().run)>"Log"</a>
            <ActionButton action={FormAction::new::<RetryFailures>()} label="Retry these">
                <Hidden name="id" value=id.to_string() />
                <Hidden name="asset" value=asset() />
                <Hidden name="p" value=selection />
            </ActionButton>
        </li>
    }
    .into_any()
}

#[component]
fn LimitsMenu(id: BackfillId, limits: Memo<LimitsForm>) -> AnyView {
    view! {
        <PostMenu action={FormAction::new::<AdjustLimits>()} label="Limits and order…">
            <Hidden name="id" value=id.to_string() />
            <TextField label="Runs at once" name="concurrency" value=field!(limits.concurrency.0) />
            <TextField label="Runs a minute" name="rate" value=field!(limits.rate) placeholder="no limit" />
            <TextField label="Budget" name="budget" value=field!(limits.budget) placeholder="no limit" />
            <TextField label="Pause after failures in a row" name="max_failures" value=field!(limits.max_failures.0) />
            <TextField label="Priority" name="priority" value=field!(limits.priority.0) />
            <CheckboxInput label="Newest first" name="newest_first" is_ticked=field!(limits.newest_first.is_ticked) />
            <button class="button primary">"Apply"</button>
        </PostMenu>
    }
    .into_any()
}
