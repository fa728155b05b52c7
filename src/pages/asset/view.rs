//! The components of an asset's page.

use leptos::prelude::*;
use leptos::task::spawn_local;
use leptos_meta::Title;

use super::actions::RefreshKeys;
use super::data::{AssetData, AssetParams, ColourScale, GridSelection};
use super::selection_card::SelectionCard;
use super::{deselect, load_asset};
use crate::address::{Address, History, Query};
use crate::components::backfill_list::BackfillListCard;
use crate::components::forms::{ActionButton, FormAction, Hidden};
use crate::components::grid::{GridView, MeasuredValue, Pick, PickMode};
use crate::components::launch_panel::LaunchPanel;
use crate::components::notices::Notices;
use crate::components::pager::PagerBar;
use crate::components::scan::{ScanButton, ScanFindings};
use crate::components::{EmptyNote, Legend, LinkGroup, SearchForm, Sentence, Tone};
use crate::live::{LiveData, When, field};

/// Some keys, and what they do on the grid.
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
/// The statuses are not among these, since the links above the grid already show their colours.
const LEGEND: &[Tone] = &[Tone::Queued, Tone::Running];

#[component]
pub fn AssetPage(name: String) -> AnyView {
    let name = StoredValue::new(name);
    let load = move |query: &Query| load_asset(name.get_value(), AssetParams::from_query(query));
    view! {
        <Title text=name.get_value() />
        <div class="split">
            <LiveData load let:loaded>
                <Content name page=loaded.data is_current=loaded.is_current />
            </LiveData>
            <LaunchPanel asset=name.get_value() />
        </div>
    }
    .into_any()
}

#[component]
fn Content(name: StoredValue<String>, page: Memo<AssetData>, is_current: Signal<bool>) -> AnyView {
    let (address, notices) = (Address::current(), Notices::current());
    let (can_scan, zoom) = (field!(page.can_scan), field!(page.zoom));
    let go_to = move |pick: Pick| address.change(&[("at", pick.selection)], History::Push);
    view! {
        <div class="stack">
            <div>
                <div class="flex flex-wrap items-baseline gap-x-3">
                    <h1>{name.get_value()}</h1>
                    <p class="text-muted">{field!(page.description)}</p>
                </div>
                <p class="text-muted"><Sentence pieces=field!(page.about) /></p>
            </div>
            <When holds=move || !page.read().warning.is_empty()>
                <p class="warning">{field!(page.warning)}</p>
            </When>
            <section class="card" aria-label="Partitions">
                <div class="toolbar">
                    <LinkGroup label="Select by status" links=field!(page.statuses) />
                    <span class="grow"></span>
                    <LinkGroup label="Keys" links=field!(page.keys) />
                    <When holds=move || page.read().has_key_search><SearchForm label="Search keys" /></When>
                    <When holds=move || page.read().can_refresh_keys>
                        <ActionButton action={FormAction::new::<RefreshKeys>()} label="Refresh keys">
                            <Hidden name="asset" value=name.get_value() />
                        </ActionButton>
                    </When>
                    <ScanButton assets=name.get_value() can_scan />
                </div>
                <ScanFindings assets=name.get_value() can_scan />
                <GridView grid=field!(page.minimap) label="Minimap" is_current on_pick=Callback::new(go_to) />
                <div class="toolbar">
                    <h2 class="grow" data-testid="period">{field!(page.period)}</h2>
                    <LinkGroup label="A cell is" links=field!(page.zoom_levels) />
                    <LinkGroup label="Zoom and pan" links=zoom />
                </div>
                <GridView
                    grid=field!(page.grid)
                    label="Partition grid"
                    zoom
                    is_current
                    on_pick=Callback::new(move |pick| select(name.get_value(), address, notices, pick))
                />
                <EmptyNote
                    is_empty=move || page.read().grid.rows.is_empty()
                    note="No partitions to show. One appears when its window has closed and its key exists."
                />
                <PagerBar pager=field!(page.pager) />
                <Colours page />
                <SelectingHelp />
            </section>
            <SelectionCard asset=name card=field!(page.selection_card) />
            <BackfillListCard title="Unfinished backfills" backfills=field!(page.unfinished_backfills) />
        </div>
    }
    .into_any()
}

/// What the grid's colours mean, and the links that colour it by something else.
#[component]
fn Colours(page: Memo<AssetData>) -> AnyView {
    let scale = field!(page.colour_scale);
    let shades = |ColourScale { lowest, highest }| {
        let shade = |level: usize| view! { <span class=format!("swatch level-{level}")></span> };
        view! {
            <span class="inline-flex items-center gap-1">
                {lowest} {(0..MeasuredValue::LEVELS).map(shade).collect_view()} {highest}
            </span>
        }
    };
    view! {
        <div class="legend">
            <Legend tones=LEGEND />
            {move || scale.get().map(shades)}
            <span class="grow"></span>
            <When holds=move || !page.read().measures.is_empty()><span>"Colour by"</span></When>
            <LinkGroup label="Colour by" links=field!(page.measures) />
        </div>
    }
    .into_any()
}

#[component]
fn SelectingHelp() -> AnyView {
    let shortcut = |(keys, effect): (&'static str, &'static str)| {
        view! { <li><kbd class="code text-ink">{keys}</kbd> " " {effect}</li> }
    };
    view! {
        <details class="pt-2 text-muted">
            <summary aria-keyshortcuts="?">"Drag to select · Shift extends · Ctrl adds or removes · click a heading or a count · ? for keys"</summary>
            <ul class="grid gap-x-6 pt-2 sm:grid-cols-2">{SHORTCUTS.map(shortcut)}</ul>
        </details>
    }
    .into_any()
}

/// Puts a gesture on the grid into the address.
fn select(asset: String, address: Address, notices: Notices, pick: Pick) {
    let current = GridSelection::from_query(&address.query.read_untracked());
    let is_by_status = current.status.is_some();
    let show = move |selection: String| {
        let mut changes = vec![("p", selection)];
        // A status that was part of the old selection must not go on filtering the new one.
        if is_by_status {
            changes.push(("only", String::new()));
        }
        address.change(&changes, pick.history);
    };
    match pick.mode {
        PickMode::Add if !current.text.is_empty() && !is_by_status => {
            show(format!("{},{}", current.text, pick.selection));
        }
        PickMode::Add | PickMode::Replace => show(pick.selection),
        PickMode::Remove => spawn_local(async move {
            match deselect(asset, current, pick.selection).await {
                Ok(remaining) => show(remaining),
                Err(error) => notices.show(Err(error)),
            }
        }),
    }
}
