//! The components of the page of outside runs.

use leptos::prelude::*;
use leptos_meta::Title;

use super::data::{OutsideData, OutsideParams};
use super::load_outside;
use crate::address::Query;
use crate::components::TableCard;
use crate::components::pager::PagerBar;
use crate::live::{LiveData, When, field};

#[component]
pub fn OutsidePage() -> AnyView {
    let load = |query: &Query| load_outside(OutsideParams::from_query(query));
    view! {
        <Title text="Outside runs" />
        <LiveData load let:loaded><Content page=loaded.data /></LiveData>
    }
    .into_any()
}

#[component]
fn Content(page: Memo<OutsideData>) -> AnyView {
    view! {
        <div class="page-title">
            <h1>"Outside runs"</h1>
            <p class="text-muted">"Jobs that infill did not start, such as the nightly one"</p>
        </div>
        <TableCard table=field!(page.runs) if_empty="None yet. To see a job here, put this before its command: infill track ASSET -p yesterday --">
            <PagerBar pager=field!(page.pager) />
        </TableCard>
        <When holds=move || !page.read().unmatched.rows.is_empty()>
            <TableCard table=field!(page.unmatched) />
        </When>
    }
    .into_any()
}
