//! `/assets/NAME`: one asset's grid, a card about the selected partitions, and the launch panel.

mod actions;
mod data;
#[cfg(feature = "ssr")]
mod loader;
mod selection_card;
mod view;

use leptos::prelude::*;

use self::data::{AssetData, AssetParams, GridSelection};
pub use self::view::AssetPage;
use crate::live::PageError;

#[server(prefix = "/ui/view", endpoint = "asset", input = leptos::server_fn::codec::Json)]
async fn load_asset(name: String, params: AssetParams) -> Result<AssetData, PageError> {
    let role = crate::host::role();
    crate::host::with_service(|service| async move {
        loader::load(&service, &name, &params, role).await
    })
    .await
}

/// What is left of `selection` once `removed` is taken out of it. Cutting a hole in a range takes the
/// calendar, which only the server has.
#[server(prefix = "/ui/view", endpoint = "deselect", input = leptos::server_fn::codec::Json)]
async fn deselect(
    asset: String,
    selection: GridSelection,
    removed: String,
) -> Result<String, PageError> {
    crate::host::with_service(|service| async move {
        let without = |mirror: &_| loader::selection::without(mirror, &asset, &selection, &removed);
        service.with_mirror(without).await?
    })
    .await
}
