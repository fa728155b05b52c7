//! The one place where the bytes of a user's file, or of a program's answer, become text.

use encoding_rs::UTF_8;

const BYTE_ORDER_MARK: char = '\u{FEFF}';

/// Text whose lines all end in `\n`, however they ended in the bytes.
pub struct Decoded {
    /// Has U+FFFD in place of any bytes that are not text.
    pub text: String,
    has_bad_bytes: bool,
}

/// The bytes on a line, counted from 1, are not text.
#[derive(Debug, PartialEq)]
pub struct NotText {
    pub line: usize,
}

/// Reads UTF-8, or UTF-16 that starts with its byte-order mark.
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

    /// Each line with its number from 1, and with its line break if it has one. Some Windows tools
    /// start every append with a byte-order mark, so any line may have had one.
    pub fn numbered_lines(&self) -> impl Iterator<Item = (usize, &str)> {
        let lines = self.text.split_inclusive('\n');
        (1..).zip(lines.map(|line| line.trim_start_matches(BYTE_ORDER_MARK)))
    }
}
