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
use crate::components::stage::{StageBar, StageControls};
use crate::components::{
    Legend, ProgressBar, Sentence, StateBadge, TableCard, Text, TextView, Tone,
};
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
    show_in_tab(field!(page.tab_icon));
    view! {
        <Title text=move || page.read().tab_title.clone() />
        <div class="page-title">
            <h1>{field!(summary.title)}</h1>
            <div class="grow"><StateBadge state=field!(summary.state) /></div>
            <div class="controls" role="group" aria-label="Controls">
                <BackfillControls backfill=summary onward_class="button primary" />
                <StageControls stage=field!(page.stage) />
                <When holds=move || page.read().stage.can_publish>
                    <a class="button primary" href=paths::review(id)>"Review the changes"</a>
                </When>
                <When holds=move || !matches!(summary.read().state, Tone::Succeeded | Tone::Staged)>
                    <LimitsMenu id limits=field!(page.limits) />
                </When>
            </div>
            <p class="basis-full text-muted"><Sentence pieces=field!(page.about) /></p>
        </div>
        <StageBar stage=field!(page.stage) is_review=false />
        <Each items=field!(page.notes) let:pieces><p class="warning"><Sentence pieces /></p></Each>
        <section class="card flex flex-col gap-4" aria-label="Progress">
            <div class="flex flex-wrap items-end gap-x-6 sm:gap-x-12 gap-y-3">
                <Each items=field!(page.figures) let:figure>
                    <p><b class="figure">{field!(figure.value)}</b> " " <span class="text-muted">{field!(figure.meaning)}</span></p>
                </Each>
                <ThroughputChart throughput=field!(page.throughput) />
            </div>
            <ProgressBar counts=field!(summary.counts) />
        </section>
        <div class="story">
            <div class="stack">
                <When holds=move || !failures.read().is_empty()>
                    <section class="card" aria-label="Failures">
                        <h2 class="pb-2">"Failures, grouped by cause"</h2>
                        <ul>
                            <Each items=failures key=|_, failure| format!("{} {}", failure.asset, failure.cause) let:failure>
                                <FailureLine id failure seen=field!(summary.latest_event) />
                            </Each>
                        </ul>
                        <p class="text-muted">{field!(page.other_failures)}</p>
                    </section>
                </When>
                <section class="card" aria-label="Progress by asset">
                    <GridView grid=field!(page.timeline) label="Timeline" />
                    <p class="legend"><Legend tones=LEGEND /> {field!(page.timeline_note)}</p>
                </section>
                <When holds=move || !page.read().running.rows.is_empty() || !page.read().waiting.is_empty()>
                    <TableCard table=field!(page.running)>
                        <Each items=field!(page.waiting) let:reason><p class="pt-2 text-muted">{reason}</p></Each>
                    </TableCard>
                </When>
                <TableCard table=field!(page.finished) if_empty="No run has ended yet." />
            </div>
            <TableCard table=field!(page.options) />
        </div>
    }
    .into_any()
}

/// Makes `icon` the picture in the browser's tab for as long as the page is open.
fn show_in_tab(icon: Memo<String>) {
    let set_icon = |href: &str| {
        if let Ok(Some(link)) = document().query_selector("link[rel=icon]") {
            let _ = link.set_attribute("href", href);
        }
    };
    Effect::new(move || {
        set_icon(&icon.read());
        on_cleanup(move || set_icon("/favicon.svg"));
    });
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
        <figure class="w-full sm:ml-auto sm:w-72">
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
fn FailureLine(id: BackfillId, failure: Memo<FailureSummary>, seen: Memo<String>) -> AnyView {
    let selection = field!(failure.selection);
    let href = move || paths::details(&failure.read().asset, &selection.read());
    let error = field!(failure.error);
    let retry = Signal::derive(move || format!("Retry {}", words::number(failure.read().count)));
    let asset = move || failure.read_untracked().asset.clone();
    view! {
        <li class="flex flex-wrap items-center gap-1.5 border-t border-line py-2.5">
            <div class="min-w-0 grow basis-72">
                <p>{move || view! { <TextView text=Text::code(error.get()) /> }}</p>
                <p class="small text-muted">
                    <a class="link" href=href>{move || format!("{} of {}", words::count(failure.read().count, "partition"), asset())}</a>
                    " "
                    <span title=selection>{field!(failure.spoken)}</span>
                </p>
            </div>
            <a class="button quiet" href=move || paths::run(failure.read().run)>"Log"</a>
            <ActionButton action={FormAction::new::<RetryFailures>()} label=retry>
                <Hidden name="seen" value=seen />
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
            <TextField label="Hours, such as 22:00-06:00" name="hours" value=field!(limits.hours) placeholder="any time" />
            <TextField label="Pause after failures in a row" name="max_failures" value=field!(limits.max_failures.0) />
            <TextField label="Priority" name="priority" value=field!(limits.priority.0) />
            <CheckboxInput label="Newest first" name="newest_first" is_ticked=field!(limits.newest_first.is_ticked) />
            <button class="button primary">"Apply"</button>
        </PostMenu>
    }
    .into_any()
}
