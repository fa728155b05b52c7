//! Every asset on one time axis.

use leptos::prelude::*;
use leptos_meta::Title;

use crate::web::address::Address;
use crate::web::caller::for_operators;
use crate::web::components::{
    BoardView, Pick, PickMode, SearchForm, backfill_card, empty_note, launch_panel, legend,
    link_group, pager, scan_button, scan_preview,
};
use crate::web::live::{Live, live};
use crate::web::problem::Problem;
use crate::wire::views::{Overview, Tone};
#[cfg(feature = "ssr")]
use crate::{host::answer, service::views, wire::views::Query};

#[server(prefix = "/ui/view", endpoint = "overview")]
async fn load_overview(query: String) -> Result<Overview, Problem> {
    answer(|service| async move { views::overview(&service, &Query::parse(&query)).await }).await
}

pub fn overview() -> AnyView {
    view! {
        <Title text="Assets" />
        <div class="split">
            {live(Address::current().query, load_overview, page)}
            {launch_panel(None)}
        </div>
    }
    .into_any()
}

fn page(Live { data: page, is_current }: Live<Overview>) -> AnyView {
    let address = Address::current();
    view! {
        <div class="stack">
            <div class="flex flex-wrap items-center gap-x-3 gap-y-2">
                <h1>"Assets"</h1>
                <p class="grow text-muted">"in dependency order; drag across rows to select"</p>
                {link_group("Show only assets with", field!(page.statuses))}
                {scan_button("*".to_owned(), field!(page.can_scan))}
                {for_operators(|| view! { <a class="button primary" href="/?assets=*">"Repair all…"</a> }.into_any())}
            </div>
            <section class="card" aria-label="Partitions over time">
                {scan_preview("*".to_owned(), field!(page.can_scan))}
                <div class="toolbar">
                    <SearchForm label="Filter by name" />
                    {link_group("Tags", field!(page.tags))}
                    <span class="grow text-right text-muted">{field!(page.period)}</span>
                    {link_group("Zoom and pan", field!(page.zoom))}
                </div>
                <BoardView
                    board=field!(page.timeline)
                    zoom=field!(page.zoom) label="Timeline"
                    is_current
                    on_pick=Callback::new(move |pick| select(address, pick))
                />
                {empty_note(move || page.read().timeline.rows.is_empty(), "No asset to show. Clear the filters, or add one to infill.toml.")}
                <p class="legend">
                    {legend(&[Tone::Materialized, Tone::Stale, Tone::Failed, Tone::Missing, Tone::Queued, Tone::Running])}
                </p>
                {pager(field!(page.pager))}
            </section>
            {backfill_card("Unfinished backfills", field!(page.backfills))}
        </div>
    }
    .into_any()
}

/// A backfill takes one selection for all its assets, so adding widens both, and removing drops
/// whole assets.
fn select(address: Address, pick: Pick) {
    let query = address.query.get_untracked();
    let chosen = query.get("assets").split(',').filter(|name| !name.is_empty());
    let others = chosen.map(str::to_owned).filter(|name| !pick.rows.contains(name));
    let (mut assets, mut selection): (Vec<String>, String) =
        (others.collect(), query.get("p").to_owned());
    match pick.mode {
        PickMode::Replace => (assets, selection) = (pick.rows, pick.selection),
        PickMode::Add => {
            assets.extend(pick.rows);
            selection = [selection, pick.selection].join(",").trim_start_matches(',').to_owned();
        }
        PickMode::Remove => {}
    }
    address.change(&[("assets", assets.join(",")), ("p", selection)], pick.history);
}
