//! The panel that previews the selection, and launches it.
//!
//! It is one form, whose fields are also those of the page's address. Changing a field changes the
//! address, which loads a new preview. The Launch button posts the form with the digest of the plan
//! on show, so that a plan which has since changed is shown again instead of being launched.

pub mod actions;
mod data;
mod form;
#[cfg(feature = "ssr")]
pub mod loader;
mod options;
mod view;

use leptos::prelude::*;

use self::data::{LastLaunch, LaunchPanelData};
pub use self::form::LaunchForm;
pub use self::view::LaunchPanel;
use crate::live::PageError;

#[server(prefix = "/ui/view", endpoint = "preview", input = leptos::server_fn::codec::Json)]
async fn load_preview(
    form: LaunchForm,
    last_launch: LastLaunch,
) -> Result<LaunchPanelData, PageError> {
    crate::host::with_service(
        |service| async move { loader::load(&service, &form, last_launch).await },
    )
    .await
}
