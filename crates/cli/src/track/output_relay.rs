//! Passes a tracked job's output on unchanged, and copies it to the log.
//!
//! A terminal is handed to the job as it is, since a program behaves differently behind a pipe. Nothing is logged of it.

use std::fs::File;
use std::io::{self, IsTerminal, PipeReader, Read, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::fs::MetadataExt;
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::JoinHandle;

use infill_core::text::plain;
use infill_wire::words;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use tokio::sync::mpsc::Sender;

use super::messages::FromFront;

const PIECE_BYTES: usize = 64 * 1024;
const POLL_INTERVAL: Timespec = Timespec { tv_sec: 0, tv_nsec: 50_000_000 };
/// Once the job has ended, a pipe can hold no more than this of what it printed.
const PIECES_AFTER_THE_END: u32 = 32;

#[derive(Default)]
pub struct OutputRelay {
    has_job_ended: Arc<AtomicBool>,
    /// Each returns the last line that it passed on. That of standard error comes first.
    threads: Vec<JoinHandle<Option<String>>>,
}

impl OutputRelay {
    /// A stream that cannot be relayed goes straight to where it would have gone.
    pub fn attach(command: &mut Command, log: &Sender<FromFront>) -> Self {
        let mut relay = Self::default();
        let (stdout, stderr) = (io::stdout(), io::stderr());
        let Ok(errors) = relay.pipe_to(stderr.as_fd(), log) else {
            relay.pipe_to(stdout.as_fd(), log).map(|output| command.stdout(output)).ok();
            return relay;
        };
        // After `2>&1` one pipe serves both, which keeps their lines in order.
        let output = if is_same_file(stdout.as_fd(), stderr.as_fd()) {
            errors.try_clone()
        } else {
            relay.pipe_to(stdout.as_fd(), log)
        };
        output.map(|output| command.stdout(output)).ok();
        command.stderr(errors);
        relay
    }

    fn pipe_to(
        &mut self,
        destination: BorrowedFd,
        log: &Sender<FromFront>,
    ) -> io::Result<io::PipeWriter> {
        if destination.is_terminal() {
            return Err(io::ErrorKind::Unsupported.into());
        }
        let ((source, writer), destination) =
            (io::pipe()?, File::from(destination.try_clone_to_owned()?));
        let (log, has_job_ended) = (log.clone(), self.has_job_ended.clone());
        self.threads.push(
            std::thread::Builder::new()
                .spawn(move || copy(source, destination, &log, &has_job_ended))?,
        );
        Ok(writer)
    }

    /// Passes on the rest, and returns the last line that the job printed.
    pub fn finish(self) -> Option<String> {
        self.has_job_ended.store(true, Ordering::Relaxed);
        let last_lines: Vec<Option<String>> =
            self.threads.into_iter().map(|thread| thread.join().ok().flatten()).collect();
        last_lines.into_iter().flatten().next()
    }
}

fn is_same_file(one: BorrowedFd, other: BorrowedFd) -> bool {
    let identity = |stream: BorrowedFd| {
        let file = File::from(stream.try_clone_to_owned().ok()?).metadata().ok()?;
        Some((file.dev(), file.ino()))
    };
    identity(one).is_some_and(|one| Some(one) == identity(other))
}

fn copy(
    mut source: PipeReader,
    mut destination: File,
    log: &Sender<FromFront>,
    has_job_ended: &AtomicBool,
) -> Option<String> {
    let (mut piece, mut unlogged, mut last_line) = (vec![0; PIECE_BYTES], Vec::new(), None);
    let mut log_bytes = |bytes: &[u8]| {
        let text = String::from_utf8_lossy(bytes).into_owned();
        let line = text.rsplit(['\n', '\r']).map(plain).find(|line| !line.trim().is_empty());
        last_line = line.map(|line| words::shorten(line.trim(), 300)).or(last_line.take());
        log.try_send(FromFront::Log(text)).ok();
    };
    let mut pieces_left = PIECES_AFTER_THE_END;
    loop {
        let has_ended = has_job_ended.load(Ordering::Relaxed);
        let is_ready =
            poll(&mut [PollFd::new(&source, PollFlags::IN)], Some(&POLL_INTERVAL)) != Ok(0);
        pieces_left -= u32::from(has_ended);
        if has_ended && (!is_ready || pieces_left == 0) {
            // The job has left a process behind that still has the pipe, and would die if nobody read it.
            Command::new("cat")
                .stdin(source)
                .stdout(destination)
                .stderr(Stdio::null())
                .spawn()
                .ok();
            break;
        }
        let bytes = match is_ready.then(|| source.read(&mut piece)) {
            Some(Ok(0)) => break,
            Some(Ok(count)) => &piece[..count],
            Some(Err(error)) if error.kind() != io::ErrorKind::Interrupted => break,
            _ => continue,
        };
        // If the reader has gone, closing the pipe tells the job so. After any other failure the job goes on.
        if destination
            .write_all(bytes)
            .is_err_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
        {
            break;
        }
        // Only whole lines are logged, so that a secret is never cut in two before it is masked.
        unlogged.extend(bytes);
        let whole = unlogged.iter().rposition(|byte| *byte == b'\n').map_or(0, |end| end + 1);
        let whole = if unlogged.len() - whole > PIECE_BYTES { unlogged.len() } else { whole };
        if whole > 0 {
            log_bytes(unlogged.drain(..whole).as_slice());
        }
    }
    log_bytes(&unlogged);
    last_line
}
