//! The components of a list of backfills.

use leptos::prelude::*;

use super::BackfillSummary;
use super::actions::{Cancel, Pause, Resume, Retry};
use crate::address::paths;
use crate::components::forms::{ActionButton, FormAction, Hidden};
use crate::components::{ProgressBar, StateBadge, Tone};
use crate::live::{Each, When, field};

/// A titled card of backfills, or nothing while there are none.
#[component]
pub fn BackfillListCard(title: &'static str, backfills: Memo<Vec<BackfillSummary>>) -> AnyView {
    view! {
        <When holds=move || !backfills.read().is_empty()>
            <section class="card"><h2>{title}</h2> <BackfillList backfills /></section>
        </When>
    }
    .into_any()
}

#[component]
pub fn BackfillList(backfills: Memo<Vec<BackfillSummary>>) -> AnyView {
    view! {
        <ul class="backfills">
            <Each items=backfills key=|_, backfill| backfill.id.to_string() let:backfill>
                <BackfillLine backfill />
            </Each>
        </ul>
    }
    .into_any()
}

#[component]
fn BackfillLine(backfill: Memo<BackfillSummary>) -> AnyView {
    let href = paths::backfill(backfill.read_untracked().id);
    let failed_run = field!(backfill.failed_run);
    view! {
        <li>
            <div class="min-w-0">
                <a class="link font-semibold" href=href>{field!(backfill.title)}</a>
                <p class="truncate text-muted">{field!(backfill.assets)}</p>
            </div>
            <div><StateBadge state=field!(backfill.state) /></div>
            <div class="flex min-w-0 flex-col gap-1">
                <ProgressBar counts=field!(backfill.counts) />
                <p class="text-muted">{field!(backfill.progress)}</p>
                <p>{field!(backfill.pause_reason)}</p>
            </div>
            <div class="flex flex-wrap justify-end gap-1.5">
                <When holds=move || failed_run.read().is_some()>
                    <a class="button" href=move || failed_run.get().map(paths::run)>"Failure log"</a>
                </When>
                <BackfillControls backfill />
            </div>
        </li>
    }
    .into_any()
}

/// The buttons that apply to a backfill in its current state.
#[component]
pub fn BackfillControls(backfill: Memo<BackfillSummary>) -> AnyView {
    view! {
        <Control backfill action={FormAction::new::<Retry>()} label="Retry" applies=|backfill| backfill.can_retry />
        <Control backfill action={FormAction::new::<Pause>()} label="Pause" applies=|backfill| backfill.state == Tone::Running />
        <Control backfill action={FormAction::new::<Resume>()} label="Resume" applies=|backfill| backfill.state == Tone::Paused />
        <Control
            backfill
            action={FormAction::new::<Cancel>()}
            label="Cancel"
            class="button text-danger"
            applies=|backfill| matches!(backfill.state, Tone::Running | Tone::Paused)
        />
    }
    .into_any()
}

/// A button that posts the backfill's id, and is shown while `applies` accepts the backfill.
#[component]
fn Control(
    backfill: Memo<BackfillSummary>,
    action: FormAction,
    label: &'static str,
    #[prop(default = "button")] class: &'static str,
    applies: fn(&BackfillSummary) -> bool,
) -> AnyView {
    let id = backfill.read_untracked().id;
    view! {
        <When holds=move || applies(&backfill.read())>
            <ActionButton action label class><Hidden name="id" value=id.to_string() /></ActionButton>
        </When>
    }
    .into_any()
}
