//! The components of the Details tab.

use leptos::prelude::*;

use super::DetailsData;
use super::diff::CodeDiff;
use super::forms::AcceptForm;
use crate::components::{LinkView, Sentence, TableView};
use crate::live::{Each, When, field};

#[component]
pub fn DetailsTab(details: Memo<DetailsData>) -> AnyView {
    view! {
        <section class="tab-body" aria-label="Details">
            <p class="text-muted"><Sentence pieces=field!(details.about) /></p>
            <ol class="causes">
                <Each items=field!(details.causes) let:pieces><li><Sentence pieces /></li></Each>
            </ol>
            <Each items=field!(details.code_changes) let:change><CodeDiff change /></Each>
            <Each items=field!(details.tables) key=|_, table| table.title.clone() let:table>
                <TableView table />
            </Each>
            <div class="footer">
                <When holds=move || { details.read().acceptable > 0 }><AcceptForm details /></When>
                <Each items=field!(details.next_step) let:link><LinkView link class="button primary" /></Each>
            </div>
        </section>
    }
    .into_any()
}
