//! A worker's lease: a locked file, and a reaper that the worker keeps renewing.
//!
//! On one machine no clock decides that a lease has ended. The reaper says so, after it has ended the
//! worker's processes, which is why a run can never overlap its replacement. Other machines cannot see
//! the file, so with a remote store the lease also expires there, and the reaper is always done first.

use std::fs::File;
use std::io::{
    Write, {self},
};
use std::os::fd::OwnedFd;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::time::Duration;

use super::reaper::{
    ENDED, LIVE, Message, RENEW_EVERY, {self},
};

/// The renewals in a row that may be missed.
const LOCAL_PATIENCE: u64 = 6;
const REMOTE_PATIENCE: u64 = 10;
const REMOTE_GRACE: Duration = Duration::from_secs(5);

/// Keeps a lease from expiring in a store that other machines use too.
pub trait Renewer: Send + 'static {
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

/// The folder in which this machine's workers keep their leases.
pub struct LeaseFolder {
    pub path: PathBuf,
    /// Workers on other machines use the store too, so a lease that is not here may well be alive.
    pub is_store_remote: bool,
}

pub struct Lease {
    /// Its folder's name, by which the store knows it.
    pub name: String,
    dir: PathBuf,
    file: File,
    socket: Arc<UnixStream>,
    longest_grace: Duration,
    reaper: Mutex<Child>,
    last_ticket: AtomicU32,
}

/// While this lives, the reaper is responsible for one process group.
pub struct Watched<'a> {
    lease: &'a Lease,
    ticket: u32,
}

pub struct Enrolment {
    socket: Arc<UnixStream>,
    ticket: u32,
    grace: Duration,
}

impl Enrolment {
    /// Makes the calling process lead a session, and tells the reaper. It neither allocates nor locks.
    pub fn report(&self) -> io::Result<()> {
        let group = rustix::process::setsid()?;
        send(&self.socket, Message::Watch { ticket: self.ticket, group, grace: self.grace })
    }
}

impl Lease {
    /// The longest that a worker's processes can go on after the last renewal that a remote store confirmed.
    pub const LONGEST_AFTERLIFE: Duration =
        Duration::from_secs(REMOTE_PATIENCE * RENEW_EVERY.as_secs() + REMOTE_GRACE.as_secs());

    /// A name that no other lease has had.
    pub fn new_name() -> String {
        format!("{}-{:016x}", std::process::id(), fastrand::u64(..))
    }

    /// Takes the lease `name`. Only a remote store has a `renewer`.
    pub fn take(
        folder: &LeaseFolder,
        name: String,
        renewer: Option<impl Renewer>,
    ) -> io::Result<Self> {
        let dir = folder.path.join(&name);
        Self::start(name, dir.clone(), renewer).inspect_err(|_| drop(std::fs::remove_dir_all(dir)))
    }

    fn start(name: String, dir: PathBuf, renewer: Option<impl Renewer>) -> io::Result<Self> {
        let (patience, longest_grace) = match renewer {
            Some(_) => (REMOTE_PATIENCE, REMOTE_GRACE),
            None => (LOCAL_PATIENCE, Duration::MAX),
        };
        if renewer.is_some() {
            make_private(dir.parent().unwrap_or(&dir))?;
        }
        std::fs::create_dir(&dir)?;
        let file = File::create_new(dir.join("lease"))?;
        file.lock()?;
        let (socket, reapers_end) = UnixStream::pair()?;
        // Through /proc it still starts after an upgrade has replaced the binary.
        let running = Path::new("/proc/self/exe");
        let program = if running.exists() { running.to_owned() } else { std::env::current_exe()? };
        let reaper = Command::new(program)
            .arg0(reaper::NAME)
            .arg(patience.to_string())
            .current_dir("/")
            .process_group(0)
            .stdin(OwnedFd::from(reapers_end))
            .stdout(file.try_clone()?)
            .stderr(Stdio::null())
            .spawn()?;

        // A thread of its own, so that only a frozen or dead worker misses renewals, never a busy one.
        let socket = Arc::new(socket);
        let renewals_socket = Arc::downgrade(&socket);
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        std::thread::Builder::new()
            .name("lease".to_owned())
            .spawn(move || runtime.block_on(keep_renewing(renewals_socket, renewer)))?;
        Ok(Self {
            name,
            dir,
            file,
            socket,
            longest_grace,
            reaper: Mutex::new(reaper),
            last_ticket: AtomicU32::new(0),
        })
    }

    pub fn scratch_dir(&self) -> &Path {
        &self.dir
    }

    /// The reaper has given up on this worker, or has itself been killed.
    pub fn is_lost(&self) -> bool {
        let mut reaper = self.reaper.lock().unwrap_or_else(PoisonError::into_inner);
        self.file.metadata().is_ok_and(|file| file.len() != LIVE)
            || !matches!(reaper.try_wait(), Ok(None))
    }

    /// The child must report before it runs anything. So there is no instant at which the worker
    /// could die and leave it unknown, and a worker that wakes after its lease has ended cannot
    /// start it at all.
    pub(super) fn watch(&self, grace: Duration) -> (Watched<'_>, Enrolment) {
        let ticket = self.last_ticket.fetch_add(1, Ordering::Relaxed);
        let enrolment =
            Enrolment { socket: self.socket.clone(), ticket, grace: grace.min(self.longest_grace) };
        (Watched { lease: self, ticket }, enrolment)
    }
}

impl LeaseFolder {
    /// Whether this machine can tell that all the processes under the named lease are gone for good.
    ///
    /// While the store `may_be_recovering` from an outage, a worker whose reaper has given up still gets to
    /// hand in the results that it has.
    pub fn has_ended(&self, name: &str, may_be_recovering: bool) -> bool {
        let leases = &self.path;
        if self.is_store_remote && !is_ours(leases) {
            return false;
        }
        match File::open(leases.join(name).join("lease")) {
            // The lock is free only when the worker and its reaper are both gone.
            Ok(file) => {
                (file.metadata().is_ok_and(|it| it.len() == ENDED) && !may_be_recovering)
                    || file.try_lock_shared().is_ok()
            }
            Err(error) => {
                error.kind() == io::ErrorKind::NotFound && !self.is_store_remote && leases.is_dir()
            }
        }
    }

    /// Removes the files of an ended lease.
    pub fn clear(&self, name: &str) {
        if name.bytes().all(|byte| byte.is_ascii_hexdigit() || byte == b'-') && !name.is_empty() {
            std::fs::remove_dir_all(self.path.join(name)).ok();
        }
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        // The reaper ends whatever it still watches, and only then may others see the lease gone.
        self.socket.shutdown(std::net::Shutdown::Write).ok();
        self.reaper.get_mut().unwrap_or_else(PoisonError::into_inner).wait().ok();
        std::fs::remove_dir_all(&self.dir).ok();
    }
}

impl Drop for Watched<'_> {
    fn drop(&mut self) {
        // It fails only if the reaper is gone, which then has nothing to forget.
        send(&self.lease.socket, Message::Forget { ticket: self.ticket }).ok();
    }
}

/// Passes on to the reaper only the renewals that a remote store has confirmed.
async fn keep_renewing(socket: Weak<UnixStream>, mut renewer: Option<impl Renewer>) {
    loop {
        let renewal = match &mut renewer {
            Some(renewer) => renewer.renew().await,
            None => Renewal::Renewed,
        };
        let Some(socket) = socket.upgrade() else { return };
        match renewal {
            Renewal::Expired => return drop(socket.shutdown(std::net::Shutdown::Write)),
            Renewal::Renewed if send(&socket, Message::Renew).is_err() => return,
            _ => drop(socket),
        }
        tokio::time::sleep(RENEW_EVERY).await;
    }
}

/// The folder is in a shared temporary one, where another user could have made it first.
fn make_private(dir: &Path) -> io::Result<()> {
    std::fs::DirBuilder::new().recursive(true).mode(0o700).create(dir)?;
    if is_ours(dir) {
        Ok(())
    } else {
        Err(io::Error::other("it belongs to another user, so set TMPDIR"))
    }
}

fn is_ours(dir: &Path) -> bool {
    dir.symlink_metadata()
        .is_ok_and(|it| it.is_dir() && it.uid() == rustix::process::getuid().as_raw())
}

fn send(mut socket: &UnixStream, message: Message) -> io::Result<()> {
    socket.write_all(&message.to_bytes())
}
