//! A small process beside each worker, which ends the worker's runs if it dies or freezes.
//!
//! Its argument is how many renewals in a row may be missed.
//! Its standard input is a socket from the worker, and its standard output is the lease file. The
//! file's length is the lease's state, because changing that needs no room on the disk.

use std::collections::HashMap;
use std::fs::File;
use std::io::{
    Read, {self},
};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::time::Duration;

use rustix::process::Pid;
use tokio::signal::unix::{SignalKind, signal};

use crate::group::end_group;

/// It goes by a name of its own so that `pkill infill` leaves it to do its work.
pub const NAME: &str = "run-reaper";

pub(super) const LIVE: u64 = 0;
const ENDING: u64 = 1;
pub(super) const ENDED: u64 = 2;

pub(super) const RENEW_EVERY: Duration = Duration::from_secs(1);

const MESSAGE_BYTES: usize = 16;

#[derive(Clone, Copy)]
pub(super) enum Message {
    Renew,
    Watch { ticket: u32, group: Pid, grace: Duration },
    Forget { ticket: u32 },
}

impl Message {
    pub fn to_bytes(self) -> [u8; MESSAGE_BYTES] {
        let fields: [u32; 4] = match self {
            Self::Renew => [0; 4],
            Self::Watch { ticket, group, grace } => [
                1,
                ticket,
                group.as_raw_pid() as u32,
                grace.as_millis().try_into().unwrap_or(u32::MAX),
            ],
            Self::Forget { ticket } => [2, ticket, 0, 0],
        };
        std::array::from_fn(|index| fields[index / 4].to_le_bytes()[index % 4])
    }

    fn read(mut socket: &UnixStream) -> io::Result<Self> {
        let mut bytes = [0; MESSAGE_BYTES];
        socket.read_exact(&mut bytes)?;
        let field = |index: usize| u32::from_le_bytes(bytes.as_chunks().0[index]);
        let (ticket, grace) = (field(1), Duration::from_millis(field(3).into()));
        Ok(match (field(0), Pid::from_raw(field(2).try_into().unwrap_or(0))) {
            (1, Some(group)) => Self::Watch { ticket, group, grace },
            (2, _) => Self::Forget { ticket },
            _ => Self::Renew,
        })
    }
}

pub fn main() -> io::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let _entered = runtime.enter();
    // It has to outlive its worker, so a signal meant for both is ignored.
    for kind in [SignalKind::terminate(), SignalKind::interrupt(), SignalKind::hangup()] {
        drop(signal(kind)?);
    }
    std::fs::write("/proc/self/comm", NAME).ok();
    let socket = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    let lease = File::from(io::stdout().as_fd().try_clone_to_owned()?);
    socket.set_read_timeout(Some(RENEW_EVERY))?;

    // Counted rather than timed, so that a machine which sleeps as a whole loses no lease.
    let patience = std::env::args().nth(1).and_then(|it| it.parse().ok()).unwrap_or(1);
    let mut groups = HashMap::new();
    listen(&socket, patience, &mut groups);
    let announced = lease.set_len(ENDING);
    // From here a child's report fails, and the child with it; those already sent can still be read.
    socket.shutdown(std::net::Shutdown::Read).ok();
    listen(&socket, patience, &mut groups);
    let endings = groups.into_values().map(|(group, grace)| end_group(group, grace));
    runtime.block_on(futures_util::future::join_all(endings));
    announced.and(lease.set_len(ENDED))
}

/// Returns when the worker has gone, or has been silent for too long.
fn listen(socket: &UnixStream, patience: u32, groups: &mut HashMap<u32, (Pid, Duration)>) {
    let mut missed = 0;
    while missed < patience {
        match Message::read(socket) {
            Ok(Message::Renew) => missed = 0,
            Ok(Message::Watch { ticket, group, grace }) => {
                groups.insert(ticket, (group, grace));
            }
            Ok(Message::Forget { ticket }) => _ = groups.remove(&ticket),
            Err(error)
                if matches!(error.kind(), io::ErrorKind::WouldBlock | io::ErrorKind::TimedOut) =>
            {
                missed += 1
            }
            Err(_) => return,
        }
    }
}
