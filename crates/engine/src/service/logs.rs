//! Reads a run's log as text, whole or in pieces.

use infill_wire::{Log, OutsideRun, Result, RunId, RunState, words};

use super::Service;

/// About how much of a log is read at once, which bounds what a slow client can make a server hold.
const PIECE_BYTES: usize = 256 * 1024;

impl Service {
    pub async fn whole_log(&self, run: RunId) -> Result<Log> {
        self.read_log(run, 0, usize::MAX).await
    }

    /// The next piece of the log, starting at the byte position `from`.
    pub async fn log_piece(&self, run: RunId, from: u64) -> Result<Log> {
        self.read_log(run, from, PIECE_BYTES).await
    }

    /// Reads from the position `from` until it has `enough_bytes`. Where the middle of a long log
    /// was dropped, a line says so.
    async fn read_log(&self, run: RunId, from: u64, enough_bytes: usize) -> Result<Log> {
        let mut tx = self.store().read().await?;
        let outside = tx.outside_run(run).await?.as_ref().map(OutsideRun::from);
        let run = match &outside {
            Some(outside) => outside.into(),
            None => tx.run(run).await?,
        };
        let (mut bytes, mut next) = (Vec::new(), from);
        let (chunks, has_more) = tx.read_log(run.id, from, enough_bytes).await?;
        for chunk in chunks {
            if chunk.position > next {
                let dropped = words::number(chunk.position - next);
                bytes.extend(format!("\n[infill dropped {dropped} bytes here]\n").bytes());
            }
            bytes.extend(chunk.bytes.iter().skip(next.saturating_sub(chunk.position) as usize));
            next = next.max(chunk.end());
        }
        // If the piece ends in the middle of a character and more is to come, that character is
        // left for the next piece.
        if has_more || run.state == RunState::Running {
            let unfinished = bytes.utf8_chunks().last().map_or(0, |chunk| chunk.invalid().len());
            bytes.truncate(bytes.len() - unfinished);
            next -= unfinished as u64;
        }
        Ok(Log { run, outside, text: String::from_utf8_lossy(&bytes).into_owned(), next, has_more })
    }
}
