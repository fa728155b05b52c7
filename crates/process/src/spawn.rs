//! Starts a process that leads a session of its own, and reports to the reaper before it runs anything.
//!
//! The standard library can do that only through `fork`, which copies the worker's page tables and
//! then makes each of its threads fault on every page that it writes. That costs more than a short
//! command does, and grows with the worker's memory. So on Linux the child borrows the worker's memory
//! until it execs, as `posix_spawn`'s does.

use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitStatus};
use std::time::Duration;

use rustix::process::{Pid, WaitOptions, waitpid};
use tokio::sync::Semaphore;

use super::lease::Enrolment;

pub struct Child {
    /// Also the id of its group.
    pub pid: Pid,
    status: Option<ExitStatus>,
}

impl Child {
    /// It reads nothing, and both of its outputs go to `output`.
    pub async fn start(
        command: Command,
        output: OwnedFd,
        enrolment: Enrolment,
    ) -> io::Result<Self> {
        // Starting blocks until the program has loaded. On the runtime's own threads a burst of that
        // would hold up this worker's transaction, and with it every other worker's.
        static AT_ONCE: Semaphore = Semaphore::const_new(2);
        let _turn = AT_ONCE.acquire().await;
        let pid = tokio::task::spawn_blocking(move || system::start(command, output, enrolment))
            .await??;
        Ok(Self { pid, status: None })
    }

    pub async fn wait(&mut self) -> io::Result<ExitStatus> {
        loop {
            if self.status.is_none() {
                let ended = waitpid(Some(self.pid), WaitOptions::NOHANG)?;
                self.status = ended.map(|(_, status)| ExitStatus::from_raw(status.as_raw()));
            }
            if let Some(status) = self.status {
                return Ok(status);
            }
            if system::until_ended(self.pid).await.is_err() {
                tokio::time::sleep(Duration::from_millis(10)).await;
            }
        }
    }
}

#[cfg(target_os = "linux")]
mod system {
    use std::ffi::{CString, OsStr, OsString, c_char, c_int, c_void};
    use std::mem::MaybeUninit;
    use std::os::fd::AsRawFd;
    use std::os::unix::ffi::OsStrExt;
    use std::path::Path;
    use std::ptr::{null, null_mut};
    use std::sync::LazyLock;

    use rustix::process::{PidfdFlags, pidfd_open};
    use tokio::io::Interest;
    use tokio::io::unix::AsyncFd;

    use super::*;

    /// `execvpe` also puts a copy of the arguments' pointers on it, for a script with no `#!`.
    const STACK_BYTES: usize = 64 * 1024;

    /// Nothing changes this process's own environment.
    static INHERITED: LazyLock<Vec<(OsString, CString)>> = LazyLock::new(|| {
        std::env::vars_os()
            .filter_map(|(name, value)| Some((name.clone(), assignment(&name, &value).ok()?)))
            .collect()
    });

    /// All that the child needs, since it may not allocate.
    struct Orders {
        program: CString,
        dir: CString,
        arguments: Vec<*const c_char>,
        environment: Vec<*const c_char>,
        streams: [c_int; 3],
        enrolment: Enrolment,
        error: Option<io::Error>,
    }

    pub fn start(command: Command, output: OwnedFd, enrolment: Enrolment) -> io::Result<Pid> {
        let text = |text: &OsStr| CString::new(text.as_bytes());
        let words = std::iter::once(command.get_program()).chain(command.get_args());
        let words = words.map(text).collect::<Result<Vec<_>, _>>()?;
        let changed: Vec<&OsStr> = command.get_envs().map(|(name, _)| name).collect();
        let set = command.get_envs().filter_map(|(name, value)| Some(assignment(name, value?)));
        let set = set.collect::<io::Result<Vec<_>>>()?;
        let kept = INHERITED
            .iter()
            .filter(|(name, _)| !changed.contains(&name.as_os_str()))
            .map(|(_, it)| it);
        let (dir, input) = (
            command.get_current_dir().unwrap_or(Path::new(".")),
            std::fs::File::open("/dev/null")?,
        );
        let mut orders = Orders {
            program: text(&find_program(&command, dir)?)?,
            dir: text(dir.as_os_str())?,
            arguments: words.iter().map(|it| it.as_ptr()).chain([null()]).collect(),
            environment: kept.chain(&set).map(|it| it.as_ptr()).chain([null()]).collect(),
            streams: [input.as_raw_fd(), output.as_raw_fd(), output.as_raw_fd()],
            enrolment,
            error: None,
        };
        let mut stack = Vec::<u128>::with_capacity(STACK_BYTES / size_of::<u128>() + words.len());
        // SAFETY: CLONE_VFORK suspends this thread until the child has exec'd or exited, so the child
        // is the only user of `orders` and `stack`, and all that they point to outlives it. Signals
        // are blocked meanwhile, so that no handler of ours runs in the child, on our memory.
        let cloned = unsafe {
            let (mut all, mut before) = (MaybeUninit::uninit(), MaybeUninit::uninit());
            libc::sigfillset(all.as_mut_ptr());
            libc::pthread_sigmask(libc::SIG_SETMASK, all.as_ptr(), before.as_mut_ptr());
            let (top, flags) = (
                stack.as_mut_ptr().add(stack.capacity()),
                libc::CLONE_VM | libc::CLONE_VFORK | libc::SIGCHLD,
            );
            let pid = libc::clone(child, top.cast(), flags, (&raw mut orders).cast());
            let cloned = Pid::from_raw(pid.max(0)).ok_or_else(io::Error::last_os_error);
            libc::pthread_sigmask(libc::SIG_SETMASK, before.as_ptr(), null_mut());
            cloned
        };
        let pid = cloned?;
        match orders.error {
            None => Ok(pid),
            Some(error) => {
                waitpid(Some(pid), WaitOptions::empty()).map_err(io::Error::from).and(Err(error))
            }
        }
    }

    extern "C" fn child(orders: *mut c_void) -> c_int {
        // SAFETY: `start` passes its `Orders`, and does not touch them until this has ended. Only
        // async-signal-safe calls are made, and an error from the system holds no allocation.
        unsafe {
            let orders = &mut *orders.cast::<Orders>();
            let is_ready = match orders.enrolment.report() {
                Ok(()) => {
                    (0..)
                        .zip(orders.streams)
                        .all(|(target, stream)| libc::dup2(stream, target) >= 0)
                        && libc::chdir(orders.dir.as_ptr()) == 0
                }
                Err(error) => {
                    orders.error = Some(error);
                    libc::_exit(127)
                }
            };
            if is_ready {
                for signal in [libc::SIGTERM, libc::SIGINT, libc::SIGCHLD, libc::SIGPIPE] {
                    libc::signal(signal, libc::SIG_DFL);
                }
                let mut none = MaybeUninit::uninit();
                libc::sigemptyset(none.as_mut_ptr());
                libc::sigprocmask(libc::SIG_SETMASK, none.as_ptr(), null_mut());
                libc::execvpe(
                    orders.program.as_ptr(),
                    orders.arguments.as_ptr(),
                    orders.environment.as_ptr(),
                );
            }
            orders.error = Some(io::Error::last_os_error());
            libc::_exit(127)
        }
    }

    /// `execvpe` searches this process's PATH, so a command's own is searched here.
    fn find_program(command: &Command, dir: &Path) -> io::Result<OsString> {
        let program = command.get_program();
        match command.get_envs().find(|(name, _)| *name == "PATH").and_then(|(_, path)| path) {
            Some(path) if !program.as_bytes().contains(&b'/') => {
                let found = crate::find_on(path, dir, program);
                found.map(OsString::from).ok_or(rustix::io::Errno::NOENT.into())
            }
            _ => Ok(program.to_owned()),
        }
    }

    fn assignment(name: &OsStr, value: &OsStr) -> io::Result<CString> {
        Ok(CString::new([name.as_bytes(), b"=", value.as_bytes()].concat())?)
    }

    /// It fails before Linux 5.3.
    pub async fn until_ended(pid: Pid) -> io::Result<()> {
        let process = pidfd_open(pid, PidfdFlags::empty())?;
        // SAFETY: an `OwnedFd` stays open, and the same, for as long as it lives.
        let process = unsafe { AsyncFd::register_with_interest(process, Interest::READABLE) }?;
        process.readable().await.map(drop)
    }
}

#[cfg(not(target_os = "linux"))]
mod system {
    use std::os::unix::process::CommandExt;

    use super::*;

    pub fn start(mut command: Command, output: OwnedFd, enrolment: Enrolment) -> io::Result<Pid> {
        command.stdout(output.try_clone()?).stderr(output);
        // SAFETY: reporting makes two system calls, both async-signal-safe.
        unsafe { command.pre_exec(move || enrolment.report()) };
        command.spawn().map(|child| Pid::from_child(&child))
    }

    pub async fn until_ended(_: Pid) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }
}
