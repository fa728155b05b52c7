//! The two forms of a scan.

use leptos::prelude::*;

use super::actions::Scan;
use super::{DIGEST_FIELD, ScanPreview};
use crate::address::Address;
use crate::components::TableView;
use crate::components::forms::{FormAction, Hidden, PostForm};
use crate::live::{Each, When, field};

/// `assets` is an asset's name, or `*` for all of them.
#[component]
pub fn ScanButton(#[prop(into)] assets: Signal<String>, can_scan: Memo<bool>) -> AnyView {
    view! {
        <When holds=move || can_scan.get()>
            <PostForm action={FormAction::new::<Scan>()} class="contents">
                <Hidden name="asset" value=assets />
                <button class="button"><i class="icon icon-scan-search"></i> "Scan…"</button>
            </PostForm>
        </When>
    }
    .into_any()
}

/// What a scan found, with the button that records it. It is nothing until there are findings.
#[component]
pub fn ScanFindings(preview: Memo<ScanPreview>) -> AnyView {
    let address = Address::current();
    view! {
        <When holds=move || !preview.read().summary.is_empty()>
            <section class="card flex flex-col gap-3" aria-label="What the scan found">
                <div class="flex flex-wrap items-center gap-2">
                    <p class="grow basis-64 font-medium">{field!(preview.summary)}</p>
                    <a class="button quiet" href=move || address.href(&[(DIGEST_FIELD, "")]) data-noscroll="">"Leave it"</a>
                    <When holds=move || !preview.read().digest.is_empty()>
                        <PostForm action={FormAction::new::<Scan>()} class="contents">
                            <Hidden name="asset" value=field!(preview.assets) />
                            <Hidden name="digest" value=field!(preview.digest) />
                            <button class="button primary">"Record it"</button>
                        </PostForm>
                    </When>
                </div>
                <TableView table=field!(preview.changes) />
                <Each items=field!(preview.notes) let:note><p class="warning">{note}</p></Each>
            </section>
        </When>
    }
    .into_any()
}
