//! All of infill's own SQL, for SQLite and PostgreSQL. Only `connection` knows which of them it is.
//!
//! A [`Store`] hands out transactions. Each other module adds the queries for one subject to the
//! transaction type, and `migrations/` describes the tables. `connection` explains the write lock,
//! and `save` explains the revisions by which processes catch up with each other.
//!
//! The crate knows nothing of how work runs. It is internal to infill, and its interface may change
//! in any release.

mod access;
mod backfills;
mod columns;
mod connection;
mod copy;
pub mod dashboard;
mod definitions;
mod deliveries;
mod events;
mod fact_ranges;
mod facts;
mod history;
mod keys;
mod logs;
mod migrate;
mod moments;
mod outline;
mod outside_runs;
mod owner;
mod prune;
mod rename;
mod runs;
mod save;
mod scans;
mod snapshots;
mod stages;
mod texts;
mod unmatched_outputs;
mod workers;

use columns::{corrupt_value, json_column, parse_column, to_json};
pub use connection::{ChangeListener, LeaseRenewer, Renewal, Store, Transaction};
use connection::{Row, params};
pub use deliveries::Delivery;
pub use history::SCAN_AS_AUTHOR;
pub use keys::StoredKeys;
pub use save::Counters;

#[cfg(test)]
mod tests;
