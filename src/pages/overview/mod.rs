//! `/`: what needs attention, what is in progress, and every asset on one time axis.

mod attention;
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
    let role = crate::host::role();
    crate::host::with_service(|service| async move { loader::load(&service, &params, role).await })
        .await
}
