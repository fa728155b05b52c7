//! One file per page: the server function that loads it, and its view.

mod activity;
mod asset;
mod backfill;
mod backfills;
mod lineage;
mod overview;
mod run;

pub use activity::activity;
pub use asset::asset;
pub use backfill::backfill;
pub use backfills::backfills;
pub use lineage::lineage;
pub use overview::overview;
pub use run::run;
