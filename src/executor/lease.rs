//! A worker's lease: a locked file beside the store, and a reaper that the worker keeps renewing.
//!
//! No clock decides that a lease has ended. The reaper says so, after it has ended the worker's
//! processes, which is why a run can never overlap its replacement. See [`super::reaper`].

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use super::reaper::{self, ENDED, LIVE, Message, RENEW_EVERY};

pub struct Lease {
    /// Its folder's name, by which the store knows it.
    pub name: String,
    dir: PathBuf,
    file: File,
    socket: Arc<UnixStream>,
    reaper: Mutex<Child>,
    last_ticket: AtomicU32,
}

/// While this lives, the reaper is responsible for one process group.
pub struct Watched<'a> {
    lease: &'a Lease,
    ticket: u32,
}

impl Lease {
    pub fn take(leases: &Path) -> io::Result<Self> {
        let name = format!("{}-{:016x}", std::process::id(), fastrand::u64(..));
        let dir = leases.join(&name);
        std::fs::create_dir(&dir)?;
        Self::start(name, dir.clone()).inspect_err(|_| drop(std::fs::remove_dir_all(dir)))
    }

    fn start(name: String, dir: PathBuf) -> io::Result<Self> {
        let file = File::create_new(dir.join("lease"))?;
        file.lock()?;
        let (socket, reapers_end) = UnixStream::pair()?;
        // Through /proc it still starts after an upgrade has replaced the binary.
        let running = Path::new("/proc/self/exe");
        let program = if running.exists() { running.to_owned() } else { std::env::current_exe()? };
        let reaper = Command::new(program)
            .arg0(reaper::NAME)
            .current_dir("/")
            .process_group(0)
            .stdin(OwnedFd::from(reapers_end))
            .stdout(file.try_clone()?)
            .stderr(Stdio::null())
            .spawn()?;

        // A thread of its own, so that only a frozen or dead worker misses renewals, never a busy one.
        let socket = Arc::new(socket);
        let renewals = Arc::downgrade(&socket);
        std::thread::Builder::new().name("lease".to_owned()).spawn(move || {
            while renewals.upgrade().is_some_and(|socket| send(&socket, Message::Renew).is_ok()) {
                std::thread::sleep(RENEW_EVERY);
            }
        })?;
        Ok(Self {
            name,
            dir,
            file,
            socket,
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

    /// Makes the child of `command` lead a session of its own and report to the reaper before it
    /// runs anything. So there is no instant at which the worker could die and leave it unknown,
    /// and a worker that wakes after its lease has ended cannot start it at all.
    pub(super) fn watch(
        &self,
        command: &mut tokio::process::Command,
        grace: Duration,
    ) -> Watched<'_> {
        let ticket = self.last_ticket.fetch_add(1, Ordering::Relaxed);
        let socket = self.socket.clone();
        let report = move || {
            let group = rustix::process::setsid()?;
            send(&socket, Message::Watch { ticket, group, grace })
        };
        // SAFETY: between fork and exec the closure makes two system calls, both async-signal-safe,
        // and neither allocates nor takes a lock.
        unsafe { command.pre_exec(report) };
        Watched { lease: self, ticket }
    }

    /// Whether all the processes that ran under the named lease are gone for good.
    pub fn has_ended(leases: &Path, name: &str) -> bool {
        match File::open(leases.join(name).join("lease")) {
            // The lock is free only when the worker and its reaper are both gone.
            Ok(file) => {
                file.metadata().is_ok_and(|it| it.len() == ENDED) || file.try_lock_shared().is_ok()
            }
            Err(error) => error.kind() == io::ErrorKind::NotFound && leases.is_dir(),
        }
    }

    /// Removes the files of an ended lease.
    pub fn clear(leases: &Path, name: &str) {
        if name.bytes().all(|byte| byte.is_ascii_hexdigit() || byte == b'-') && !name.is_empty() {
            std::fs::remove_dir_all(leases.join(name)).ok();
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

fn send(mut socket: &UnixStream, message: Message) -> io::Result<()> {
    socket.write_all(&message.to_bytes())
}
