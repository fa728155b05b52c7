//! The one place where the bytes of a user's file, or of a program's answer, become text.

use encoding_rs::UTF_8;

const BYTE_ORDER_MARK: char = '\u{FEFF}';

/// Text whose lines all end in `\n`, however they ended in the bytes.
pub struct Decoded {
    /// The text, with U+FFFD in place of any bytes that could not be decoded.
    pub text: String,
    /// Tells a U+FFFD that replaced bad bytes from one that the input really held.
    has_bad_bytes: bool,
}

/// The error for bytes that are neither UTF-8 nor UTF-16.
#[derive(Debug, PartialEq)]
pub struct NotText {
    /// The line of the first bad byte, counted from 1.
    pub line: usize,
}

/// Reads UTF-8, or UTF-16 that starts with its byte-order mark. It never fails: call
/// [`Decoded::checked`] to refuse bad bytes.
pub fn decode(bytes: &[u8]) -> Decoded {
    let (text, encoding, mut has_bad_bytes) = UTF_8.decode(bytes);
    let mut text = text.trim_start_matches(BYTE_ORDER_MARK);
    // An editor that ends a UTF-16 file with a one-byte line break leaves half a character there.
    if encoding != UTF_8 && bytes.len() % 2 == 1 {
        text = text.strip_suffix(char::REPLACEMENT_CHARACTER).unwrap_or(text);
        has_bad_bytes = text.contains(char::REPLACEMENT_CHARACTER);
    }
    Decoded { text: text.replace("\r\n", "\n").replace('\r', "\n"), has_bad_bytes }
}

impl Decoded {
    /// Refuses text that had bad bytes, for input in which a guess could change the meaning.
    pub fn checked(self) -> Result<Self, NotText> {
        match self.text.split_once(char::REPLACEMENT_CHARACTER).filter(|_| self.has_bad_bytes) {
            Some((before, _)) => Err(NotText { line: before.matches('\n').count() + 1 }),
            None => Ok(self),
        }
    }

    /// Whether `part` of the text stands for any bytes that could not be decoded.
    pub fn has_bad_bytes_in(&self, part: &str) -> bool {
        self.has_bad_bytes && part.contains(char::REPLACEMENT_CHARACTER)
    }

    /// Each line with its number from 1, and with its line break if it has one. Some Windows tools
    /// start every append with a byte-order mark, so any line may have had one.
    pub fn numbered_lines(&self) -> impl Iterator<Item = (usize, &str)> {
        let lines = self.text.split_inclusive('\n');
        (1..).zip(lines.map(|line| line.trim_start_matches(BYTE_ORDER_MARK)))
    }
}

#[cfg(test)]
mod tests {
    use super::{NotText, decode};

    fn checked_text(bytes: &[u8]) -> Result<String, NotText> {
        decode(bytes).checked().map(|decoded| decoded.text)
    }

    fn utf16_with_mark(text: &str, to_bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
        format!("\u{FEFF}{text}").encode_utf16().flat_map(to_bytes).collect()
    }

    #[test]
    fn utf8_reads_the_same_with_and_without_a_byte_order_mark() {
        assert_eq!(checked_text("café".as_bytes()).unwrap(), "café");
        assert_eq!(checked_text("\u{FEFF}café".as_bytes()).unwrap(), "café");
    }

    #[test]
    fn utf16_reads_in_both_byte_orders() {
        assert_eq!(checked_text(&utf16_with_mark("café", u16::to_le_bytes)).unwrap(), "café");
        assert_eq!(checked_text(&utf16_with_mark("café", u16::to_be_bytes)).unwrap(), "café");
    }

    #[test]
    fn an_odd_last_byte_of_utf16_is_left_out() {
        let mut bytes = utf16_with_mark("café", u16::to_le_bytes);
        bytes.push(b'\n');
        assert_eq!(checked_text(&bytes).unwrap(), "café");
    }

    #[test]
    fn every_kind_of_line_break_becomes_a_line_feed() {
        assert_eq!(checked_text(b"a\r\nb\rc\n").unwrap(), "a\nb\nc\n");
    }

    #[test]
    fn a_byte_order_mark_on_a_later_line_is_dropped() {
        let decoded = decode("\u{FEFF}a\n\u{FEFF}b".as_bytes());
        assert_eq!(decoded.numbered_lines().collect::<Vec<_>>(), [(1, "a\n"), (2, "b")]);
    }

    #[test]
    fn latin1_is_refused_with_its_line() {
        assert_eq!(checked_text(b"tea\r\ncaf\xE9\r\n"), Err(NotText { line: 2 }));
    }
}
