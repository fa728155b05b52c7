//! The components of the activity page.

use leptos::prelude::*;
use leptos_meta::Title;

use super::data::{ActivityData, ActivityParams};
use super::load_activity;
use crate::address::{Query, paths};
use crate::components::TableCard;
use crate::components::pager::PagerBar;
use crate::live::{LiveData, field};

#[component]
pub fn ActivityPage() -> AnyView {
    let load = |query: &Query| load_activity(ActivityParams::from_query(query));
    view! {
        <Title text="Activity" />
        <LiveData load let:loaded><Content page=loaded.data /></LiveData>
    }
    .into_any()
}

#[component]
fn Content(page: Memo<ActivityData>) -> AnyView {
    view! {
        <div class="page-title">
            <h1 class="grow">"Activity"</h1>
            <a class="button" href="/outside">"Outside runs"</a>
            <a class="button" href=paths::ACTIVITY_CSV download=""><i class="icon icon-download"></i> "Export CSV"</a>
            <a class="button" href=paths::ACTIVITY_JSON download=""><i class="icon icon-download"></i> "Export JSON"</a>
        </div>
        <TableCard table=field!(page.workers) if_empty="No worker is running, so backfills wait. Start one with: infill worker" />
        <TableCard table=field!(page.events) if_empty="Nothing yet. Launches, controls and marks are listed here.">
            <PagerBar pager=field!(page.pager) />
        </TableCard>
    }
    .into_any()
}
