//! Reduces code to what it means, so that a comment or a new layout leaves its version as it was.
//!
//! Taking two different texts for the same would leave wrong data materialized, whereas the reverse
//! only costs an `infill accept`. So wherever there is doubt about how a text is read, every
//! character of it counts.
//!
//! The hashes that come from here are stored. Any change to them, even by a new release of a
//! tokenizer, would make users' partitions stale, and so a test holds them to known values.

mod jinja;
mod sql;
#[cfg(test)]
mod tests;

use infill_core::text::StableHasher;

pub use self::jinja::{Mention, TemplateMeaning};
pub use self::sql::SqlDialect;

/// A hash of the tokens of a SQL script, without its comments and layout.
pub fn hash_sql(text: &str, dialect: &SqlDialect) -> String {
    hash_tokens(dialect.significant_tokens(text).unwrap_or_else(|| vec![text]))
}

/// Like [`hash_sql`], for a script that some command sends to a database that is not known, perhaps
/// after filling it in as a template.
pub fn hash_sql_file(text: &str) -> String {
    let meaning = TemplateMeaning::of(text, &SqlDialect::unknown(), &[]);
    let mentions = meaning.mentions.iter().map(Mention::to_string);
    hash_tokens([meaning.hash].into_iter().chain(mentions))
}

fn hash_tokens(tokens: impl IntoIterator<Item = impl AsRef<[u8]>>) -> String {
    let mut hasher = StableHasher::default();
    for token in tokens {
        hasher.add(token);
    }
    hasher.finish_hex(16)
}
