//! Refuses an oversized file before it is parsed, since parsing takes fifty times its size in
//! memory.
//!
//! It counts assets, list items and values from the tokens alone. It need not notice invalid TOML,
//! which the parser reports afterwards.

use std::collections::HashSet;

use infill_core::partition::MAX_KEYS;
use infill_wire::words;
use toml_parser::lexer::TokenKind;

use crate::reader::MAX_ASSETS;

/// Ten thousand assets with fifty settings each stay under this.
const MAX_VALUES: usize = 1_000_000;

/// The tokens that make the parser allocate a value or a table.
const VALUE_STARTS: [TokenKind; 5] = [
    TokenKind::Comma,
    TokenKind::Equals,
    TokenKind::Dot,
    TokenKind::LeftSquareBracket,
    TokenKind::LeftCurlyBracket,
];

/// The first limit that a file goes over.
pub struct LimitExceeded {
    /// The byte at which it does so.
    pub offset: usize,
    pub message: String,
}

pub fn check_limits(text: &str) -> Result<(), LimitExceeded> {
    let mut counter = TokenCounter::default();
    for token in toml_parser::Source::new(text).lex() {
        let offset = token.span().start();
        let Some(token_text) = text.get(offset..token.span().end()) else { break };
        counter
            .count(token.kind(), token_text)
            .map_err(|message| LimitExceeded { offset, message })?;
    }
    Ok(())
}

/// Follows just enough of TOML's structure to tell keys from values.
#[derive(Default)]
struct TokenCounter<'a> {
    /// The parts of the latest `[table.header]`.
    header: Vec<&'a str>,
    /// The parts of the dotted key on this line.
    key: Vec<&'a str>,
    is_in_header: bool,
    is_in_value: bool,
    /// The commas so far in each array or inline table that is open, outermost first.
    commas: Vec<usize>,
    values: usize,
    asset_names: HashSet<&'a str>,
}

impl<'a> TokenCounter<'a> {
    fn count(&mut self, kind: TokenKind, text: &'a str) -> Result<(), String> {
        match kind {
            TokenKind::Newline if self.commas.is_empty() => {
                (self.is_in_header, self.is_in_value) = (false, false);
                self.key.clear();
            }
            TokenKind::LeftSquareBracket | TokenKind::LeftCurlyBracket if self.is_in_value => {
                self.commas.push(0)
            }
            TokenKind::RightSquareBracket | TokenKind::RightCurlyBracket => drop(self.commas.pop()),
            TokenKind::LeftSquareBracket => {
                self.is_in_header = true;
                self.header.clear();
            }
            TokenKind::Equals => self.is_in_value = true,
            TokenKind::Comma => self.count_comma()?,
            TokenKind::Atom | TokenKind::BasicString | TokenKind::LiteralString
                if !self.is_in_value =>
            {
                self.count_key_part(text.trim_matches(['"', '\'']))?
            }
            _ => {}
        }
        self.values += usize::from(VALUE_STARTS.contains(&kind));
        check_limit(self.values, MAX_VALUES, "values in a file; use `keys_from` for long lists")
    }

    fn count_comma(&mut self) -> Result<(), String> {
        let Some(commas) = self.commas.last_mut() else { return Ok(()) };
        *commas += 1;
        // A comma may follow the last item, so a full list may have as many commas as items.
        check_limit(*commas, MAX_KEYS, "keys per axis, or items in any list; split the asset")
    }

    /// An asset is counted wherever the header and the key together start with `assets.NAME`.
    fn count_key_part(&mut self, part: &'a str) -> Result<(), String> {
        let parts = if self.is_in_header { &mut self.header } else { &mut self.key };
        parts.push(part);
        let mut path = self.header.iter().chain(&self.key);
        if let (Some(&"assets"), Some(name)) = (path.next(), path.next()) {
            self.asset_names.insert(*name);
        }
        check_limit(self.asset_names.len(), MAX_ASSETS, "assets; split the project")
    }
}

fn check_limit(count: usize, limit: usize, what: &str) -> Result<(), String> {
    if count > limit {
        return Err(format!("the limit is {} {what}", words::number(limit as u64)));
    }
    Ok(())
}
