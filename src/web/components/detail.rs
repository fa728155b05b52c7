//! The card under a grid that tells about the selected partitions.

use leptos::prelude::*;

use super::{action_button, hidden, post_menu, post_to, sentence, table};
use crate::web::actions::{Mark, RunAgain};
use crate::web::live::{by_place, each, when};
use crate::wire::views::{Detail, Tone};

pub fn detail_card(asset: String, detail: Memo<Detail>) -> AnyView {
    let asset = StoredValue::new(asset);
    let selection =
        move || (hidden("asset", asset.get_value()), hidden("p", field!(detail.target.selection)));
    let run_again = move || {
        let key = Memo::new(move |_| detail.read().run_again_key.clone().unwrap_or_default());
        action_button(
            post_to::<RunAgain>(),
            "Run again",
            (selection(), hidden("launch_key", key)).into_any(),
        )
    };
    let mark_target = move || {
        let status = Memo::new(move |_| {
            detail.read().target.status.map(|status| status.to_string()).unwrap_or_default()
        });
        let fingerprint = field!(detail.target.fingerprint);
        (selection(), hidden("only", status), hidden("fingerprint", fingerprint)).into_any()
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
                    {when(move || detail.read().run_again_key.is_some(), run_again)}
                    {mark_as(mark_target())}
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
