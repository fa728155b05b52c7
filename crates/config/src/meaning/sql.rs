//! Finds the tokens of a SQL script that can affect its result.

use sqlparser::dialect::{Dialect, GenericDialect, PostgreSqlDialect, dialect_from_str};
use sqlparser::tokenizer::{Location, Token, Tokenizer, Whitespace};

/// Starts the word that stands for a Jinja tag while the SQL around it is read.
pub(super) const TAG_PREFIX: &str = "infill_jinja_tag_";

/// What databases disagree on when they look for the end of a string or a comment, and what makes
/// `psql` read lines as commands or as data. In a script for an unknown database, layout may matter
/// wherever one of these appears.
const AMBIGUOUS_SPELLINGS: [&str; 4] = ["\\", "'''", "\"\"\"", "stdin"];

/// The rules by which one database reads strings and comments.
pub struct SqlDialect {
    rules: Box<dyn Dialect>,
    is_known: bool,
}

impl SqlDialect {
    pub fn postgres() -> Self {
        Self { rules: Box::new(PostgreSqlDialect {}), is_known: true }
    }

    pub fn unknown() -> Self {
        Self { rules: Box::new(GenericDialect), is_known: false }
    }

    /// The dialect of a dbt adapter, such as `duckdb`.
    pub fn of_adapter(adapter: &str) -> Self {
        dialect_from_str(adapter).map_or_else(Self::unknown, |rules| Self { rules, is_known: true })
    }

    /// The tokens of `text` as they are written, without white space and plain comments. Returns
    /// `None` if the text cannot be read with certainty.
    pub(super) fn significant_tokens<'a>(&self, text: &'a str) -> Option<Vec<&'a str>> {
        let lower_case = text.to_lowercase();
        let is_ambiguous = AMBIGUOUS_SPELLINGS.iter().any(|spelling| lower_case.contains(spelling));
        // MySQL executes what is inside such a comment.
        if text.contains("/*!") || (is_ambiguous && !self.is_known) {
            return None;
        }
        let mut tokenizer = Tokenizer::new(&*self.rules, text).with_unescape(false);
        let mut source = Source { rest: text, location: Location::new(1, 1) };
        let mut significant = Vec::new();
        for token in tokenizer.tokenize_with_location().ok()? {
            let written = source.take_until(token.span.end)?;
            match token.token {
                Token::Whitespace(Whitespace::SingleLineComment { comment, .. })
                | Token::Whitespace(Whitespace::MultiLineComment(comment)) => {
                    significant.extend(may_have_effect(&comment).then(|| written.trim_end()));
                }
                Token::Whitespace(_) => {}
                // These start a comment in some databases, in which a quote would then mean nothing.
                _ if !self.is_known && (written.starts_with('#') || written == "//") => {
                    return None;
                }
                _ => significant.push(written),
            }
        }
        source.rest.is_empty().then_some(significant)
    }
}

/// Whether a comment is an optimiser hint, holds a Jinja tag, which runs all the same, or opens
/// another comment, which only some databases take for nesting.
fn may_have_effect(comment: &str) -> bool {
    let is_hint = comment.starts_with('+') && comment.contains(char::is_alphabetic);
    is_hint || comment.contains(TAG_PREFIX) || comment.contains("/*")
}

/// The part of a text that is still to be read. The tokenizer counts in lines and characters.
struct Source<'a> {
    rest: &'a str,
    location: Location,
}

impl<'a> Source<'a> {
    fn take_until(&mut self, end: Location) -> Option<&'a str> {
        let mut characters = self.rest.chars();
        while self.location < end {
            self.location = match characters.next()? {
                '\n' => Location::new(self.location.line + 1, 1),
                _ => Location::new(self.location.line, self.location.column + 1),
            };
        }
        let (taken, rest) = self.rest.split_at(self.rest.len() - characters.as_str().len());
        self.rest = rest;
        Some(taken)
    }
}
