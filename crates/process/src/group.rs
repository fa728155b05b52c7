//! A child process and everything that it starts, as one process group.

use std::ffi::OsString;
use std::io;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Command, ExitStatus, Stdio};
use std::sync::LazyLock;
use std::time::Duration;

use rustix::io::Errno;
use rustix::process::{Pid, Signal, kill_process_group, test_kill_process_group};
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe;
use tokio::time::{Instant, sleep};

use super::spawn::Child;
use crate::Lease;

const READ_BYTES: usize = 64 * 1024;

/// More than a pipe can hold, so all that the group printed, but an end to what an escapee prints.
const READS_AFTER_THE_END: usize = 32;

pub enum Exit {
    Ended(ExitStatus),
    TimedOut,
    Stopped,
    /// It ran, but the system would not say how it ended.
    Unknown(io::Error),
    /// The command is at fault, as when its program is missing.
    Unstartable(io::Error),
}

/// `words` is a program and its arguments.
pub fn command(words: &[String], dir: &Path) -> Command {
    let program =
        if words[0].contains('/') { dir.join(&words[0]) } else { words[0].clone().into() };
    let mut command = Command::new(program);
    command.args(&words[1..]).current_dir(dir).stdin(Stdio::null());
    // A worker that was itself started by a run must not pass that run's parameters on.
    static INHERITED_PARAMS: LazyLock<Vec<OsString>> = LazyLock::new(|| {
        std::env::vars_os()
            .map(|(name, _)| name)
            .filter(|name| name.to_string_lossy().starts_with("INFILL_PARAM_"))
            .collect()
    });
    for name in &*INHERITED_PARAMS {
        command.env_remove(name);
    }
    command
}

/// Returns once the whole group is gone. An error means that the machine could not start it.
///
/// The group is ended at `deadline`, or when `stop` resolves. All that it prints goes to `print`.
pub async fn run(
    command: Command,
    lease: &Lease,
    grace: Duration,
    deadline: Option<Instant>,
    stop: impl Future,
    print: impl Fn(&[u8]),
) -> io::Result<Exit> {
    // One pipe for both keeps their order.
    let (reader, writer) = io::pipe()?;
    let mut output = pipe::Receiver::from_owned_fd(reader.into())?;
    let (watched, enrolment) = lease.watch(grace);
    let mut child = match Child::start(command, writer.into(), enrolment).await {
        Ok(child) => child,
        Err(error) if is_shortage(&error) => return Err(error),
        Err(error) => return Ok(Exit::Unstartable(error)),
    };
    let group = child.pid;

    let supervise = async {
        let exit = tokio::select! {
            biased;
            status = child.wait() => status.map_or_else(Exit::Unknown, Exit::Ended),
            () = until(deadline) => Exit::TimedOut,
            _ = stop => Exit::Stopped,
        };
        // What the command left behind would go on writing after its partition was recorded.
        let (_, ()) = tokio::join!(child.wait(), end_group(group, grace));
        exit
    };
    // Its memory is touched only by a command that prints.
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
    for _ in 0..READS_AFTER_THE_END {
        let Ok(1..) = rustix::io::read(&output, rustix::buffer::spare_capacity(&mut buffer)) else {
            break;
        };
        print(&buffer);
        buffer.clear();
    }

    drop(watched);
    Ok(exit)
}

fn is_shortage(error: &io::Error) -> bool {
    let shortages = [
        Errno::AGAIN,
        Errno::NOMEM,
        Errno::MFILE,
        Errno::NFILE,
        Errno::NOSPC,
        Errno::PIPE,
        Errno::TXTBSY,
    ];
    Errno::from_io_error(error).is_some_and(|errno| shortages.contains(&errno))
}

/// SIGTERM, then SIGKILL after `grace`, and returns when no process of the group is left.
pub async fn end_group(group: Pid, grace: Duration) {
    if kill_process_group(group, Signal::TERM).is_err() {
        return;
    }
    // A stopped process acts on SIGTERM only once it runs again.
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

/// Zombies do not count, or a container whose first process never reaps would make this wait for ever.
fn is_alive(group: Pid) -> bool {
    if test_kill_process_group(group).is_err() {
        return false;
    }
    let Ok(processes) = std::fs::read_dir("/proc") else { return true };
    let group = group.to_string();
    processes.flatten().any(|process| {
        let stat = std::fs::read(process.path().join("stat")).unwrap_or_default();
        let stat = String::from_utf8_lossy(&stat);
        // After the name, which may hold anything, come the state, the parent and the group.
        let fields: Vec<&str> =
            stat.rsplit(')').next().unwrap_or_default().split_whitespace().take(3).collect();
        matches!(fields[..], [state, _, its_group] if its_group == group && state != "Z")
    })
}

pub fn describe(status: ExitStatus) -> String {
    match (status.code(), status.signal()) {
        (Some(code), _) => format!("exit code {code}"),
        (None, Some(9)) => "killed by signal 9, perhaps for lack of memory".to_owned(),
        (None, signal) => format!("killed by signal {}", signal.unwrap_or_default()),
    }
}

/// Never returns without a deadline.
pub async fn until(deadline: Option<Instant>) {
    match deadline {
        Some(deadline) => tokio::time::sleep_until(deadline).await,
        None => std::future::pending().await,
    }
}
