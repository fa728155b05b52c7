//! The components of an asset's page.

use leptos::prelude::*;
use leptos::task::spawn_local;
use leptos_meta::Title;

use super::actions::RefreshKeys;
use super::data::{AssetData, AssetParams, AxisFilter, ChartData, ColourScale};
use super::load_asset;
use crate::address::{Address, History, Query};
use crate::components::backfill_list::BackfillList;
use crate::components::forms::{ActionButton, FormAction, Hidden};
use crate::components::grid::{GridView, MeasuredValue, Pick, PickMode};
use crate::components::inspector::Inspector;
use crate::components::notices::Notices;
use crate::components::pager::PagerBar;
use crate::components::scan::{ScanButton, ScanFindings};
use crate::components::selection::{self, Selection};
use crate::components::{EmptyNote, Legend, LinkGroup, LinkView, SearchForm, Sentence, Tone};
use crate::live::{Each, LiveData, When, field};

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
const LEGEND: &[Tone] = &[Tone::Queued, Tone::Running, Tone::Staged, Tone::Empty, Tone::Final];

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
            <Inspector asset=name.get_value() />
        </div>
    }
    .into_any()
}

#[component]
fn Content(name: StoredValue<String>, page: Memo<AssetData>, is_current: Signal<bool>) -> AnyView {
    let (address, notices) = (Address::current(), Notices::current());
    let (can_scan, zoom) = (field!(page.can_scan), field!(page.zoom));
    let go_to = move |pick: Pick| address.change(&[("at", pick.selection)], History::Push);
    let on_pick = Callback::new(move |pick| select(name.get_value(), address, notices, pick));
    let backfills = field!(page.unfinished_backfills);
    view! {
        <div class="stack">
            <div class="page-title">
                <h1>{name.get_value()}</h1>
                <div class="flex grow flex-wrap gap-1.5">
                    <Each items=field!(page.traits) let:text><span class="badge">{text}</span></Each>
                </div>
                <When holds=move || page.read().can_refresh_keys>
                    <ActionButton action={FormAction::new::<RefreshKeys>()} label="Refresh keys">
                        <Hidden name="asset" value=name.get_value() />
                    </ActionButton>
                </When>
                <ScanButton assets=name.get_value() can_scan />
                <p class="basis-full text-muted"><Sentence pieces=field!(page.about) /></p>
            </div>
            <Each items=field!(page.warnings) let:warning><p class="warning">{warning}</p></Each>
            <ScanFindings preview=field!(page.scan) />
            <section class="card" aria-label="Partitions">
                <div class="toolbar">
                    <LinkGroup label="Select by status" class="counts grow" links=field!(page.statuses) />
                    <LinkGroup label="Keys" links=field!(page.keys) />
                    <When holds=move || page.read().has_key_search><SearchForm label="Search keys" /></When>
                </div>
                <AxisFilters filters=field!(page.axis_filters) />
                <GridView grid=field!(page.minimap) label="Minimap" is_current on_pick=Callback::new(go_to) />
                <div class="toolbar">
                    <h2 class="grow" data-testid="period">{field!(page.period)}</h2>
                    <LinkGroup label="A cell is" links=field!(page.zoom_levels) />
                    <LinkGroup label="Zoom and pan" class="steps" links=zoom />
                </div>
                <GridView grid=field!(page.grid) label="Partition grid" zoom is_current on_pick />
                <EmptyNote
                    is_empty=move || page.read().grid.rows.is_empty()
                    note="No partitions to show. One appears when its window has closed and its key exists."
                />
                <PagerBar pager=field!(page.pager) />
                <Colours page />
                <Chart chart=field!(page.chart) is_current on_pick />
                <SelectingHelp />
            </section>
            <When holds=move || !backfills.read().is_empty()>
                <section class="card after-inspector"><h2>"Unfinished backfills"</h2> <BackfillList backfills /></section>
            </When>
        </div>
    }
    .into_any()
}

#[component]
fn AxisFilters(filters: Memo<Vec<AxisFilter>>) -> AnyView {
    view! {
        <When holds=move || !filters.read().is_empty()>
            <div class="toolbar axis-filters">
                <Each items=filters key=|_, filter| filter.field.clone() let:filter>
                    <div role="group" aria-label=field!(filter.label)>
                        <span class="text-muted">{field!(filter.label)}</span>
                        <LinkGroup label="Values" links=field!(filter.links) />
                        <When holds=move || filter.read().links.is_empty()>
                            <SearchForm label="Filter" name=filter.read_untracked().field.clone() />
                        </When>
                    </div>
                </Each>
            </div>
        </When>
    }
    .into_any()
}

#[component]
fn Chart(chart: Memo<ChartData>, is_current: Signal<bool>, on_pick: Callback<Pick>) -> AnyView {
    view! {
        <When holds=move || !chart.read().measures.is_empty()>
            <section class="divided" aria-label="Figures">
                <div class="toolbar">
                    <LinkGroup label="Chart" links=field!(chart.measures) />
                    <p class="small grow text-right text-muted">
                        {field!(chart.note)}
                        <Each items=field!(chart.select_outliers) let:link>" " <LinkView link class="link" /></Each>
                    </p>
                </div>
                <GridView grid=field!(chart.bars) label="Chart" is_current on_pick />
            </section>
        </When>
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
            <When holds=move || !page.read().measures.is_empty()>
                <div class="flex flex-wrap items-center gap-x-3 gap-y-1">"Colour by" <LinkGroup label="Colour by" links=field!(page.measures) /></div>
            </When>
        </div>
    }
    .into_any()
}

#[component]
fn SelectingHelp() -> AnyView {
    let shortcut = |(keys, effect): (&'static str, &'static str)| {
        view! { <li><kbd>{keys}</kbd> " " {effect}</li> }
    };
    view! {
        <details class="help small text-muted">
            <summary aria-keyshortcuts="?">
                "Drag to select. " <kbd>"Shift"</kbd> " extends, " <kbd>"Ctrl"</kbd> " adds or removes, " <kbd>"?"</kbd> " lists every key."
            </summary>
            <ul class="grid gap-x-6 gap-y-1.5 pt-2 sm:grid-cols-2">{SHORTCUTS.map(shortcut)}</ul>
        </details>
    }
    .into_any()
}

/// Puts a gesture on the grid into the address.
fn select(asset: String, address: Address, notices: Notices, pick: Pick) {
    let current = Selection::from_query(&address.query.read_untracked());
    let show = move |text: &str| address.change(&Selection::replacing(text), pick.history);
    match pick.mode {
        PickMode::Replace => show(&pick.selection),
        PickMode::Add | PickMode::Extend if current.is_blank() => show(&pick.selection),
        PickMode::Add if !current.is_filtered() => {
            show(&format!("{},{}", current.text, pick.selection))
        }
        mode => spawn_local(async move {
            match selection::combine(asset, current, pick.selection, mode).await {
                Ok(combined) => show(&combined),
                Err(error) => notices.show(Err(error)),
            }
        }),
    }
}
