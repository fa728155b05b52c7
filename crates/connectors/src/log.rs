//! Holds what a run prints until the worker has saved it in the store.
//!
//! A log is limited to 10 MB. If a run prints more, its head and its tail are kept, and the middle is
//! dropped. A position is a count of bytes from the start of the output, dropped ones included.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::{Mutex, MutexGuard, PoisonError};

use infill_config::Secrets;
use infill_config::secrets::StreamMasker;
use infill_core::log::LogChunk;
use infill_wire::words;

const HEAD_BYTES: u64 = 5_000_000;
/// This leaves room within the 10 MB for the line that stands for the dropped middle.
const TAIL_BYTES: u64 = 4_999_900;
/// A chunk that has reached this size is not added to.
const CHUNK_BYTES: usize = 64 * 1024;
const RECENT_BYTES: usize = 2048;

/// One run's log. The run writes to it while the worker saves it, and secrets are masked on the way in.
pub struct LogBuffer(Mutex<State>);

struct State {
    secrets: Secrets,
    /// The position of the end of the log.
    total_bytes: u64,
    /// The unsaved chunks from the first [`HEAD_BYTES`].
    head: VecDeque<LogChunk>,
    /// The unsaved chunks from after the head, without those that have been dropped.
    tail: VecDeque<LogChunk>,
    /// The chunks before this position have been handed to the worker to save, and must not grow.
    sealed_up_to: u64,
    /// The last [`RECENT_BYTES`], saved or not, from which a failure quotes its line.
    recent: Vec<u8>,
    masker: StreamMasker,
}

/// Writes notes about the state of remote work, leaving out one that only repeats the last.
pub(crate) struct StatusNotes<'a> {
    log: &'a LogBuffer,
    last_note: String,
}

impl<'a> StatusNotes<'a> {
    pub fn new(log: &'a LogBuffer) -> Self {
        Self { log, last_note: String::new() }
    }

    pub fn note(&mut self, note: String) {
        if self.last_note != note {
            self.log.note(&note);
            self.last_note = note;
        }
    }
}

impl LogBuffer {
    pub fn new(secrets: &Secrets) -> Self {
        Self(Mutex::new(State {
            secrets: secrets.clone(),
            total_bytes: 0,
            head: VecDeque::new(),
            tail: VecDeque::new(),
            sealed_up_to: 0,
            recent: Vec::new(),
            masker: StreamMasker::new(secrets.clone()),
        }))
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The position at which the next output will go.
    pub(crate) fn end_position(&self) -> u64 {
        self.state().total_bytes
    }

    /// Adds output. An ending that could be the start of a secret is held back until more comes.
    pub(crate) fn push(&self, bytes: &[u8]) {
        let mut state = self.state();
        let masked = state.masker.push(bytes);
        state.keep(&masked);
    }

    /// Adds what was held back. The output has ended, so that was not the start of a secret after all.
    pub(crate) fn flush(&self) {
        let mut state = self.state();
        let rest = state.masker.finish();
        state.keep(&rest);
    }

    /// Adds a line in which infill itself speaks, marked as such.
    pub fn note(&self, message: &str) {
        self.line(&format!("infill: {message}"));
    }

    /// Adds a whole line that did not come from a process's output, such as a server's reply.
    pub fn line(&self, message: &str) {
        let mut state = self.state();
        let is_midline = state.recent.last().is_some_and(|byte| *byte != b'\n');
        let message = state.secrets.mask(message);
        state.keep(format!("{}{message}\n", if is_midline { "\n" } else { "" }).as_bytes());
    }

    /// `error`, followed by the last line that was printed after `position` if there is one.
    pub(crate) fn with_last_line(&self, error: &str, position: u64) -> String {
        match self.last_line(position) {
            Some(line) => format!("{error}: {line}"),
            None => error.to_owned(),
        }
    }

    /// The last line after `position` that is not blank, shortened and without colours.
    fn last_line(&self, position: u64) -> Option<String> {
        self.flush();
        let state = self.state();
        let byte_count = (state.total_bytes - position).min(state.recent.len() as u64) as usize;
        let text = String::from_utf8_lossy(&state.recent[state.recent.len() - byte_count..]);
        let mut lines = text.rsplit(['\n', '\r']).map(infill_core::text::plain);
        lines.find(|line| !line.trim().is_empty()).map(|line| words::shorten(line.trim(), 300))
    }

    pub fn has_unsaved(&self) -> bool {
        let state = self.state();
        !state.head.is_empty() || !state.tail.is_empty()
    }

    /// Whether the run has printed more than a log keeps, so that the middle is being dropped.
    pub fn is_overflowing(&self) -> bool {
        !self.state().dropped().is_empty()
    }

    /// The chunks that the store lacks, and the range of positions that it should no longer hold. The
    /// chunks stay here until `confirm_saved`, so a failed commit loses nothing.
    pub fn unsaved(&self) -> (Vec<LogChunk>, Range<u64>) {
        let mut state = self.state();
        state.sealed_up_to = state.total_bytes;
        (state.head.iter().chain(&state.tail).cloned().collect(), state.dropped())
    }

    /// Forgets the chunks that [`LogBuffer::unsaved`] last returned, once they have been committed.
    pub fn confirm_saved(&self) {
        let state = &mut *self.state();
        for chunks in [&mut state.head, &mut state.tail] {
            chunks.retain(|chunk| chunk.position >= state.sealed_up_to);
        }
    }
}

impl State {
    /// Adds bytes that have been masked, and drops the chunks that they push out of the tail.
    fn keep(&mut self, bytes: &[u8]) {
        let room_in_head = HEAD_BYTES.saturating_sub(self.total_bytes).min(bytes.len() as u64);
        let (head, tail) = bytes.split_at(room_in_head as usize);
        for piece in [head, tail].into_iter().filter(|piece| !piece.is_empty()) {
            self.append(piece);
        }
        while self.tail.front().is_some_and(|chunk| self.dropped().contains(&chunk.position)) {
            self.tail.pop_front();
        }
        self.recent.extend(&bytes[bytes.len().saturating_sub(RECENT_BYTES)..]);
        let excess = self.recent.len().saturating_sub(RECENT_BYTES);
        self.recent.drain(..excess);
    }

    /// The positions between the head and the tail. The range is empty while the log is within its limit.
    fn dropped(&self) -> Range<u64> {
        HEAD_BYTES..self.total_bytes.saturating_sub(TAIL_BYTES)
    }

    /// `bytes` must lie wholly within the head or wholly after it.
    fn append(&mut self, bytes: &[u8]) {
        let chunks = if self.total_bytes < HEAD_BYTES { &mut self.head } else { &mut self.tail };
        match chunks.back_mut() {
            Some(last) if last.position >= self.sealed_up_to && last.bytes.len() < CHUNK_BYTES => {
                last.bytes.extend(bytes)
            }
            _ => chunks.push_back(LogChunk { position: self.total_bytes, bytes: bytes.to_vec() }),
        }
        self.total_bytes += bytes.len() as u64;
    }
}
