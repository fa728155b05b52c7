//! Keeps secrets out of what is stored and shown.
//!
//! A process has one list, which only grows, so a value stays hidden after an edit has
//! dropped it, and in the error of a configuration that never loaded.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::{Arc, LazyLock, PoisonError, RwLock, RwLockReadGuard};

use regex::bytes::Regex;
use serde_json::Value;

const MASK: &[u8] = b"***";

/// A password that nobody declared is also hidden outside its URL, unless it is so short that it would blot out words.
const SHORTEST_LONE_PASSWORD: usize = 8;
const LONGEST_URL: usize = 2048;

static URL_PASSWORD: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r#"(?-u)://[^\s/:@"'<>]*:([^\s/?#"<>]+)@|[?&](?:ssl)?password=([^\s&"<>]+)"#;
    Regex::new(pattern).expect("the pattern is a constant")
});

#[derive(Default)]
struct Known {
    declared: BTreeSet<String>,
    /// With the passwords from URLs, and each as JSON and URLs spell it.
    all: BTreeSet<String>,
    finder: Option<Regex>,
}

/// The values to mask. Clones share one list, so what a reload learns is hidden everywhere at once.
#[derive(Clone, Default)]
pub struct Secrets(Arc<RwLock<Known>>);

impl Secrets {
    fn known(&self) -> RwLockReadGuard<'_, Known> {
        self.0.read().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn declare(&self, value: &str) {
        let value = value.trim();
        if !value.is_empty() && !self.known().declared.contains(value) {
            self.0
                .write()
                .unwrap_or_else(PoisonError::into_inner)
                .declared
                .insert(value.to_owned());
            self.learn(value);
        }
    }

    pub fn learn_url_passwords(&self, text: &str) {
        for range in url_passwords(text.as_bytes()) {
            let password = String::from_utf8_lossy(&text.as_bytes()[range]);
            if !password.starts_with('$') {
                self.learn_password(&password);
                self.learn_password(
                    &percent_encoding::percent_decode_str(&password).decode_utf8_lossy(),
                );
            }
        }
    }

    /// Hides a password that was not declared.
    pub fn learn_password(&self, password: &str) {
        if password.len() >= SHORTEST_LONE_PASSWORD {
            self.learn(password);
        }
    }

    fn learn(&self, value: &str) {
        if value.is_empty() || self.known().all.contains(value) {
            return;
        }
        let mut known = self.0.write().unwrap_or_else(PoisonError::into_inner);
        let json = Value::from(value).to_string();
        known.all.extend([
            value.to_owned(),
            json[1..json.len() - 1].to_owned(),
            infill_core::text::escape_for_url(value),
        ]);
        // The longest comes first, so that one which starts another does not leave the rest showing.
        let mut values: Vec<String> = known.all.iter().map(|it| regex::escape(it)).collect();
        values.sort_by_key(|it| std::cmp::Reverse(it.len()));
        let finder =
            regex::bytes::RegexBuilder::new(&values.join("|")).size_limit(usize::MAX).build();
        known.finder = finder.ok().or(known.finder.take());
    }

    /// For text that has to be stored as it is, or not at all.
    pub fn is_in(&self, text: &str) -> bool {
        let is_there = |value: &String| {
            text == value || (value.len() >= SHORTEST_LONE_PASSWORD && text.contains(value))
        };
        has_url_password(text) || self.known().declared.iter().any(is_there)
    }

    pub fn hide<'a>(&self, text: &'a str) -> Cow<'a, str> {
        match &self.find(text.as_bytes())[..] {
            [] => Cow::Borrowed(text),
            found => {
                Cow::Owned(String::from_utf8_lossy(&mask(text.as_bytes(), found)).into_owned())
            }
        }
    }

    pub fn hide_in(&self, text: &mut String) {
        if let Cow::Owned(hidden) = self.hide(text) {
            *text = hidden;
        }
    }

    pub fn hide_in_json(&self, value: &mut Value) {
        match value {
            Value::String(text) => self.hide_in(text),
            Value::Array(items) => items.iter_mut().for_each(|item| self.hide_in_json(item)),
            Value::Object(fields) => self.hide_in_fields(fields),
            Value::Number(number) if self.known().declared.contains(&number.to_string()) => {
                *value = "***".into()
            }
            _ => {}
        }
    }

    pub fn hide_in_fields(&self, fields: &mut serde_json::Map<String, Value>) {
        for (mut name, mut value) in std::mem::take(fields) {
            self.hide_in(&mut name);
            self.hide_in_json(&mut value);
            fields.insert(name, value);
        }
    }

    fn start_of_unfinished(&self, bytes: &[u8]) -> usize {
        let last_word =
            bytes.iter().rev().take(LONGEST_URL).take_while(|it| !it.is_ascii_whitespace()).count();
        let url = (bytes.len() - last_word..bytes.len())
            .find(|at| bytes[*at..].iter().zip(b"://").all(|(a, b)| a == b));
        let known = self.known();
        let values = known.all.iter().filter_map(|value| {
            let earliest = (bytes.len() + 1).saturating_sub(value.len());
            (earliest..bytes.len()).find(|at| value.as_bytes().starts_with(&bytes[*at..]))
        });
        values.chain(url).min().unwrap_or(bytes.len())
    }

    /// In order, with those that overlap joined.
    fn find(&self, bytes: &[u8]) -> Vec<Range<usize>> {
        let mut found: Vec<Range<usize>> = url_passwords(bytes).collect();
        if let Some(finder) = &self.known().finder {
            found.extend(finder.find_iter(bytes).map(|it| it.range()));
        }
        found.sort_by_key(|range| range.start);
        found.dedup_by(|later, earlier| {
            let overlaps = later.start < earlier.end;
            if overlaps {
                earlier.end = earlier.end.max(later.end);
            }
            overlaps
        });
        found
    }
}

pub fn has_url_password(text: &str) -> bool {
    url_passwords(text.as_bytes()).next().is_some()
}

/// Hides secrets in output that arrives in pieces, wherever the pieces are cut.
pub struct Sieve {
    secrets: Secrets,
    held: Vec<u8>,
}

impl Sieve {
    pub fn new(secrets: Secrets) -> Self {
        Self { secrets, held: Vec::new() }
    }

    /// Holds back an ending that could be the start of a secret.
    pub fn pass(&mut self, bytes: &[u8]) -> Vec<u8> {
        self.held.extend(bytes);
        let mut found = self.secrets.find(&self.held);
        let mut end = self.secrets.start_of_unfinished(&self.held);
        while let Some(cut_through) = found.pop_if(|range| range.end > end) {
            end = end.min(cut_through.start);
        }
        let passed = mask(&self.held[..end], &found);
        self.held.drain(..end);
        passed
    }

    pub fn finish(&mut self) -> Vec<u8> {
        let held = std::mem::take(&mut self.held);
        mask(&held, &self.secrets.find(&held))
    }
}

fn url_passwords(bytes: &[u8]) -> impl Iterator<Item = Range<usize>> {
    // Most commands never meet a URL, and need not pay for compiling the pattern.
    let may_have_one = bytes.contains(&b'@') || bytes.contains(&b'?');
    let matches = may_have_one.then(|| URL_PASSWORD.captures_iter(bytes)).into_iter().flatten();
    matches.filter_map(|it| Some(it.get(1).or(it.get(2))?.range()))
}

fn mask(bytes: &[u8], found: &[Range<usize>]) -> Vec<u8> {
    let (mut masked, mut next) = (Vec::with_capacity(bytes.len()), 0);
    for range in found {
        masked.extend(&bytes[next..range.start]);
        masked.extend(MASK);
        next = range.end;
    }
    masked.extend(&bytes[next..]);
    masked
}

#[cfg(test)]
mod tests {
    use infill_core::catalog::testing::for_each_seed;

    use super::*;

    #[test]
    fn output_is_hidden_the_same_wherever_it_is_cut() {
        declare("zq\"first\nline");
        declare("zq-short");
        declare("zq-short-and-longer");
        let printed = "zq\"first\nline zq\\\"first\\nline zq-short-and-longer zq-short-and \
            db://me:p@ss@host/x?password=q&a=1 http://host:80/a@b at 12:00 zq-sho";
        let expected = "*** *** *** ***-and db://me:***@host/x?password=***&a=1 http://host:80/a@b at 12:00 zq-sho";
        assert_eq!(hide(printed), expected);
        for_each_seed(200, |rng| {
            let (mut sieve, mut passed, mut rest) =
                (Sieve::default(), Vec::new(), printed.as_bytes());
            while !rest.is_empty() {
                let piece;
                (piece, rest) = rest.split_at(rng.usize(1..=rest.len().min(12)));
                passed.extend(sieve.pass(piece));
            }
            passed.extend(sieve.finish());
            assert_eq!(String::from_utf8(passed).unwrap(), expected);
        });
    }
}
