//! The components of the overview.

use leptos::prelude::*;
use leptos_meta::Title;

use super::data::{OverviewData, OverviewParams};
use super::load_overview;
use crate::address::{Address, Query};
use crate::components::backfill_list::BackfillListCard;
use crate::components::grid::{GridView, Pick, PickMode};
use crate::components::launch_panel::LaunchPanel;
use crate::components::pager::PagerBar;
use crate::components::scan::{ScanButton, ScanFindings};
use crate::components::{EmptyNote, ForOperators, Legend, LinkGroup, SearchForm, Tone};
use crate::live::{Each, LiveData, field};

const LEGEND: &[Tone] =
    &[Tone::Materialized, Tone::Stale, Tone::Failed, Tone::Missing, Tone::Queued, Tone::Running];

#[component]
pub fn OverviewPage() -> AnyView {
    let load = |query: &Query| load_overview(OverviewParams::from_query(query));
    view! {
        <Title text="Assets" />
        <div class="split">
            <LiveData load let:loaded>
                <Content page=loaded.data is_current=loaded.is_current />
            </LiveData>
            <LaunchPanel />
        </div>
    }
    .into_any()
}

#[component]
fn Content(page: Memo<OverviewData>, is_current: Signal<bool>) -> AnyView {
    let address = Address::current();
    let (can_scan, zoom) = (field!(page.can_scan), field!(page.zoom));
    view! {
        <div class="stack">
            <div class="flex flex-wrap items-center gap-x-3 gap-y-2">
                <h1>"Assets"</h1>
                <p class="grow text-muted">"in dependency order; drag across rows to select"</p>
                <LinkGroup label="Show only assets with" links=field!(page.statuses) />
                <ScanButton assets="*" can_scan />
                <ForOperators><a class="button primary" href="/?assets=*">"Repair all…"</a></ForOperators>
            </div>
            <Each items=field!(page.warnings) let:warning><p class="warning">{warning}</p></Each>
            <section class="card" aria-label="Partitions over time">
                <ScanFindings assets="*" can_scan />
                <div class="toolbar">
                    <SearchForm label="Filter by name" />
                    <LinkGroup label="Tags" links=field!(page.tags) />
                    <span class="grow text-right text-muted">{field!(page.period)}</span>
                    <LinkGroup label="Zoom and pan" links=zoom />
                </div>
                <GridView
                    grid=field!(page.timeline)
                    label="Timeline"
                    zoom
                    is_current
                    on_pick=Callback::new(move |pick| select(address, pick))
                />
                <EmptyNote
                    is_empty=move || page.read().timeline.rows.is_empty()
                    note="No asset to show. Clear the filters, or add one to infill.toml."
                />
                <p class="legend"><Legend tones=LEGEND /></p>
                <PagerBar pager=field!(page.pager) />
            </section>
            <BackfillListCard title="Unfinished backfills" backfills=field!(page.unfinished_backfills) />
        </div>
    }
    .into_any()
}

/// Puts a gesture on the timeline into the address. A backfill has one selection for all its assets,
/// so adding widens both the assets and the selection, and removing drops whole assets.
fn select(address: Address, pick: Pick) {
    let query = address.query.get_untracked();
    let chosen = query.get("assets").split(',').filter(|name| !name.is_empty());
    let mut assets: Vec<String> =
        chosen.map(str::to_owned).filter(|name| !pick.rows.contains(name)).collect();
    let mut selection = query.text("p");
    match pick.mode {
        PickMode::Replace => (assets, selection) = (pick.rows, pick.selection),
        PickMode::Add => {
            assets.extend(pick.rows);
            selection = [selection, pick.selection].join(",").trim_start_matches(',').to_owned();
        }
        // The rows that were picked have been left out of `assets` above.
        PickMode::Remove => {}
    }
    address.change(&[("assets", assets.join(",")), ("p", selection)], pick.history);
}
