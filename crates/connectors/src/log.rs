//! Holds what a run prints until it is in the store. However much that is, the head and tail are kept.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::{Mutex, MutexGuard, PoisonError};

use infill_config::Secrets;
use infill_config::secrets::Sieve;
use infill_core::log::LogChunk;
use infill_wire::words;

const HEAD_BYTES: u64 = 5_000_000;
/// With the line that stands for the gap, a log stays within 10 MB.
const TAIL_BYTES: u64 = 4_999_900;
const CHUNK_BYTES: usize = 64 * 1024;
const RECENT_BYTES: usize = 2048;

pub struct LogBuffer(Mutex<State>);

struct State {
    secrets: Secrets,
    printed: u64,
    head: VecDeque<LogChunk>,
    tail: VecDeque<LogChunk>,
    /// Chunks up to here have been handed out, and must not grow.
    sealed: u64,
    recent: Vec<u8>,
    sieve: Sieve,
}

impl LogBuffer {
    pub fn new(secrets: &Secrets) -> Self {
        Self(Mutex::new(State {
            secrets: secrets.clone(),
            printed: 0,
            head: VecDeque::new(),
            tail: VecDeque::new(),
            sealed: 0,
            recent: Vec::new(),
            sieve: Sieve::new(secrets.clone()),
        }))
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// How many bytes the run has printed.
    pub fn len(&self) -> u64 {
        self.state().printed
    }

    /// Secrets are hidden before anything is kept.
    pub fn push(&self, bytes: &[u8]) {
        let mut state = self.state();
        let passed = state.sieve.pass(bytes);
        state.keep(&passed);
    }

    /// The output has ended, so what looked like the start of a secret was not one.
    pub fn flush(&self) {
        let mut state = self.state();
        let rest = state.sieve.finish();
        state.keep(&rest);
    }

    /// Adds a line of infill's own.
    pub fn note(&self, message: &str) {
        self.line(&format!("infill: {message}"));
    }

    /// Adds a line that came by another way than the output.
    pub fn line(&self, message: &str) {
        let mut state = self.state();
        let is_midline = state.recent.last().is_some_and(|byte| *byte != b'\n');
        let message = state.secrets.hide(message);
        state.keep(format!("{}{message}\n", if is_midline { "\n" } else { "" }).as_bytes());
    }

    /// The last line with any text that was printed after `position`, without colours.
    pub fn last_line(&self, position: u64) -> Option<String> {
        self.flush();
        let state = self.state();
        let since = (state.printed - position).min(state.recent.len() as u64) as usize;
        let text = String::from_utf8_lossy(&state.recent[state.recent.len() - since..]);
        let mut lines = text.rsplit(['\n', '\r']).map(infill_core::text::plain);
        lines.find(|line| !line.trim().is_empty()).map(|line| words::shorten(line.trim(), 300))
    }

    pub fn has_unsaved(&self) -> bool {
        let state = self.state();
        !state.head.is_empty() || !state.tail.is_empty()
    }

    pub fn is_overflowing(&self) -> bool {
        !self.state().dropped().is_empty()
    }

    /// What the store lacks, and the positions that it should no longer hold.
    pub fn unsaved(&self) -> (Vec<LogChunk>, Range<u64>) {
        let mut state = self.state();
        state.sealed = state.printed;
        (state.head.iter().chain(&state.tail).cloned().collect(), state.dropped())
    }

    /// All that [`LogBuffer::unsaved`] last returned has been committed.
    pub fn confirm(&self) {
        let state = &mut *self.state();
        for chunks in [&mut state.head, &mut state.tail] {
            chunks.retain(|chunk| chunk.position >= state.sealed);
        }
    }
}

impl State {
    fn keep(&mut self, bytes: &[u8]) {
        let room_in_head = HEAD_BYTES.saturating_sub(self.printed).min(bytes.len() as u64);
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

    fn dropped(&self) -> Range<u64> {
        HEAD_BYTES..self.printed.saturating_sub(TAIL_BYTES)
    }

    fn append(&mut self, bytes: &[u8]) {
        let chunks = if self.printed < HEAD_BYTES { &mut self.head } else { &mut self.tail };
        match chunks.back_mut() {
            Some(last) if last.position >= self.sealed && last.bytes.len() < CHUNK_BYTES => {
                last.bytes.extend(bytes)
            }
            _ => chunks.push_back(LogChunk { position: self.printed, bytes: bytes.to_vec() }),
        }
        self.printed += bytes.len() as u64;
    }
}
