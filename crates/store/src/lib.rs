//! All of infill's own SQL, for SQLite and PostgreSQL. Only `connection` knows which of them it is.
//!
//! It knows nothing of how work runs. The crate is internal to infill, and its interface may change in
//! any release.

mod access;
mod backfills;
mod connection;
mod copy;
pub mod dashboard;
mod deliveries;
mod events;
mod facts;
mod history;
mod keys;
mod logs;
mod migrate;
mod prune;
mod runs;
mod save;
mod scans;
mod workers;

pub use connection::{Hints, LeaseRenewer, Renewal, Store, Tx};
use connection::{Row, params};
pub use deliveries::Delivery;
use infill_wire::{Error, Result};
pub use keys::StoredKeys;
use serde::Serialize;
use serde::de::DeserializeOwned;

fn to_json(value: &impl Serialize) -> String {
    // Only a map with keys that are not strings could fail, and the store holds none.
    serde_json::to_string(value).unwrap_or_default()
}

fn from_json<T: DeserializeOwned>(row: &Row, column: usize) -> Result<T> {
    serde_json::from_str(&row.get::<String>(column)?).map_err(damaged)
}

fn parsed<T: std::str::FromStr<Err = Error>>(row: &Row, column: usize) -> Result<T> {
    row.get::<String>(column)?.parse().map_err(damaged)
}

fn damaged(cause: impl std::fmt::Display) -> Error {
    Error::system(format!(
        "the store holds a value that cannot be read ({cause}); restore a backup"
    ))
}

#[cfg(test)]
mod tests;
