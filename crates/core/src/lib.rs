//! The rules of infill: which partitions exist, what their statuses are, what a request plans, and
//! which run starts next.
//!
//! Nothing here reads a file, the clock or the environment, and nothing is global: a caller passes in
//! the time and the stored facts, and saves what comes back. `clippy.toml` beside the manifest holds
//! the code to that. The crate is internal to infill, and its interface may change in any release.

pub mod catalog;
pub mod decode;
pub mod log;
pub mod partition;
pub mod plan;
pub mod postgres_url;
pub mod schedule;
pub mod spreadsheet;
pub mod status;
pub mod text;
pub mod time;
