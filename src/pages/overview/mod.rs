//! `/`: every asset on one time axis, beside the launch panel.

mod data;
#[cfg(feature = "ssr")]
mod loader;
mod view;

use leptos::prelude::*;

use self::data::{OverviewData, OverviewParams};
pub use self::view::OverviewPage;
use crate::live::PageError;

#[server(prefix = "/ui/view", endpoint = "overview", input = leptos::server_fn::codec::Json)]
async fn load_overview(params: OverviewParams) -> Result<OverviewData, PageError> {
    crate::host::with_service(|service| async move { loader::load(&service, &params).await }).await
}
