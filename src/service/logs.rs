//! A run's log as text.

use super::Service;
use crate::wire::{Log, Result, RunState, words};

impl Service {
    /// From the position `from` on. Once the run has ended, this is all that there will be.
    pub async fn log(&self, run: i64, from: u64) -> Result<Log> {
        let mut tx = self.store().read().await?;
        let run = tx.run(run).await?;
        let (mut bytes, mut next) = (Vec::new(), from);
        for chunk in tx.log(run.id, from).await? {
            if chunk.position > next {
                let dropped = words::number(chunk.position - next);
                bytes.extend(format!("\n[infill dropped {dropped} bytes here]\n").bytes());
            }
            bytes.extend(chunk.bytes.iter().skip(next.saturating_sub(chunk.position) as usize));
            next = next.max(chunk.end());
        }
        // The rest of a character that is cut in two is yet to come.
        if run.state == RunState::Running {
            let unfinished = bytes.utf8_chunks().last().map_or(0, |chunk| chunk.invalid().len());
            bytes.truncate(bytes.len() - unfinished);
            next -= unfinished as u64;
        }
        Ok(Log { run, text: String::from_utf8_lossy(&bytes).into_owned(), next })
    }
}
