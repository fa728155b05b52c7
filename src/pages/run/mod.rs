//! `/runs/ID`: one run and its log.

mod actions;
#[cfg(feature = "ssr")]
mod ansi;
mod data;
#[cfg(feature = "ssr")]
mod loader;
mod view;

use infill_wire::RunId;
use leptos::prelude::*;

use self::data::{RunData, RunParams};
pub use self::view::RunPage;
use crate::live::PageError;

#[server(prefix = "/ui/view", endpoint = "run", input = leptos::server_fn::codec::Json)]
async fn load_run(id: RunId, params: RunParams) -> Result<RunData, PageError> {
    crate::host::with_service(|service| async move { loader::load(&service, id, &params).await })
        .await
}
