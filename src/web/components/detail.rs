//! The card under a grid that tells about the selected partitions.

use leptos::prelude::*;

use super::{action_button, hidden, post_menu, post_to, sentence, table};
use crate::web::actions::{Launch, Mark};
use crate::web::address::Address;
use crate::web::live::{by_place, each, when};
use crate::wire::views::{Detail, Tone};

pub fn detail_card(asset: String, detail: Memo<Detail>) -> AnyView {
    let address = Address::current();
    let asset = StoredValue::new(asset);
    let target = move || {
        let selection = Signal::derive(move || address.field("p"));
        (hidden("asset", asset.get_value()), hidden("p", selection)).into_any()
    };
    let run_again = move || {
        let fields = (target(), hidden("only", "all".to_owned()));
        action_button(post_to::<Launch>(), "Run again", fields.into_any())
    };
    let cause = |cause| view! { <li>{sentence(cause)}</li> }.into_any();
    let card = move || {
        view! {
            <section class="card flex flex-col gap-3" aria-label="Selected partitions">
                <div class="flex flex-wrap items-start gap-x-3 gap-y-2">
                    <div class="min-w-0 grow basis-64">
                        <h2 class="truncate">{field!(detail.title)}</h2>
                        <p class="text-muted">{sentence(field!(detail.about))}</p>
                    </div>
                    {when(move || detail.read().can_run_again, run_again)}
                    {mark_as((target(), hidden("only", Signal::derive(move || address.field("only")))).into_any())}
                </div>
                <ol class="causes empty:hidden">{each(field!(detail.causes), by_place, cause)}</ol>
                {each(field!(detail.tables), |_, each| each.title.clone(), table)}
            </section>
        }
        .into_any()
    };
    when(move || !detail.read().title.is_empty(), card)
}

fn mark_as(target: AnyView) -> AnyView {
    let choice = |tone: Tone| {
        view! { <button class="button" name="as" value=tone.name()>{super::swatch(tone)} "Mark " {tone.name()}</button> }
    };
    let content = view! {
        {target}
        <p class="text-muted">"Records what happened elsewhere. Nothing runs, and no data is touched."</p>
        {[Tone::Materialized, Tone::Stale, Tone::Missing].map(choice)}
        <label class="check">
            <input type="checkbox" name="keep_downstream" />
            "Keep what depends on it fresh"
        </label>
    };
    post_menu(post_to::<Mark>(), "Mark as…", content.into_any())
}
