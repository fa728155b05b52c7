//! A scan's button, and its findings before they are recorded. `assets` is a name or a pattern.

use leptos::prelude::*;

use super::{action_button, hidden, post_form, post_to};
use crate::web::actions::Scan;
use crate::web::address::Address;
use crate::web::live::when;

pub fn scan_button(assets: String, can_scan: Memo<bool>) -> AnyView {
    when(
        move || can_scan.get(),
        move || action_button(post_to::<Scan>(), "Scan…", hidden("asset", assets.clone())),
    )
}

pub fn scan_preview(assets: String, can_scan: Memo<bool>) -> AnyView {
    let address = Address::current();
    let form = move || {
        let content = view! {
            {hidden("asset", assets.clone())} {hidden("digest", Signal::derive(move || address.field("scan_digest")))}
            <p class="grow basis-64">{move || address.field("scanned")}</p>
            <button class="button primary">"Record it"</button>
            <a class="button" href=move || address.href(&[("scanned", "")])>"Leave it"</a>
        };
        post_form(
            post_to::<Scan>(),
            "warning mb-3 flex flex-wrap items-center gap-2",
            content.into_any(),
        )
    };
    when(move || can_scan.get() && address.query.read().has("scan_digest"), form)
}
