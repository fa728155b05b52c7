//! Starts, watches and reaps processes, so that none outlives the worker that started it.
//!
//! The comment at the top of `lease.rs` explains how that is guaranteed, and the one in
//! `spawn/mod.rs` explains why a process is not started through the standard library.
//!
//! The crate knows nothing of assets or the store, and has nearly all of infill's `unsafe` code. It
//! is internal to infill, and its interface may change in any release.

#![expect(unsafe_code, reason = "starting a process without a fork has no safe interface")]

mod child_signal;
pub mod group;
mod lease;
mod lease_folder;
mod program;
pub mod reaper;
mod search_path;
mod spawn;

pub use child_signal::{is_ignored, restore_child_signal};
pub use lease::{Lease, Renewal, Renewer};
pub use lease_folder::LeaseFolder;
pub use program::Program;
pub use reaper::RemoteLease;
pub use search_path::{find_on_path, is_executable};
