//! Keeps secrets out of everything that infill stores or shows, by replacing them with `***`.
//!
//! Three kinds of text are masked. A declared secret, such as the value of a variable listed under
//! `secrets`, is masked however short it is. A password inside a URL is masked by its position. A
//! password that was learned from a URL or a setting is also masked wherever else it appears, if it
//! is long enough not to be an ordinary word.
//!
//! A process has one list, which only grows. A value therefore stays masked after an edit has
//! dropped it, and in the error message of a configuration that never loaded.

mod stream;

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::{Arc, LazyLock, PoisonError, RwLock, RwLockReadGuard};

use regex::bytes::Regex;
use serde_json::Value;

pub use self::stream::StreamMasker;

const MASK: &[u8] = b"***";

/// A password that nobody declared is masked outside its URL only if it is at least this long. A
/// shorter one, such as `test`, would blot out ordinary words.
const MIN_LEARNED_PASSWORD_BYTES: usize = 8;

/// Captures the password of `://user:password@` in group 1, or of `?password=` in group 2.
static URL_PASSWORD: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r#"(?-u)://[^\s/:@"'<>]*:([^\s/?#"<>]+)@|[?&](?:ssl)?password=([^\s&"<>]+)"#;
    Regex::new(pattern).expect("the pattern is a constant")
});

#[derive(Default)]
struct SecretList {
    /// The values that the project has declared secret.
    declared: BTreeSet<String>,
    /// Every declared value and learned password: as it is, escaped for JSON, and escaped for a
    /// URL.
    spellings: BTreeSet<String>,
    /// Matches any of `spellings`.
    finder: Option<Regex>,
}

/// The values to mask. Clones share one list, so what a reload learns is hidden everywhere at once.
#[derive(Clone, Default)]
pub struct Secrets(Arc<RwLock<SecretList>>);

impl Secrets {
    fn list(&self) -> RwLockReadGuard<'_, SecretList> {
        self.0.read().unwrap_or_else(PoisonError::into_inner)
    }

    /// Masks `value` from now on, however short it is.
    pub fn declare(&self, value: &str) {
        let value = value.trim();
        if !value.is_empty() && !self.list().declared.contains(value) {
            self.0
                .write()
                .unwrap_or_else(PoisonError::into_inner)
                .declared
                .insert(value.to_owned());
            self.add_spellings(value);
        }
    }

    /// Learns the password of each URL in `text`, both as written and percent-decoded.
    pub(crate) fn learn_url_passwords(&self, text: &str) {
        for range in url_passwords(text.as_bytes()) {
            let password = String::from_utf8_lossy(&text.as_bytes()[range]);
            // One that starts with `$` is a reference to a variable, and not the password itself.
            if !password.starts_with('$') {
                self.learn_password(&password);
                self.learn_password(
                    &percent_encoding::percent_decode_str(&password).decode_utf8_lossy(),
                );
            }
        }
    }

    /// Masks a password that was not declared, unless it is very short.
    pub(crate) fn learn_password(&self, password: &str) {
        if password.len() >= MIN_LEARNED_PASSWORD_BYTES {
            self.add_spellings(password);
        }
    }

    fn add_spellings(&self, value: &str) {
        if value.is_empty() || self.list().spellings.contains(value) {
            return;
        }
        let mut list = self.0.write().unwrap_or_else(PoisonError::into_inner);
        let json = Value::from(value).to_string();
        list.spellings.extend([
            value.to_owned(),
            json[1..json.len() - 1].to_owned(),
            infill_core::text::escape_for_url(value),
        ]);
        // The longest comes first. Otherwise a secret that is a prefix of another would match, and
        // leave the rest of the longer one showing.
        let mut patterns: Vec<String> =
            list.spellings.iter().map(|spelling| regex::escape(spelling)).collect();
        patterns.sort_by_key(|pattern| std::cmp::Reverse(pattern.len()));
        let finder =
            regex::bytes::RegexBuilder::new(&patterns.join("|")).size_limit(usize::MAX).build();
        list.finder = finder.ok().or(list.finder.take());
    }

    /// Whether `text` holds a declared secret or a URL's password. Text that would be useless once
    /// masked, such as a parameter's value, is checked with this and refused.
    pub fn appear_in(&self, text: &str) -> bool {
        let is_in_text = |value: &String| {
            text == value || (value.len() >= MIN_LEARNED_PASSWORD_BYTES && text.contains(value))
        };
        has_url_password(text) || self.list().declared.iter().any(is_in_text)
    }

    /// Returns `text` with every secret masked. It allocates only if there is one.
    pub fn mask<'a>(&self, text: &'a str) -> Cow<'a, str> {
        match &self.find_secrets(text.as_bytes())[..] {
            [] => Cow::Borrowed(text),
            found => Cow::Owned(
                String::from_utf8_lossy(&mask_ranges(text.as_bytes(), found)).into_owned(),
            ),
        }
    }

    pub fn mask_in_place(&self, text: &mut String) {
        if let Cow::Owned(hidden) = self.mask(text) {
            *text = hidden;
        }
    }

    /// Masks every string and field name in `value`, and any number that is a declared secret.
    fn mask_json(&self, value: &mut Value) {
        match value {
            Value::String(text) => self.mask_in_place(text),
            Value::Array(items) => items.iter_mut().for_each(|item| self.mask_json(item)),
            Value::Object(fields) => self.mask_json_object(fields),
            Value::Number(number) if self.list().declared.contains(&number.to_string()) => {
                *value = "***".into()
            }
            _ => {}
        }
    }

    /// Masks the names and values of a JSON object.
    pub fn mask_json_object(&self, fields: &mut serde_json::Map<String, Value>) {
        for (mut name, mut value) in std::mem::take(fields) {
            self.mask_in_place(&mut name);
            self.mask_json(&mut value);
            fields.insert(name, value);
        }
    }

    /// The byte ranges to mask, in order, with overlapping ones merged.
    fn find_secrets(&self, bytes: &[u8]) -> Vec<Range<usize>> {
        let mut found: Vec<Range<usize>> = url_passwords(bytes).collect();
        if let Some(finder) = &self.list().finder {
            found.extend(finder.find_iter(bytes).map(|secret| secret.range()));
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

pub(crate) fn has_url_password(text: &str) -> bool {
    url_passwords(text.as_bytes()).next().is_some()
}

fn url_passwords(bytes: &[u8]) -> impl Iterator<Item = Range<usize>> {
    // Most commands never meet a URL, and need not pay for compiling the pattern.
    let may_have_one = bytes.contains(&b'@') || bytes.contains(&b'?');
    let matches = may_have_one.then(|| URL_PASSWORD.captures_iter(bytes)).into_iter().flatten();
    matches.filter_map(|captures| Some(captures.get(1).or(captures.get(2))?.range()))
}

/// Replaces each range with the mask. The ranges must be in order, and must not overlap.
fn mask_ranges(bytes: &[u8], found: &[Range<usize>]) -> Vec<u8> {
    let (mut masked, mut next) = (Vec::with_capacity(bytes.len()), 0);
    for range in found {
        masked.extend(&bytes[next..range.start]);
        masked.extend(MASK);
        next = range.end;
    }
    masked.extend(&bytes[next..]);
    masked
}
