//! A worker's lease, which is its right to execute runs.
//!
//! When a worker dies, its runs must start again elsewhere, but never while the first copies are
//! still writing. So a lease ends only when the worker's processes are known to be gone:
//!
//! 1. The worker locks a lease file and starts a small child process, the reaper, which shares the
//!    lock.
//! 2. A thread of the worker sends the reaper a renewal every second.
//! 3. Each run's process registers with the reaper before it executes its program.
//! 4. If the worker dies, or freezes and misses its renewals, the reaper ends every registered
//!    process group, and only then marks the lease file as ended.
//! 5. Other processes see the mark, or find the lock free, and put the worker's runs back in the
//!    queue.
//!
//! On one machine, no clock decides that a lease has ended. If leases expired by time, a jump of
//! the clock could start a second copy of a run, and a store that stayed locked for a while would
//! force healthy runs to be killed.
//!
//! Other machines cannot see the file, so with a remote store the lease also expires there, by the
//! database's clock. The reaper then hears only of the renewals that the database has confirmed,
//! and gives up early enough to have ended the runs before the lease expires. If the worker has died, the
//! reaper also ends the lease in the store as soon as the runs are gone. It does not for one that is only silent,
//! which may still have work of its own under way, such as a SQL statement.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::time::Duration;

use crate::group::StopRequest;
use crate::lease_folder::{LEASE_FILE, LeaseFolder, make_private};
use crate::reaper::{self, LEASE_LIVE, Message, RENEWAL_INTERVAL};

/// With a local store, the reaper gives up on its worker after this many missed renewals in a row.
const LOCAL_MISSED_RENEWALS: u64 = 6;
/// With a remote store it allows more, because each renewal has to cross the network.
const REMOTE_MISSED_RENEWALS: u64 = 10;
/// With a remote store, the reaper waits at most this long between SIGTERM and SIGKILL, whatever a
/// run's own grace period, because the runs must be gone before the lease expires.
const LONGEST_REMOTE_GRACE: Duration = Duration::from_secs(5);

/// Keeps a lease from expiring in a store that other machines use too.
pub trait Renewer: Send + 'static {
    /// Where the reaper can find the store once the worker has died.
    fn store_address(&self) -> &str;

    fn renew(&mut self) -> impl Future<Output = Renewal>;
}

/// What came of one attempt to renew a lease.
pub enum Renewal {
    Renewed,
    /// No answer came in time, so the lease may or may not have been renewed.
    Unconfirmed,
    /// The lease can never be renewed again.
    Expired,
}

/// A lease that this process holds. Dropping it ends the processes that still run under it.
pub struct Lease {
    /// The name by which the store knows the lease, which is also that of its folder.
    pub name: String,
    dir: PathBuf,
    /// The locked lease file, whose length the reaper sets to tell the lease's state.
    file: File,
    /// The worker's end of the connection to the reaper.
    socket: Arc<UnixStream>,
    /// The longest that the reaper waits between SIGTERM and SIGKILL.
    longest_grace: Duration,
    reaper: Mutex<Child>,
    /// A ticket identifies a process group to the reaper. It is issued before the group exists, so
    /// the group can be forgotten even if its start fails and the worker never learns its id.
    next_ticket: AtomicU32,
}

/// While this lives, the reaper is responsible for one process group. Dropping it tells the reaper
/// to forget the group.
pub(crate) struct WatchedGroup<'a> {
    lease: &'a Lease,
    ticket: u32,
}

/// What a new process needs in order to register itself with the reaper.
pub(crate) struct ReaperRegistration {
    pub(crate) socket: Arc<UnixStream>,
    pub(crate) ticket: u32,
    pub(crate) request: StopRequest,
    pub(crate) grace: Duration,
}

impl ReaperRegistration {
    /// Makes the calling process the leader of a new session and group, and tells the reaper to
    /// watch that group. It is called in the child before `exec`, so it must neither allocate nor
    /// lock.
    pub fn register_this_process(&self) -> io::Result<()> {
        let group = rustix::process::setsid()?;
        let Self { ticket, request, grace, .. } = *self;
        send(&self.socket, Message::Watch { ticket, group, request, grace })
    }
}

impl Lease {
    /// The longest that a worker's processes can go on after the last renewal that a remote store
    /// confirmed.
    pub const LONGEST_SURVIVAL_AFTER_RENEWAL: Duration = Duration::from_secs(
        REMOTE_MISSED_RENEWALS * RENEWAL_INTERVAL.as_secs() + LONGEST_REMOTE_GRACE.as_secs(),
    );

    /// A name that no other lease has had.
    pub fn new_name() -> String {
        format!("{}-{:016x}", std::process::id(), fastrand::u64(..))
    }

    /// Takes the lease `name`, and starts its reaper and its renewals. `renewer` is given only for
    /// a remote store.
    pub fn take(
        folder: &LeaseFolder,
        name: String,
        renewer: Option<impl Renewer>,
    ) -> io::Result<Self> {
        let dir = folder.path.join(&name);
        Self::start(name, dir.clone(), renewer).inspect_err(|_| drop(std::fs::remove_dir_all(dir)))
    }

    fn start(name: String, dir: PathBuf, renewer: Option<impl Renewer>) -> io::Result<Self> {
        let (max_missed_renewals, longest_grace) = match renewer {
            Some(_) => (REMOTE_MISSED_RENEWALS, LONGEST_REMOTE_GRACE),
            None => (LOCAL_MISSED_RENEWALS, Duration::MAX),
        };
        if renewer.is_some() {
            make_private(dir.parent().unwrap_or(&dir))?;
        }
        std::fs::create_dir(&dir)?;
        let file = File::create_new(dir.join(LEASE_FILE))?;
        file.lock()?;
        let (socket, reapers_end) = UnixStream::pair()?;
        let remote = renewer.as_ref().map(|renewer| [name.as_str(), renewer.store_address()]);
        let reaper = start_reaper(reapers_end, &file, max_missed_renewals, remote)?;
        let socket = Arc::new(socket);
        start_renewing(Arc::downgrade(&socket), renewer)?;
        Ok(Self {
            name,
            dir,
            file,
            socket,
            longest_grace,
            reaper: Mutex::new(reaper),
            next_ticket: AtomicU32::new(0),
        })
    }

    /// A folder for the temporary files of runs. It is removed with the lease, even if the worker
    /// dies.
    pub fn scratch_dir(&self) -> &Path {
        &self.dir
    }

    /// Whether the reaper has given up on this worker, or has itself been killed.
    pub fn is_lost(&self) -> bool {
        let mut reaper = self.reaper.lock().unwrap_or_else(PoisonError::into_inner);
        self.file.metadata().is_ok_and(|file| file.len() != LEASE_LIVE)
            || !matches!(reaper.try_wait(), Ok(None))
    }

    /// Prepares for a process group that is about to start, and which gets `grace` between `request`
    /// and SIGKILL if the reaper has to end it.
    ///
    /// The child registers itself before it executes anything. So there is no instant at which the
    /// worker could die and leave it unknown to the reaper, and a worker that wakes after its lease
    /// has ended cannot start it at all.
    pub(crate) fn watch_new_group(
        &self,
        request: StopRequest,
        grace: Duration,
    ) -> (WatchedGroup<'_>, ReaperRegistration) {
        let ticket = self.next_ticket.fetch_add(1, Ordering::Relaxed);
        let registration = ReaperRegistration {
            socket: self.socket.clone(),
            ticket,
            request,
            grace: grace.min(self.longest_grace),
        };
        (WatchedGroup { lease: self, ticket }, registration)
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        // The reaper ends whatever it still watches, and only then may others see the lease gone.
        send(&self.socket, Message::Leave).ok();
        self.socket.shutdown(std::net::Shutdown::Write).ok();
        self.reaper.get_mut().unwrap_or_else(PoisonError::into_inner).wait().ok();
        std::fs::remove_dir_all(&self.dir).ok();
    }
}

impl Drop for WatchedGroup<'_> {
    fn drop(&mut self) {
        // It fails only if the reaper is gone, which then has nothing to forget.
        send(&self.lease.socket, Message::Forget { ticket: self.ticket }).ok();
    }
}

/// Starts this same program as the reaper, in a process group of its own so that a Ctrl-C at the
/// terminal does not reach it.
fn start_reaper(
    socket: UnixStream,
    lease_file: &File,
    max_missed_renewals: u64,
    name_and_store: Option<[&str; 2]>,
) -> io::Result<Child> {
    // Going through /proc lets the reaper start even after an upgrade has replaced the binary.
    let running = Path::new("/proc/self/exe");
    let program = if running.exists() { running.to_owned() } else { std::env::current_exe()? };
    Command::new(program)
        .arg0(reaper::PROCESS_NAME)
        .arg(max_missed_renewals.to_string())
        .envs(reaper::REMOTE_LEASE_VARIABLES.into_iter().zip(name_and_store.unwrap_or_default()))
        // The address of a remote store may name its certificates by relative paths.
        .current_dir(if name_and_store.is_some() { "." } else { "/" })
        .process_group(0)
        .stdin(OwnedFd::from(socket))
        .stdout(lease_file.try_clone()?)
        .stderr(Stdio::null())
        .spawn()
}

/// Renews the lease from a thread of its own, so that only a frozen or dead worker misses renewals,
/// and never one that is merely busy.
fn start_renewing(socket: Weak<UnixStream>, renewer: Option<impl Renewer>) -> io::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    std::thread::Builder::new()
        .name("lease".to_owned())
        .spawn(move || runtime.block_on(keep_renewing(socket, renewer)))?;
    Ok(())
}

/// Sends renewals to the reaper until the lease is dropped or lost. With a remote store it passes
/// on only those that the store has confirmed.
async fn keep_renewing(socket: Weak<UnixStream>, mut renewer: Option<impl Renewer>) {
    loop {
        let renewal = match &mut renewer {
            Some(renewer) => renewer.renew().await,
            None => Renewal::Renewed,
        };
        let Some(socket) = socket.upgrade() else { return };
        match renewal {
            // Closing the connection makes the reaper end the runs at once.
            Renewal::Expired => return drop(socket.shutdown(std::net::Shutdown::Write)),
            Renewal::Renewed if send(&socket, Message::Renew).is_err() => return,
            _ => drop(socket),
        }
        tokio::time::sleep(RENEWAL_INTERVAL).await;
    }
}

fn send(mut socket: &UnixStream, message: Message) -> io::Result<()> {
    socket.write_all(&message.to_bytes())
}
