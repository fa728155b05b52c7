//! The components of the card about the selected partitions.

use leptos::prelude::*;

use super::SelectionCardData;
use super::actions::RunAgain;
use super::diff::CodeDiff;
use super::menus::{AcceptMenu, MarkMenu};
use crate::components::forms::{ActionButton, FormAction, Hidden};
use crate::components::{Sentence, TableView};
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
                    <When holds=move || { card.read().acceptable > 0 }><AcceptMenu asset card /></When>
                    <MarkMenu asset card />
                </div>
                <ol class="causes empty:hidden">
                    <Each items=field!(card.causes) let:pieces><li><Sentence pieces /></li></Each>
                </ol>
                <Each items=field!(card.code_changes) let:change><CodeDiff change /></Each>
                <Each items=field!(card.tables) key=|_, table| table.title.clone() let:table>
                    <TableView table />
                </Each>
            </section>
        </When>
    }
    .into_any()
}
