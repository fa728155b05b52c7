//! The selected partitions. A selection is a range and a status filter together, and it means the
//! same to everything that reads it: the grid, the inspector's count, a backfill and a mark.

#[cfg(feature = "ssr")]
pub mod loader;

use infill_wire::Status;
use leptos::prelude::*;
use serde::{Deserialize, Serialize};

use super::grid::PickMode;
use crate::address::Query;
use crate::live::PageError;

/// The value of `only` once every status has been turned off.
pub const NO_STATUS: &str = "none";
/// The value of `only` with which links of release 0.1.0 ask to rebuild every status.
pub const REBUILD_ALL: &str = "all";

/// The address's fields `p` and `only`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Selection {
    /// A selection in the language of the command line's `-p`. An empty one is every partition.
    pub text: String,
    /// The statuses that `text` is narrowed to, with commas between. An empty list narrows nothing.
    pub only: String,
}

impl Selection {
    pub fn from_query(query: &Query) -> Self {
        Self { text: query.text("p"), only: query.text("only") }
    }

    /// The changes of address that select `text` afresh. What was said of the old selection, such as
    /// its statuses, must not go on to apply to the new one.
    pub fn replacing(text: &str) -> Vec<(&'static str, &str)> {
        vec![("p", text), ("only", ""), ("rebuild", "")]
    }

    pub fn is_filtered(&self) -> bool {
        !self.only.is_empty() && self.only != REBUILD_ALL
    }

    /// Whether nothing has been picked out, in which case a grid draws no selection.
    pub fn is_blank(&self) -> bool {
        self.text.trim().is_empty() && !self.is_filtered()
    }

    /// The statuses that are selected. Fails if the list names something that is not a status.
    pub fn statuses(&self) -> infill_wire::Result<Vec<Status>> {
        match self.only.as_str() {
            "" | REBUILD_ALL => Ok(Status::ALL.to_vec()),
            NO_STATUS => Ok(Vec::new()),
            list => list.split(',').map(str::parse).collect(),
        }
    }
}

/// What `selection` becomes when `picked` is added to it, removed from it, or extends it. That takes
/// the calendar and the statuses, which only the server has.
#[server(prefix = "/ui/view", endpoint = "combine", input = leptos::server_fn::codec::Json)]
pub async fn combine(
    asset: String,
    selection: Selection,
    picked: String,
    mode: PickMode,
) -> Result<String, PageError> {
    crate::host::with_service(|service| async move {
        service
            .with_mirror(|mirror| loader::combine(mirror, &asset, &selection, &picked, mode))
            .await?
    })
    .await
}

/// Why the worst of some partitions is failed or stale, in one sentence.
#[server(prefix = "/ui/view", endpoint = "explain", input = leptos::server_fn::codec::Json)]
pub async fn explain(asset: String, text: String) -> Result<String, PageError> {
    crate::host::with_service(
        |service| async move { loader::explain(&service, &asset, text).await },
    )
    .await
}
