//! The card's two menus, which record what is known of the selected partitions without running
//! anything.

use infill_wire::{Mark, Status, words};
use leptos::prelude::*;

use super::actions::{AcceptPartitions, MarkPartitions};
use super::{CardTarget, SelectionCardData};
use crate::components::forms::{FormAction, Hidden, PostMenu};
use crate::components::{Swatch, Tone};
use crate::live::{When, field};

#[component]
pub fn AcceptMenu(asset: StoredValue<String>, card: Memo<SelectionCardData>) -> AnyView {
    view! {
        <PostMenu action={FormAction::new::<AcceptPartitions>()} label="Accept…">
            <TargetFields asset target=field!(card.target) />
            <Hidden name="version" value=field!(card.version) />
            <p class="text-muted">
                "Says that today's code and inputs would build the same data. Nothing runs, and what is missing, failed or stale for another reason stays so."
            </p>
            <ReasonField />
            <button class="button primary">
                "Accept " {move || words::count(card.read().acceptable, "partition")}
            </button>
        </PostMenu>
    }
    .into_any()
}

#[component]
pub fn MarkMenu(asset: StoredValue<String>, card: Memo<SelectionCardData>) -> AnyView {
    let counts = field!(card.counts);
    let unbuilt = move || counts.read().missing + counts.read().failed;
    let option = |status: &Status| view! { <option value=status.as_str()>"only " {status.as_str()}</option> };
    let button = |(mark, tone): (Mark, Tone)| {
        view! { <button class="button" name="as" value=mark.as_str()><Swatch tone /> "Mark " {mark.as_str()}</button> }
    };
    let marks = [
        (Mark::Materialized, Tone::Materialized),
        (Mark::Empty, Tone::Materialized),
        (Mark::Stale, Tone::Stale),
        (Mark::Missing, Tone::Missing),
    ];
    view! {
        <PostMenu action={FormAction::new::<MarkPartitions>()} label="Mark as…">
            <TargetFields asset target=field!(card.target) />
            <p class="text-muted">"Records what happened elsewhere. Nothing runs, and no data is touched."</p>
            <When holds=move || { counts.read().total > 1 }>
                <label class="field">
                    <span>"Which"</span>
                    <select class="input" name="among">
                        <option value="">"all selected"</option>
                        {Status::ALL.iter().map(option).collect_view()}
                    </select>
                </label>
            </When>
            <ReasonField />
            <label class="check">
                <input type="checkbox" name="keep_downstream" />
                "Keep what depends on it fresh"
            </label>
            <label class="check"><input type="checkbox" name="dry_run" /> "Only say what it would do"</label>
            <When holds=move || { unbuilt() > 0 }>
                <p class="warning">
                    "The selection has " {move || words::count(unbuilt(), "missing or failed partition")}
                    ", which a mark as materialized or empty turns green."
                </p>
            </When>
            // Enter in a text box presses a form's first button, and must not choose a mark.
            <button hidden disabled></button>
            {marks.map(button)}
        </PostMenu>
    }
    .into_any()
}

#[component]
fn TargetFields(asset: StoredValue<String>, target: Memo<CardTarget>) -> AnyView {
    let status = Memo::new(move |_| {
        target.read().selection.status.map(|status| status.to_string()).unwrap_or_default()
    });
    view! {
        <Hidden name="asset" value=asset.get_value() />
        <Hidden name="p" value=field!(target.selection.text) />
        <Hidden name="only" value=status />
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
