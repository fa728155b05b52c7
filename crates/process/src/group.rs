//! Runs a child process and everything that it starts as one process group, which ends as a whole.

use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::time::Duration;

use rustix::io::Errno;
use rustix::process::{Pid, Signal, kill_process_group, test_kill_process_group};
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe;
use tokio::time::{Instant, sleep};

use crate::spawn::Child;
use crate::{Lease, Program};

const READ_BYTES: usize = 64 * 1024;

/// How many reads are made after the group has ended. They take in more than a pipe can hold, and
/// so all that the group printed. The limit is for a process that has left the group and goes on
/// printing.
const MAX_READS_AFTER_EXIT: usize = 32;

/// The signal that asks a process group to end, before it is killed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum StopRequest {
    /// SIGTERM.
    Terminate,
    /// SIGINT, for a program that cleans up only after a Ctrl-C.
    Interrupt,
}

/// How a process group came to its end.
pub enum GroupExit {
    /// The command exited, or was killed by something other than infill.
    Ended(ExitStatus),
    /// It was ended because the deadline passed.
    TimedOut,
    /// It was ended because the caller asked.
    Stopped,
    /// It ran, but the system would not say how it ended.
    Unknown(io::Error),
    /// It could not start and the command is at fault, as when its program is missing.
    Unstartable(io::Error),
}

/// Runs `program` under `lease`, and returns once its whole process group is gone.
///
/// The group is ended at `deadline`, or when `stop` resolves, with `grace` between the request to
/// end and SIGKILL. All that it prints goes to `print`. An error means that the machine, rather than the
/// command, is at fault for not starting it, so that it is worth trying again.
pub async fn run(
    program: Program,
    lease: &Lease,
    grace: Duration,
    deadline: Option<Instant>,
    stop: impl Future,
    print: impl Fn(&[u8]),
) -> io::Result<GroupExit> {
    // Standard output and standard error share one pipe, which keeps their lines in order.
    let (reader, writer) = io::pipe()?;
    let mut output = pipe::Receiver::from_owned_fd(reader.into())?;
    let request = program.stop_request;
    let (watched, registration) = lease.watch_new_group(request, grace);
    let mut child = match Child::start(program, writer.into(), registration).await {
        Ok(child) => child,
        Err(error) if is_machine_at_fault(&error) => return Err(error),
        Err(error) => return Ok(GroupExit::Unstartable(error)),
    };
    let group = child.pid;

    let supervise = async {
        let exit = tokio::select! {
            biased;
            status = child.wait() => status.map_or_else(GroupExit::Unknown, GroupExit::Ended),
            () = sleep_until_deadline(deadline) => GroupExit::TimedOut,
            _ = stop => GroupExit::Stopped,
        };
        // Even after a normal exit the group is ended, or a process that the command left behind
        // could go on writing after its partition was recorded.
        let request =
            if matches!(exit, GroupExit::Ended(_)) { StopRequest::Terminate } else { request };
        let (_, ()) = tokio::join!(child.wait(), end_group(group, request, grace));
        child.note_group_has_ended();
        exit
    };
    // The buffer is left uninitialised, so it takes up memory only for a command that prints.
    let mut buffer = Vec::with_capacity(READ_BYTES);
    let capture = async {
        while let Ok(1..) = output.read_buf(&mut buffer).await {
            print(&buffer);
            buffer.clear();
        }
        std::future::pending().await
    };
    let exit = tokio::select! {
        exit = supervise => exit,
        never = capture => never,
    };
    read_remaining_output(&output, &mut buffer, &print);

    drop(watched);
    Ok(exit)
}

/// Passes on what is still in the pipe, without waiting for more.
fn read_remaining_output(output: &pipe::Receiver, buffer: &mut Vec<u8>, print: impl Fn(&[u8])) {
    for _ in 0..MAX_READS_AFTER_EXIT {
        let Ok(1..) = rustix::io::read(output, rustix::buffer::spare_capacity(buffer)) else {
            break;
        };
        print(buffer);
        buffer.clear();
    }
}

/// Whether a start failed for a reason that may pass: the machine is short of something, the reaper
/// no longer takes registrations (`EPIPE`), or the program is still being written (`ETXTBSY`).
fn is_machine_at_fault(error: &io::Error) -> bool {
    let machine_faults = [
        Errno::AGAIN,
        Errno::NOMEM,
        Errno::MFILE,
        Errno::NFILE,
        Errno::NOSPC,
        Errno::PIPE,
        Errno::TXTBSY,
    ];
    Errno::from_io_error(error).is_some_and(|errno| machine_faults.contains(&errno))
}

/// Asks the group to end, and sends SIGKILL after `grace`. Returns when none of its processes is left.
pub async fn end_group(group: Pid, request: StopRequest, grace: Duration) {
    let signal = match request {
        StopRequest::Terminate => Signal::TERM,
        StopRequest::Interrupt => Signal::INT,
    };
    if kill_process_group(group, signal).is_err() {
        return;
    }
    // A stopped process acts on that signal only once it runs again.
    kill_process_group(group, Signal::CONT).ok();
    let deadline = Instant::now() + grace;
    let mut pause = Duration::from_millis(1);
    while is_alive(group) {
        if Instant::now() >= deadline {
            kill_process_group(group, Signal::KILL).ok();
        }
        sleep(pause).await;
        pause = (pause * 2).min(Duration::from_millis(50));
    }
}

/// Whether any process of the group is left. Zombies do not count, because in a container whose
/// first process never reaps them they would stay for ever.
fn is_alive(group: Pid) -> bool {
    if test_kill_process_group(group).is_err() {
        return false;
    }
    let Ok(processes) = std::fs::read_dir("/proc") else { return true };
    let group = group.to_string();
    processes.flatten().any(|process| {
        let stat = std::fs::read(process.path().join("stat")).unwrap_or_default();
        let stat = String::from_utf8_lossy(&stat);
        // The process's name is in brackets and may hold anything. After it come the state, the
        // parent and the group.
        let fields: Vec<&str> =
            stat.rsplit(')').next().unwrap_or_default().split_whitespace().take(3).collect();
        matches!(fields[..], [state, _, its_group] if its_group == group && state != "Z")
    })
}

/// Says how a process ended, in words for a run's error.
pub fn describe_exit_status(status: ExitStatus) -> String {
    match (status.code(), status.signal()) {
        (Some(code), _) => format!("exit code {code}"),
        (None, Some(9)) => "killed by signal 9, perhaps for lack of memory".to_owned(),
        (None, signal) => format!("killed by signal {}", signal.unwrap_or_default()),
    }
}

/// Sleeps until `deadline`, or for ever if there is none.
pub async fn sleep_until_deadline(deadline: Option<Instant>) {
    match deadline {
        Some(deadline) => tokio::time::sleep_until(deadline).await,
        None => std::future::pending().await,
    }
}
