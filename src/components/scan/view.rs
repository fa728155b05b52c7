//! The two forms of a scan. In both, `assets` is an asset's name, or `*` for all of them.

use leptos::prelude::*;

use super::actions::Scan;
use super::{DIGEST_FIELD, FINDINGS_FIELD};
use crate::address::Address;
use crate::components::forms::{ActionButton, FormAction, Hidden, PostForm};
use crate::live::When;

#[component]
pub fn ScanButton(#[prop(into)] assets: Signal<String>, can_scan: Memo<bool>) -> AnyView {
    view! {
        <When holds=move || can_scan.get()>
            <ActionButton action={FormAction::new::<Scan>()} label="Scan…">
                <Hidden name="asset" value=assets />
            </ActionButton>
        </When>
    }
    .into_any()
}

/// What a scan found, with the button that records it. It is nothing until there are findings.
#[component]
pub fn ScanFindings(#[prop(into)] assets: Signal<String>, can_scan: Memo<bool>) -> AnyView {
    let address = Address::current();
    view! {
        <When holds=move || can_scan.get() && address.query.read().has(DIGEST_FIELD)>
            <PostForm action={FormAction::new::<Scan>()} class="warning mb-3 flex flex-wrap items-center gap-2">
                <Hidden name="asset" value=assets />
                <Hidden name="digest" value=Signal::derive(move || address.field(DIGEST_FIELD)) />
                <p class="grow basis-64">{move || address.field(FINDINGS_FIELD)}</p>
                <button class="button primary">"Record it"</button>
                <a class="button" href=move || address.href(&[(FINDINGS_FIELD, "")])>"Leave it"</a>
            </PostForm>
        </When>
    }
    .into_any()
}
