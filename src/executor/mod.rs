//! Carries out one run, and reports a result for each of its partitions.

mod airflow;
mod capture;
mod command;
mod database;
mod dbt;
mod http;
mod job;
mod keys;
mod kubernetes;
mod lease;
mod log;
mod output;
mod pipes;
mod process;
mod program;
pub mod reaper;
mod remote;
mod run;
mod scan;
mod spawn;
mod sql;

pub use job::Job;
pub use keys::list_keys;
pub use kubernetes::clean_up;
pub use lease::Lease;
pub use log::LogBuffer;
#[cfg(any(test, fuzzing))]
pub use output::Output;
pub use program::check_programs;
pub use run::run;
pub use scan::{Found, scan};

pub type Stop = tokio::sync::watch::Receiver<Option<Halt>>;

/// Either ends a local process.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Halt {
    Cancel,
    /// This worker no longer holds the run, so a remote one is left to the next.
    Release,
}
