//! `/backfills/ID`: one backfill's progress, its failures and its controls.

mod actions;
mod data;
#[cfg(feature = "ssr")]
mod loader;
#[cfg(feature = "ssr")]
mod story;
mod view;

use infill_wire::BackfillId;
use leptos::prelude::*;

use self::data::BackfillData;
pub use self::view::BackfillPage;
use crate::live::PageError;

#[server(prefix = "/ui/view", endpoint = "backfill", input = leptos::server_fn::codec::Json)]
async fn load_backfill(id: BackfillId) -> Result<BackfillData, PageError> {
    crate::host::with_service(|service| async move { loader::load(&service, id).await }).await
}
