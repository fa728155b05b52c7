//! The list of backfills.

use leptos::prelude::*;
use leptos_meta::Title;

use crate::web::address::Address;
use crate::web::components::{SearchForm, backfill_rows, empty_note, link_group, pager};
use crate::web::live::{Live, live};
use crate::web::problem::Problem;
use crate::wire::views::BackfillList;
#[cfg(feature = "ssr")]
use crate::{host::answer, service::views, wire::views::Query};

#[server(prefix = "/ui/view", endpoint = "backfills")]
async fn load_backfills(query: String) -> Result<BackfillList, Problem> {
    answer(|service| async move { views::backfills(&service, &Query::parse(&query)).await }).await
}

pub fn backfills() -> AnyView {
    view! { <Title text="Backfills" /> {live(Address::current().query, load_backfills, page)} }
        .into_any()
}

fn page(Live { data: page, .. }: Live<BackfillList>) -> AnyView {
    view! {
        <h1>"Backfills"</h1>
        <div class="card">
            <div class="toolbar">
                <SearchForm label="Filter by name or asset" />
                {link_group("State", field!(page.states))}
            </div>
            {backfill_rows(field!(page.backfills))}
            {empty_note(move || page.read().backfills.is_empty(), "No backfill to show. To start one, select partitions on an asset's grid.")}
            {pager(field!(page.pager))}
        </div>
    }
    .into_any()
}
