//! The components of the review page.

use leptos::prelude::*;
use leptos_meta::Title;

use super::data::{
    AssetDetail, AssetStrip, BarPair, ReviewData, ReviewParams, SampleLine, StripCell,
};
use super::load_review;
use crate::address::{Query, paths};
use crate::components::inspector::CodeDiff;
use crate::components::stage::{PublishMenu, StageBar, StageControls};
use crate::components::{LinkGroup, LinkView, Sentence, StateBadge, TableView};
use crate::live::{Each, LiveData, When, field};

/// `id` is the text in the path, which need not be a number.
#[component]
pub fn ReviewPage(id: String) -> AnyView {
    let load = move |query: &Query| {
        let (id, params) = (paths::parse_id("backfill", &id), ReviewParams::from_query(query));
        async move { load_review(id?, params).await }
    };
    view! { <LiveData load let:loaded><Content page=loaded.data /></LiveData> }.into_any()
}

#[component]
fn Content(page: Memo<ReviewData>) -> AnyView {
    let stage = field!(page.stage);
    view! {
        <Title text=move || format!("Changes of {}", page.read().title) />
        <div class="page-title">
            <h1>{field!(page.title)}</h1>
            <div class="grow"><StateBadge state=field!(page.state) /></div>
            <div class="controls" role="group" aria-label="Controls">
                <StageControls stage />
                <PublishMenu stage digest=field!(page.digest) effect=field!(page.effect) />
            </div>
            <p class="basis-full text-muted"><Sentence pieces=field!(page.about) /></p>
        </div>
        <StageBar stage is_review=true />
        <Each items=field!(page.warnings) let:pieces><p class="warning"><Sentence pieces /></p></Each>
        <div class="review">
            <section class="card" aria-label="Assets">
                <h2>{field!(page.headline)}</h2>
                <ul><Each items=field!(page.assets) key=|_, asset| asset.link.label.clone() let:asset><Strip asset /></Each></ul>
                <When holds=move || !page.read().edit.is_empty()><h2>"The edit"</h2></When>
                <Each items=field!(page.edit) let:change><CodeDiff change /></Each>
            </section>
            <Detail detail=field!(page.detail) />
        </div>
    }
    .into_any()
}

#[component]
fn Strip(asset: Memo<AssetStrip>) -> AnyView {
    // The table of largest changes has the same links for a keyboard, without a stop at every cell.
    let cell = |StripCell { level, description, href }| {
        view! { <a class=format!("changed-{level}") href=href title=description tabindex="-1" data-noscroll=""></a> }
    };
    view! {
        <li>
            <LinkView link=field!(asset.link) class="name" />
            <span class="small text-muted">{field!(asset.count)}</span>
            <div class="changes" aria-hidden="true">{move || asset.get().cells.into_iter().map(cell).collect_view()}</div>
        </li>
    }
    .into_any()
}

#[component]
fn Detail(detail: Memo<AssetDetail>) -> AnyView {
    let pair = |BarPair { label, description, heights: [live, staged] }| {
        view! { <div title=description data-label=label><i style=format!("height:{live}%")></i><i style=format!("height:{staged}%")></i></div> }
    };
    let line = |SampleLine { is_staged, continues, cells }| {
        let cell = |(text, differs): (String, bool)| view! { <td class=if differs { "differs" } else { "" }>{text}</td> };
        let (class, side) = if is_staged { ("added", "+ staged") } else { ("removed", "− live") };
        view! { <tr class=format!("{class}{}", if continues { " continues" } else { "" })><td>{side}</td>{cells.into_iter().map(cell).collect_view()}</tr> }
    };
    view! {
        <section class="card stack" aria-label="Differences">
            <div class="flex flex-wrap items-center gap-x-10 gap-y-3">
                <h2 class="grow"><Sentence pieces=field!(detail.title) /></h2>
                <Each items=field!(detail.totals) let:total>
                    <p class="total"><span>{field!(total.label)}</span> <b>{field!(total.value)}</b> " " {field!(total.change)}</p>
                </Each>
            </div>
            <When holds=move || !detail.read().bars.is_empty()>
                <div class="flex flex-wrap items-center justify-between gap-2">
                    <LinkGroup label="Chart" links=field!(detail.measures) />
                    <p class="key"><i></i>"Live"<i></i>"Staged"</p>
                </div>
                <div class="pairs" role="img" aria-label="Live and staged, side by side">
                    {move || detail.get().bars.into_iter().map(pair).collect_view()}
                </div>
            </When>
            <TableView table=field!(detail.largest_changes) />
            <TableView table=field!(detail.columns) />
            <When holds=move || !detail.read().samples.is_empty()>
                <div class="samples" tabindex="0" role="region" aria-label="Sample rows">
                    <table>
                        <thead><tr><th>"Sample rows"</th><Each items=field!(detail.sample_headings) let:name><th>{name}</th></Each></tr></thead>
                        <tbody>{move || detail.get().samples.into_iter().map(line).collect_view()}</tbody>
                    </table>
                </div>
            </When>
            <When holds=move || !detail.read().note.is_empty()><p class="text-muted">{field!(detail.note)}</p></When>
        </section>
    }
    .into_any()
}
