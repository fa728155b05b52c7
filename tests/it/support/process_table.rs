//! Finds processes that the test did not start itself, and their states, in Linux's `/proc`.

use std::fs;
use std::path::{Path, PathBuf};

use rustix::process::Pid;

use super::{Process, Project, until_some};

impl Process {
    /// Waits for a worker's reaper: the child process that ends the worker's runs if it dies.
    ///
    /// It is found by its first argument, which it has from the start. The name and the state in
    /// `/proc/PID/stat` would not do. The reaper names itself only once it gets the processor, and
    /// each run that starts wakes it, so on a busy machine it is often runnable rather than asleep.
    #[track_caller]
    pub fn reaper(&self) -> Pid {
        let is_reaper = |process: &PathBuf| {
            read(process, "cmdline").starts_with("run-reaper\0")
                && status_field(process, "PPid") == Some(self.pid().to_string())
        };
        until_some("the worker has a reaper", || {
            let reaper = entries_of("/proc").find(is_reaper)?;
            Pid::from_raw(status_field(&reaper, "Pid")?.parse().unwrap())
        })
    }

    /// Whether SIGSTOP has taken effect on every thread.
    pub(super) fn is_stopped(&self) -> bool {
        entries_of(&format!("/proc/{}/task", self.pid()))
            .filter_map(|thread| status_field(&thread, "State"))
            .all(|state| state.starts_with('T'))
    }
}

impl Project {
    /// The command line of each live process that a run has started in this project.
    pub fn run_processes(&self) -> Vec<String> {
        let here = self.folder.canonicalize().unwrap();
        let belongs_to_a_run = |process: &PathBuf| {
            fs::read_link(process.join("cwd")).is_ok_and(|folder| folder == here)
                && read(process, "environ").contains("INFILL_RUN_ID=")
        };
        let processes = entries_of("/proc").filter(belongs_to_a_run);
        processes.map(|process| read(&process, "cmdline")).collect()
    }
}

fn entries_of(folder: &str) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).expect("these tests need Linux").flatten().map(|entry| entry.path())
}

/// One file of a process, which is empty if the process has ended since it was listed.
fn read(process: &Path, file: &str) -> String {
    String::from_utf8_lossy(&fs::read(process.join(file)).unwrap_or_default()).into_owned()
}

fn status_field(process: &Path, name: &str) -> Option<String> {
    let status = read(process, "status");
    let value = status.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(':'))?;
    Some(value.trim().to_owned())
}
