//! Shapes the service's answers into pages. Whatever the size of the project, a page holds a
//! bounded number of cells and rows.

pub mod actions;
mod activity;
mod ansi;
mod asset;
mod backfill;
mod backfills;
mod calendar;
mod detail;
mod form;
mod grain;
mod grid;
mod lineage;
mod measure;
mod overview;
mod paging;
mod preview;
mod run;
mod tally;
mod timeline;
mod unit;
mod wording;

pub use activity::activity;
pub use asset::{asset, deselect};
pub use backfill::backfill;
pub use backfills::backfills;
pub use lineage::lineage;
pub use overview::overview;
pub use preview::preview;
pub use run::run;

use super::Service;
use crate::wire::Result;
use crate::wire::views::Frame;

pub async fn frame(service: &Service) -> Result<Frame> {
    let config_error = service.config_error();
    let frame = service.read(|mirror| Frame {
        project: mirror.graph().catalog.project.clone(),
        workers: mirror.workers.len() as u64,
        config_error,
    });
    frame.await
}
