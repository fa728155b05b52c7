//! `/backfills`: all backfills, newest first.

mod data;
#[cfg(feature = "ssr")]
mod loader;
mod view;

use leptos::prelude::*;

use self::data::{BackfillsData, BackfillsParams};
pub use self::view::BackfillsPage;
use crate::live::PageError;

#[server(prefix = "/ui/view", endpoint = "backfills", input = leptos::server_fn::codec::Json)]
async fn load_backfills(params: BackfillsParams) -> Result<BackfillsData, PageError> {
    crate::host::with_service(|service| async move { loader::load(&service, &params).await }).await
}
