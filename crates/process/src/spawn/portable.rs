//! Starts a process through the standard library, on systems other than Linux.

use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::process::CommandExt;
use std::process::Command;

use rustix::process::Pid;

use crate::lease::ReaperRegistration;

pub(super) fn start(
    mut command: Command,
    output: OwnedFd,
    registration: ReaperRegistration,
) -> io::Result<Pid> {
    command.stdout(output.try_clone()?).stderr(output);
    // SAFETY: registering makes two system calls, both async-signal-safe, and does not allocate.
    unsafe { command.pre_exec(move || registration.register_this_process()) };
    command.spawn().map(|child| Pid::from_child(&child))
}

/// Always fails, which makes the caller poll.
pub(super) async fn until_ended(_: Pid) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}
