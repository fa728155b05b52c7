//! Small tools for text: hints for mistyped names, stable hashes, durations, and making text safe
//! for a terminal or a URL.

use std::collections::HashMap;
use std::num::NonZeroI64;
use std::sync::Arc;

use anstyle_parse::{DefaultCharAccumulator, Parser, Perform};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use sha2::{Digest, Sha256};

/// The hint that ends an error about an unknown name: "did you mean `x`?" if one of `known` is
/// close to `typed`, and otherwise a list of the choices.
pub fn suggest<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    const MAX_LISTED_BYTES: usize = 200;
    let known: Vec<&str> = known.into_iter().collect();
    let typed: String = typed.to_lowercase().chars().take(100).collect();
    match closest_name(&typed, &known) {
        Some(name) if edit_distance(name, &typed) <= typed.len().div_ceil(3) => {
            format!("did you mean `{name}`?")
        }
        Some(_) => {
            let mut bytes = 0;
            let fits = |name: &&&str| {
                bytes += name.len() + ", ".len();
                bytes <= MAX_LISTED_BYTES
            };
            let listed = known.iter().take_while(fits).count().max(1);
            let more = if listed < known.len() { ", …" } else { "" };
            format!("the choices are {}{more}", known[..listed].join(", "))
        }
        None => "there are none".to_owned(),
    }
}

/// The one of `known` that is most like `name`, however unlike it that is.
pub fn closest_name<'a>(name: &str, known: &[&'a str]) -> Option<&'a str> {
    known.iter().copied().min_by_key(|known| edit_distance(known, name))
}

fn edit_distance(one: &str, other: &str) -> usize {
    strsim::osa_distance(&one.to_lowercase(), &other.to_lowercase())
}

/// Hashes a sequence of byte strings, with the same result on every machine and in every release.
/// The store keeps these hashes, so the method must never change.
#[derive(Default)]
pub struct StableHasher(Sha256);

impl StableHasher {
    /// Adds one part. Its length is hashed too, so that `"ab", "c"` differs from `"a", "bc"`.
    pub fn add(&mut self, part: impl AsRef<[u8]>) -> &mut Self {
        self.0.update((part.as_ref().len() as u64).to_be_bytes());
        self.0.update(part);
        self
    }

    /// Returns the first `bytes` bytes of the hash (32 at most) in hexadecimal, and resets the
    /// hasher.
    pub fn finish_hex(&mut self, bytes: usize) -> String {
        hex(&self.0.finalize_reset()[..bytes])
    }

    /// Returns the hash as a number, and resets the hasher. The lowest bit is always set, because
    /// the store uses 0 for "unknown".
    pub fn finish_number(&mut self) -> NonZeroI64 {
        let hash = self.0.finalize_reset();
        const ONE: NonZeroI64 = NonZeroI64::new(1).expect("1 is not 0");
        ONE | hash[..8].iter().fold(0_i64, |number, byte| number << 8 | i64::from(*byte))
    }

    /// The hash of one string, as a number.
    pub fn number_of(text: &str) -> NonZeroI64 {
        Self::default().add(text).finish_number()
    }
}

/// A text that the store keeps once under its hash, however many records refer to it.
#[derive(Clone, Debug, PartialEq)]
pub struct KeptText {
    pub hash: String,
    pub text: Arc<str>,
}

/// Texts that have been read back from the store, by their hashes.
pub type KeptTexts = HashMap<String, Arc<str>>;

impl KeptText {
    pub fn new(text: Arc<str>) -> Self {
        Self { hash: StableHasher::default().add(&*text).finish_hex(16), text }
    }
}

/// Spells `bytes` in lower-case hexadecimal.
pub fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// Reads a length of time such as `90s`, `1h 30m` or `7d`, where a day is 24 hours. Returns `None`
/// for a negative length, and for months and years, whose length varies.
pub fn parse_duration(text: &str) -> Option<std::time::Duration> {
    let span: jiff::Span = text.trim().to_ascii_lowercase().parse().ok()?;
    span.to_duration(jiff::SpanRelativeTo::days_are_24_hours()).ok()?.try_into().ok()
}

/// Returns `text` on one line, with nothing in it that could steer a terminal. Escape sequences are
/// dropped, and every other control character becomes a space.
pub fn plain(text: &str) -> String {
    strip_ansi(text).replace(char::is_control, " ")
}

/// Drops a terminal's escape sequences, such as colour codes, from `text`. Everything else stays,
/// including tabs and line breaks.
pub fn strip_ansi(text: &str) -> String {
    const ESCAPE: char = '\u{1B}';
    if !text.contains(ESCAPE) {
        return text.to_owned();
    }
    let mut parser = Parser::<DefaultCharAccumulator>::new();
    let mut kept = TextOutsideEscapes(String::with_capacity(text.len()));
    for byte in text.bytes() {
        parser.advance(&mut kept, byte);
    }
    kept.0
}

/// Collects the characters that the parser finds outside escape sequences.
struct TextOutsideEscapes(String);

impl Perform for TextOutsideEscapes {
    fn print(&mut self, character: char) {
        self.0.push(character);
    }

    fn execute(&mut self, control: u8) {
        // A higher byte is what is left of a character that a broken sequence cut in two.
        if control.is_ascii() {
            self.0.push(control.into());
        }
    }
}

/// Percent-encodes `text` for use as one segment of a URL's path, or one value of its query.
pub fn escape_for_url(text: &str) -> String {
    const RESERVED: &AsciiSet =
        &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');
    utf8_percent_encode(text, RESERVED).to_string()
}

#[cfg(test)]
mod tests {
    use super::{plain, strip_ansi};

    #[test]
    fn plain_text_has_no_colour_codes() {
        assert_eq!(plain("\u{1B}[1;31merror\u{1B}[0m: café"), "error: café");
        assert_eq!(plain("cut short\u{1B}[1;3"), "cut short");
    }

    #[test]
    fn plain_text_has_a_space_for_each_control_character() {
        assert_eq!(plain("a\r\nb\tc\u{7}d\u{7F}e\u{9B}f"), "a  b c d e f");
        assert_eq!(plain("\u{1B}[ma\r\nb\tc\u{7}d\u{7F}e\u{9B}f"), "a  b c d e f");
    }

    #[test]
    fn stripping_drops_escape_sequences_and_nothing_else() {
        assert_eq!(strip_ansi("\u{1B}[32ma\u{1B}[2K\té\r\n"), "a\té\r\n");
        assert_eq!(strip_ansi("\u{1B}]0;a window's title\u{7}text"), "text");
        assert_eq!(strip_ansi("a\t[31m\n"), "a\t[31m\n");
    }
}
