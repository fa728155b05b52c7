//! `/assets/NAME`: one asset's grid and a chart of its figures, beside the inspector.

mod actions;
mod data;
#[cfg(feature = "ssr")]
mod loader;

mod view;

use leptos::prelude::*;

use self::data::{AssetData, AssetParams};
pub use self::view::AssetPage;
use crate::live::PageError;

#[server(prefix = "/ui/view", endpoint = "asset", input = leptos::server_fn::codec::Json)]
async fn load_asset(name: String, params: AssetParams) -> Result<AssetData, PageError> {
    crate::host::with_service(|service| async move { loader::load(&service, &name, &params).await })
        .await
}
