//! The reaper: a small process beside each worker, which ends the worker's runs if the worker dies
//! or freezes. The comment at the top of `lease.rs` explains its part in a lease.
//!
//! Its argument is the number of missed renewals in a row at which it gives up. Its standard input
//! is a socket from the worker, and its standard output is the lease file. The lease's state is
//! kept as that file's length, because changing a length works even when the disk is full.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::time::Duration;

use rustix::process::Pid;
use tokio::signal::unix::{SignalKind, signal};

use crate::group::{StopRequest, end_group};

/// The name under which the reaper is started, and by which `main` knows to act as one. It does not
/// contain "infill", so that `pkill infill` leaves the reaper to do its work.
pub const PROCESS_NAME: &str = "run-reaper";

/// The length of the lease file while the worker holds the lease.
pub(crate) const LEASE_LIVE: u64 = 0;
/// The length of the lease file once the reaper has given up on the worker and is ending its runs.
const LEASE_ENDING: u64 = 1;
/// The length of the lease file once all the runs are gone.
pub(crate) const LEASE_ENDED: u64 = 2;

pub(crate) const RENEWAL_INTERVAL: Duration = Duration::from_secs(1);

/// A message is four little-endian `u32`s: its kind, a ticket, a process group, and a grace period
/// in milliseconds. The size is fixed so that a child can send one without allocating.
const MESSAGE_BYTES: usize = 16;

/// These carry a [`RemoteLease`], and are empty with a local store. Unlike arguments, other users cannot read them.
pub(crate) const REMOTE_LEASE_VARIABLES: [&str; 2] = ["RUN_REAPER_LEASE", "RUN_REAPER_STORE"];

/// A lease that a remote store knows of too.
pub struct RemoteLease {
    pub name: String,
    pub store_address: String,
}

/// What a worker, or a process that it is starting, tells the reaper.
#[derive(Clone, Copy)]
pub(crate) enum Message {
    /// The worker is alive.
    Renew,
    /// A process group has started, and must be ended if the worker is lost.
    Watch { ticket: u32, group: Pid, request: StopRequest, grace: Duration },
    /// The group that has this ticket is gone.
    Forget { ticket: u32 },
    /// The worker is giving the lease up, and has not died.
    Leave,
}

impl Message {
    pub fn to_bytes(self) -> [u8; MESSAGE_BYTES] {
        let fields: [u32; 4] = match self {
            Self::Renew => [0; 4],
            Self::Watch { ticket, group, request, grace } => [
                if request == StopRequest::Interrupt { 3 } else { 1 },
                ticket,
                group.as_raw_pid() as u32,
                grace.as_millis().try_into().unwrap_or(u32::MAX),
            ],
            Self::Forget { ticket } => [2, ticket, 0, 0],
            Self::Leave => [4, 0, 0, 0],
        };
        std::array::from_fn(|index| fields[index / 4].to_le_bytes()[index % 4])
    }

    fn read(mut socket: &UnixStream) -> io::Result<Self> {
        let mut bytes = [0; MESSAGE_BYTES];
        socket.read_exact(&mut bytes)?;
        let field = |index: usize| u32::from_le_bytes(bytes.as_chunks().0[index]);
        let (ticket, grace) = (field(1), Duration::from_millis(field(3).into()));
        Ok(match (field(0), Pid::from_raw(field(2).try_into().unwrap_or(0))) {
            (1, Some(group)) => {
                Self::Watch { ticket, group, request: StopRequest::Terminate, grace }
            }
            (3, Some(group)) => {
                Self::Watch { ticket, group, request: StopRequest::Interrupt, grace }
            }
            (2, _) => Self::Forget { ticket },
            (4, _) => Self::Leave,
            _ => Self::Renew,
        })
    }
}

/// A process group that the reaper must end if its worker is lost.
struct RegisteredGroup {
    id: Pid,
    request: StopRequest,
    /// How long it gets between that request and SIGKILL.
    grace: Duration,
}

/// Acts as the reaper until the worker is gone or silent and all its runs have been ended.
pub fn main(end_remote_lease: impl AsyncFnOnce(RemoteLease)) -> io::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let _entered = runtime.enter();
    // The reaper has to outlive its worker, so it ignores the signals that may be sent to both.
    for kind in [SignalKind::terminate(), SignalKind::interrupt(), SignalKind::hangup()] {
        drop(signal(kind)?);
    }
    std::fs::write("/proc/self/comm", PROCESS_NAME).ok();
    let socket = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    let lease_file = File::from(io::stdout().as_fd().try_clone_to_owned()?);
    socket.set_read_timeout(Some(RENEWAL_INTERVAL))?;

    // Missed renewals are counted rather than timed, so that a machine which is suspended as a
    // whole loses no lease.
    let max_missed_renewals =
        std::env::args().nth(1).and_then(|argument| argument.parse().ok()).unwrap_or(1);
    let mut groups = HashMap::new();
    let has_died = listen(&socket, max_missed_renewals, &mut groups);
    let marked_as_ending = lease_file.set_len(LEASE_ENDING);
    // After the shutdown a new child fails to register, and so never executes its program.
    // Registrations that were sent before it can still be read, and the second `listen` collects
    // them.
    socket.shutdown(std::net::Shutdown::Read).ok();
    listen(&socket, max_missed_renewals, &mut groups);
    let endings = groups.into_values().map(|group| end_group(group.id, group.request, group.grace));
    runtime.block_on(futures_util::future::join_all(endings));
    let marked = marked_as_ending.and(lease_file.set_len(LEASE_ENDED));
    let [name, store_address] =
        REMOTE_LEASE_VARIABLES.map(|name| std::env::var(name).unwrap_or_default());
    if has_died && !name.is_empty() {
        runtime.block_on(end_remote_lease(RemoteLease { name, store_address }));
    }
    marked
}

/// Keeps `groups` up to date, by ticket, until the worker has gone or has missed too many renewals.
/// Returns whether it has died.
fn listen(
    socket: &UnixStream,
    max_missed_renewals: u32,
    groups: &mut HashMap<u32, RegisteredGroup>,
) -> bool {
    let mut missed = 0;
    while missed < max_missed_renewals {
        match Message::read(socket) {
            Ok(Message::Renew) => missed = 0,
            Ok(Message::Watch { ticket, group, request, grace }) => {
                groups.insert(ticket, RegisteredGroup { id: group, request, grace });
            }
            Ok(Message::Forget { ticket }) => _ = groups.remove(&ticket),
            Err(error)
                if matches!(error.kind(), io::ErrorKind::WouldBlock | io::ErrorKind::TimedOut) =>
            {
                missed += 1
            }
            Ok(Message::Leave) => return false,
            Err(_) => return true,
        }
    }
    false
}
