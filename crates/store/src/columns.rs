//! Values that are stored as text: JSON, and the names of enum variants.

use infill_wire::{Error, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::Row;

pub fn to_json(value: &impl Serialize) -> String {
    // Only a map with keys that are not strings could fail, and the store holds none.
    serde_json::to_string(value).unwrap_or_default()
}

pub fn json_column<T: DeserializeOwned>(row: &Row, column: usize) -> Result<T> {
    serde_json::from_str(&row.get::<String>(column)?).map_err(corrupt_value)
}

/// Reads a text column through the type's `FromStr`.
pub fn parse_column<T: std::str::FromStr<Err = Error>>(row: &Row, column: usize) -> Result<T> {
    row.get::<String>(column)?.parse().map_err(corrupt_value)
}

/// The error for a stored value that infill cannot have written.
pub fn corrupt_value(cause: impl std::fmt::Display) -> Error {
    Error::system(format!(
        "the store holds a value that cannot be read ({cause}); restore a backup"
    ))
}
