//! `/backfills/ID/changes`: what a staged backfill would change, for the person who decides whether to publish it.

mod data;
#[cfg(feature = "ssr")]
mod loader;
#[cfg(feature = "ssr")]
mod tables;
mod view;

use infill_wire::BackfillId;
use leptos::prelude::*;

use self::data::{ReviewData, ReviewParams};
pub use self::view::ReviewPage;
use crate::live::PageError;

#[server(prefix = "/ui/view", endpoint = "review", input = leptos::server_fn::codec::Json)]
async fn load_review(id: BackfillId, params: ReviewParams) -> Result<ReviewData, PageError> {
    let role = crate::host::role();
    crate::host::with_service(
        |service| async move { loader::load(&service, id, &params, role).await },
    )
    .await
}
