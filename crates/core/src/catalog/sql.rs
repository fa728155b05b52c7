//! An asset that is built by a file of SQL statements, and the database that they run in.

use std::path::PathBuf;

/// One of the user's databases, in which an asset is built or scanned.
#[derive(Clone, Debug, PartialEq)]
pub enum Database {
    /// A `postgres://` URL.
    Postgres(String),
    /// The path of the database's file.
    Sqlite(PathBuf),
    /// The environment variable that names the database is not set. That is no error yet, because
    /// this machine need not be one that builds the asset.
    Unset,
}

/// A file of statements that builds an asset.
#[derive(Clone, Debug)]
pub struct Sql {
    pub database: Database,
    /// The file's name, for messages.
    pub file: String,
    /// The whole file, which the code version is a hash of.
    pub text: String,
    pub statements: Vec<Statement>,
}

/// One statement of the file, cut at the places where values are bound.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Statement {
    /// The line of the file on which it starts.
    pub line: usize,
    /// Its first word after any `WITH` clause, in upper case.
    pub verb: String,
    pub pieces: Vec<StatementPiece>,
}

/// A part of a statement.
#[derive(Clone, Debug, PartialEq)]
pub enum StatementPiece {
    /// Text that goes to the database as it is.
    Sql(String),
    /// The name in a placeholder such as `:start_date`. Its value is bound, never pasted in.
    Bound(String),
}
