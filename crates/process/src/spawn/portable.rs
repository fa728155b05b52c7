//! Starts a process through the standard library, on systems other than Linux.

use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::process::CommandExt;
use std::process::Command;

use rustix::process::Pid;

use crate::Program;
use crate::lease::ReaperRegistration;

pub(super) fn start(
    program: Program,
    output: OwnedFd,
    registration: ReaperRegistration,
) -> io::Result<Pid> {
    let mut command = Command::from(program);
    command.stdout(output.try_clone()?).stderr(output);
    let prepare = move || {
        // An ignored signal would stay so across `exec`. Every system has at least these.
        for signal in 1..32 {
            // SAFETY: restoring a default action is async-signal-safe, and sets no handler.
            unsafe { libc::signal(signal, libc::SIG_DFL) };
        }
        registration.register_this_process()
    };
    // SAFETY: the closure makes only async-signal-safe system calls, and does not allocate.
    unsafe { command.pre_exec(prepare) };
    command.spawn().map(|child| Pid::from_child(&child))
}

/// Always fails, which makes the caller poll.
pub(super) async fn until_ended(_: Pid) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}
