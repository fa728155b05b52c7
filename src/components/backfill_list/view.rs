//! The components of a list of backfills.

use infill_wire::words;
use leptos::prelude::*;

use super::actions::{Cancel, Pause, RaiseBudget, Resume, Retry};
use super::{BackfillSummary, Resumption};
use crate::address::paths;
use crate::components::forms::{ActionButton, FormAction, Hidden, PostMenu};
use crate::components::{ProgressBar, Sentence, StateBadge, Tone};
use crate::live::{Each, When, field};

/// A retry of more partitions than this asks first, as a large launch does.
const MOST_RETRIED_UNASKED: u64 = 1000;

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
                <a class="name" href=href>{field!(backfill.title)}</a>
                <p class="small text-muted"><Sentence pieces=field!(backfill.about) /></p>
            </div>
            <div><StateBadge state=field!(backfill.state) /></div>
            <div class="small flex min-w-0 flex-col gap-1.5">
                <ProgressBar counts=field!(backfill.counts) />
                <p class="text-muted">{field!(backfill.progress)}</p>
                <p>{field!(backfill.pause_reason)}</p>
            </div>
            <div class="controls">
                <When holds=move || failed_run.read().is_some()>
                    <a class="button quiet" href=move || failed_run.get().map(paths::run)>"Failure log"</a>
                </When>
                <BackfillControls backfill />
                <When holds=move || backfill.read().state == Tone::Staged>
                    <a class="button" href=paths::review(backfill.read_untracked().id)>"Review"</a>
                </When>
            </div>
        </li>
    }
    .into_any()
}

/// The buttons that apply to a backfill in its current state.
#[component]
pub fn BackfillControls(
    backfill: Memo<BackfillSummary>,
    /// The class of the button that takes the backfill further.
    #[prop(default = "button")]
    onward_class: &'static str,
) -> AnyView {
    let id = backfill.read_untracked().id;
    let id_field = move || view! { <Hidden name="id" value=id.to_string() /> };
    let (retryable, resumption) = (field!(backfill.retryable), field!(backfill.resumption));
    let cancel_warning = field!(backfill.cancel_warning);
    let retry = FormAction::new::<Retry>();
    let retry_fields =
        move || view! { {id_field()} <Hidden name="seen" value=field!(backfill.latest_event) /> };
    let retry_label = move |ending: &'static str| {
        Signal::derive(move || format!("Retry {}{ending}", words::number(retryable.get())))
    };
    view! {
        <When holds=move || (1..=MOST_RETRIED_UNASKED).contains(&retryable.get())>
            <ActionButton action=retry label=retry_label("") class=onward_class>{retry_fields()}</ActionButton>
        </When>
        <When holds=move || { retryable.get() > MOST_RETRIED_UNASKED }>
            <PostMenu action=retry label=retry_label("…") class=onward_class>
                {retry_fields()}
                <p>"This is a large retry, and may run up a cost."</p>
                <button class="button primary">{move || format!("Yes, retry {}", words::count(retryable.get(), "partition"))}</button>
            </PostMenu>
        </When>
        <When holds=move || backfill.read().state == Tone::Running>
            <ActionButton action={FormAction::new::<Pause>()} label="Pause">{id_field()}</ActionButton>
        </When>
        <When holds=move || resumption.get() == Some(Resumption::Plain)>
            <ActionButton action={FormAction::new::<Resume>()} label="Resume" class=onward_class>{id_field()}</ActionButton>
        </When>
        <When holds=move || resumption.get() == Some(Resumption::WithMoreBudget)>
            <PostMenu action={FormAction::new::<RaiseBudget>()} label="Raise the budget…" class=onward_class>
                {id_field()}
                <label class="field"><span>"New budget"</span> <input class="input" name="budget" autocomplete="off" required /></label>
                <button class="button primary">"Raise it and resume"</button>
            </PostMenu>
        </When>
        <When holds=move || cancel_warning.read().is_some()>
            <PostMenu action={FormAction::new::<Cancel>()} label="Cancel…">
                {id_field()}
                <p>{cancel_warning}</p>
                <button class="button dangerous">"Yes, cancel it"</button>
            </PostMenu>
        </When>
    }
    .into_any()
}
