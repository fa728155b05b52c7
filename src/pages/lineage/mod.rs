//! `/lineage`: the graph of assets, with the statuses of each.

mod data;
#[cfg(feature = "ssr")]
mod layout;
#[cfg(feature = "ssr")]
mod loader;
mod view;

use leptos::prelude::*;

use self::data::LineageData;
pub use self::view::LineagePage;
use crate::components::Search;
use crate::live::PageError;

#[server(prefix = "/ui/view", endpoint = "lineage", input = leptos::server_fn::codec::Json)]
async fn load_lineage(search: Search) -> Result<LineageData, PageError> {
    crate::host::with_service(|service| async move { loader::load(&service, &search).await }).await
}
