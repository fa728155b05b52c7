//! The unit in which a run's output goes from its worker to the store.

#[derive(Clone, Debug, PartialEq)]
pub struct LogChunk {
    /// Where it starts in all that the run printed.
    pub position: u64,
    pub bytes: Vec<u8>,
}

impl LogChunk {
    pub fn end(&self) -> u64 {
        self.position + self.bytes.len() as u64
    }
}
