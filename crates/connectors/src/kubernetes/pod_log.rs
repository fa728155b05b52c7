//! Copies a container's log to the run's, without a gap or a repeat when the stream has to be reopened.
//!
//! The kubelet rotates a large log, and then serves only the newest file, so a position cannot be counted
//! in bytes from the start. Each line is asked for with its time instead, which is taken off again here.

use k8s_openapi::jiff::Timestamp;

/// A line's time is far shorter than this, so a longer first word is part of the text.
const MAX_TIME_BYTES: usize = 64;

/// How far the log has been copied.
#[derive(Default)]
pub struct LogPosition {
    /// The time of the last line that was copied.
    pub time: Option<Timestamp>,
    /// How much has been copied of the lines that have exactly that time.
    bytes_at_time: usize,
}

/// Reads one stream of the log, which may begin with lines that have been copied already.
pub struct LogReader<'a> {
    position: &'a mut LogPosition,
    /// How much of the lines at the position's time is still to pass, until something new has come.
    bytes_to_skip: Option<usize>,
    /// The start of the present line, while its time is being read.
    first_word: Option<Vec<u8>>,
    line_time: Option<Timestamp>,
}

impl<'a> LogReader<'a> {
    pub fn resuming(position: &'a mut LogPosition) -> Self {
        let bytes_to_skip = Some(position.bytes_at_time);
        Self { line_time: position.time, position, bytes_to_skip, first_word: Some(Vec::new()) }
    }

    /// Returns the new text in the next `bytes` of the stream, which may be cut anywhere.
    pub fn read(&mut self, bytes: &[u8]) -> Vec<u8> {
        let mut new_text = Vec::new();
        for mut piece in bytes.split_inclusive(|byte| *byte == b'\n') {
            let ends_line = piece.ends_with(b"\n");
            if let Some(mut word) = self.first_word.take() {
                let word_end = piece.iter().position(|byte| *byte == b' ').map(|space| space + 1);
                let (head, rest) = piece.split_at(word_end.unwrap_or(piece.len()));
                word.extend(head);
                piece = rest;
                if word_end.is_none() && !ends_line && word.len() < MAX_TIME_BYTES {
                    self.first_word = Some(word);
                    continue;
                }
                match String::from_utf8_lossy(&word).trim_end().parse() {
                    Ok(time) => self.line_time = Some(time),
                    Err(_) => new_text.extend(self.unseen_part(&word)),
                }
            }
            new_text.extend(self.unseen_part(piece));
            self.first_word = ends_line.then(Vec::new);
        }
        new_text
    }

    /// The part of `text`, from the present line, that has not been copied before. It counts as copied.
    fn unseen_part<'t>(&mut self, mut text: &'t [u8]) -> &'t [u8] {
        if let Some(to_skip) = &mut self.bytes_to_skip {
            if self.line_time < self.position.time {
                return &[];
            }
            if self.line_time == self.position.time {
                let skipped = text.len().min(*to_skip);
                (*to_skip, text) = (*to_skip - skipped, &text[skipped..]);
            }
        }
        if !text.is_empty() {
            // The times of standard output and standard error can be out of order, so from the first new
            // text on nothing is skipped.
            self.bytes_to_skip = None;
            if self.line_time != self.position.time {
                *self.position = LogPosition { time: self.line_time, bytes_at_time: 0 };
            }
            self.position.bytes_at_time += text.len();
        }
        text
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stream_that_breaks_at_any_byte_is_copied_exactly_once() {
        let stream = "2024-01-01T00:00:01.1Z one\n2024-01-01T00:00:01.2Z two words\n2024-01-01T00:00:01.2Z two\n\
            2024-01-01T00:00:02Z \n2024-01-01T00:00:03Z no end";
        for cut in 0..stream.len() {
            let mut position = LogPosition::default();
            let mut copied = LogReader::resuming(&mut position).read(&stream.as_bytes()[..cut]);
            let mut reader = LogReader::resuming(&mut position);
            copied.extend(stream.as_bytes().chunks(7).flat_map(|chunk| reader.read(chunk)));
            assert_eq!(
                String::from_utf8(copied).unwrap(),
                "one\ntwo words\ntwo\n\nno end",
                "{cut}"
            );
        }
    }
}
