//! The components of the overview.

use leptos::prelude::*;
use leptos_meta::Title;

use super::attention::AttentionCard;
use super::data::{OverviewData, OverviewParams};
use super::load_overview;
use crate::address::{Address, Query};
use crate::components::backfill_list::{BackfillList, BackfillSummary};
use crate::components::grid::{GridView, Pick, PickMode};
use crate::components::inspector::Inspector;
use crate::components::pager::PagerBar;
use crate::components::scan::{ScanButton, ScanFindings};
use crate::components::selection::Selection;
use crate::components::{EmptyNote, ForOperators, Legend, LinkGroup, LinkView, SearchForm, Tone};
use crate::live::{Each, LiveData, field};

/// The statuses are not among these, since the totals at the top already show their colours.
const LEGEND: &[Tone] = &[Tone::Queued, Tone::Running, Tone::Staged, Tone::Empty, Tone::Final];

#[component]
pub fn OverviewPage() -> AnyView {
    let load = |query: &Query| load_overview(OverviewParams::from_query(query));
    view! {
        <Title text="Assets" />
        <div class="split overview">
            <LiveData load let:loaded>
                <Content page=loaded.data is_current=loaded.is_current />
            </LiveData>
            <Inspector />
        </div>
    }
    .into_any()
}

#[component]
fn Content(page: Memo<OverviewData>, is_current: Signal<bool>) -> AnyView {
    let (address, zoom) = (Address::current(), field!(page.zoom));
    view! {
        <div class="page-title">
            <h1>"Assets"</h1>
            <LinkGroup label="Show only assets with" class="counts grow" links=field!(page.statuses) />
            <ScanButton assets="*" can_scan=field!(page.can_scan) />
            <ForOperators><LinkView link=field!(page.repair_all) class="button primary repair-all" /></ForOperators>
        </div>
        <div class="stack">
            <Each items=field!(page.warnings) let:warning><p class="warning">{warning}</p></Each>
            <ScanFindings preview=field!(page.scan) />
            <AttentionCard attention=field!(page.attention) />
            <section class="card after-progress" aria-label="Partitions over time">
                <div class="toolbar">
                    <SearchForm label="Name, glob or tag:" />
                    <span class="grow"></span>
                    <LinkGroup label="Time in view" links=field!(page.ranges) />
                    <LinkGroup label="Zoom and pan" class="steps" links=zoom />
                </div>
                <div class="toolbar small">
                    <LinkGroup label="Tags" class="tags" links=field!(page.tags) />
                    <span class="grow text-right text-muted">{field!(page.period)}</span>
                </div>
                <GridView grid=field!(page.timeline) label="Timeline" zoom is_current on_pick=Callback::new(move |pick| select(address, pick)) />
                <EmptyNote
                    is_empty=move || page.read().timeline.rows.is_empty()
                    note="No asset to show. Clear the filters, or add one to infill.toml."
                />
                <p class="legend"><Legend tones=LEGEND /></p>
                <PagerBar pager=field!(page.pager) />
            </section>
        </div>
        <InProgress backfills=field!(page.unfinished_backfills) />
    }
    .into_any()
}

#[component]
fn InProgress(backfills: Memo<Vec<BackfillSummary>>) -> AnyView {
    view! {
        <section class="card in-progress" aria-label="In progress">
            <div class="card-title">
                <h2 class="grow">"In progress"</h2>
                <a class="link" href="/backfills">"All backfills"</a>
            </div>
            <BackfillList backfills />
            <EmptyNote is_empty=move || backfills.read().is_empty() note="No backfill is running or left unfinished." />
        </section>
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
    let current = query.get("p");
    let selection = match pick.mode {
        PickMode::Replace => {
            assets.clear();
            pick.selection
        }
        PickMode::Add => [current, &pick.selection].join(",").trim_start_matches(',').to_owned(),
        PickMode::Extend => range_holding(current, &pick.selection),
        PickMode::Remove => current.to_owned(),
    };
    // The rows that were picked have been left out of `assets` above.
    assets.extend(pick.rows.into_iter().filter(|_| pick.mode != PickMode::Remove));
    let assets = assets.join(",");
    address.change(
        &[Selection::replacing(&selection), vec![("assets", &assets)]].concat(),
        pick.history,
    );
}

/// The range from the earliest date of two selections to their latest. The timeline writes dates so
/// that they sort as text, and a selection that was typed in another way is simply replaced.
fn range_holding(current: &str, picked: &str) -> String {
    let is_date = |term: &&str| {
        term.len() >= "2024".len()
            && term.chars().all(|part| part.is_ascii_digit() || "-T:+".contains(part))
    };
    let ends = [current, picked]
        .into_iter()
        .flat_map(|text| text.split(','))
        .flat_map(|term| term.split(".."));
    match ends.clone().min().zip(ends.clone().max()) {
        Some((first, last)) if first != last && ends.clone().all(|end| is_date(&end)) => {
            format!("{first}..{last}")
        }
        _ => picked.to_owned(),
    }
}
