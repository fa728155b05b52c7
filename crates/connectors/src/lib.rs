//! Carries out one run, scan or listing of keys on the outside system that an asset names.
//!
//! It knows nothing of the store or of scheduling. The crate is internal to infill, and its interface
//! may change in any release.

mod airflow;
mod capture;
mod command;
mod database;
mod dbt;
mod http;
mod job;
mod keys;
mod kubernetes;
mod log;
pub mod net;
mod output;
mod pipes;
mod program;
mod remote;
mod run;
mod scan;
mod sql;

pub use job::Job;
pub use keys::list_keys;
pub use kubernetes::clean_up;
pub use log::LogBuffer;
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
