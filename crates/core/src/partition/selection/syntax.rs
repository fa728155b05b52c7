//! Cuts a selection into terms, and reads and writes their keys.

use infill_wire::{Error, Result, words};

use crate::partition::PartitionSpace;

/// One term of a selection: `head`, or `head|key`.
pub struct Term {
    /// The term as it was typed, shortened for use in messages.
    pub text: String,
    /// What comes before any bar. Whether it is a time or a key depends on the assets.
    pub head: String,
    /// What comes after the bar.
    pub key: Option<KeyPattern>,
}

/// A key, or a glob over keys.
pub struct KeyPattern {
    /// The key or glob, without any quotes around it.
    pub text: String,
    /// It was in double quotes, so it is never a glob.
    quoted: bool,
}

/// Spells `key` for a selection: in double quotes if any of it could be taken for syntax.
pub fn quote_key(key: &str) -> String {
    if key.contains([',', '|', '*', '"', '[', '?']) || key.contains("..") || key.trim() != key {
        format!("\"{}\"", key.replace('"', "\"\""))
    } else {
        key.to_owned()
    }
}

/// Cuts a selection into its terms. Only a blank selection has none.
pub fn parse(text: &str) -> Result<Vec<Term>> {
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

fn parse_term(text: &str) -> Result<Term> {
    let shown = words::shorten(text, 80);
    let (head, key) = match split_outside_quotes(text, &['|'])[..] {
        [head] => (head, None),
        [head, key] if !key.is_empty() => (head, Some(KeyPattern::new(key))),
        [_, _] => {
            return Err(Error::invalid(format!("`{shown}` has no key after its bar; add one")));
        }
        _ => {
            return Err(Error::invalid(format!(
                "`{shown}` has more than one bar; write a range as 2013-03-01..2013-03-10|EWR, \
                 and put a key that holds a bar in double quotes"
            )));
        }
    };
    Ok(Term { text: shown, head: head.to_owned(), key })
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

impl Term {
    /// The term read as a key, if it has no bar.
    pub fn bare_key(&self) -> Option<KeyPattern> {
        self.key.is_none().then(|| KeyPattern::new(&self.head))
    }
}

impl KeyPattern {
    fn new(text: &str) -> Self {
        match text.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
            Some(inner) => Self { text: inner.replace("\"\"", "\""), quoted: true },
            None => Self { text: text.to_owned(), quoted: false },
        }
    }

    pub fn is_everything(&self) -> bool {
        !self.quoted && self.text == "*"
    }

    /// The lanes of `space` whose keys match. A star always makes a glob, but `?` and `[` do so
    /// only if no key is spelled exactly that way.
    pub fn lanes(&self, space: &PartitionSpace) -> Vec<u32> {
        let exact = space.lane_of(&self.text);
        let is_glob =
            self.text.contains('*') || (exact.is_none() && self.text.contains(['?', '[']));
        if self.quoted || !is_glob {
            return exact.into_iter().collect();
        }
        let Ok(glob) = glob::Pattern::new(&self.text) else { return Vec::new() };
        (0..space.lane_count()).filter(|lane| glob.matches(space.lane_name(*lane))).collect()
    }
}
