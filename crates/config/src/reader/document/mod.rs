//! TOML values that know their file and line, so that every error can name them.
//!
//! The configuration is not deserialized with serde. A [`ConfigFile`] is parsed into a tree in
//! which each value keeps its span of bytes. A [`Setting`] is one such value with its key and its
//! file: its methods convert it, accept what people commonly type, and word the error. A [`Table`]
//! holds the settings of one table, whose keys have been checked against `schema`. Tables can be
//! laid over defaults from another file, and each setting still reports its own line.

mod file;
mod limits;
mod quote;
mod setting;
mod table;
mod variables;

pub use self::file::ConfigFile;
pub use self::setting::Setting;
pub use self::table::Table;
pub use self::variables::SecretNames;
