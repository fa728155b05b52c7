//! The components of the card about the selected partitions.

use leptos::prelude::*;

use super::actions::{MarkPartitions, RunAgain};
use super::{CardTarget, SelectionCardData};
use crate::components::forms::{ActionButton, FormAction, Hidden, PostMenu};
use crate::components::{Sentence, Swatch, TableView, Tone};
use crate::live::{Each, When, field};

/// The card, or nothing while no partition is selected.
#[component]
pub fn SelectionCard(asset: StoredValue<String>, card: Memo<SelectionCardData>) -> AnyView {
    let target = field!(card.target);
    let launch_key = Memo::new(move |_| card.read().run_again_key.clone().unwrap_or_default());
    view! {
        <When holds=move || !card.read().title.is_empty()>
            <section class="card flex flex-col gap-3" aria-label="Selected partitions">
                <div class="flex flex-wrap items-start gap-x-3 gap-y-2">
                    <div class="min-w-0 grow basis-64">
                        <h2 class="truncate">{field!(card.title)}</h2>
                        <p class="text-muted"><Sentence pieces=field!(card.about) /></p>
                    </div>
                    <When holds=move || card.read().run_again_key.is_some()>
                        <ActionButton action={FormAction::new::<RunAgain>()} label="Run again">
                            <Hidden name="asset" value=asset.get_value() />
                            <Hidden name="p" value=field!(target.selection.text) />
                            <Hidden name="launch_key" value=launch_key />
                        </ActionButton>
                    </When>
                    <MarkMenu asset target />
                </div>
                <ol class="causes empty:hidden">
                    <Each items=field!(card.causes) let:pieces><li><Sentence pieces /></li></Each>
                </ol>
                <Each items=field!(card.tables) key=|_, table| table.title.clone() let:table>
                    <TableView table />
                </Each>
            </section>
        </When>
    }
    .into_any()
}

#[component]
fn MarkMenu(asset: StoredValue<String>, target: Memo<CardTarget>) -> AnyView {
    let status = Memo::new(move |_| {
        target.read().selection.status.map(|status| status.to_string()).unwrap_or_default()
    });
    let button = |tone: Tone| {
        view! { <button class="button" name="as" value=tone.name()><Swatch tone /> "Mark " {tone.name()}</button> }
    };
    view! {
        <PostMenu action={FormAction::new::<MarkPartitions>()} label="Mark as…">
            <Hidden name="asset" value=asset.get_value() />
            <Hidden name="p" value=field!(target.selection.text) />
            <Hidden name="only" value=status />
            <Hidden name="fingerprint" value=field!(target.fingerprint) />
            <p class="text-muted">"Records what happened elsewhere. Nothing runs, and no data is touched."</p>
            {[Tone::Materialized, Tone::Stale, Tone::Missing].map(button)}
            <label class="check">
                <input type="checkbox" name="keep_downstream" />
                "Keep what depends on it fresh"
            </label>
        </PostMenu>
    }
    .into_any()
}
