//! One asset's grid.

use leptos::prelude::*;
use leptos::task::spawn_local;
use leptos_meta::Title;

use crate::web::actions::RefreshKeys;
use crate::web::address::{Address, History};
use crate::web::components::{
    BoardView, Notices, Pick, PickMode, SearchForm, action_button, backfill_card, detail_card,
    empty_note, hidden, launch_panel, legend, link_group, pager, post_to, scan_button,
    scan_preview, sentence,
};
use crate::web::live::{Live, live, when};
use crate::web::problem::Problem;
use crate::wire::views::{AssetView, Reading, Tone};
#[cfg(feature = "ssr")]
use crate::{host::answer, service::views, wire::views::Query};

const SHORTCUTS: [(&str, &str); 8] = [
    ("Arrows, Home, End", "move"),
    ("Space", "select a cell"),
    ("Shift + arrows", "select a range"),
    ("Ctrl + Space", "add or remove a cell"),
    ("Ctrl + A", "select all in view"),
    ("Escape", "clear the selection"),
    ("+ and -", "zoom in on the selection, and out"),
    ("[ and ]", "earlier and later"),
];

#[server(prefix = "/ui/view", endpoint = "asset")]
async fn load_asset(name: String, query: String) -> Result<AssetView, Problem> {
    answer(|service| async move { views::asset(&service, &name, &Query::parse(&query)).await })
        .await
}

#[server(prefix = "/ui/view", endpoint = "deselect")]
async fn deselect(asset: String, query: String, removed: String) -> Result<String, Problem> {
    answer(|service| async move {
        views::deselect(&service, &asset, &Query::parse(&query), &removed).await
    })
    .await
}

pub fn asset(name: String) -> AnyView {
    let stored = StoredValue::new(name.clone());
    let load = move |query| load_asset(stored.get_value(), query);
    view! {
        <Title text=name.clone() />
        <div class="split">
            {live(Address::current().query, load, move |live| page(stored, live))}
            {launch_panel(Some(name))}
        </div>
    }
    .into_any()
}

fn page(name: StoredValue<String>, Live { data: page, is_current }: Live<AssetView>) -> AnyView {
    let (address, notices) = (Address::current(), Notices::current());
    let refresh_keys = move || {
        action_button(post_to::<RefreshKeys>(), "Refresh keys", hidden("asset", name.get_value()))
    };
    let jump = move |pick: Pick| address.change(&[("at", pick.selection)], History::Push);
    view! {
        <div class="stack">
            <div>
                <div class="flex flex-wrap items-baseline gap-x-3">
                    <h1>{name.get_value()}</h1>
                    <p class="text-muted">{field!(page.description)}</p>
                </div>
                <p class="text-muted">{sentence(field!(page.about))}</p>
            </div>
            <section class="card" aria-label="Partitions">
                <div class="toolbar">
                    {link_group("Select by status", field!(page.statuses))}
                    <span class="grow"></span>
                    {link_group("Keys", field!(page.keys))}
                    {when(move || page.read().has_key_search, || view! { <SearchForm label="Search keys" /> }.into_any())}
                    {when(move || page.read().can_refresh_keys, refresh_keys)}
                    {scan_button(name.get_value(), field!(page.can_scan))}
                </div>
                {scan_preview(name.get_value(), field!(page.can_scan))}
                <BoardView board=field!(page.minimap) label="Minimap" is_current on_pick=Callback::new(jump) />
                <div class="toolbar">
                    <h2 class="grow" data-testid="period">{field!(page.period)}</h2>
                    {link_group("A cell is", field!(page.units))}
                    {link_group("Zoom and pan", field!(page.zoom))}
                </div>
                <BoardView
                    board=field!(page.grid)
                    zoom=field!(page.zoom) label="Partition grid"
                    is_current
                    on_pick=Callback::new(move |pick| select(name.get_value(), address, notices, pick))
                />
                {empty_note(move || page.read().grid.rows.is_empty(), "No partitions to show. One appears when its window has closed and its key exists.")}
                {pager(field!(page.pager))}
                {footer(page)}
            </section>
            {detail_card(name.get_value(), field!(page.detail))}
            {backfill_card("Unfinished backfills", field!(page.backfills))}
        </div>
    }
    .into_any()
}

fn footer(page: Memo<AssetView>) -> AnyView {
    let scale = field!(page.scale);
    let ramp = |(lowest, highest): (String, String)| {
        let step = |level: usize| view! { <span class=format!("swatch level-{level}")></span> };
        view! { <span class="inline-flex items-center gap-1">{lowest} {(0..Reading::LEVELS).map(step).collect_view()} {highest}</span> }
    };
    let shortcut = |(keys, effect): (&'static str, &'static str)| view! { <li><kbd class="code text-ink">{keys}</kbd> " " {effect}</li> };
    view! {
        <div class="legend">
            {legend(&[Tone::Queued, Tone::Running])}
            {move || scale.get().map(ramp)}
            <span class="grow"></span>
            {when(move || !page.read().measures.is_empty(), || view! { <span>"Colour by"</span> }.into_any())}
            {link_group("Colour by", field!(page.measures))}
        </div>
        <details class="pt-2 text-muted">
            <summary aria-keyshortcuts="?">"Drag to select · Shift extends · Ctrl adds or removes · click a heading or a count · ? for keys"</summary>
            <ul class="grid gap-x-6 pt-2 sm:grid-cols-2">{SHORTCUTS.map(shortcut)}</ul>
        </details>
    }
    .into_any()
}

fn select(asset: String, address: Address, notices: Notices, pick: Pick) {
    let query = address.query.get_untracked();
    // A status filter that stood in for a selection goes when the selection does.
    let stand_in = query.selected_status().map(|_| ("only", String::new()));
    let can_add = query.has("p") && stand_in.is_none();
    let show = move |selection: String| {
        let changes: Vec<_> = stand_in.into_iter().chain([("p", selection)]).collect();
        address.change(&changes, pick.history);
    };
    match pick.mode {
        PickMode::Add if can_add => show(format!("{},{}", query.get("p"), pick.selection)),
        PickMode::Add | PickMode::Replace => show(pick.selection),
        // Cutting a hole in a range takes the calendar, which only the server has.
        PickMode::Remove => spawn_local(async move {
            match deselect(asset, query.to_string(), pick.selection).await {
                Ok(rest) => show(rest),
                Err(problem) => notices.show(Err(problem)),
            }
        }),
    }
}
