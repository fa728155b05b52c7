//! The components of the card of root causes.

use leptos::prelude::*;

use super::{AttentionData, CauseLine};
use crate::address::paths;
use crate::components::scan::ScanButton;
use crate::components::{LinkView, Sentence};
use crate::live::{Each, When, field};

#[component]
pub fn AttentionCard(attention: Memo<AttentionData>) -> AnyView {
    let causes = field!(attention.causes);
    view! {
        <section class="card attention" aria-label="Needs attention">
            <div class="card-title">
                <h2>"Needs attention"</h2>
                <span class="grow text-muted">{field!(attention.note)}</span>
                <Each items=field!(attention.more) let:link><LinkView link class="link" /></Each>
            </div>
            <ul><Each items=causes key=|_, cause| cause.id.clone() let:cause><Cause cause /></Each></ul>
            <When holds=move || causes.read().is_empty()>
                <p class="flex items-center gap-2 pt-2 text-muted">
                    <i class="icon icon-circle-check"></i>
                    "Nothing is failed, stale or waiting for an input, beyond what is being built."
                </p>
            </When>
        </section>
    }
    .into_any()
}

#[component]
fn Cause(cause: Memo<CauseLine>) -> AnyView {
    let CauseLine { icon, tone, asset, .. } = cause.get_untracked();
    let is_scan = Memo::new(move |_| cause.read().next_step.href.is_none());
    view! {
        <li>
            <span class=format!("emblem {}", tone.name())><i class=format!("icon icon-{icon}")></i></span>
            <div class="min-w-0">
                <p><a class="name" href=paths::asset(&asset)>{asset.clone()}</a> " " {field!(cause.summary)}</p>
                <p class="small text-muted"><Sentence pieces=field!(cause.detail) /></p>
            </div>
            <div class="controls">
                <a class="button quiet" href=field!(cause.evidence.href)>{field!(cause.evidence.text)}</a>
                <ScanButton assets=asset.clone() can_scan=is_scan />
                <When holds=move || !is_scan.get()>
                    <a class="button" href=field!(cause.next_step.href)>{field!(cause.next_step.text)}</a>
                </When>
            </div>
        </li>
    }
    .into_any()
}
