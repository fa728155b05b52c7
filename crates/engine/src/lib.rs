//! The worker's loop and the use cases, over a picture of the store and the configuration that it keeps
//! current.
//!
//! It knows nothing of serving HTTP or of pages. The crate is internal to infill, and its interface may
//! change in any release.

pub mod clock;
mod config;
mod follow;
mod identity;
mod journal;
mod keys;
mod leases;
mod mirror;
mod project;
mod runs;
pub mod service;
mod webhooks;
mod worker;

pub use journal::JOURNAL;
pub use mirror::{Mirror, Needs};
pub use project::{Project, Session, open_store};
pub use worker::{Order, WorkerOptions, work};

/// Reports a fault that keeps recurring once, and says when it has cleared.
#[derive(Default)]
pub struct FaultLog(Option<String>);

impl FaultLog {
    pub fn note<T>(&mut self, result: infill_wire::Result<T>) -> Option<T> {
        match &result {
            Err(error) if self.0.as_ref() != Some(&error.message) => {
                tracing::error!("{error}; nothing is lost, and work goes on when this clears");
                self.0 = Some(error.message.clone());
            }
            Ok(_) if self.0.take().is_some() => tracing::info!("the fault has cleared"),
            _ => {}
        }
        result.ok()
    }
}
