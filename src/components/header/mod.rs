//! The bar at the top of every page: the sections, the state of the project, and who is signed in.

mod jump;
#[cfg(feature = "ssr")]
mod loader;
mod view;

use leptos::prelude::*;
use serde::{Deserialize, Serialize};

pub use self::view::Header;
use crate::live::PageError;

/// What the header says of the project.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct HeaderData {
    pub project: String,
    pub workers: u64,
    pub open_backfills: u64,
    /// Why the configuration on disk is not the one in force.
    pub config_error: Option<String>,
}

#[server(prefix = "/ui/view", endpoint = "frame", input = leptos::server_fn::codec::Json)]
async fn load_header() -> Result<HeaderData, PageError> {
    crate::host::with_service(|service| async move {
        let config_error = service.config_error();
        let header = service.with_mirror(|mirror| HeaderData {
            project: mirror.scheduler.graph().catalog.project.title.clone(),
            workers: mirror.scheduler.workers.len() as u64,
            open_backfills: mirror
                .scheduler
                .backfills
                .values()
                .filter(|backfill| !backfill.state.has_ended())
                .count() as u64,
            config_error,
        });
        header.await
    })
    .await
}

/// A place that the header's box can lead to.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Destination {
    /// The name of a file in `public/icons`.
    pub icon: String,
    pub label: String,
    pub note: String,
    pub href: String,
}

#[server(prefix = "/ui/view", endpoint = "jump", input = leptos::server_fn::codec::Json)]
async fn find_destinations(text: String) -> Result<Vec<Destination>, PageError> {
    crate::host::with_service(|service| async move { loader::destinations(&service, &text).await })
        .await
}
