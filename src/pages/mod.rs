//! The pages of the dashboard, in a folder each. The folders are all laid out alike:
//!
//! | File | Holds | Runs |
//! |---|---|---|
//! | `mod.rs` | The server function that loads the page | on the server, called from either side |
//! | `data.rs` | What the page reads from its address, and what it shows | on both sides |
//! | `loader.rs` | The code that asks the service and fills in that data | on the server |
//! | `actions.rs` | The server functions that its forms post to | on the server |
//! | `view.rs` | Its components | on both sides |
//!
//! A loader words and sizes everything. The browser therefore needs no calendar, and holds no more
//! than what is on screen however large the project is.
//!
//! The body of a server function is compiled only for the server. It imports what it needs inside
//! that body, so that the file needs no `cfg`.

mod activity;
mod asset;
mod backfill;
mod backfills;
mod lineage;
mod outside;
mod overview;
mod review;
mod run;

pub use self::activity::ActivityPage;
pub use self::asset::AssetPage;
pub use self::backfill::BackfillPage;
pub use self::backfills::BackfillsPage;
pub use self::lineage::LineagePage;
pub use self::outside::OutsidePage;
pub use self::overview::OverviewPage;
pub use self::review::ReviewPage;
pub use self::run::RunPage;
