//! The worker's loop and the use cases, over a copy of the store and the configuration that this crate
//! keeps current.
//!
//! Other crates come in through [`service::Service`]. To learn how the crate works, read the comments
//! at the top of these modules in order:
//!
//! - `mirror` explains the copy of the store that each process keeps, and how it catches up.
//! - `project` explains how a read and a write go.
//! - `edits` explains how the store is brought into line with an edited project.
//! - `follow` explains how a long-lived process hears of changes made elsewhere.
//! - `worker` explains the loop that claims runs, executes them and records their results.
//! - `webhooks` explains how notifications are delivered.
//!
//! The crate knows nothing of serving HTTP or of pages. It is internal to infill, and its interface may
//! change in any release.

mod activity_log;
pub mod clock;
mod edits;
mod fault_log;
mod follow;
mod keys;
mod leases;
mod live_config;
mod mirror;
mod project;
pub mod service;
mod snapshots;
mod stage;
mod webhooks;
mod worker;

pub use activity_log::ACTIVITY_LOG_TARGET;
pub use fault_log::FaultLog;
pub use leases::end_lease_of_dead_worker;
pub use mirror::Mirror;
pub use worker::{WorkerOptions, WorkerOrder};
