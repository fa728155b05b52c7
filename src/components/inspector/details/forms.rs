//! The forms that record what is known of the selected partitions without running anything. Neither
//! can be taken back, so each asks once, with the numbers.

use infill_wire::{Mark, words};
use leptos::prelude::*;

use super::actions::{AcceptPartitions, MarkPartitions};
use super::{DetailsData, Target};
use crate::components::forms::{FormAction, Hidden, PostForm};
use crate::components::{Swatch, Tone};
use crate::live::{When, field};

const MARKS: [(Mark, Tone, &str); 4] = [
    (Mark::Materialized, Tone::Materialized, "Materialized: built elsewhere, and up to date"),
    (Mark::Empty, Tone::Empty, "Empty: there is rightly no data"),
    (Mark::Stale, Tone::Stale, "Stale: in need of a rebuild"),
    (Mark::Missing, Tone::Missing, "Missing: the data was wiped"),
];

#[component]
pub fn AcceptForm(details: Memo<DetailsData>) -> AnyView {
    let count = Memo::new(move |_| words::count(details.read().acceptable, "partition"));
    view! {
        <PostForm action={FormAction::new::<AcceptPartitions>()} class="contents">
            <TargetFields target=field!(details.target) />
            <Hidden name="version" value=field!(details.version) />
            <details class="confirm">
                <summary class="button">{move || format!("Accept {}…", count.get())}</summary>
                <div>

                    <p class="text-muted">
                        "This says that today's code and inputs would build the same data. Nothing runs, and what is missing, failed or stale for another reason stays so."
                    </p>
                    <ReasonField />
                    <button class="button">{move || format!("Yes, accept {}", count.get())}</button>
                </div>
            </details>
        </PostForm>
    }
    .into_any()
}

#[component]
pub fn MarkTab(details: Memo<DetailsData>) -> AnyView {
    let count = Memo::new(move |_| words::count(details.read().count, "partition"));
    let choice = |(mark, tone, label): (Mark, Tone, &'static str)| {
        view! { <label class="check"><input type="radio" name="as" value=mark.as_str() required /> <Swatch tone /> {label}</label> }
    };
    view! {
        <When holds=move || { details.read().count > 0 }>
            <PostForm action={FormAction::new::<MarkPartitions>()} class="tab-body">
                <TargetFields target=field!(details.target) />
                <p class="text-muted">"A mark records what happened elsewhere. Nothing runs, and no data is touched."</p>
                <div role="radiogroup" aria-label="Mark as" class="flex flex-col gap-2">{MARKS.map(choice)}</div>
                <ReasonField />
                <label class="check"><input type="checkbox" name="keep_downstream" /> "Keep what depends on them fresh"</label>
                <div class="footer">
                    // Enter in a text box presses a form's first button, which must not be the one that marks.
                    <button class="button" name="dry_run" value="on">"Say what it would do"</button>
                    <details class="confirm">
                        <summary class="button primary">{move || format!("Mark {}…", count.get())}</summary>
                        <div>

                            <p class="warning">
                                "A mark cannot be undone. "
                                {move || (details.read().unbuilt > 0).then(|| format!(
                                    "Materialized or empty turns {} green.",
                                    words::count(details.read().unbuilt, "missing or failed partition"),
                                ))}
                            </p>
                            <button class="button primary">{move || format!("Yes, mark {}", count.get())}</button>
                        </div>
                    </details>
                </div>
            </PostForm>
        </When>
    }
    .into_any()
}

#[component]
fn TargetFields(target: Memo<Target>) -> AnyView {
    view! {
        <Hidden name="asset" value=field!(target.asset) />
        <Hidden name="p" value=field!(target.selection.text) />
        <Hidden name="only" value=field!(target.selection.only) />
        <Hidden name="fingerprint" value=field!(target.fingerprint) />
    }
    .into_any()
}

#[component]
fn ReasonField() -> AnyView {
    view! {
        <label>
            <span class="caption">"Reason"</span>
            <input class="input" name="reason" maxlength="1000" placeholder="optional; shown in the history" autocomplete="off" />
        </label>
    }
    .into_any()
}
