//! Cuts a selection into terms, and those into their parts.

use infill_wire::{Error, Result, words};

use super::keys::KeyFilter;

/// One term of a selection: `head`, or `head|key`, where a key may itself have bars.
pub struct Term<'a> {
    /// The term as it was typed, shortened for use in messages.
    pub text: String,
    /// What comes before any bar. Whether it is a time or a key depends on the assets.
    pub head: &'a str,
    /// What comes after the first bar.
    pub key: Option<KeyFilter<'a>>,
}

/// Cuts a selection into its terms. Only a blank selection has none.
pub fn parse(text: &str) -> Result<Vec<Term<'_>>> {
    if text.matches('"').count() % 2 == 1 {
        return Err(Error::invalid(format!(
            "`{}` has a quote that is never closed; inside quotes, write a quote twice",
            words::shorten(text, 60)
        )));
    }
    let pieces = split_outside_quotes(text, &[',', '\n']);
    let terms: Vec<Term> = pieces
        .into_iter()
        .filter(|piece| !piece.is_empty())
        .map(parse_term)
        .collect::<Result<_>>()?;
    if terms.is_empty() && !text.trim().is_empty() {
        return Err(Error::invalid(format!("`{text}` selects nothing; write * for everything")));
    }
    Ok(terms)
}

fn parse_term(text: &str) -> Result<Term<'_>> {
    let shown = words::shorten(text, 80);
    let mut parts = split_outside_quotes(text, &['|']);
    let head = parts.remove(0);
    if parts.contains(&"") {
        return Err(Error::invalid(format!("`{shown}` has no key after its bar; add one")));
    }
    Ok(Term { text: shown, head, key: (!parts.is_empty()).then_some(KeyFilter { parts }) })
}

/// Splits `text` at each separator that is not within double quotes, and trims the pieces.
fn split_outside_quotes<'a>(text: &'a str, separators: &[char]) -> Vec<&'a str> {
    let mut quoted = false;
    let pieces = text.split(|character: char| {
        quoted ^= character == '"';
        !quoted && separators.contains(&character)
    });
    pieces.map(str::trim).collect()
}

impl Term<'_> {
    /// The whole term read as a key, as it is for an asset without time.
    pub fn as_key(&self) -> KeyFilter<'_> {
        let rest = self.key.iter().flat_map(|key| &key.parts);
        KeyFilter { parts: [self.head].into_iter().chain(rest.copied()).collect() }
    }
}
