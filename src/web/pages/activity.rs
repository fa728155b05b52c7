//! Who did what, and the workers.

use leptos::prelude::*;
use leptos_meta::Title;

use crate::web::address::Address;
use crate::web::components::{pager, table_card};
use crate::web::live::{Live, live};
use crate::web::problem::Problem;
use crate::wire::views::{Activity, paths};
#[cfg(feature = "ssr")]
use crate::{host::answer, service::views, wire::views::Query};

#[server(prefix = "/ui/view", endpoint = "activity")]
async fn load_activity(query: String) -> Result<Activity, Problem> {
    answer(|service| async move { views::activity(&service, &Query::parse(&query)).await }).await
}

pub fn activity() -> AnyView {
    view! { <Title text="Activity" /> {live(Address::current().query, load_activity, page)} }
        .into_any()
}

fn page(Live { data: page, .. }: Live<Activity>) -> AnyView {
    view! {
        <div class="flex flex-wrap items-center gap-1.5">
            <h1 class="grow">"Activity"</h1>
            <a class="button" href=paths::ACTIVITY_CSV download="">"Export CSV"</a>
            <a class="button" href=paths::ACTIVITY_JSON download="">"Export JSON"</a>
        </div>
        {table_card(field!(page.workers), "No worker is running, so backfills wait. Start one with: infill worker", ().into_any())}
        {table_card(field!(page.events), "Nothing yet. Launches, controls and marks are listed here.", pager(field!(page.pager)))}
    }
    .into_any()
}
