//! `/outside`: the jobs that infill did not start, and the OpenLineage outputs that matched nothing.

mod data;
#[cfg(feature = "ssr")]
mod loader;
mod view;

use leptos::prelude::*;

use self::data::{OutsideData, OutsideParams};
pub use self::view::OutsidePage;
use crate::live::PageError;

#[server(prefix = "/ui/view", endpoint = "outside", input = leptos::server_fn::codec::Json)]
async fn load_outside(params: OutsideParams) -> Result<OutsideData, PageError> {
    crate::host::with_service(|service| async move { loader::load(&service, &params).await }).await
}
