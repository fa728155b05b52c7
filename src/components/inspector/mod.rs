//! The panel beside a grid that counts the selected partitions, and has a tab for each thing to do
//! with them: backfill (`launch`), and explain or mark (`details`).
//!
//! One request loads the count together with the tab on show, so the two cannot disagree.

mod data;
mod details;
mod launch;
#[cfg(feature = "ssr")]
mod loader;
mod view;

use leptos::prelude::*;

use self::data::{InspectorData, Tab};
pub use self::details::CodeDiff;
use self::launch::LastLaunch;
pub use self::launch::LaunchForm;
pub use self::view::Inspector;
use crate::live::PageError;

#[server(prefix = "/ui/view", endpoint = "preview", input = leptos::server_fn::codec::Json)]
async fn load_inspector(
    form: LaunchForm,
    last_launch: LastLaunch,
    tab: Tab,
) -> Result<InspectorData, PageError> {
    let role = crate::host::role();
    crate::host::with_service(|service| async move {
        loader::load(&service, &form, last_launch, tab, role).await
    })
    .await
}
