//! The four kinds of value that go into and come out of either database.

use std::num::NonZeroI64;

use infill_core::status::{DefinitionId, Revision, ScanFingerprint};
use infill_core::time::{UnixMillis, UnixSeconds};
use infill_wire::{BackfillId, EventId, Result, RunId, WorkerId};
use sqlx::Row as _;
use sqlx::postgres::PgRow;
use sqlx::sqlite::SqliteRow;

use crate::corrupt_value;

/// One row of a result, from either database.
pub enum Row {
    Sqlite(SqliteRow),
    Postgres(PgRow),
}

/// A value to bind to a placeholder. A null has a type too, because PostgreSQL needs to know it.
#[derive(Debug)]
pub enum SqlValue {
    Integer(Option<i64>),
    Real(Option<f64>),
    Text(Option<String>),
    Bytes(Vec<u8>),
}

/// Converts each argument to a [`SqlValue`], in the order of the placeholders.
macro_rules! params {
    ($($value:expr),* $(,)?) => { vec![$($crate::connection::SqlValue::from($value)),*] };
}
pub(crate) use params;

/// A type that [`Row::get`] can read.
pub trait FromColumn: Sized {
    fn read(row: &Row, column: usize) -> Result<Self>;
}

impl Row {
    pub fn get<T: FromColumn>(&self, column: usize) -> Result<T> {
        T::read(self, column)
    }
}

/// Lets each type that the drivers decode themselves be read from a column.
macro_rules! stored_columns {
    ($($type:ty),*) => {
        $(impl FromColumn for $type {
            fn read(row: &Row, column: usize) -> Result<Self> {
                match row {
                    Row::Sqlite(row) => row.try_get_unchecked(column).map_err(corrupt_value),
                    Row::Postgres(row) => row.try_get(column).map_err(corrupt_value),
                }
            }
        })*
    };
}
stored_columns!(i64, String, Vec<u8>, Option<i64>, Option<f64>, Option<String>);

/// Lets each unsigned type be read from a signed column, which is all that the databases have.
macro_rules! unsigned_columns {
    ($($type:ty),*) => {
        $(impl FromColumn for $type {
            fn read(row: &Row, column: usize) -> Result<Self> {
                row.get::<i64>(column)?.try_into().map_err(corrupt_value)
            }
        })*
    };
}
unsigned_columns!(u32, u64);

/// Lets each type that wraps an integer be bound and read as that integer.
macro_rules! wrapped_integers {
    ($($type:ident),*) => {
        $(impl FromColumn for $type {
            fn read(row: &Row, column: usize) -> Result<Self> {
                row.get(column).map($type)
            }
        }

        impl FromColumn for Option<$type> {
            fn read(row: &Row, column: usize) -> Result<Self> {
                Ok(row.get::<Option<i64>>(column)?.map($type))
            }
        }

        param_from! {
            $type => |value| value.0.into();
            Option<$type> => |value| value.map(|wrapped| wrapped.0).into();
        })*
    };
}

impl FromColumn for Revision {
    fn read(row: &Row, column: usize) -> Result<Self> {
        row.get::<i64>(column).map(Self::from)
    }
}

impl FromColumn for Option<DefinitionId> {
    fn read(row: &Row, column: usize) -> Result<Self> {
        Ok(row.get::<Option<i64>>(column)?.and_then(NonZeroI64::new).map(DefinitionId))
    }
}

impl FromColumn for Option<u32> {
    fn read(row: &Row, column: usize) -> Result<Self> {
        row.get::<Option<i64>>(column)?.map(u32::try_from).transpose().map_err(corrupt_value)
    }
}

/// Lets each type be bound, through the given conversion.
macro_rules! param_from {
    ($($source:ty => |$value:ident| $param:expr;)*) => {
        $(impl From<$source> for SqlValue {
            fn from($value: $source) -> Self {
                $param
            }
        })*
    };
}

param_from! {
    i64 => |value| Self::Integer(Some(value));
    u32 => |value| Self::Integer(Some(value.into()));
    u64 => |value| Self::Integer(Some(value.try_into().unwrap_or(i64::MAX)));
    Option<i64> => |value| Self::Integer(value);
    Revision => |value| value.number().into();
    DefinitionId => |value| value.0.get().into();
    Option<f64> => |value| Self::Real(value);
    String => |value| Some(value).into();
    &str => |value| value.to_owned().into();
    &String => |value| value.clone().into();
    Option<String> => |value| Self::Text(value.map(without_nul));
    Vec<u8> => |value| Self::Bytes(value);
}

wrapped_integers!(BackfillId, EventId, RunId, WorkerId, ScanFingerprint, UnixMillis, UnixSeconds);

/// Replaces each NUL, which PostgreSQL refuses in text. Otherwise a NUL in a command's error
/// message would make its worker fail to save that result for ever.
fn without_nul(text: String) -> String {
    if text.contains('\0') { text.replace('\0', "\u{FFFD}") } else { text }
}
