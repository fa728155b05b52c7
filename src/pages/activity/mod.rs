//! `/activity`: who did what, and the workers.

mod data;
#[cfg(feature = "ssr")]
mod loader;
mod view;

use leptos::prelude::*;

use self::data::{ActivityData, ActivityParams};
pub use self::view::ActivityPage;
use crate::live::PageError;

#[server(prefix = "/ui/view", endpoint = "activity", input = leptos::server_fn::codec::Json)]
async fn load_activity(params: ActivityParams) -> Result<ActivityData, PageError> {
    crate::host::with_service(|service| async move { loader::load(&service, &params).await }).await
}
