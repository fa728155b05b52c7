//! Carries out one run, and reports a result for each of its partitions.

mod command;
mod job;
mod keys;
mod lease;
mod log;
mod output;
mod process;
mod program;
pub mod reaper;

pub use command::run;
pub use job::Job;
pub use keys::list_keys;
pub use lease::Lease;
pub use log::LogBuffer;
pub use program::check_programs;

/// Turns true when a run is to be stopped.
pub type Stop = tokio::sync::watch::Receiver<bool>;
