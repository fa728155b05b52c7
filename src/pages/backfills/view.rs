//! The components of the list of backfills.

use leptos::prelude::*;
use leptos_meta::Title;

use super::data::{BackfillsData, BackfillsParams};
use super::load_backfills;
use crate::address::Query;
use crate::components::backfill_list::BackfillList;
use crate::components::pager::PagerBar;
use crate::components::{EmptyNote, LinkGroup, SearchForm};
use crate::live::{LiveData, field};

#[component]
pub fn BackfillsPage() -> AnyView {
    let load = |query: &Query| load_backfills(BackfillsParams::from_query(query));
    view! {
        <Title text="Backfills" />
        <LiveData load let:loaded><Content page=loaded.data /></LiveData>
    }
    .into_any()
}

#[component]
fn Content(page: Memo<BackfillsData>) -> AnyView {
    view! {
        <div class="page-title"><h1>"Backfills"</h1></div>
        <div class="card">
            <div class="toolbar">
                <SearchForm label="Number, user, asset, name or date" />
                <span class="grow"></span>
                <LinkGroup label="State" links=field!(page.states) />
            </div>
            <BackfillList backfills=field!(page.backfills) />
            <EmptyNote
                is_empty=move || page.read().backfills.is_empty()
                note="No backfill to show. Clear the filters or, to start one, select partitions on an asset's grid."
            />
            <PagerBar pager=field!(page.pager) />
        </div>
    }
    .into_any()
}
