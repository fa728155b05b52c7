//! One backfill's progress and controls.

use std::time::Duration;

use leptos::prelude::*;
use leptos_meta::Title;

use crate::web::actions::{Adjust, Retry};
use crate::web::address::Address;
use crate::web::components::{
    BoardView, action_button, backfill_controls, empty_note, hidden, legend, post_menu, post_to,
    progress_bar, sentence, state_badge, table_card, text_field,
};
use crate::web::events::Events;
use crate::web::live::{Live, by_place, each, live, when};
use crate::web::problem::Problem;
use crate::wire::views::{BackfillView, FailureGroup, Settings, Tone, paths};
use crate::wire::words;
#[cfg(feature = "ssr")]
use crate::{host::answer, service::views};

/// A hidden tab has no event stream, yet its title is where the progress is read.
const TITLE_EVERY: Duration = Duration::from_secs(5);

#[server(prefix = "/ui/view", endpoint = "backfill")]
async fn load_backfill(id: String) -> Result<BackfillView, Problem> {
    answer(|service| async move { views::backfill(&service, &id).await }).await
}

pub fn backfill(id: String) -> AnyView {
    let id = StoredValue::new(id);
    live(
        Address::current().query,
        move |_| load_backfill(id.get_value()),
        move |live| page(id, live),
    )
}

fn page(id: StoredValue<String>, Live { data: page, .. }: Live<BackfillView>) -> AnyView {
    let (summary, failures) = (field!(page.summary), field!(page.failures));
    let is_going = move || matches!(summary.read().state, Tone::Running | Tone::Cancelling);
    Events::current().poll(TITLE_EVERY, move || document().hidden() && is_going());
    let note = |note| view! { <p class="warning">{sentence(note)}</p> }.into_any();
    let figure = |figure: Memo<(String, String)>| {
        view! { <p><b class="block text-xl">{field!(figure.0)}</b> " " <span class="text-muted">{field!(figure.1)}</span></p> }.into_any()
    };
    let wait = |reason: Memo<String>| view! { <p class="pt-2 text-muted">{reason}</p> }.into_any();
    let can_change = move || summary.read().state != Tone::Succeeded;
    view! {
        <Title text=move || page.read().tab_title.clone() />
        <div class="flex flex-wrap items-center gap-x-3 gap-y-2">
            <h1>{field!(summary.title)}</h1>
            {state_badge(field!(summary.state))}
            <p class="grow text-muted">{sentence(field!(page.about))}</p>
            <div class="flex flex-wrap gap-1.5" role="group" aria-label="Controls">
                {backfill_controls(summary)}
                {when(can_change, move || settings(id.get_value(), field!(page.settings)))}
            </div>
        </div>
        {each(field!(page.notes), by_place, note)}
        <section class="card flex flex-col gap-4" aria-label="Progress">
            <div class="flex flex-wrap items-end gap-x-6 sm:gap-x-12 gap-y-3">
                {each(field!(page.figures), by_place, figure)}
                {throughput(page)}
            </div>
            {progress_bar(field!(summary.counts))}
        </section>
        <section class="card" aria-label="Progress by asset">
            <BoardView board=field!(page.timeline) label="Timeline" />
            <p class="legend">
                {legend(&[Tone::Succeeded, Tone::Skipped, Tone::Failed, Tone::Blocked, Tone::Cancelled, Tone::Running, Tone::Pending])}
            </p>
        </section>
        <div class="grid items-start gap-4 lg:grid-cols-2">
            <section class="card" aria-label="Failures">
                <h2 class="pb-1">"Failures, grouped by cause"</h2>
                <ul>{each(failures, |_, group| format!("{} {}", group.asset, group.cause), move |group| failure(id.get_value(), group))}</ul>
                {empty_note(move || failures.read().is_empty(), "None.")}
            </section>
            {table_card(field!(page.running), "Nothing is running.", each(field!(page.waiting), by_place, wait))}
        </div>
        {table_card(field!(page.finished), "No run has ended yet.", ().into_any())}
    }
    .into_any()
}

fn throughput(page: Memo<BackfillView>) -> AnyView {
    let line = move || -> String {
        let slices = &page.read().throughput;
        let peak = slices.iter().copied().max().unwrap_or(0).max(1);
        let point = |(place, count): (usize, &u64)| {
            format!(
                "{},{} ",
                place * 1000 / slices.len().saturating_sub(1).max(1),
                100 - count * 100 / peak
            )
        };
        slices.iter().enumerate().map(point).collect()
    };
    view! {
        <figure class="ml-auto w-72 max-w-full">
            <svg class="chart" viewBox="0 0 1000 100" preserveAspectRatio="none" aria-hidden="true">
                <polyline points=line></polyline>
            </svg>
            <figcaption class="text-muted">{field!(page.throughput_label)}</figcaption>
        </figure>
    }
    .into_any()
}

fn failure(id: String, group: Memo<FailureGroup>) -> AnyView {
    let selection = field!(group.selection);
    let asset = group.get_untracked().asset;
    let fields = (hidden("id", id), hidden("asset", asset.clone()), hidden("p", selection));
    let href = move || paths::partitions(&group.read().asset, &selection.read());
    view! {
        <li class="flex flex-wrap items-center gap-1.5 border-t border-line py-2">
            <div class="min-w-0 grow basis-48">
                <p class="code">{field!(group.cause)}</p>
                <p class="truncate text-muted">
                    {move || words::count(group.read().count, "partition")} " of " {asset} ": "
                    <a class="link" href=href>{selection}</a>
                </p>
            </div>
            <a class="button" href=move || paths::run(group.read().run)>"Log"</a>
            {action_button(post_to::<Retry>(), "Retry these", fields.into_any())}
        </li>
    }
    .into_any()
}

fn settings(id: String, settings: Memo<Settings>) -> AnyView {
    let newest_first = field!(settings.newest_first);
    let content = view! {
        {hidden("id", id)}
        {text_field("Runs at once", "concurrency", field!(settings.concurrency), "")}
        {text_field("Runs a minute", "rate", field!(settings.rate), "no limit")}
        {text_field("Budget", "budget", field!(settings.budget), "no limit")}
        {text_field("Pause after failures in a row", "max_failures", field!(settings.max_failures), "")}
        {text_field("Priority", "priority", field!(settings.priority), "")}
        <label class="check">
            <input type="checkbox" name="newest_first" checked=newest_first.get_untracked() prop:checked=newest_first />
            "Newest first"
        </label>
        <button class="button primary">"Apply"</button>
    };
    post_menu(post_to::<Adjust>(), "Limits and order…", content.into_any())
}
