//! Starts, watches and reaps processes, so that none outlives the worker that started it.
//!
//! It knows nothing of assets or the store, and has nearly all of infill's `unsafe` code. The crate is
//! internal to infill, and its interface may change in any release.

#![expect(unsafe_code, reason = "starting a process without a fork has no safe interface")]

mod child_signal;
pub mod group;
mod lease;
pub mod reaper;
mod search_path;
mod spawn;

pub use child_signal::restore_child_signal;
pub use lease::{Lease, LeaseFolder, Renewal, Renewer};
pub use search_path::{find_on, is_executable};
