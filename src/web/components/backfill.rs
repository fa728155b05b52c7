//! A backfill in a line, with its controls.

use leptos::prelude::*;

use super::forms::Post;
use super::{hidden, post_form, post_to, progress_bar, state_badge};
use crate::web::actions::{Cancel, Pause, Resume, Retry};
use crate::web::live::{each, when};
use crate::wire::views::{BackfillSummary, Tone, paths};

/// A titled card of backfills, or nothing while there are none.
pub fn backfill_card(title: &'static str, backfills: Memo<Vec<BackfillSummary>>) -> AnyView {
    let card = move || {
        view! { <section class="card"><h2>{title}</h2> {backfill_rows(backfills)}</section> }
            .into_any()
    };
    when(move || !backfills.read().is_empty(), card)
}

pub fn backfill_rows(backfills: Memo<Vec<BackfillSummary>>) -> AnyView {
    view! { <ul class="backfills">{each(backfills, |_, each| each.id.to_string(), row)}</ul> }
        .into_any()
}

fn row(backfill: Memo<BackfillSummary>) -> AnyView {
    let href = paths::backfill(backfill.read_untracked().id);
    let failed_run = field!(backfill.failed_run);
    let log = move || {
        view! { <a class="button" href=move || failed_run.get().map(paths::run)>"Failure log"</a> }
            .into_any()
    };
    view! {
        <li>
            <div class="min-w-0">
                <a class="link font-semibold" href=href>{field!(backfill.title)}</a>
                <p class="truncate text-muted">{field!(backfill.assets)}</p>
            </div>
            <div>{state_badge(field!(backfill.state))}</div>
            <div class="flex min-w-0 flex-col gap-1">
                {progress_bar(field!(backfill.counts))}
                <p class="text-muted">{field!(backfill.progress)}</p>
                <p>{field!(backfill.pause_reason)}</p>
            </div>
            <div class="flex flex-wrap justify-end gap-1.5">
                {when(move || failed_run.read().is_some(), log)}
                {backfill_controls(backfill)}
            </div>
        </li>
    }
    .into_any()
}

pub fn backfill_controls(backfill: Memo<BackfillSummary>) -> AnyView {
    let id = backfill.read_untracked().id.to_string();
    let control = |post: Post, label: &'static str, applies: fn(&BackfillSummary) -> bool| {
        let id = id.clone();
        let class = if label == "Cancel" { "button text-danger" } else { "button" };
        when(
            move || applies(&backfill.read()),
            move || {
                let content =
                    view! { {hidden("id", id.clone())} <button class=class>{label}</button> };
                post_form(post, "contents", content.into_any())
            },
        )
    };
    view! {
        {control(post_to::<Retry>(), "Retry", |each| each.can_retry)}
        {control(post_to::<Pause>(), "Pause", |each| each.state == Tone::Running)}
        {control(post_to::<Resume>(), "Resume", |each| each.state == Tone::Paused)}
        {control(post_to::<Cancel>(), "Cancel", |each| matches!(each.state, Tone::Running | Tone::Paused))}
    }
    .into_any()
}
