//! Holds the processes of a server that all tests share, and ends them with the test binary.
//!
//! A shared server lives in a `static`, which Rust never drops, and a binary that is killed runs no
//! code at all. So the cleaning up is left to a watchdog: a shell that reads from a pipe whose other
//! end only this binary holds. However the binary ends, the system closes the pipe.

use std::fs::File;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::Mutex;

use tempfile::TempDir;

use crate::support::until;

/// The watchdog leads the process group that the server's processes join. It kills that group from
/// a new session, so that something is left to remove the folder. A process that is still dying can
/// add a file to the folder, which is why the removal is tried more than once.
const WATCHDOG: &str = r#"
read -r _
setsid sh -c '
    kill -s KILL -- "-$1"
    for _ in 1 2 3 4 5; do rm -rf "$2" && break; sleep 1; done
' sh "$$" "$1"
"#;

/// A temporary folder and the processes that run in it, none of which outlive the test binary.
pub struct SharedProcesses {
    folder: PathBuf,
    /// This holds the writing end of the watchdog's pipe.
    watchdog: Child,
    daemons: Mutex<Vec<Daemon>>,
}

/// A process that is meant to run until the tests are over.
struct Daemon {
    child: Child,
    log: PathBuf,
}

impl SharedProcesses {
    pub fn new() -> Self {
        let folder = TempDir::new().unwrap().keep();
        let watchdog = Command::new("sh")
            .args(["-c", WATCHDOG, "sh"])
            .arg(&folder)
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        Self { folder, watchdog, daemons: Mutex::default() }
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Prepares a program to run in the folder and in the watchdog's process group.
    pub fn command(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(program.as_ref());
        let group = self.watchdog.id().try_into().unwrap();
        command.current_dir(&self.folder).process_group(group).stdin(Stdio::null());
        command
    }

    /// Starts a command from [`Self::command`] in the background, with its output in `NAME.log`.
    pub fn start_daemon(&self, name: &str, command: &mut Command) {
        let log = self.folder.join(format!("{name}.log"));
        let file = File::create(&log).unwrap();
        let child = command
            .stdout(file.try_clone().unwrap())
            .stderr(file)
            .spawn()
            .unwrap_or_else(|error| panic!("{name}: {error}; `make test` installs it"));
        self.daemons.lock().unwrap().push(Daemon { child, log });
    }

    /// Waits like [`until`], but fails at once, with its log, if one of the daemons ends.
    #[track_caller]
    pub fn until_ready(&self, what: &str, mut is_ready: impl FnMut() -> bool) {
        until(what, || {
            for Daemon { child, log } in self.daemons.lock().unwrap().iter_mut() {
                if let Some(status) = child.try_wait().unwrap() {
                    let text = std::fs::read_to_string(&log).unwrap_or_default();
                    panic!("{} ends with {status}:\n{text}", log.display());
                }
            }
            is_ready()
        });
    }
}

/// Dropping closes the watchdog's pipe, just as the end of the test binary does.
#[test]
fn the_processes_and_their_folder_are_gone_once_the_pipe_closes() {
    let processes = SharedProcesses::new();
    let folder = processes.folder().to_owned();
    let mut sleeper = processes.command("sleep").arg("600").spawn().unwrap();
    drop(processes);
    until("the process has ended", || sleeper.try_wait().unwrap().is_some());
    until("the folder is gone", || !folder.exists());
}
