//! The unit in which a run's output goes from its worker to the store.

/// Consecutive bytes of what a run printed. A chunk may begin or end in the middle of a character.
#[derive(Clone, Debug, PartialEq)]
pub struct LogChunk {
    /// How many bytes the run had printed before this chunk.
    pub position: u64,
    pub bytes: Vec<u8>,
}

impl LogChunk {
    /// The position just after the chunk's last byte.
    pub fn end(&self) -> u64 {
        self.position + self.bytes.len() as u64
    }
}
